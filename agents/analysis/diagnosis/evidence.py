"""What `diagnose` works out from a run log, when it is called."""

from collections.abc import Sequence

import numpy as np

from agents.core.batches import Observations, take
from agents.core.run_log import ACTOR, END, LEARNER, TERMINATED, Entry, RunLog, column
from agents.core.transitions import MOVES, Transitions

Steps = dict[str, Observations]
_SAMPLED = "next_observations", "next_states", "actions", "rewards", "observed", "terminated"


class Evidence:
    """Steps count from when the plug-in was made or loaded.

    `best_reward` may be another log's, since an explorer further in can find what this never saw.
    """

    def __init__(self, log: RunLog, best_reward: float) -> None:
        self.best_reward = best_reward
        self.log, self.spec, self.bonus, self.steps = log, log.spec, log.bonus, log.steps_seen
        before = log.steps - log.steps_seen
        episodes = log.episodes[log.episodes[:, END] > before]
        returns, ends = log.returns(LEARNER)
        self.returns = returns[ends > before]  # the learner's
        own_endings = (episodes[:, ACTOR] == LEARNER) & (episodes[:, TERMINATED] > 0)
        self.last_ending = episodes[own_endings, END].max(initial=before) - before
        self.has_terminated = bool(episodes[:, TERMINATED].any())
        if log.sample:
            firsts, entries = zip(*log.sample, strict=True)
            numbers = np.add.outer(firsts, np.arange(len(entries[0].rewards))).ravel() - before
            self.sample = _joined(entries, _SAMPLED, step=numbers)
            self.recent = _joined(log.latest, MOVES)


def _joined(entries: Sequence[Entry], names: Sequence[str], **more: np.ndarray) -> Steps:
    size = len(entries[0].rewards)
    steps = vars(Transitions.joined([entry.batch for entry in entries], names)) | more
    steps |= {
        "task": column(entries, "rewards"),
        "bonus": column(entries, "bonuses", np.zeros(size)),
    }
    return take(steps, column(entries, "stepped", np.ones(size, bool)))
