"""The one batch that every plug-in learns from."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np

from agents.core.batches import Action, Observation, Observations, rows_of, stack, take


class Transition(NamedTuple):
    """One step of one env, as an agent may see it. States and discrete actions count from 0.

    Args:
        slot: The index of the env that took the step, among those that the plug-in serves.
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
        ended_by_monitor: Whether the monitor, and not the env, terminated the episode.
        success: Whether the step ended an episode that the env calls a success.

    Example:
        >>> agents.Transition(0, 7, 7, 4, 1.0, True, 0.0, 7, 7, True, False, False).final
        True
    """

    slot: int
    observation: Observation
    state: int | None
    action: Action
    reward: float
    observed: bool
    monitor_reward: float
    next_observation: Observation
    next_state: int | None
    terminated: bool
    truncated: bool
    first: bool
    ended_by_monitor: bool = False
    success: bool = False

    @property
    def final(self) -> bool:
        """Whether the env, and not its monitor, terminated the episode."""
        return self.terminated and not self.ended_by_monitor


class Transitions(Sequence[Transition]):
    """A batch of steps: an array for each field of `Transition`, and a sequence of them too.

    The arrays are `slots`, `observations`, `states`, `actions`, `rewards`, `observed`,
    `monitor_rewards`, `next_observations`, `next_states`, `terminated`, `truncated`, `first`,
    `ended_by_monitor`, `successes`, `final` and `ended`. Dict and Tuple observations have an array
    for each part. `states` and `next_states` are None where the env has no state indices.

    Args:
        steps: The steps, in order.

    Example:
        >>> step = agents.Transition(0, 7, 7, 4, 1.0, True, 0.0, 7, 7, True, False, False)
        >>> batch = agents.Transitions([step, step._replace(action=2)])
        >>> batch.actions, batch[1].action
        (array([4, 2]), 2)
    """

    slots: np.ndarray
    observations: Observations
    states: np.ndarray | None
    actions: np.ndarray
    rewards: np.ndarray
    observed: np.ndarray
    monitor_rewards: np.ndarray
    next_observations: Observations
    next_states: np.ndarray | None
    terminated: np.ndarray
    truncated: np.ndarray
    first: np.ndarray
    ended_by_monitor: np.ndarray
    successes: np.ndarray
    frozen: bool = False  # whether plug-ins must learn nothing from these steps

    def __init__(self, steps: Iterable[Transition]) -> None:
        listed = list(steps)
        for field, name in enumerate(COLUMNS):
            setattr(self, name, stack([step[field] for step in listed]))

    @classmethod
    def from_arrays(cls, **columns: Observations) -> Self:
        batch = cls.__new__(cls)
        batch.__dict__ = columns
        return batch

    @classmethod
    def joined(cls, batches: Sequence["Transitions"], names: Iterable[str] = ()) -> Self:
        """Several batches as one, with only the named arrays if any are named."""
        each = ((name, list(map(attrgetter(name), batches))) for name in names or COLUMNS)
        return cls.from_arrays(**{name: stack(parts, np.concatenate) for name, parts in each})

    def replace(self, **columns: Observations) -> Self:
        return self.from_arrays(**vars(self) | columns)

    def where(self, mask: np.ndarray) -> Self:
        """The steps at which a boolean array is true."""
        (rows,) = mask.nonzero()
        return self if len(rows) == len(mask) else self.at(rows)

    def at(self, rows: np.ndarray) -> Self:
        """The steps at some indices."""
        return self.from_arrays(
            _source=(self, rows), actions=self.actions[rows], frozen=self.frozen
        )

    def __getattr__(self, name: str) -> Any:
        # The arrays of `at` are taken when first read, as most never are.
        if name not in COLUMNS or "_source" not in vars(self):
            raise AttributeError(f"Transitions has no {name!r}")
        whole, rows = vars(self)["_source"]
        return vars(self).setdefault(name, take(getattr(whole, name), rows))

    @property
    def final(self) -> np.ndarray:
        """Whether the env, and not its monitor, terminated each episode."""
        return self.terminated & ~self.ended_by_monitor

    @property
    def ended(self) -> np.ndarray:
        """Whether each step was its episode's last, for any reason."""
        return self.terminated | self.truncated

    def __len__(self) -> int:
        return len(self.actions)

    def __iter__(self) -> Iterator[Transition]:
        return map(Transition, *(rows_of(getattr(self, name), len(self)) for name in COLUMNS))

    def __getitem__(self, index: int) -> Transition:  # type: ignore[override]
        return list(self)[index]


COLUMNS = [name for name in Transitions.__annotations__ if name != "frozen"]
MOVES = "slots", "first", "observations", "actions", "next_observations"  # those that tell noise


def earlier_steps(slots: np.ndarray, first: np.ndarray) -> np.ndarray:
    """For each step, the row of the one before it in its episode, or −1."""
    order = np.argsort(slots, kind="stable")
    earlier = np.full(len(order), -1)
    follows = (np.diff(slots[order]) == 0) & ~first[order[1:]]
    earlier[order[1:][follows]] = order[:-1][follows]
    return earlier
