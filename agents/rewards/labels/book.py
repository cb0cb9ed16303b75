"""The labels that one reward model has been given, whichever wrappers bought them."""

from weakref import WeakKeyDictionary

import numpy as np

from agents.core.batches import Observations, leaves_of
from agents.core.features import Features
from agents.core.observations import hash_rows
from agents.core.transitions import Transitions
from agents.plugin import PlugIn
from agents.rewards.base import RewardModel
from agents.rewards.labels.worth import Worth

_BOOKS: WeakKeyDictionary[RewardModel, "LabelBook"] = WeakKeyDictionary()


class LabelBook(PlugIn):
    """With `sees_outcomes`, a step is rated after it is taken, and otherwise before."""

    saved_fields = {
        "labels": "_stored_labels",
        "steps": "steps",
        "tables": "_tables",
        "worth": "worth",
    }

    def __init__(self, sees_outcomes: bool, seed: int | None) -> None:
        self.sees_outcomes = sees_outcomes
        self.labels = 0
        self.steps = 0
        self.files: set[str] = set()  # that have been read
        self._take_seed(seed)
        self._known: dict[int, float] = {}  # by observation, action and next observation
        # By observation and action: whether each outcome met so far has a label.
        self._is_settled: dict[int, bool] = {}

    @classmethod
    def of(cls, model: RewardModel, sees_outcomes: bool, seed: int | None) -> "LabelBook":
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
        if self.sees_outcomes:
            parts.append(self._features(reached) - before)
        return np.concatenate(parts, axis=1)

    def is_settled(self, observations: Observations, actions: np.ndarray) -> np.ndarray:
        pairs = _keys(actions, _keys(observations)).tolist()
        return np.array([self._is_settled.get(pair, False) for pair in pairs])

    def known(self, batch: Transitions) -> np.ndarray:
        """The label of each step, or NaN."""
        pairs, steps = _pairs_and_steps(batch)
        if not self.sees_outcomes:
            for pair, step in zip(pairs, steps, strict=True):
                if pair in self._is_settled and step not in self._known:
                    self._is_settled[pair] = False
        return np.array([self._known.get(step, np.nan) for step in steps])

    def add(self, step: Transitions, model: RewardModel) -> None:
        """Take in one labelled step, and have the model learn it."""
        seen = step.observations, step.actions, step.next_observations
        reward = step.rewards.item()
        self.labels += 1
        (pair,), (key,) = _pairs_and_steps(step)
        self._known[key], self._is_settled[pair] = reward, True
        error = abs(model.filled_in(step.replace(observed=np.zeros(1, bool))).item() - reward)
        self.worth.add(self.places(*seen)[0], step.final.item(), reward, error)
        model.update(step)

    # A file of labels may hold some that were bought after a save, so loading takes none away.
    @property
    def _stored_labels(self) -> int:
        return self.labels

    @_stored_labels.setter
    def _stored_labels(self, labels: int) -> None:
        self.labels = max(self.labels, labels)

    @property
    def _tables(self) -> list[tuple[np.ndarray, np.ndarray]]:
        tables = self._known, self._is_settled
        return [(np.array(list(one), np.int64), np.array(list(one.values()))) for one in tables]

    @_tables.setter
    def _tables(self, tables: list[tuple[np.ndarray, np.ndarray]]) -> None:
        both: tuple[dict, dict] = self._known, self._is_settled
        for own, (keys, values) in zip(both, tables, strict=True):
            own.update(zip(keys.tolist(), values.tolist(), strict=True))


def _pairs_and_steps(batch: Transitions) -> tuple[list[int], list[int]]:
    pairs = _keys(batch.actions, _keys(batch.observations))
    return pairs.tolist(), _keys(batch.next_observations, pairs).tolist()


def _keys(batch: Observations, keys: np.ndarray | None = None) -> np.ndarray:
    """A hash of each row, which may go on from that of its earlier parts."""
    for part in leaves_of(batch):
        hashes = hash_rows(part.reshape(len(part), -1))
        keys = hashes if keys is None else keys * 1_000_003 + hashes
    assert keys is not None
    return keys
