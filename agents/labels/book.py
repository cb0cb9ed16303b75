"""The labels that one reward model has been given, whichever wrappers bought them."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from agents.cells.features import Features
from agents.core.batches import Observations, leaves_of
from agents.core.observations import hash_rows
from agents.core.plugin import PlugIn
from agents.core.transitions import Transitions
from agents.labels.worth import Worth
from agents.reward_models.base import RewardModel

_BOOKS: WeakKeyDictionary[RewardModel, "LabelBook"] = WeakKeyDictionary()


class LabelBook(PlugIn):
    """With `sees_outcomes`, a step is rated after it is taken, and otherwise before."""

    def __init__(self, sees_outcomes: bool, seed: int) -> None:
        self.sees_outcomes = sees_outcomes
        self.labels = 0
        self.steps = 0
        self.files: set[str] = set()  # that have been read
        self._seed = seed
        self._known: dict[int, float] = {}  # by observation, action and next observation
        self._is_settled: dict[
            int, bool
        ] = {}  # by observation and action: has each outcome a label?

    @classmethod
    def of(cls, model: RewardModel, sees_outcomes: bool, seed: int) -> "LabelBook":
        book = _BOOKS.setdefault(model, cls(sees_outcomes, seed))
        if book.sees_outcomes != sees_outcomes:
            raise ValueError(
                "wrappers that share a reward model must all have a judge, or all a monitor"
            )
        return book

    def setup(self) -> None:
        self._features = Features(self.layout.observation_space)
        size = self._features.size * (1 + self.sees_outcomes) + self.layout.actions.size
        self.worth = Worth(size, self._seed)

    def places(
        self, observations: Observations, actions: np.ndarray, reached: Observations = None
    ) -> np.ndarray:
        parts = [before := self._features(observations), self.layout.actions.features(actions)]
        return np.hstack(
            [*parts, self._features(reached) - before] if self.sees_outcomes else parts
        )

    def is_settled(self, observations: Observations, actions: np.ndarray) -> np.ndarray:
        return np.array([self._is_settled.get(key, False) for key in _keys(observations, actions)])

    def known(self, batch: Transitions) -> np.ndarray:
        """The label of each step, or NaN."""
        keys = _keys(batch.observations, batch.actions, batch.next_observations)
        rewards = np.array([self._known.get(key, np.nan) for key in keys])
        if not self.sees_outcomes:
            for pair, is_new in zip(
                _keys(batch.observations, batch.actions), np.isnan(rewards), strict=True
            ):
                if is_new and pair in self._is_settled:
                    self._is_settled[pair] = False
        return rewards

    def add(self, step: Transitions, model: RewardModel) -> None:
        """Take in one labelled step, and have the model learn it."""
        seen = step.observations, step.actions, step.next_observations
        reward = step.rewards.item()
        self.labels += 1
        self._known[_keys(*seen)[0]] = reward
        self._is_settled[_keys(*seen[:2])[0]] = True
        error = abs(model.filled_in(step.replace(observed=np.zeros(1, bool))).item() - reward)
        self.worth.add(self.places(*seen)[0], step.final.item(), reward, error)
        model.update(step)

    def state_dict(self) -> dict[str, Any]:
        tables = [
            (np.array(list(one), np.int64), np.array(list(one.values())))
            for one in (self._known, self._is_settled)
        ]
        return {
            "labels": self.labels,
            "steps": self.steps,
            "tables": tables,
            "worth": self.worth.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        # A file of labels may hold some that were bought after this was saved.
        self.labels = max(self.labels, int(state["labels"]))
        self.steps = int(state["steps"])
        known, settled = (
            zip(keys.tolist(), values.tolist(), strict=True) for keys, values in state["tables"]
        )
        self._known.update(known)
        self._is_settled.update(settled)
        self.worth.load_state_dict(state["worth"])


def _keys(*batches: Observations) -> list[int]:
    keys = np.zeros(1, np.int64)
    for part in leaves_of(batches):
        keys = keys * 1_000_003 + hash_rows(part.reshape(len(part), -1))
    return keys.tolist()
