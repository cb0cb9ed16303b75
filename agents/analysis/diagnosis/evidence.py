"""What `diagnose` works out from a run log, when it is called."""

from agents.core.run_log import ACTOR, END, LEARNER, TERMINATED, RunLog, steps_of
from agents.core.transitions import MOVES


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
        if self.steps:
            self.sample, self.recent = log.sample, steps_of(log.latest, MOVES)
