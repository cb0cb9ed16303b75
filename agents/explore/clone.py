"""A teacher for states that never repeat: act as the best episodes did at the nearest step."""

from typing import Any

import numpy as np

from agents.core.batches import Observations
from agents.core.features import Features
from agents.core.neighbours import Nearest
from agents.core.run_log import END, LENGTH, RETURN, SLOT, RunLog
from agents.core.saving import Stateful
from agents.explore.comparison import RETURN_ROUNDING
from agents.explore.policy import Situations
from agents.explore.settings import ExplorationSettings


class Clone(Stateful):
    """It copies the best episodes out of the log, which may hold only a few if they are images."""

    saved_fields = {"episodes": "_best"}

    def __init__(self, log: RunLog, settings: ExplorationSettings) -> None:
        self._log, self._settings = log, settings
        self._features = Features(log.spec.env_observation_space)
        self._best: list[dict[str, Any]] = []
        self._read_until = 0  # steps

    def after_loading(self) -> None:
        self._read_until = self._log.steps  # a stored log has no observations

    def _described(self, observations: Observations, states: np.ndarray | None) -> np.ndarray:
        spec = self._log.spec
        features = self._features(spec.env_observation(observations, states))
        if spec.monitor_states <= 1:
            return features
        return np.column_stack([features, spec.monitor_states_of(observations, states)])

    def read_log(self) -> None:
        """Keep the best of the episodes in memory. Of two equal returns, the quicker is better."""
        log, settings = self._log, self._settings
        new = log.episodes[log.episodes[:, END] > self._read_until]
        self._read_until = log.steps
        best = [one for one in self._best if one["end"] > log.steps - settings.memory]
        for episode in new[np.lexsort((new[:, LENGTH], -new[:, RETURN]))[: settings.best_episodes]]:
            rank = -episode[RETURN], episode[LENGTH]
            if sum(one["rank"] < rank for one in best) < settings.best_episodes:
                best += self._copied(episode, rank)
        self._best = sorted(best, key=lambda one: one["rank"])[: settings.best_episodes]

    def _copied(self, episode: np.ndarray, rank: tuple[float, float]) -> list[dict[str, Any]]:
        history = self._log.history
        rows = history.in_order()[: max(len(history) - self._log.steps + int(episode[END]), 0)]
        rows = rows[history["slot"][rows] == episode[SLOT]][-int(episode[LENGTH]) :]
        if not len(rows):
            return []
        copy = {
            "rank": rank,
            "end": episode[END],
            "features": self._described(*self._log.situations(rows)),
            "actions": history["action"][rows],
        }
        return [copy]

    def beating(self, learner_return: float) -> "Clone | None":
        """Itself, fitted to the episodes that beat the learner's; or None if none does."""
        least = learner_return + RETURN_ROUNDING * abs(learner_return)
        if not (good := [one for one in self._best if -one["rank"][0] > least]):
            return None
        self._nearest = Nearest(np.concatenate([one["features"] for one in good]))
        self._actions = np.concatenate([one["actions"] for one in good])
        return self

    def act(self, situations: Situations) -> np.ndarray:
        features = self._described(situations.observations, situations.states)
        return self._actions[self._nearest(features)[1]]
