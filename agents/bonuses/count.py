"""The count bonus of Strehl and Littman (2008), as used in Show me the Way."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from agents.bonuses.base import Bonus
from agents.core import checks
from agents.core.observations import is_continuous, key_of
from agents.core.plugin import Transition


class CountBonus(Bonus):
    """N^(−1/2), where N counts visits, this one included.

    Args:
        per: "state-action" counts the state acted from, with the action. "state" counts the
            state reached.
        episodic: Count within each episode of each env.
        state_fn: Maps an observation to the numbers, array or text to count by.
    """

    def __init__(
        self,
        per: str = "state-action",
        *,
        episodic: bool = False,
        state_fn: Callable[[Any], Any] | None = None,
        decay: Callable[[int], float] | None = None,
    ) -> None:
        super().__init__(decay=decay)
        checks.one_of("value of per", per, ["state-action", "state"])
        self._by_action, self._episodic = per == "state-action", checks.flag("episodic", episodic)
        self._state_fn = state_fn
        self._tables: dict[int, Counter[tuple[int, int]]] = {}
        self._keys: list[tuple[int, int]] = []

    @property
    def counts(self) -> Counter[tuple[int, int]]:
        """Visits by (state, action); the action is -1 when counting states."""
        return sum(self._tables.values(), Counter())

    def setup(self) -> None:
        if self._by_action:
            self.layout.require_discrete_actions('CountBonus, unless per="state",')
        space = self.layout.observation_space
        if is_continuous(space) and not (self._state_fn or self.layout.n_states):
            raise TypeError(
                f"CountBonus cannot count the real-valued observations of {space}. Pass state_fn= "
                "to discretise them, or use RNDBonus."
            )

    def compute(self, transitions: Sequence[Transition]) -> list[float]:
        self._keys = [self._key(step) for step in transitions]
        # Envs that meet in one batch count in turn, as they would have in separate batches.
        in_batch: dict[tuple[int, int], int] = {}
        bonuses = []
        for step, key in zip(transitions, self._keys, strict=True):
            if self._episodic:
                earlier = 0 if step.first else self._table(step.slot)[key]
            else:
                in_batch[key] = in_batch.get(key, -1) + 1
                earlier = self._table(-1)[key] + in_batch[key]
            bonuses.append((earlier + 1) ** -0.5)
        return bonuses

    def update(self, transitions: Sequence[Transition]) -> None:
        if not self._episodic:
            self._table(-1).update(self._keys)

    def follow(self, transitions: Sequence[Transition]) -> None:
        if self._episodic:
            for step, key in zip(transitions, self._keys, strict=True):
                if step.first:
                    self._table(step.slot).clear()
                self._table(step.slot)[key] += 1

    def _table(self, slot: int) -> Counter[tuple[int, int]]:
        if slot not in self._tables:
            self._tables[slot] = Counter()
        return self._tables[slot]

    def _key(self, step: Transition) -> tuple[int, int]:
        if self._by_action:
            observation, state, action = step.observation, step.state, step.action
        else:
            observation, state, action = step.next_observation, step.next_state, -1
        if self._state_fn is not None:
            return key_of(self._state_fn(observation)), action
        return key_of(observation) if state is None else state, action

    def state_dict(self) -> dict[str, Any]:
        rows = [(slot, *key, n) for slot, table in self._tables.items() for key, n in table.items()]
        return {"counts": np.array(rows, np.int64).reshape(-1, 4)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._tables = {}
        for slot, key, action, count in state["counts"].tolist():
            self._table(slot)[key, action] = checks.whole("a count", count, 1)
