"""Who plays when: the explorer gets few steps while the learner improves, and many if it stalls."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.core import checks
from agents.core.episodes import EpisodeLog
from agents.explore.explorers.base import Explorer

FIRST_SHARE = 0.1  # of all steps
LEAST_SHARE = 0.03
MOST_ON_A_PLATEAU = 0.15  # the learner has made progress, and may simply have finished
MOST_SHARE = 0.6
SHORTEST_TURN = 1_000  # steps, over all envs
LONGEST_EPISODE = 1_000  # steps of each env, for which a turn waits
LONGEST_TURN = 0.25  # of the run, where its length is known
REVIEW_EVERY = 1_000  # of the learner's steps, at least


def lead(first: np.ndarray, second: np.ndarray) -> float:
    """By how many standard errors one set of returns beats another."""
    if not (len(first) and len(second)):
        return 0.0
    gap = first.mean() - second.mean()
    if abs(gap) <= 1e-9 * abs(first.mean()):
        return 0.0
    variances = [one.var(ddof=1) for one in (first, second) if len(one) > 1] or [0.0]
    errors = variances[0] / len(first), variances[-1] / len(second)  # a lone return borrows one
    return float(gap / math.sqrt(sum(errors)) if sum(errors) else math.copysign(math.inf, gap))


def progress(learner: EpisodeLog) -> float:
    """The `lead` of the latest third of the learner's steps over as many episodes before them."""
    returns = learner.returns()
    count = min(max(len(learner.returns(since=2 * learner.steps // 3)), 1), len(returns) // 2)
    return lead(returns[-count:], returns[-2 * count : -count]) if count else 0.0


def checked_share(share: float | None) -> float | None:
    return None if share is None else checks.number("explorer_share", share, 0.01, 0.99)


class Schedule:
    """The explorer takes turns, in which it plays whole episodes in every env. It has the first.

    Each of its steps is a debt, which the learner's steps pay off at a rate set by `share`. That
    follows need, unless a fixed one is given.
    """

    def __init__(self, fixed_share: float | None = None) -> None:
        self._fixed_share = checked_share(fixed_share)
        self.run_length = math.inf
        self.restart()

    def restart(self) -> None:
        self.share = self._fixed_share or FIRST_SHARE
        self._credit = 0.0
        self._reviewed_at = 0  # the learner's steps
        self._episodes_at_turn = -math.inf  # the learner's, when the last turn began
        self._first_returns = np.zeros(0)
        self._has_improved = False

    def count(self, steps: int, by_learner: bool) -> None:
        self._credit += steps * self.share / (1 - self.share) if by_learner else -steps

    def is_due(self, learner: EpisodeLog, explorer: Explorer, n_envs: int) -> bool:
        """The learner finishes an episode in each env between turns, or it could not be judged."""
        self._review(learner, explorer)
        return self._credit >= 0 and learner.episodes - self._episodes_at_turn >= n_envs

    @property
    def allows_a_trial(self) -> bool:
        """A learner that has never improved loses nothing by waiting, so it is tried at once."""
        return self._credit >= 0 or not self._has_improved

    def begin_turn(self, learner: EpisodeLog) -> None:
        self._episodes_at_turn = learner.episodes

    def forgo(self) -> None:
        """An explorer that does not want its turn saves nothing up."""
        self._credit = min(self._credit, 0.0)

    def is_over(self, steps: int, episodes: np.ndarray) -> bool:
        """Of a turn of so many steps, in which each env has finished so many episodes."""
        if steps >= LONGEST_TURN * self.run_length:
            return True
        has_got_somewhere = episodes.min() > 0 or steps >= LONGEST_EPISODE * len(episodes)
        return bool(has_got_somewhere and steps >= SHORTEST_TURN and self._credit <= 0)

    def _review(self, learner: EpisodeLog, explorer: Explorer) -> None:
        if (
            learner.steps - self._reviewed_at < max(REVIEW_EVERY, learner.steps // 10)
            or learner.episodes < 2
        ):
            return
        self._reviewed_at = learner.steps
        returns = learner.returns()
        if not len(self._first_returns):
            self._first_returns = returns
        self._has_improved |= lead(returns[len(returns) // 2 :], self._first_returns) > 3
        # A learner also improves as it learns to do nothing, and a table is soon covered.
        must_search = explorer.has_untried_pairs
        if self._fixed_share:
            self.share = self._fixed_share
        elif progress(learner) > 1 and not must_search:
            self.share = max(self.share / 2, LEAST_SHARE)
        else:
            most = MOST_ON_A_PLATEAU if self._has_improved and not must_search else MOST_SHARE
            self.share = min(self.share * 1.5, most)

    def state_dict(self) -> dict[str, Any]:
        settings = "run_length", "_fixed_share"
        return {name: value for name, value in vars(self).items() if name not in settings}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        vars(self).update({name: state[name] for name in self.state_dict()})
