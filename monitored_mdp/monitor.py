"""The base of all monitors: from one list of outcomes, both a wrapper and tables."""

import inspect
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from monitored_mdp import checks
from monitored_mdp.feedback import feedback, hidden_value, no_feedback
from monitored_mdp.tables import Row, Tables, check_size, draw, tables_of, tabulate


class EnvStep(NamedTuple):
    """The env's transition. States are indices, or observations where the env has no indices."""

    state: Any
    action: int
    reward: float
    next_state: Any
    terminated: bool


class Outcome(NamedTuple):
    """One way in which a monitor may answer an env step."""

    observed: bool
    reward: float = 0.0
    next_state: int = 0
    probability: float = 1.0
    terminates: bool = False


class Monitor(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Decides whether each reward of `env` is seen, and charges for it.

    A subclass sets `monitor_states` and `monitor_actions`, and defines `outcomes`.

    Args:
        env: Any env with discrete actions.
        observability: The chance that a reward due to be seen really is.
        blind_states: Env states whose rewards are never seen.
        unobserved: "zero" leaves a hidden env reward out of the reward; "nan" makes it NaN.
    """

    monitor_states = 1
    monitor_actions = 1
    _given: dict[str, Any]

    def outcomes(self, state: int, action: int, step: EnvStep) -> Sequence[Outcome]:
        """Everything that can follow the monitor's `action` in its `state`."""
        raise NotImplementedError(f"{type(self).__name__} must define outcomes()")

    def start_states(self) -> Sequence[int]:
        """The monitor starts in one of these, uniformly."""
        return range(self.monitor_states)

    def describe(self, state: int) -> str:
        """The monitor's state in words, for rendering."""
        return f"state {state}"

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Recorded here so that `env.spec` can rebuild a subclass that takes no steps for it.
        self = super().__new__(cls)
        names = list(inspect.signature(cls.__init__).parameters)[1:]
        self._given = dict(zip(names, args, strict=False)) | kwargs
        self._given.pop("env", None)
        return self

    def __init__(
        self,
        env: gym.Env,
        *,
        observability: float = 1.0,
        blind_states: Iterable[int] = (),
        unobserved: str = "zero",
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, **self._given)
        gym.Wrapper.__init__(self, env)
        if not isinstance(env.action_space, spaces.Discrete):
            raise TypeError(f"a monitor needs Discrete actions, but the env has {env.action_space}")
        checks.whole("monitor_states", self.monitor_states, 1)
        checks.whole("monitor_actions", self.monitor_actions, 1)
        self._first_action, env_actions = int(env.action_space.start), int(env.action_space.n)
        self.action_space = spaces.Discrete(env_actions * self.monitor_actions)

        self._first_state: int | None = None
        self.env_states: int | None = None
        if isinstance(env.observation_space, spaces.Discrete):
            self._first_state = int(env.observation_space.start)
            self.env_states = int(env.observation_space.n)
            self.observation_space = spaces.Discrete(self.env_states * self.monitor_states)
        else:
            if env.has_wrapper_attr("n_states"):
                self.env_states = env.get_wrapper_attr("n_states")
            self.observation_space = spaces.Dict(
                env=env.observation_space, monitor=spaces.Discrete(self.monitor_states)
            )
        self.factors = (self.env_states, self.monitor_states, env_actions, self.monitor_actions)
        self.n_states = self.env_states and self.env_states * self.monitor_states

        self.observability = checks.number("observability", observability, 0, 1)
        if not isinstance(blind_states, Iterable):
            raise TypeError(f"blind_states must be a list of env states, not {blind_states!r}")
        self.blind_states = frozenset(self.check_state("a blind state", s) for s in blind_states)
        self._hidden = hidden_value(unobserved)
        self._env_state: Any = None
        self.monitor_state: int | None = None

    def check_state(self, name: str, env_state: Any) -> int:
        if self.env_states is None:
            raise ValueError(f"{name} needs an env with discrete states, which this one lacks")
        return checks.whole(name, env_state, 0, self.env_states - 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        starts = self._checked_starts()
        self.monitor_state = starts[draw([1 / len(starts)] * len(starts), self.np_random)]
        self._env_state = self._state_of(observation, info)
        return self._join(observation, info | no_feedback(), self.monitor_state)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.monitor_state is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        action = checks.whole("the action", action, 0, self.factors[2] * self.monitor_actions - 1)
        env_action, monitor_action = divmod(action, self.monitor_actions)
        observation, reward, terminated, truncated, info = self.env.step(
            env_action + self._first_action
        )
        env_reward, inner_cost, inner_observed = _split(float(reward), info)
        next_state = self._state_of(observation, info)
        step = EnvStep(self._env_state, env_action, env_reward, next_state, bool(terminated))
        options = self._checked_outcomes(self.monitor_state, monitor_action, step)
        outcome = options[draw([option.probability for option in options], self.np_random)]

        self._env_state, self.monitor_state = next_state, int(outcome.next_state)
        observed, cost = bool(outcome.observed and inner_observed), outcome.reward + inner_cost
        info = info | feedback(env_reward, cost, observed)
        observation, info = self._join(observation, info, self.monitor_state)
        reward = cost + (env_reward if observed else self._hidden)
        return observation, reward, bool(terminated or outcome.terminates), truncated, info

    @property
    def tables(self) -> Tables | None:
        """The product of the env's tables with this monitor, or None if the env has none."""
        if (inner := tables_of(self.env)) is None:
            return None
        check_size(len(inner.start) * self.monitor_states, inner.n_actions * self.monitor_actions)
        env_rows = lru_cache(inner.n_actions)(inner.rows)

        def rows(joint_state: int, joint_action: int) -> Iterator[Row]:
            env_state, state = divmod(joint_state, self.monitor_states)
            env_action, action = divmod(joint_action, self.monitor_actions)
            for row in env_rows(env_state, env_action):
                # A noisy reward is never exactly its mean, which matters to the Random monitor.
                typical = (
                    math.nextafter(row.env_reward, 1) if inner.reward_noise_std else row.env_reward
                )
                step = EnvStep(env_state, env_action, typical, row.next_state, row.terminated)
                for outcome in self._checked_outcomes(state, action, step):
                    yield Row(
                        row.probability * outcome.probability,
                        row.next_state * self.monitor_states + outcome.next_state,
                        row.env_reward,
                        row.terminated or outcome.terminates,
                        row.monitor_reward + outcome.reward,
                        row.observed and outcome.observed,
                    )

        starts = self._checked_starts()
        start = np.kron(inner.start, np.bincount(starts, minlength=self.monitor_states)) / len(
            starts
        )
        return tabulate(start, inner.n_actions * self.monitor_actions, rows, inner.reward_noise_std)

    def observation_of(self, state: int) -> Any:
        """The observation that goes with a joint state."""
        if self._first_state is not None:
            return state
        env_state, monitor_state = divmod(state, self.monitor_states)
        picture = self.env.get_wrapper_attr("observation_of")(env_state)
        return {"env": picture, "monitor": monitor_state}

    def _state_of(self, observation: Any, info: dict[str, Any]) -> Any:
        if self._first_state is not None:
            last = self._first_state + self.observation_space.n // self.monitor_states - 1  # type: ignore[attr-defined]
            index = checks.whole("the env's observation", observation, self._first_state, last)
            return index - self._first_state
        return observation if self.env_states is None else info["state"]

    def _join(
        self, observation: Any, info: dict[str, Any], state: int
    ) -> tuple[Any, dict[str, Any]]:
        if self.env_states is None:
            return {"env": observation, "monitor": state}, info
        joint = self._env_state * self.monitor_states + state
        if "state" in info:
            info["state"] = joint
        is_discrete = self._first_state is not None
        return joint if is_discrete else {"env": observation, "monitor": state}, info

    def _checked_starts(self) -> list[int]:
        name, last = f"a start state of {type(self).__name__}", self.monitor_states - 1
        if not (starts := [checks.whole(name, state, 0, last) for state in self.start_states()]):
            raise ValueError(f"{type(self).__name__}.start_states() is empty")
        return starts

    def _checked_outcomes(self, state: int, action: int, step: EnvStep) -> list[Outcome]:
        """The subclass's outcomes, with observability and blind states applied."""
        is_blind = self.blind_states and step.state in self.blind_states
        visibility = 0.0 if is_blind else self.observability
        options, total = [], 0.0
        for outcome in self.outcomes(state, action, step):
            if not (
                isinstance(outcome, Outcome)
                and outcome.next_state in range(self.monitor_states)
                and outcome.probability >= 0
                and math.isfinite(outcome.reward)
            ):
                raise self._bad_outcomes(
                    state,
                    action,
                    f"{outcome!r} is not an Outcome with a finite reward, a probability of 0 or "
                    f"more, and a next_state below monitor_states = {self.monitor_states}",
                )
            total += outcome.probability
            if outcome.observed and visibility < 1:
                unseen = outcome.probability * (1 - visibility)
                options.append(outcome._replace(observed=False, probability=unseen))
                outcome = outcome._replace(probability=outcome.probability * visibility)
            options.append(outcome)
        if abs(total - 1) > 1e-9:
            raise self._bad_outcomes(state, action, f"the probabilities sum to {total:g}, not 1")
        return [option for option in options if option.probability > 0]

    def _bad_outcomes(self, state: int, action: int, cause: str) -> ValueError:
        return ValueError(f"{type(self).__name__}.outcomes({state=}, {action=}): {cause}")


def _split(reward: float, info: dict[str, Any]) -> tuple[float, float, bool]:
    """The env's reward, and the cost and verdict of any monitor further in."""
    if "reward_observed" not in info:
        return reward, 0.0, True
    # Whatever a wrapper between the two monitors added belongs to the env's reward.
    added = reward - (info["monitor_reward"] + info["proxy_reward"])
    env_reward = info["env_reward"] + (0.0 if math.isnan(added) else added)
    return env_reward, info["monitor_reward"], info["reward_observed"]
