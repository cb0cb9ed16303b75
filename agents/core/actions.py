"""The one action codec, so that no plug-in asks what kind of action space it has.

An action is a row of entries. Each is a category (of a Discrete, MultiDiscrete or MultiBinary
space) or a real number (of a Box). A monitor's entries come last.
"""

import itertools
import math
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from agents.core import checks
from agents.core.indices import env_part, join

_SPACES = spaces.Discrete, spaces.Box, spaces.MultiDiscrete, spaces.MultiBinary
_MOST_COMBINED_ENTRIES = 2  # of a Box; with more, a choice moves one entry at a time
_MOST_COMBINED_CATEGORIES = 256
MOST_CHOICES = 4_096  # for whatever rates each choice in each state
_UNBOUNDED = 1e30  # a bound that stands for none


class ActionCodec:
    """`monitors` has how many actions each monitor offers, from the innermost out.

    Discretised actions are called choices. A choice is `env choice * monitor_choices + monitor
    choice`, as a monitored env's discrete actions are.
    """

    def __init__(self, space: gym.Space, monitors: tuple[int, ...] = ()) -> None:
        self.space = space
        self.is_discrete = isinstance(space, spaces.Discrete)
        self.is_box = isinstance(space, spaces.Box)
        self.has_numbers = isinstance(space, _SPACES)
        self._monitors = monitors
        self.monitor_choices = math.prod(monitors)
        self._first: Any = np.asarray(getattr(space, "start", 0)).tolist()

    def require_numbers(self, user: str) -> None:
        if not self.has_numbers:
            raise TypeError(
                f"{user} needs Discrete, Box, MultiDiscrete or MultiBinary actions, not "
                f"{self.space}"
            )

    def require_few_choices(self, user: str) -> None:
        self.require_numbers(user)
        if self.choices > MOST_CHOICES:
            raise ValueError(
                f"{user} tells {MOST_CHOICES:,} actions apart at most, but these would be "
                f"{self.choices:,}: a Box counts as two for each entry. Give the env fewer, or "
                "use a bonus that does not count actions."
            )

    def read(self, actions: np.ndarray) -> np.ndarray:
        """A checked copy of a batch as the env took it, with a Discrete's counted from 0."""
        if self.is_discrete:
            return checks.indices("the action", actions, self._first, self.size)
        if self.space.shape is None:
            return actions
        return np.array(actions, self.space.dtype).reshape(len(actions), *self.space.shape)

    def write(self, actions: np.ndarray) -> np.ndarray:
        """What `read` undid."""
        return actions + self._first if self.is_discrete else actions

    @cached_property
    def _sizes(self) -> np.ndarray:
        """How many categories each entry has."""
        if isinstance(self.space, spaces.MultiBinary):
            return np.full(spaces.flatdim(self.space), 2)
        return np.ravel(self.space.n if self.is_discrete else self.space.nvec)  # type: ignore[attr-defined]

    @cached_property
    def _offsets(self) -> np.ndarray:
        """Where each entry's categories begin among the features."""
        return self._sizes.cumsum() - self._sizes

    @cached_property
    def range(self) -> tuple[np.ndarray, np.ndarray]:
        """The middle of each entry of a Box, and half its width."""
        assert isinstance(self.space, spaces.Box)
        low, high = (bound.ravel().astype(float) for bound in (self.space.low, self.space.high))
        low = np.where(low > -_UNBOUNDED, low, np.minimum(high, 1) - 2)
        high = np.where(high < _UNBOUNDED, high, np.maximum(low, -1) + 2)
        return (high + low) / 2, (high - low) / 2

    @cached_property
    def _env_entries(self) -> int:
        if self.is_discrete:
            return 1
        return math.prod(self.space.shape or ()) - (sum if self.is_box else len)(self._monitors)

    def entries(self, actions: np.ndarray) -> np.ndarray:
        """(actions, entries): categories from 0, or real numbers from −1 to 1."""
        flat = np.reshape(actions, (len(actions), math.prod(self.space.shape or ())))
        if self.is_box:
            middle, reach = self.range
            return (flat - middle) / np.where(reach > 0, reach, 1)
        return flat.astype(np.int64) - (0 if self.is_discrete else np.ravel(self._first))

    def from_entries(self, entries: np.ndarray) -> np.ndarray:
        space, shape = self.space, (len(entries), *(self.space.shape or ()))
        if self.is_discrete:
            return entries.reshape(shape)
        if not isinstance(space, spaces.Box):
            return (entries + np.ravel(self._first)).reshape(shape).astype(space.dtype)
        return self.within_box((self.range[0] + entries * self.range[1]).reshape(shape))

    def within_box(self, values: np.ndarray) -> np.ndarray:
        """The nearest actions that a Box holds, which may be one of integers."""
        space = self.space
        assert isinstance(space, spaces.Box)
        values = values.clip(space.low, space.high)
        return (values if space.dtype.kind == "f" else values.round()).astype(space.dtype)

    @cached_property
    def size(self) -> int:
        """The width of `features`."""
        return math.prod(self.space.shape or ()) if self.is_box else int(self._sizes.sum())

    @cached_property
    def groups(self) -> list[int]:
        """The width of each one-hot group among the features. A Box has none."""
        return [] if self.is_box else self._sizes.tolist()

    def features(self, actions: np.ndarray) -> np.ndarray:
        """For a network: a Box's entries, or each category one-hot."""
        entries = self.entries(actions)
        if self.is_box:
            return entries.astype(np.float32)
        features = np.zeros((len(entries), self.size), np.float32)
        features[np.arange(len(entries))[:, None], entries + self._offsets] = 1
        return features

    @cached_property
    def of_env(self) -> "ActionCodec":
        """The codec of `env_actions`."""
        space, entries = self.space, self._env_entries
        if not self._monitors:
            return self
        if isinstance(space, spaces.Box):
            return ActionCodec(
                spaces.Box(space.low[:entries], space.high[:entries], dtype=space.dtype.type)
            )
        if isinstance(space, spaces.MultiDiscrete):
            return ActionCodec(
                spaces.MultiDiscrete(space.nvec[:entries], start=space.start[:entries])
            )
        return ActionCodec(spaces.Discrete(int(self._sizes[0]) // self.monitor_choices))

    def env_actions(self, actions: np.ndarray) -> np.ndarray:
        """A batch without the monitors' part."""
        if not self._monitors:
            return actions
        return (
            env_part(actions, self.monitor_choices)
            if self.is_discrete
            else actions[:, : self._env_entries]
        )

    @cached_property
    def _env_choices(self) -> np.ndarray:
        """The env's entries in each of its choices."""
        entries = self._env_entries
        if self.is_box and entries <= _MOST_COMBINED_ENTRIES:
            return np.array(list(itertools.product((-1, 0, 1), repeat=entries)))
        if self.is_box:
            self.require_few_choices("a plug-in that discretises actions")
            return np.vstack([np.zeros(entries), np.eye(entries), -np.eye(entries)])
        sizes = self._sizes[:entries]
        if math.prod(sizes.tolist()) <= _MOST_COMBINED_CATEGORIES:
            return np.array(list(np.ndindex(*sizes)))
        drawn = np.random.default_rng(0).integers(sizes, size=(_MOST_COMBINED_CATEGORIES, entries))
        return np.unique([0 * sizes, sizes - 1, *drawn], axis=0)

    @cached_property
    def env_choices(self) -> int:
        if self.is_discrete:
            return int(self._sizes[0]) // self.monitor_choices
        is_one_at_a_time = self.is_box and self._env_entries > _MOST_COMBINED_ENTRIES
        return 2 * self._env_entries + 1 if is_one_at_a_time else len(self._env_choices)

    @cached_property
    def choices(self) -> int:
        return self.env_choices * self.monitor_choices

    def of_choices(self, choices: np.ndarray) -> np.ndarray:
        if self.is_discrete:
            return choices
        of_env, *picks = np.unravel_index(choices, (self.env_choices, *self._monitors))
        if self.is_box:  # the largest of a monitor's entries chooses
            picks = [
                2 * np.eye(size, dtype=int)[pick] - 1
                for size, pick in zip(self._monitors, picks, strict=True)
            ]
        return self.from_entries(np.column_stack([self._env_choices[of_env], *picks]))

    def nearest_choices(self, actions: np.ndarray) -> np.ndarray:
        if self.is_discrete:
            return actions
        entries, first = self.entries(actions), self._env_entries
        menu = self._env_choices
        if self.is_box:  # the squared distances, less a term that all choices share
            choices = (np.square(menu).sum(axis=1) - 2 * entries[:, :first] @ menu.T).argmin(axis=1)
        else:
            choices = (entries[:, None, :first] != menu).sum(axis=2).argmin(axis=1)
        for size in self._monitors:
            width = size if self.is_box else 1
            own = entries[:, first : first + width]
            choices = join(choices, own.argmax(axis=1) if self.is_box else own[:, 0], size)
            first += width
        return choices

    def closeness(self, action: np.ndarray) -> np.ndarray:
        """For each choice, minus its squared distance from one action, as features."""
        choices = self.features(self.of_choices(np.arange(self.choices)))
        return -np.square(choices - self.features(np.asarray(action)[None])).sum(axis=1)

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Uniform actions, as `read` gives them."""
        if self.is_box:
            return self.from_entries(rng.uniform(-1, 1, (count, self.size)))
        return self.from_entries(rng.integers(self._sizes, size=(count, len(self._sizes))))

    def read_masks(self, masks: ArrayLike) -> np.ndarray | None:
        """A flag for each category of each entry, as sb3-contrib has it; or None if all are set."""
        if self.is_box or (flags := np.asarray(masks, bool)).all():
            return None
        flags = flags.reshape(len(flags), -1)
        if flags.shape[1] != self.size or not np.add.reduceat(flags, self._offsets, 1).all():
            raise ValueError(
                f"the env's action mask must have {self.size} flags and allow some action, but it "
                f"is {masks!r}"
            )
        return flags

    def allowed_choices(self, masks: np.ndarray) -> np.ndarray:
        """(envs, choices). Where the masks allow no choice, any will do for `within_masks`."""
        if self.is_discrete:
            return masks
        categories = self.entries(self.of_choices(np.arange(self.choices))) + self._offsets
        allowed: Any = masks[:, categories].all(axis=2)
        return allowed | ~allowed.any(axis=1, keepdims=True)

    def within_masks(
        self, actions: np.ndarray, masks: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """The actions, with each entry that is masked drawn again from those allowed."""
        scores = masks * (1 + rng.random(masks.shape) + self.features(actions))
        groups = np.split(scores, self._offsets[1:], axis=1)
        return self.from_entries(np.column_stack([group.argmax(axis=1) for group in groups]))
