"""The advice in each state, under the history of the shortest known route to it.

A learner wanders, and the network's memory then drifts from any that it was trained on. A route
begins where an episode does: from no history during the search, and afterwards from that of the
first few successes. The env that had the first is called their finder. Another env joins it on
meeting one of the finder's states, so envs with different tasks do not mislead each other.
"""

from collections.abc import Callable

import numpy as np

from agents.core.loops import row_loop
from agents.core.saving import Stateful
from agents.core.transitions import Transitions
from agents.smtw.histories import NO_ACTION, Histories, ends_a_search
from agents.smtw.inference import Inference

TEMPERATURE = 3  # of the marginal, since the search may need an action that is seldom shown
SUCCESSES = 5  # in a history, since after one short route the network may mistake what won
NOBODY, NO_ROUTE, STALE = -1, 2**62, 2**61  # any route from an episode's start beats a stale one
FINDER, LENGTH, FOUND = range(3)  # the columns of a route; an env's counts its successes as finder
_NEW_ENV = NOBODY, STALE, 0


class Routes(Stateful):
    """`view` turns an observation's array into the networks' input."""

    saved_fields = {
        "to states": "_to_states",
        "logits": "_logits",
        "memories": "_memories",
        "of envs": "_of_envs",
        "so far": "_so_far",
        "at success": "_at_success",
    }
    resizable_fields = "to states", "logits", "memories", "of envs"

    def __init__(
        self,
        network: Inference,
        marginal: Inference | None,
        view: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self._network, self._marginal, self._view = network, marginal, view
        blank = network.blank_memory()
        self._to_states = np.zeros((0, 2), np.int64)
        self._logits = np.zeros((0, network.architecture.n_actions), np.float32)
        self._memories = np.zeros((0, *blank.shape), blank.dtype)  # having seen each state
        self._of_envs = np.zeros((0, len(_NEW_ENV)), np.int64)  # by slot
        self._so_far = Histories(blank)  # by slot, of its route
        self._at_success = Histories(blank)  # by finder

    def logits(
        self, batch: Transitions, states: np.ndarray, arrays: np.ndarray, actions: np.ndarray
    ) -> np.ndarray:
        """Of the advice in the numbered states of some steps, whose routes it then extends."""
        slots, learns = batch.slots, not batch.frozen
        self._make_room(int(states.max()), int(slots.max()))
        is_better = _compare(slots, states, batch.first, self._to_states, self._of_envs, learns)
        unstored = {}
        for row in is_better.nonzero()[0].tolist():
            logits, memory = self._rated(slots[row], batch.first[row], self._view(arrays[row]))
            if learns:
                self._logits[states[row]], self._memories[states[row]] = logits, memory
            else:
                unstored[row] = logits, memory
        all_logits, memories = self._logits[states], self._memories[states]
        for row, rated in unstored.items():
            all_logits[row], memories[row] = rated
        self._so_far[slots] = actions, False, memories
        return all_logits

    def _rated(self, slot: int, is_first: bool, inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        finder, history = self._of_envs[slot, FINDER], self._so_far[slot]
        if is_first:
            blank = NO_ACTION, False, self._network.blank_memory()
            history = blank if finder == NOBODY else self._at_success[finder]
        logits, memory = self._network.step(inputs, int(history[0]), bool(history[1]), history[2])
        if finder == NOBODY and (marginal := self._marginal) is not None:
            logits = marginal.step(inputs, NO_ACTION, False, marginal.blank_memory())[0]
            logits = logits / TEMPERATURE
        return logits, memory

    def are_past_search(self, slots: np.ndarray) -> bool:
        return bool(self._of_envs[slots, FINDER].min() >= 0)

    def after_steps(self, batch: Transitions, histories: Histories) -> None:
        """Note successes, and give each env that is past its search its route's history."""
        for slot in [] if batch.frozen else batch.slots[ends_a_search(batch)].tolist():
            self._note_success(slot)
        finders = self._of_envs[batch.slots, FINDER]
        if len(rows := (finders != NOBODY).nonzero()[0]):
            histories.reach(batch.slots.max())
            slots, ended = batch.slots[rows], batch.ended[rows]
            histories[slots] = self._so_far[slots]
            histories[slots[ended]] = self._at_success[finders[rows][ended]]

    def _note_success(self, slot: int) -> None:
        finder, length, _ = self._of_envs[slot].tolist()
        if finder == NOBODY:
            finder = self._of_envs[slot, FINDER] = slot
        elif length >= STALE or self._of_envs[finder, FOUND] == SUCCESSES:
            return
        action, _, memory = self._so_far[slot]
        self._at_success[finder] = action, True, memory
        self._of_envs[finder, FOUND] += 1
        for routes in (self._to_states, self._of_envs):
            routes[routes[:, FINDER] == finder, LENGTH] = STALE

    def restart(self, slot: int) -> None:
        """The task may have changed, so a success in this env no longer counts for any."""
        self._of_envs[slot : slot + 1] = _NEW_ENV
        self._of_envs[self._of_envs[:, FINDER] == slot] = _NEW_ENV
        self._to_states[self._to_states[:, FINDER] == slot] = NOBODY, NO_ROUTE

    def forget_states(self) -> None:
        self._to_states[:] = NOBODY, NO_ROUTE
        self._of_envs[:, LENGTH] = STALE

    def _make_room(self, state: int, slot: int) -> None:
        if state >= len(self._to_states):
            self._to_states = np.vstack([self._to_states, [(NOBODY, NO_ROUTE)] * (state + 1)])
            self._logits = np.pad(self._logits, ((0, state + 1), (0, 0)))
            self._memories = np.pad(self._memories, ((0, state + 1), (0, 0), (0, 0)))
        if (more := slot + 1 - len(self._of_envs)) > 0:
            self._of_envs = np.vstack([self._of_envs, [_NEW_ENV] * more])
            self._reach_every_env()

    def _reach_every_env(self) -> None:
        for histories in (self._so_far, self._at_success):
            histories.reach(len(self._of_envs) - 1)

    def after_loading(self) -> None:
        self._reach_every_env()


@row_loop
def _compare(
    slots: np.ndarray,
    states: np.ndarray,
    first: np.ndarray,
    to_states: np.ndarray,
    of_envs: np.ndarray,
    learns: bool,
) -> np.ndarray:
    """Whether each env's route is better than its state's. Both then become the better one."""
    is_better = np.empty(len(slots), np.bool_)
    for row in range(len(slots)):
        slot, state = slots[row], states[row]
        finder, length = of_envs[slot, FINDER], 0 if first[row] else of_envs[slot, LENGTH] + 1
        known_finder, known_length = to_states[state, FINDER], to_states[state, LENGTH]
        if (known_finder == NOBODY) == (finder == NOBODY):
            is_better[row] = length < known_length
        else:
            is_better[row] = finder != NOBODY
        if not is_better[row]:
            finder, length = known_finder, known_length
        elif learns:
            to_states[state, FINDER], to_states[state, LENGTH] = finder, length
        of_envs[slot, FINDER], of_envs[slot, LENGTH] = finder, length
    return is_better
