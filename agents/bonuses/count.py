"""The count bonus of Strehl and Littman (2008), as used in Show me the Way."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from agents.bonuses.base import Bonus, Schedule
from agents.bonuses.count_table import CountTable, add_visits, bonus_of, pay_in_turn
from agents.core import checks
from agents.core.observations import is_continuous, key_of
from agents.core.transitions import Transitions

_SHARED = -1  # the slot of the counts that span episodes and envs
_NO_ACTION = -1
_MOST_IN_AN_ARRAY = 2**22  # with more pairs than this, only those met take memory


class CountBonus(Bonus):
    """N^(−1/2), where N counts visits, this one included (Strehl and Littman, 2008).

    Args:
        per: "state-action" counts the state acted from, with the action. "state" counts the
            state reached.
        episodic: Count within each episode of each env.
        state_fn: Maps an observation to the numbers, array or text to count by.
        decay: A schedule, as for `Bonus`.
        scaling: As for `Bonus`.

    Example:
        >>> env = agents.BonusWrapper(gym.make("MonMDP/Empty-Full-v0"), agents.CountBonus())
        >>> _ = env.reset()
        >>> [round(env.step(0)[1], 2) for _ in range(4)]
        [1.0, 0.71, 0.58, 0.5]
    """

    def __init__(
        self,
        per: str = "state-action",
        *,
        episodic: bool = False,
        state_fn: Callable[[Any], Any] | None = None,
        decay: Schedule = None,
        scaling: str = "none",
    ) -> None:
        super().__init__(decay=decay, scaling=scaling)
        checks.one_of("value of per", per, ["state-action", "state"])
        self._by_action, self._episodic = per == "state-action", checks.flag("episodic", episodic)
        self._state_fn = state_fn
        self._tables: dict[int, Counter[tuple[int, int]]] = {}
        self._keyed: tuple[Any, list[tuple[int, int]]] = None, []  # a batch, and its keys
        self._array: np.ndarray | None = None  # in place of the tables, for numbered states

    @property
    def counts(self) -> Counter[tuple[int, int]]:
        """Visits by (state, action); the action is -1 when counting states."""
        total: Counter[tuple[int, int]] = Counter()
        for _, key, action, count in self._rows().tolist():
            total[key, action] += count
        return total

    def setup(self) -> None:
        if self._by_action:
            self.layout.require_discrete_actions('CountBonus, unless per="state",')
        space = self.layout.observation_space
        if is_continuous(space) and not (self._state_fn or self.layout.n_states):
            raise TypeError(
                f"CountBonus cannot count the real-valued observations of {space}. Pass state_fn= "
                "to discretise them, or use HashBonus."
            )
        shape = self.layout.n_states, self.layout.n_actions if self._by_action else 1
        if 0 < math.prod(shape) <= _MOST_IN_AN_ARRAY and not (self._episodic or self._state_fn):
            self._array = np.zeros(shape, np.int64)

    def as_table(self) -> CountTable | None:
        is_changed = type(self) is not CountBonus or {"compute", "update"} & vars(self).keys()
        if self._array is None or is_changed or self.frozen or self.decay or self._scaler:
            return None
        return CountTable(self._array, self._by_action)

    def compute(self, transitions: Transitions) -> np.ndarray:
        batch, counts = Transitions.of(transitions), []
        if self._array is not None:
            if place := self._lone_place(batch):
                return np.array([bonus_of(self._array.item(place) + 1)])
            bonuses = np.empty(len(batch))
            pay_in_turn(self._array, *self._places(batch), bonuses)
            return bonuses
        if self._episodic:
            for step, key in zip(batch, self._keys(batch), strict=True):
                counts.append(1 if step.first else self._table(step.slot).get(key, 0) + 1)
        else:
            # Envs that meet in one batch count in turn, as they would have in separate batches.
            table, latest = self._table(_SHARED), dict[tuple[int, int], int]()
            for key in self._keys(batch):
                latest[key] = count = (latest.get(key) or table.get(key, 0)) + 1
                counts.append(count)
        return np.array([bonus_of(count) for count in counts])

    def update(self, transitions: Transitions) -> None:
        batch = Transitions.of(transitions)
        if self._array is None:
            if not self._episodic:
                self._table(_SHARED).update(self._keys(batch))
        elif place := self._lone_place(batch):
            self._array[place] += 1
        else:
            add_visits(self._array, *self._places(batch), 1)

    def follow(self, transitions: Transitions) -> None:
        if self._episodic:
            batch = Transitions.of(transitions)
            for step, key in zip(batch, self._keys(batch), strict=True):
                if step.first:
                    self._table(step.slot).clear()
                self._table(step.slot)[key] += 1

    def _table(self, slot: int) -> Counter[tuple[int, int]]:
        if slot not in self._tables:
            self._tables[slot] = Counter()
        return self._tables[slot]

    def _places(self, batch: Transitions) -> tuple[np.ndarray, np.ndarray]:
        if self._by_action:
            return batch.indices("states"), batch.indices("actions")
        return batch.indices("next_states"), np.zeros(len(batch), np.int64)

    def _lone_place(self, batch: Transitions) -> tuple[int, int] | None:
        """That of a single sound step, which costs less in Python than a call to a kernel."""
        if len(batch) != 1 or self._array is None:
            return None
        step, (rows, columns) = batch[0], self._array.shape
        row, column = (step.state, step.action) if self._by_action else (step.next_state, 0)
        is_sound = row is not None and 0 <= row < rows and 0 <= column < columns
        return (row, column) if is_sound else None

    def _keys(self, batch: Transitions) -> list[tuple[int, int]]:
        if self._keyed[0] is not batch:
            if self._by_action:
                names, actions = ("observations", "states"), batch.listed("actions")
            else:
                names, actions = ("next_observations", "next_states"), [_NO_ACTION] * len(batch)
            if self._state_fn is None and self.layout.n_states:
                states = batch.listed(names[1])
            else:
                shown = batch.listed(names[0])
                states = [key_of(self._state_fn(one) if self._state_fn else one) for one in shown]
            self._keyed = batch, list(zip(states, actions, strict=True))
        return self._keyed[1]

    def _rows(self) -> np.ndarray:
        """Each is a slot, a state or its key, an action and a count."""
        if self._array is None:
            tables = self._tables.items()
            rows = [(slot, *key, count) for slot, table in tables for key, count in table.items()]
            return np.array(rows, np.int64).reshape(-1, 4)
        states, columns = np.nonzero(self._array)
        actions = columns if self._by_action else _NO_ACTION
        counts = self._array[states, columns]
        return np.column_stack(np.broadcast_arrays(_SHARED, states, actions, counts))

    def state_dict(self) -> dict[str, Any]:
        return {"counts": self._rows()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._tables = {}
        if self._array is not None:
            self._array[:] = 0
        for slot, key, action, count in state["counts"].tolist():
            checks.whole("a count", count, 1)
            if self._array is None:
                self._table(slot)[key, action] = count
            elif slot == _SHARED and (action != _NO_ACTION) == self._by_action:
                row = checks.whole("a counted state", key, 0, len(self._array) - 1)
                self._array[row, max(action, 0)] = count
