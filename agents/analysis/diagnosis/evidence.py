"""What a plug-in's wrapper notes of the steps that pass it, for `diagnose`.

A step costs one append. The rest is done for a thousand steps at once, or only when asked.
"""

import math
from typing import NamedTuple

import numpy as np

from agents.bonuses.base import Bonus
from agents.core.batches import Observations, leaves_of, stack, take
from agents.core.env_spec import EnvSpec
from agents.core.episodes import EpisodeLog
from agents.core.transitions import Transitions

RECENT_STEPS = 1_024  # that are kept in a row
SAMPLE_STEPS = 8_192  # that are kept of the whole run, evenly spread
_FEWEST_BATCHES = 4  # so that each env has some steps in a row
_MOST_BYTES = 2**24  # of the observations of either
_FIRST_EPISODES = 10
Steps = dict[str, Observations]


class _Noted(NamedTuple):
    batch: Transitions
    rewards: np.ndarray
    bonuses: np.ndarray | None
    by_learner: bool


class Evidence:
    def __init__(self, spec: EnvSpec, bonus: Bonus | None = None) -> None:
        self.spec = spec
        self.bonus = bonus
        self.steps = 0
        self.rewards_seen = 0
        self.terminations = 0
        self.successes = 0
        self.best_reward = -math.inf  # of the env's that were seen
        self.best_ending = -math.inf  # likewise, on a step that terminated
        self.best_return = -math.inf  # whoever played
        self.last_ending = 0  # the learner's steps, when it last terminated an episode
        self.first_returns: list[float] = []  # the learner's
        self.learner = EpisodeLog()
        self._others = EpisodeLog()
        self._waiting: list[_Noted] = []
        self._earlier: list[_Noted] = []
        self._waiting_steps = 0
        self._most_rows = 0
        self._sample: list[Steps] = []
        self._chance = 1.0  # that a step is in the sample
        self._rng = np.random.default_rng(0)

    def add(
        self,
        batch: Transitions,
        rewards: np.ndarray,
        bonuses: np.ndarray | None = None,
        by_learner: bool = True,
    ) -> None:
        """`rewards` are the task's, as the learner is told them.

        An episode that another began is not `by_learner`, even once it is handed over.
        """
        if not self._most_rows:
            size = sum(part.nbytes for part in leaves_of(batch.observations)) // len(rewards)
            self._most_rows = max(_MOST_BYTES // max(size, 1), 256)
        self._waiting.append(_Noted(batch, rewards, bonuses, by_learner))
        self._waiting_steps += len(rewards)
        if (
            self._waiting_steps >= min(RECENT_STEPS, self._most_rows)
            and len(self._waiting) >= _FEWEST_BATCHES
        ):
            self.catch_up()

    def catch_up(self) -> None:
        if not self._waiting:
            return
        noted, count = self._waiting, self._waiting_steps
        self._earlier = noted if count >= 256 else [*self._earlier[-RECENT_STEPS:], *noted]
        self._waiting, self._waiting_steps = [], 0
        sampled = "next_observations", "next_states", "actions", "rewards", "observed", "terminated"
        steps = _joined(noted, "successes", *sampled)
        self.rewards_seen += int(steps["observed"].sum())
        self.terminations += int(steps["terminated"].sum())
        self.successes += int(steps["successes"].sum())
        self.best_reward = steps["rewards"][steps["observed"]].max(initial=self.best_reward)
        endings = steps["rewards"][steps["observed"] & steps["terminated"]]
        self.best_ending = endings.max(initial=self.best_ending)
        self._count_episodes(noted)
        kept = {name: steps[name] for name in (*sampled, "task", "bonus")}
        kept["step"] = self.steps + np.arange(count)
        self._sample.append(take(kept, np.flatnonzero(self._rng.random(count) < self._chance)))
        self.steps += count
        if self.steps * self._chance > min(SAMPLE_STEPS, self._most_rows):
            sample = self.sample
            self._sample = [
                take(sample, np.flatnonzero(self._rng.random(len(sample["step"])) < 0.5))
            ]
            self._chance /= 2

    def _count_episodes(self, noted: list[_Noted]) -> None:
        for batch, rewards, _, by_learner in noted:
            log = self.learner if by_learner else self._others
            if finished := log.add(batch.slots, rewards, batch.first, batch.ended):
                self.best_return = max(self.best_return, *(one.value for one in finished))
                if by_learner and np.count_nonzero(batch.terminated):
                    self.last_ending = log.steps
            if by_learner and len(self.first_returns) < _FIRST_EPISODES:
                self.first_returns += [one.value for one in finished]

    @property
    def sample(self) -> Steps:
        return stack(self._sample, np.concatenate)

    @property
    def recent(self) -> Steps:
        return _joined(
            self._earlier, "slots", "first", "observations", "actions", "next_observations"
        )


def _joined(noted: list[_Noted], *names: str) -> Steps:
    batches, rewards, bonuses, _ = zip(*noted, strict=True)
    sizes = list(map(len, rewards))
    steps = {name: stack([getattr(one, name) for one in batches], np.concatenate) for name in names}
    paid = [
        np.zeros(size) if one is None else one for one, size in zip(bonuses, sizes, strict=True)
    ]
    return steps | {
        "task": np.concatenate(rewards),
        "bonus": np.concatenate(paid),
    }
