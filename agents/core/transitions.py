"""What plug-ins learn from: a batch of steps, as arrays or one by one."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from agents.core.batches import rows_of, stack, take
from agents.core.rewards import is_success


class Transition(NamedTuple):
    """One step of one env, as an agent may see it. States and discrete actions count from 0.

    Args:
        slot: Which of the attached envs took the step.
        observation: Before the step.
        state: Its index, or None where the env has no state indices.
        action: The action taken.
        reward: The env's, or 0 when not observed.
        observed: Whether the env's reward was seen.
        monitor_reward: The monitor's reward.
        next_observation: After the step, even if the env then reset itself.
        next_state: Its index, or None.
        terminated: Whether the episode ended.
        truncated: Whether it was cut short.
        first: Whether the step began its episode.

    Example:
        >>> agents.Transition(0, 7, 7, 4, 1.0, True, 0.0, 7, 7, True, False, False).success
        True
    """

    slot: int
    observation: Any
    state: int | None
    action: Any
    reward: float
    observed: bool
    monitor_reward: float
    next_observation: Any
    next_state: int | None
    terminated: bool
    truncated: bool
    first: bool

    def in_slot(self, slot: int) -> "Transition":
        return self if slot == self.slot else self._replace(slot=slot)

    @property
    def final(self) -> bool:
        """Whether the env, and not its monitor, terminated the episode."""
        return self.terminated and not isinstance(self, EndedByMonitor)

    @property
    def success(self) -> bool:
        """Whether the step won its episode."""
        return is_success(self.final, self.reward)


class EndedByMonitor(Transition):
    """A last step that the env would have gone on from. A class, as released fields are fixed."""

    __slots__ = ()


class _Column:
    """One field of every step, gathered on first use."""

    def __init__(self, field: str) -> None:
        self.field = field

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, batch: Any, owner: type | None = None) -> Any:
        if batch is None:
            return self
        if "_whole" in vars(batch):
            whole, rows = batch._whole
            column = take(getattr(whole, self.name), rows)
        else:
            values = [getattr(step, self.field) for step in batch._rows]
            column = None if values and values[0] is None else stack(values)
        vars(batch)[self.name] = column
        return column


class Transitions(Sequence[Transition]):
    """A batch of steps: an array for each field of `Transition`, and a sequence of them too.

    The arrays are `slots`, `observations`, `states`, `actions`, `rewards`, `observed`,
    `monitor_rewards`, `next_observations`, `next_states`, `terminated`, `truncated`, `first`,
    `final` and `successes`. Dict and Tuple observations have an array for each part. `states` and
    `next_states` are None where the env has no state indices.

    Args:
        steps: The steps, in order.

    Example:
        >>> step = agents.Transition(0, 7, 7, 4, 1.0, True, 0.0, 7, 7, True, False, False)
        >>> batch = agents.Transitions([step, step._replace(action=2)])
        >>> batch.actions, batch[1].action
        (array([4, 2]), 2)
    """

    slots = _Column("slot")
    observations = _Column("observation")
    states = _Column("state")
    actions = _Column("action")
    rewards = _Column("reward")
    observed = _Column("observed")
    monitor_rewards = _Column("monitor_reward")
    next_observations = _Column("next_observation")
    next_states = _Column("next_state")
    terminated = _Column("terminated")
    truncated = _Column("truncated")
    first = _Column("first")
    final = _Column("final")
    successes = _Column("success")

    def __init__(self, steps: Iterable[Transition]) -> None:
        self._rows = list(steps)
        self._size = len(self._rows)

    @classmethod
    def of(cls, steps: Iterable[Transition]) -> "Transitions":
        return steps if isinstance(steps, Transitions) else cls(steps)

    @classmethod
    def from_arrays(cls, **columns: Any) -> "Transitions":
        batch = cls.__new__(cls)
        vars(batch).update(columns, _size=len(columns["actions"]))
        return batch

    @cached_property
    def _rows(self) -> list[Transition]:
        fields = (
            rows_of(getattr(self, name), self._size) for name in _COLUMNS[: len(Transition._fields)]
        )
        return [
            step if step.terminated == final else EndedByMonitor(*step)
            for step, final in zip(map(Transition, *fields), self.final, strict=True)
        ]

    def listed(self, name: str) -> list[Any]:
        """One of the arrays as a list, by whichever way is quicker."""
        if "_rows" in vars(self):
            field = getattr(Transitions, name).field
            return [getattr(step, field) for step in self._rows]
        return rows_of(getattr(self, name), self._size)

    def indices(self, name: str) -> np.ndarray:
        """One of the arrays as 64-bit integers, for compiled code."""
        is_listed = "_rows" in vars(self)
        return np.asarray(self.listed(name) if is_listed else getattr(self, name), np.int64)

    def where(self, chosen: np.ndarray) -> "Transitions":
        """The steps at which a boolean array is true."""
        (rows,) = chosen.nonzero()
        if len(rows) == self._size:
            return self
        if "_rows" in vars(self):
            return Transitions(step for step, keep in zip(self, chosen, strict=True) if keep)
        part = Transitions.__new__(Transitions)
        vars(part).update(_whole=(self, rows), _size=len(rows))
        return part

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]

    def __iter__(self) -> Iterator[Transition]:
        return iter(self._rows)

    # A plug-in may join batches as if they were lists.

    def __add__(self, other: Iterable[Transition]) -> list[Transition]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Transition]) -> list[Transition]:
        return [*other, *self]


_COLUMNS = [name for name, value in vars(Transitions).items() if isinstance(value, _Column)]
