"""All that `agents` knows about an env: its spaces, and the conventions in docs/architecture.md."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium import spaces


class Factors(NamedTuple):
    env_states: int
    monitor_states: int
    env_actions: int
    monitor_actions: int


@dataclass(frozen=True)
class EnvSpec:
    """The states and actions of an env, numbered from 0. A size of 0 means "not discrete"."""

    observation_space: gym.Space
    action_space: gym.Space
    factors: Factors
    is_monitored: bool
    views: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, env: gym.Env) -> "EnvSpec":
        if not isinstance(env, gym.Env):
            raise TypeError(f"expected a Gymnasium env, as gym.make returns, not {env!r}")
        return cls.build(env.observation_space, env.action_space, lambda name: attribute(env, name))

    @classmethod
    def build(
        cls, observations: gym.Space, actions: gym.Space, look_up: Callable[[str], Any]
    ) -> "EnvSpec":
        """`look_up` returns the env's attribute of that name, or None."""
        n_states = _size(observations) or int(look_up("n_states") or 0)
        n_actions = _size(actions)
        factors = Factors(n_states, 1, n_actions, 1)
        if (declared := look_up("factors")) is not None:
            # A wrapper may have changed a space, and then its factors no longer hold.
            given = Factors(*(max(int(size or 0), 0) for size in declared))
            if given.monitor_actions and given.env_actions * given.monitor_actions == n_actions:
                factors = Factors(n_states, 1, *given[2:])
            if given.monitor_states and given.env_states * given.monitor_states == n_states:
                factors = Factors(*given[:2], *factors[2:])
        return cls(observations, actions, factors, declared is not None, look_up("views") or {})

    @cached_property
    def n_states(self) -> int:
        return self.factors.env_states * self.factors.monitor_states

    @cached_property
    def n_actions(self) -> int:
        return self.factors.env_actions * self.factors.monitor_actions

    @cached_property
    def first_action(self) -> int:
        return int(getattr(self.action_space, "start", 0)) if self.n_actions else 0

    @cached_property
    def env_observation_space(self) -> gym.Space:
        """The space of `env_observation`."""
        space = self.observation_space
        if isinstance(space, spaces.Discrete):
            return spaces.Discrete(self.factors.env_states)
        return space["env"] if self._is_monitored_dict else space  # type: ignore[index]

    @cached_property
    def _is_monitored_dict(self) -> bool:
        space = self.observation_space
        return isinstance(space, spaces.Dict) and set(space.spaces) == {"env", "monitor"}

    def env_observation(self, observation: Any) -> Any:
        """An observation without the monitor's part."""
        if isinstance(self.observation_space, spaces.Discrete):
            return self.state(observation, {}) // self.factors.monitor_states  # type: ignore[operator]
        return observation["env"] if self._is_monitored_dict else observation

    def state(self, observation: Any, info: Mapping[str, Any]) -> int | None:
        """The checked index of a state, or None where the env has no such indices."""
        if isinstance(self.observation_space, spaces.Discrete):
            first = int(self.observation_space.start)
            return _index("the env's observation", observation, first, self.n_states)
        if not self.n_states:
            return None
        return _index('the env has n_states, so info["state"]', info.get("state"), 0, self.n_states)

    def action(self, action: Any) -> Any:
        """The checked index of a discrete action; any other action as it is."""
        n_actions = self.n_actions
        return _index("the action", action, self.first_action, n_actions) if n_actions else action

    def require_discrete_actions(self, user: str) -> None:
        if not self.n_actions:
            raise TypeError(f"{user} needs Discrete actions, but the env has {self.action_space}")


def attribute(env: gym.Env, name: str) -> Any:
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None


def _size(space: gym.Space) -> int:
    return int(space.n) if isinstance(space, spaces.Discrete) else 0


def _index(name: str, value: Any, first: int, size: int) -> int:
    try:
        if 0 <= (index := operator.index(value) - first) < size:
            return index
    except TypeError:
        pass
    raise ValueError(f"{name} must be an integer from {first} to {first + size - 1}, not {value!r}")


class Feedback(NamedTuple):
    """A step's reward, taken apart. The hidden reward is not among the parts."""

    env_reward: float  # 0 when not observed
    observed: bool
    monitor_reward: float
    bonus: float


def read_feedback(reward: Any, info: Mapping[str, Any]) -> Feedback:
    reward = float(reward)
    bonus = float(info["bonus"]) if "extrinsic_reward" in info else 0.0
    monitor_reward = float(info.get("monitor_reward", 0.0))
    observed = bool(info.get("reward_observed", not math.isnan(reward)))
    env_reward = float(info.get("proxy_reward", 0.0)) if observed else 0.0
    # In an ordinary env, or under a wrapper that changed the reward, what step returned counts.
    # The tolerance is for VecEnvs, which round rewards to float32.
    if observed and not math.isclose(reward, monitor_reward + env_reward + bonus, rel_tol=1e-6):
        env_reward = reward - monitor_reward - bonus
    if not math.isfinite(env_reward + monitor_reward + bonus):
        raise ValueError(f"the env's reward must be finite when it is seen, not {reward}")
    return Feedback(env_reward, observed, monitor_reward, bonus)


def is_success(terminated: bool, env_reward: float) -> bool:
    """An episode is won when it terminates with a positive reward."""
    return terminated and env_reward > 0
