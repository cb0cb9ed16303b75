"""How many queries a wrapper may make by now, under a share of its steps and a budget."""

import inspect
import math
import os

from agents.core import checks
from agents.rewards.labels.book import LabelBook

DEFAULT_SHARE = 0.02
FIRST_SHARE = 0.05  # at which a budget is spent at first
_VECTOR_ENVS = "stable_baselines3.common.vec_env.", "gymnasium.vector."


class Allowance:
    def __init__(self, share: float | None, budget: int | None) -> None:
        share = DEFAULT_SHARE if share is None and budget is None else share
        self._share = None if share is None else checks.number("share", share, 0, 1)
        self.budget = math.inf if budget is None else checks.whole("budget", budget)
        self.steps = 0
        self._earned = float(share is None)
        self.spent = 0
        self.rate = 0.0  # queries for each step
        self._process = os.getpid()

    def earn(self, steps: int, queries: int) -> None:
        """`queries` are those of all who share the budget."""
        self.steps += steps
        if self._share is not None:
            self.rate, self._earned = self._share, self._share * self.steps
        elif queries < self.budget:
            # The run's length is not known, so ever less is spent: half in budget / 0.05 steps.
            self.rate = FIRST_SHARE * (1 - queries / self.budget) ** 2
            self._earned += self.rate * steps

    def credit(self, queries: int) -> float:
        return min(self._earned - self.spent, self.budget - queries)

    def require_one_budget(self, book: LabelBook) -> None:
        """At a reset with no label file: refuse where each of several envs would spend it all."""
        if self.budget < math.inf and (
            os.getpid() != self._process or book.n_slots < _envs_being_reset()
        ):
            raise ValueError(
                f"each env or worker process would spend its own budget of {self.budget:,} labels. "
                "Give every QueryWrapper the same path=, so that they share one."
            )


def _envs_being_reset() -> float:
    """In the vector env that is calling, if any. A worker process cannot tell, so it is infinite.

    Neither library tells an env that it is one of several, so this reads the call stack.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__", "").startswith(_VECTOR_ENVS):
            return getattr(frame.f_locals.get("self"), "num_envs", math.inf)
    return 1
