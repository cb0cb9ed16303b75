"""The count bonus of Strehl and Littman (2008), as used in Show me the Way."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from agents.bonuses.base import Bonus, Schedule
from agents.core import checks
from agents.core.observations import is_continuous, key_of
from agents.core.transitions import Transitions

_SHARED = -1  # the slot of the counts that span episodes and envs
_NO_ACTION = -1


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
                "to discretise them, or use HashBonus."
            )

    def compute(self, transitions: Transitions) -> np.ndarray:
        batch, counts = Transitions.of(transitions), []
        if self._episodic:
            for step, key in zip(batch, self._keys(batch), strict=True):
                counts.append(1 if step.first else self._table(step.slot).get(key, 0) + 1)
        else:
            # Envs that meet in one batch count in turn, as they would have in separate batches.
            table, latest = self._table(_SHARED), dict[tuple[int, int], int]()
            for key in self._keys(batch):
                latest[key] = count = (latest.get(key) or table.get(key, 0)) + 1
                counts.append(count)
        return np.array([count**-0.5 for count in counts])

    def update(self, transitions: Transitions) -> None:
        if not self._episodic:
            self._table(_SHARED).update(self._keys(Transitions.of(transitions)))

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

    def state_dict(self) -> dict[str, Any]:
        rows = [(slot, *key, n) for slot, table in self._tables.items() for key, n in table.items()]
        return {"counts": np.array(rows, np.int64).reshape(-1, 4)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._tables = {}
        for slot, key, action, count in state["counts"].tolist():
            self._table(slot)[key, action] = checks.whole("a count", count, 1)
