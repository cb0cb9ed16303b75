"""All that `agents` knows about an env: its spaces, and the conventions in docs/architecture.md."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from agents.core.indices import Factors, env_part, join, monitor_part
from agents.core.layers import attribute, vector_attribute
from agents.core.observations import digits_of, radices
from agents.core.rewards import UNCHANGED, Line, expected_line

_MOVE_THE_WRAPPER = "Put that wrapper inside the monitor, or outside the plug-in."


@dataclass(frozen=True)
class EnvSpec:
    """The states and actions of an env, numbered from 0. A size of 0 means "not discrete"."""

    observation_space: gym.Space
    action_space: gym.Space
    factors: Factors  # as they hold for these spaces, which a wrapper may have changed
    declared: Factors | None = None  # as the monitor gave them
    views: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    states_from: Literal["observation", "info", "either", "digits", None] = None
    reward_line: Line = UNCHANGED
    pictures: tuple[gym.Space, Callable[[int, Any], Any]] | None = None  # offered for indices
    shows_pictures: bool = False
    action_parts: tuple[int, ...] = ()  # of a monitored Box: the env's entries, then each monitor's

    @classmethod
    def of(cls, env: gym.Env) -> "EnvSpec":
        if not isinstance(env, gym.Env):
            raise TypeError(f"expected a Gymnasium env, as gym.make returns, not {env!r}")
        spec = cls.build(env.observation_space, env.action_space, partial(attribute, env))
        return replace(spec, reward_line=expected_line(env)) if spec.is_monitored else spec

    @classmethod
    def of_vector(cls, env: gym.vector.VectorEnv) -> "EnvSpec":
        if not isinstance(env, gym.vector.VectorEnv):
            raise TypeError(f"expected a vector env, as gym.make_vec returns, not {env!r}")
        look_up = partial(vector_attribute, env)
        return cls.build(env.single_observation_space, env.single_action_space, look_up)

    @classmethod
    def build(
        cls, observations: gym.Space, actions: gym.Space, look_up: Callable[[str], Any]
    ) -> "EnvSpec":
        """`look_up` returns the env's attribute of that name, or None."""
        given = look_up("factors")
        declared = given and Factors(*(max(int(size or 0), 0) for size in given))
        n_states = _size(observations) or int(look_up("n_states") or 0)
        return cls(
            observations,
            actions,
            _factors(declared, n_states, _size(actions)),
            declared,
            look_up("views") or {},
            "observation" if _size(observations) else "info" if n_states else None,
            pictures=look_up("pictures"),
            action_parts=tuple(look_up("action_parts") or ()),
        )

    def numbered(self) -> "EnvSpec":
        """With a state for each value of an observation made of `Discrete`s, if it had none."""
        sizes = None if self.n_states else radices(self.observation_space)
        return self._with_states(math.prod(sizes), "digits") if sizes else self

    def with_monitor_apart(self) -> "EnvSpec":
        """For whatever carries a reward from one monitor state or action to another."""
        declared = self.declared
        if declared is None:
            return self
        is_whole = declared.monitor_actions == self.factors.monitor_actions
        if len(self.action_parts) > 1:
            is_whole = self.action_space.shape == (sum(self.action_parts),)
        if not is_whole:
            raise TypeError(
                "a wrapper changed the monitored env's actions, so the env's part cannot be told "
                f"from the monitor's. {_MOVE_THE_WRAPPER}"
            )
        if declared.monitor_states == 1:
            return self
        if declared.env_states:  # a wrapper may have changed the observation, but not this
            n_states = declared.env_states * declared.monitor_states
            is_shown = _size(self.observation_space) == n_states
            return self._with_states(n_states, "either" if is_shown else "info")
        if not _is_monitored_dict(self.observation_space):
            raise TypeError(
                f"a wrapper mixed the monitor's state into {self.observation_space}, so the env's "
                f"part cannot be told from it. {_MOVE_THE_WRAPPER}"
            )
        return self

    def with_pictures(self) -> "EnvSpec":
        """With the env's pictures in place of its state indices, if it offers any."""
        if self.pictures is None or not _size(self.observation_space):
            return self
        space = self.pictures[0]
        if self.is_monitored:
            space = spaces.Dict(env=space, monitor=spaces.Discrete(self.factors.monitor_states))
        return replace(self, observation_space=space, states_from="info", shows_pictures=True)

    def _with_states(self, n_states: int, source: Any) -> "EnvSpec":
        factors = _factors(self.declared, n_states, self.n_actions)
        if source == "digits" and self.declared and _is_monitored_dict(self.observation_space):
            monitor_states = self.declared.monitor_states
            factors = Factors(n_states // monitor_states, monitor_states, *factors[2:])
        return replace(self, factors=factors, states_from=source)

    @property
    def is_monitored(self) -> bool:
        return self.declared is not None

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
    def first_state(self) -> int:
        space = self.observation_space
        return int(space.start) if isinstance(space, spaces.Discrete) else 0

    @cached_property
    def env_observation_space(self) -> gym.Space:
        """The space of `env_observation`."""
        if self._env_part_is_an_index:
            return spaces.Discrete(self.factors.env_states)
        space: Any = self.observation_space
        while _is_monitored_dict(space):
            space = space["env"]
        return space

    @cached_property
    def _env_part_is_an_index(self) -> bool:
        space = self.observation_space
        is_mixed = self.factors.monitor_states > 1 and not _is_monitored_dict(space)
        return is_mixed or isinstance(space, spaces.Discrete)

    def env_observation(self, observation: Any, state: Any = None) -> Any:
        """An observation, or a batch, without the monitor's part."""
        if self._env_part_is_an_index:
            joint = observation - self.first_state if state is None else state
            return env_part(joint, self.factors.monitor_states)
        space: Any = self.observation_space
        while _is_monitored_dict(space):
            space, observation = space["env"], observation["env"]
        return observation

    @cached_property
    def monitor_states(self) -> int:
        """How many there are, even where the env's own states cannot be counted."""
        if self._env_part_is_an_index:
            return self.factors.monitor_states
        space, count = self.observation_space, 1
        while _is_monitored_dict(space):
            space, count = space["env"], count * int(space["monitor"].n)  # type: ignore[index]
        return count

    def monitor_state(self, observation: Any, state: Any) -> int:
        if self._env_part_is_an_index:
            return int(monitor_part(state, self.factors.monitor_states))
        space: Any = self.observation_space
        joint = 0
        while _is_monitored_dict(space):
            size = int(space["monitor"].n)
            joint = join(
                joint, _index("the monitor's state", observation["monitor"], 0, size), size
            )
            space, observation = space["env"], observation["env"]
        return joint

    @cached_property
    def env_action_size(self) -> int:
        """How many entries of a Box action are the env's."""
        return (
            self.action_parts[0]
            if len(self.action_parts) > 1
            else spaces.flatdim(self.action_space)
        )

    def env_actions(self, actions: Any) -> Any:
        """A batch of indices, or of flat Box actions, without the monitor's part."""
        if self.n_actions:
            return env_part(actions, self.factors.monitor_actions)
        return actions.reshape(len(actions), -1)[:, : self.env_action_size]

    def picture(self, state: int, info: Mapping[str, Any]) -> Any:
        """The observation of a state, under `with_pictures`."""
        assert self.pictures is not None
        size = self.factors.monitor_states
        picture = self.pictures[1](env_part(state, size), info)
        if self.is_monitored:
            return {"env": picture, "monitor": monitor_part(state, size)}
        return picture

    def state(self, observation: Any, info: Mapping[str, Any]) -> int | None:
        """The checked index of a state, or None where the env has no such indices."""
        source = self.states_from
        if source == "observation" or (source == "either" and "state" not in info):
            return self.shown_state(observation)
        if source in ("info", "either"):
            name = 'the env declares its states, so info["state"]'
            return _index(name, info.get("state"), 0, self.n_states)
        if source == "digits":
            state = 0
            for digit, first, size in digits_of(self.observation_space, observation):
                state = state * size + _index("a part of the observation", digit, first, size)
            return state
        return None

    def shown_state(self, observation: Any) -> int:
        return _index("the env's observation", observation, self.first_state, self.n_states)

    def action(self, action: Any) -> Any:
        """The checked index of a discrete action; any other action as it is."""
        n_actions = self.n_actions
        if n_actions:
            return _index("the action", action, self.first_action, n_actions)
        return np.asarray(action) if isinstance(self.action_space, spaces.Box) else action

    def require_discrete_actions(self, user: str) -> None:
        if not self.n_actions:
            raise TypeError(f"{user} needs Discrete actions, but the env has {self.action_space}")

    def require_discrete_or_box_actions(self, user: str) -> None:
        if not (self.n_actions or isinstance(self.action_space, spaces.Box)):
            raise TypeError(f"{user} needs Discrete or Box actions, not {self.action_space}")

    @property
    def outline(self) -> str:
        """What a plug-in's envs must have in common, in words."""
        space = self.observation_space
        return (
            f"{type(space).__name__} observations of shape {space.shape}, {self.n_states} states "
            f"and {self.n_actions} actions"
        )


def _factors(declared: Factors | None, n_states: int, n_actions: int) -> Factors:
    states, actions = (n_states, 1), (n_actions, 1)
    if declared and declared.monitor_states and math.prod(declared[:2]) == n_states:
        states = declared[:2]
    if declared and declared.monitor_actions and math.prod(declared[2:]) == n_actions:
        actions = declared[2:]
    return Factors(*states, *actions)


def _is_monitored_dict(space: gym.Space) -> bool:
    return isinstance(space, spaces.Dict) and space.spaces.keys() == {"env", "monitor"}


def _size(space: gym.Space) -> int:
    return int(space.n) if isinstance(space, spaces.Discrete) else 0


def _index(name: str, value: Any, first: int, size: int) -> int:
    try:
        if 0 <= (index := operator.index(value) - first) < size:
            return index
    except TypeError:
        pass
    raise ValueError(f"{name} must be an integer from {first} to {first + size - 1}, not {value!r}")
