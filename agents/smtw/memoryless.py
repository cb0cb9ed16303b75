"""Show me the Way as a reward that a learner with no memory can learn from.

B(h, a) as it stands fails such a learner in three ways, and each has its remedy here.

1. A loop of known steps costs less than going on to states where the learner still errs. So the
   reward is (advice − π) / max(advice, π) at the action taken, where π is the learner's policy.
   That is a bounded form of log(advice / π), whose policy gradient moves π to the advice.
2. During the search the advice follows a history that the learner cannot see. So until a success,
   it comes from the marginal, which is a clone of the demonstrator with no memory.
3. The network's memory drifts over a learner's long wandering. So each state has one history, that
   of the shortest known route to it.
"""

import numpy as np

from agents.core.habits import Habits
from agents.core.observations import hash_rows
from agents.core.saving import Stateful
from agents.core.transitions import Transitions
from agents.smtw.routes import Routes


class MemorylessReward(Stateful):
    saved_fields = {"habits": "_habits", "routes": "routes"}

    def __init__(self, n_actions: int, routes: Routes) -> None:
        self._habits, self.routes = Habits(n_actions), routes

    def __call__(
        self, batch: Transitions, arrays: np.ndarray, actions: np.ndarray, logits: np.ndarray | None
    ) -> np.ndarray:
        """`logits` are B(h, ·) where each history lasts one episode, and so has no search."""
        if self._habits.forget_if_full():
            self.routes.forget_states()
        states = self._habits.numbers(hash_rows(arrays.reshape(len(arrays), -1)))
        if logits is None:
            logits = self.routes.logits(batch, states, arrays, actions)
        advice = np.exp(logits - logits.max(axis=1, keepdims=True))
        advised = advice[np.arange(len(advice)), actions] / advice.sum(axis=1)
        taken = self._habits.chances(states, actions, not batch.frozen)
        # The plain difference is near 0 for a rare mistake, where the noise of π would hide it.
        return (advised - taken) / np.maximum(advised, taken).clip(min=np.finfo(float).tiny)
