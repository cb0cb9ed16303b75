"""Show me the Way as a reward that a learner with no memory can learn from.

B(h, a) as it stands fails such a learner in three ways, and each has its remedy here.

1. A loop of known steps costs less than going on to states where the learner still errs. So an
   action is paid by how much more often it is advised than taken, less its state's mean of that.
2. During the search the advice follows a history that the learner cannot see. So until a win, every
   action that the network would advise under some memory counts alike.
3. The network's memory drifts over a learner's long wandering. So loops are cut out of the episode
   that won, and out of each later one, which starts from the memory of that win.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from agents.core.observations import hash_rows
from agents.core.saving import Stateful
from agents.core.transitions import Transitions
from agents.smtw.histories import NO_ACTION, Histories, ends_a_search
from agents.smtw.inference import Inference

VISITS = 20  # to a state, over which the learner's habit there is measured
MEMORIES = 128  # drawn at random, under which the network is asked
SPREAD = 1.5  # the deviation of their cells
RARELY, OFTEN = 0.003, 0.016  # shares of them, below and above which actions count alike
LONGEST_WAY = 200  # states of an episode, that are remembered
MOST_STATES = 2**16  # beyond it, the first met are forgotten

History = tuple[int, bool, np.ndarray]  # a row of `Histories`


class MemorylessReward(Stateful):
    """`view` turns an observation's array into the network's input."""

    saved_fields = {
        "habits": "_stored_habits",
        "ways": "_ways",
        "at win": "_at_win",
        "on arrival": "_on_arrival",
    }

    def __init__(self, network: Inference, view: Callable[[np.ndarray], np.ndarray]) -> None:
        self._network = network
        self._view = view
        self._n_actions = network.architecture.n_actions
        rng = np.random.default_rng(0)
        shape = MEMORIES, network.blank_memory().shape[1]
        cells = SPREAD * rng.standard_normal(shape, np.float32)
        self._any_histories = (
            rng.integers(self._n_actions, size=MEMORIES),
            np.zeros(MEMORIES, bool),
            np.stack([np.tanh(cells) / 2, cells], axis=1),
        )
        self._habits: dict[int, np.ndarray] = {}  # by state: recent counts of each action
        self._searching: dict[int, np.ndarray] = {}  # by state: the advice until a win
        self._ways: dict[int, dict[int, tuple[np.ndarray, int]]] = {}  # by slot, then by state
        self._at_win: dict[int, History] = {}  # by slot
        self._on_arrival: dict[int, dict[int, History]] = {}  # by slot past its search, and state

    def __call__(
        self,
        batch: Transitions,
        arrays: np.ndarray,
        actions: np.ndarray,
        values: np.ndarray,
        has_search: bool,
    ) -> np.ndarray:
        """`values` are B(h, ·), and `actions` index them."""
        advice = np.exp(values - values.max(axis=1, keepdims=True))
        states = _states(arrays)
        wins = ends_a_search(batch)
        habits = np.empty_like(advice)
        for row, (slot, state) in enumerate(zip(batch.slots.tolist(), states, strict=True)):
            habits[row] = self._habit(state, None if batch.frozen else actions[row])
            if has_search and slot not in self._on_arrival:
                advice[row] = self._while_searching(state, arrays[row])
                self._extend_way(slot, state, arrays[row], actions[row], batch.first[row])
                if wins[row] and not batch.frozen:
                    self._at_win[slot] = self._history_of(self._ways.pop(slot))
        gaps = advice / advice.sum(axis=1, keepdims=True) - habits
        return gaps[np.arange(len(gaps)), actions] - (habits * gaps).sum(axis=1)

    def _habit(self, state: int, taken: int | None) -> np.ndarray:
        """The chance of each action in a state, before the one now taken is counted."""
        counts = self._habits.get(state, np.ones(self._n_actions))
        chances = counts / counts.sum()
        if taken is not None:
            counts = chances * min(counts.sum(), VISITS - 1)
            counts[taken] += 1
            _remember(self._habits, state, counts, MOST_STATES)
        return chances

    def _while_searching(self, state: int, array: np.ndarray) -> np.ndarray:
        if state not in self._searching:
            inputs, network = self._view(array), self._network
            if network.takes_batches:
                values = network.steps(inputs[None].repeat(MEMORIES, 0), *self._any_histories)[0]
            else:
                each = zip(*self._any_histories, strict=True)
                values = np.array([network.step(inputs, *one)[0] for one in each])
            shares = np.bincount(values.argmax(axis=1), minlength=self._n_actions) / MEMORIES
            _remember(self._searching, state, shares.clip(RARELY, OFTEN), MOST_STATES)
        return self._searching[state]

    def _extend_way(
        self, slot: int, state: int, array: np.ndarray, action: int, is_first: bool
    ) -> None:
        way = self._ways[slot] = {} if is_first else self._ways.get(slot, {})
        while state in way:
            way.popitem()
        _remember(way, state, (array.copy(), int(action)), LONGEST_WAY)

    def _history_of(self, way: dict[int, tuple[np.ndarray, int]]) -> History:
        previous, memory = NO_ACTION, self._network.blank_memory()
        for array, action in way.values():
            memory = self._network.step(self._view(array), previous, False, memory)[1]
            previous = action
        return previous, True, memory

    @property
    def has_won(self) -> bool:
        return bool(self._at_win)

    def rewind(self, histories: Histories, batch: Transitions, reached: np.ndarray) -> None:
        """After these steps, once it `has_won`. An env that has not won takes another's word."""
        each = zip(batch.slots.tolist(), batch.ended, _states(reached), strict=True)
        for slot, has_ended, state in each:
            if has_ended:
                histories[slot] = self._at_win.get(slot) or next(iter(self._at_win.values()))
                self._on_arrival[slot] = {}
            elif state in self._on_arrival.get(slot, ()):
                histories[slot] = self._on_arrival[slot][state]
            elif slot in self._on_arrival:
                action, won, memory = histories[slot]
                history = int(action), bool(won), memory.copy()
                _remember(self._on_arrival[slot], state, history, LONGEST_WAY)

    def restart(self, slot: int) -> None:
        """The task may have changed, so a win in this env no longer counts for any."""
        self._on_arrival.pop(slot, None)
        if self._at_win.pop(slot, None) and not self._at_win:
            self._on_arrival.clear()

    @property
    def _stored_habits(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(list(self._habits), np.int64), np.array(list(self._habits.values()))

    @_stored_habits.setter
    def _stored_habits(self, columns: tuple[np.ndarray, np.ndarray]) -> None:
        self._habits = dict(zip(columns[0].tolist(), columns[1], strict=True))


def _states(arrays: np.ndarray) -> list[int]:
    return hash_rows(arrays.reshape(len(arrays), -1)).tolist()


def _remember(table: dict[int, Any], key: int, value: object, most: int) -> None:
    table[key] = value
    if len(table) > most:
        del table[next(iter(table))]
