"""Who acts in the next episode. The learner gives up more steps the less it is improving."""

from collections.abc import Sequence

from agents.core.run_log import END, LEARNER, LENGTH, RunLog
from agents.explore.comparison import p_value, recent_returns
from agents.explore.settings import ExplorationSettings

EXPLORER, LOG_TEACHER, OWN_TEACHER = 1, 2, 3  # the actors beside the learner
N_ACTORS = 4


class Schedule:
    def __init__(self, settings: ExplorationSettings, n_envs: int) -> None:
        self.share = settings.most_share  # of all steps, for the explorer and the teachers
        self._settings = settings
        self._n_envs = n_envs
        self._shares = [0.0] * N_ACTORS
        self._owed = [0.0] * N_ACTORS  # the steps by which each is behind its share
        self.running = [n_envs] + [0] * (N_ACTORS - 1)  # the envs that each has
        self._episode_length = 1.0

    def review(
        self,
        log: RunLog,
        has_explorer: bool,
        teachers: Sequence[int],
        yields: bool = False,
        trains_a_model: bool = False,
    ) -> None:
        """The share is the p-value of "the learner is better than it was half the run ago".

        While the schedule `yields`, it is the least. A world model has a share of its own, of
        which its teacher has half, since its mistakes are what the model must see.
        """
        settings = self._settings
        if len(log.episodes):
            self._episode_length = log.episodes[-settings.most_episodes :, LENGTH].mean()
            oldest = log.episodes[0, END] - log.episodes[0, LENGTH] * self._n_envs
            now = recent_returns(log, LEARNER, settings)
            returns, ends = log.returns(LEARNER)
            halfway = (max(oldest, 0) + ends.max(initial=0)) / 2
            before = recent_returns(log, LEARNER, settings, at=halfway)
            if len(before):
                # A learner that settles on doing nothing goes on making ever smaller gains.
                progress = now.mean() - returns[: settings.fewest_episodes].mean()
                chance = p_value(now - settings.least_gain * max(progress, 0), before)
                self.share = min(max(chance, settings.least_share), settings.most_share)
        for_teachers = settings.teacher_share
        if trains_a_model:
            self.share, for_teachers = settings.model_share, 0.5
        elif yields:
            self.share = settings.least_share
        self._shares = [0.0] * N_ACTORS
        for actor in teachers:
            # At the least share, a new teacher could wait for most of a run to be tested.
            is_new = settings.tests_soon and len(log.returns(actor)[0]) < settings.fewest_episodes
            share = max(settings.most_share * is_new, self.share)
            self._shares[actor] = share * for_teachers / len(teachers)
        if has_explorer:
            self._shares[EXPLORER] = self.share * (1 - for_teachers * bool(teachers))

    def count(self, steps: Sequence[int]) -> None:
        """So many more steps of each actor."""
        total, each = sum(steps), zip(self._owed, self._shares, steps, strict=True)
        self._owed = [owed + share * total - taken for owed, share, taken in each]

    def next_actor(self, previous: int) -> int:
        """The first that would otherwise be behind its share one episode from now."""
        self.running[previous] -= 1
        chosen = LEARNER
        for actor in (LOG_TEACHER, OWN_TEACHER, EXPLORER):
            share = self._shares[actor]
            drift = (share * self._n_envs - self.running[actor]) * self._episode_length
            if share and self._owed[actor] + drift > 0:
                chosen = actor
                break
        self.running[chosen] += 1
        return chosen

    def hand_over(self, actor: int) -> None:
        """An actor leaves one env to the learner, and saves up no steps by doing so."""
        self.running[actor] -= 1
        self.running[LEARNER] += 1
        self._owed[actor] = min(self._owed[actor], 0)
