"""The count bonus of Strehl and Littman (2008), as used in Show me the Way."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.bonuses import counts
from agents.bonuses.base import Bonus, CountTable, Schedule
from agents.core import checks
from agents.core.cells import Cells
from agents.core.observations import as_vectors, is_continuous
from agents.core.states import StateFn, StateIndex
from agents.core.transitions import Transitions

_NO_ACTION = -1
_MOST_IN_AN_ARRAY = 2**22  # with more pairs than this, only those met take memory


class CountBonus(Bonus):
    """N^(−1/2), where N counts visits, this one included (Strehl and Littman, 2008).

    Real-valued observations are counted by cell, and real-valued actions by the nearest of each
    entry's low, middle and high.

    Args:
        per: "state-action" counts the state acted from, with the action. "state" counts the
            state reached.
        episodic: Count within each episode of each env.
        state_fn: Maps an observation to the numbers, array or text to count by.
        decay: A schedule, as for `Bonus`.
        scaling: As for `Bonus`.
        noise_gate: As for `Bonus`.

    Example:
        >>> env = agents.BonusWrapper(gym.make("MonMDP/Empty-Full-v0"), agents.CountBonus(), 1)
        >>> _ = env.reset()
        >>> [round(env.step(0)[1], 2) for _ in range(4)]
        [1.0, 0.71, 0.58, 0.5]
    """

    saved_fields = {
        "counts": "_stored_counts",
        "episodes": "_episodes",
        "cells": "_stored_cells",
        "hashes values": "_index.hashes_values",
    }
    resizable_fields = ("counts",)

    def __init__(
        self,
        per: str = "state-action",
        *,
        episodic: bool = False,
        state_fn: StateFn = None,
        decay: Schedule = None,
        scaling: str = "none",
        noise_gate: bool = True,
    ) -> None:
        super().__init__(decay=decay, scaling=scaling, noise_gate=noise_gate and not state_fn)
        checks.one_of("value of per", per, ["state-action", "state"])
        self._by_action = per == "state-action"
        self._episodes = counts.EpisodeCounts() if checks.flag("episodic", episodic) else None
        self.may_rest = episodic
        self._state_fn = state_fn
        self._table: Counter[tuple[int, int]] = Counter()
        self._array: np.ndarray | None = None  # in place of the table, for numbered states
        self._cells: Cells | None = None  # once an observation is seen not to be integers

    @property
    def counts(self) -> Counter[tuple[int, int]]:
        """Visits by (state, action); the action is -1 when counting states."""
        if self._array is None:
            return sum(self._episodes.tables.values() if self._episodes else (), self._table.copy())
        visited = np.argwhere(self._array).tolist()
        return Counter(
            {(s, a if self._by_action else _NO_ACTION): int(self._array[s, a]) for s, a in visited}
        )

    def setup(self) -> None:
        spec = self.layout
        self._index = StateIndex(spec.observation_space, self._state_fn)
        if self._by_action:
            spec.actions.require_numbers('CountBonus, unless per="state",')
        shape = spec.n_states, spec.actions.choices if self._by_action else 1
        if 0 < math.prod(shape) <= _MOST_IN_AN_ARRAY and not (self._episodes or self._state_fn):
            self._array = np.zeros(shape, np.int64)
        if spec.n_states:
            self.noise_gate = None
        self._may_be_real = is_continuous(spec.observation_space) and not (
            spec.n_states or self._state_fn
        )

    def as_table(self) -> CountTable | None:
        is_changed = type(self) is not CountBonus or {"compute", "update"} & vars(self).keys()
        if self._array is None or is_changed or self.frozen or self.decay or self._scaler:
            return None
        return CountTable(self._array, self._by_action)

    def compute(self, transitions: Transitions) -> np.ndarray:
        if self._array is not None:
            return counts.pay_in_turn(*self._pairs(transitions), self._array)
        if self._episodes is not None:
            visits = self._episodes.visit(transitions, self._keys(transitions))
        else:
            visits = counts.in_turn(self._table, self._keys(transitions))
        return 1 / np.sqrt(visits)

    def update(self, transitions: Transitions) -> None:
        if self._array is not None:
            counts.add_visits(*self._pairs(transitions), self._array)
            return
        if self._episodes is None:
            self._table.update(self._keys(transitions))
        if self._may_be_real:
            self._update_cells(transitions)

    def _update_cells(self, transitions: Transitions) -> None:
        if self._cells is None:
            reached = as_vectors(self.layout.observation_space, transitions.next_observations)
            if (reached == np.rint(reached)).all():
                return
            self._cells = Cells(self.layout)
        cells = self._cells
        cells.add(transitions)
        if cells.is_due:  # the cells change, so what they remember is counted again
            cells.refit()
            keys = cells.partition.keys(cells.history["before" if self._by_action else "after"])
            choices = np.where(self._by_action, cells.history["choice"], _NO_ACTION)
            self._table = Counter(
                () if self._episodes else zip(keys.tolist(), choices.tolist(), strict=True)
            )

    def _pairs(self, batch: Transitions) -> tuple[Any, np.ndarray]:
        if self._by_action:
            return batch.states, self.layout.actions.nearest_choices(batch.actions)
        return batch.next_states, np.zeros(len(batch), np.int64)

    def _keys(self, batch: Transitions) -> list[tuple[int, int]]:
        index = self._index if self._cells is None else self._cells
        if not self._by_action:
            reached = index.keys(batch.next_observations, batch.next_states)
            return [(key, _NO_ACTION) for key in reached.tolist()]
        keys, codec = index.keys(batch.observations, batch.states), self.layout.actions
        return list(zip(keys.tolist(), codec.nearest_choices(batch.actions).tolist(), strict=True))

    @property
    def _stored_counts(self) -> np.ndarray:
        return counts.as_rows(Counter() if self._episodes else self.counts).reshape(-1, 3)

    @_stored_counts.setter
    def _stored_counts(self, rows: np.ndarray) -> None:
        self._table = counts.from_rows(rows)
        if self._array is not None:
            self._array[:] = 0
            for (key, action), count in self._table.items():
                row = checks.whole("a counted state", key, 0, len(self._array) - 1)
                self._array[row, max(action, 0)] = count
            self._table = Counter()

    @property
    def _stored_cells(self) -> dict[str, Any]:
        return {} if self._cells is None else self._cells.state_dict()

    @_stored_cells.setter
    def _stored_cells(self, state: Mapping[str, Any]) -> None:
        self._cells = Cells(self.layout) if state else None
        if self._cells is not None:
            self._cells.load_state_dict(state)


def episodic_count(**settings: Any) -> CountBonus:
    """N^(−1/2) of the state reached, within each episode."""
    defaults: dict[str, Any] = {"per": "state", "episodic": True}
    return CountBonus(**defaults | settings)
