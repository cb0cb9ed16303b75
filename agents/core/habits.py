"""An estimate of a learner's policy from its latest actions in each state.

A wrapper cannot see the policy, and needs it to turn advice into a reward: advice(a | s) − π(a | s)
is the gradient of −½ ‖advice − π‖², so a policy gradient moves π to the advice and no further.
"""

import numpy as np

from agents.core.loops import row_loop
from agents.core.saving import Stateful
from agents.core.states import Numbering

VISITS = 20  # to a state, over which its actions are counted
MOST_STATES = 2**16  # beyond it, all are forgotten


class Habits(Numbering, Stateful):
    saved_fields = {"keys": "known", "counts": "_counts"}
    resizable_fields = "keys", "counts"

    def __init__(self, n_actions: int) -> None:
        super().__init__()
        self._counts = np.ones((0, n_actions))

    def numbers(self, keys: np.ndarray) -> np.ndarray:
        """A number from 0 for each state, which holds until `forget_if_full`."""
        numbers = super().numbers(keys)
        if len(self) > len(self._counts):
            self._counts = np.pad(self._counts, ((0, len(self)), (0, 0)), constant_values=1)
        return numbers

    def presume(self, number: int, action: int) -> None:
        """Begin a new state's counts from one action, in place of all alike."""
        self._counts[number] = 0
        self._counts[number, action] = self._counts.shape[1]

    def forget_if_full(self) -> bool:
        if is_full := len(self) > MOST_STATES:
            self._numbers, self._counts = {}, self._counts[:0]
        return is_full

    def chances(self, numbers: np.ndarray, actions: np.ndarray, learns: bool = True) -> np.ndarray:
        """π(a | s) of the action now taken in each numbered state, before it is counted."""
        return _count(numbers, actions, self._counts, learns)

    def after_loading(self) -> None:
        if len(self._counts) < len(self) or not (self._counts.sum(axis=1) > 0).all():
            raise ValueError("a state has no counts of its actions")


@row_loop
def _count(
    numbers: np.ndarray, actions: np.ndarray, counts: np.ndarray, learns: bool
) -> np.ndarray:
    chances = np.empty(len(numbers))
    for row in range(len(numbers)):
        of_state = counts[numbers[row]]
        total = of_state.sum()
        chances[row] = of_state[actions[row]] / total
        if learns:
            of_state *= min((VISITS - 1) / total, 1.0)
            of_state[actions[row]] += 1
    return chances
