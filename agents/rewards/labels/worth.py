"""What a label would teach: how wrong the model has been on steps of its kind, times how new it is.

There are two kinds, endings and the rest. Where a step must be rated before it is taken, a small
network predicts which it will be. That needs no labels, since every ending is seen.
"""

from typing import Any

import numpy as np

from agents.core.history import History
from agents.core.inputs import InputScaler
from agents.core.saving import Stateful
from agents.networks.mlp import Mlp

COMPARED = 512  # of the latest labels of each kind, to which a step's distance is measured
PROJECTED = 32  # numbers, in which it is measured
RATE = 0.05  # of the running means
STAKE = 0.5  # of the gap between the two kinds' rewards, that counts as an ending's error
LEAST_ERROR = 1e-3  # of the other kind's, so that a kind that seems known is still checked
STEPS_PER_UPDATE = 64
_SAMPLED = 16  # steps of each kind, in an update
_KINDS = np.repeat([[0], [1]], _SAMPLED, axis=0)


class Worth(Stateful):
    saved_fields = {
        "means": "_means",
        "steps": "_steps",
        "projection": "_projection",
        "parts": "_parts",
    }

    def __init__(self, size: int, seed: int) -> None:
        self._rng = np.random.default_rng([seed, 7])
        self._inputs = InputScaler((size,))
        self._projection = (
            np.eye(size, dtype=np.float32)
            if size <= PROJECTED
            else self._rng.normal(size=(size, PROJECTED)).astype(np.float32)
        )
        self._labelled = History(COMPARED), History(COMPARED)
        self._projected: list[np.ndarray | None] = [None, None]
        self._means = np.zeros((3, 2))  # the error, the reward and the distance, for each kind
        self._seen = History(4_096), History(1_024)
        self._ending = Mlp(size, 32, 1, self._rng)
        self._steps = np.zeros(2, np.int64)  # of each kind
        self._updates_due = 0.0

    def observe(self, places: np.ndarray, final: np.ndarray, predicts: bool) -> None:
        """Hear of steps, labelled or not."""
        before, endings = sum(self._steps.tolist()), np.count_nonzero(final)
        after = before + len(final)
        self._steps += len(final) - endings, endings
        if endings and predicts:
            self._seen[1].add(place=places[final])
            self._updates_due += max(STEPS_PER_UPDATE / self._steps[1], 1) * endings
        if before < STEPS_PER_UPDATE or before // 16 < after // 16:
            self._seen[0].add(place=places[~final][self._rng.permutation(len(final) - endings)[:4]])
        if before.bit_length() < after.bit_length() and len(self._seen[0]):
            self._inputs.add(self._seen[0]["place"])
            self._projected = [None, None]
        if predicts and all(map(len, self._seen)):
            self._updates_due += len(final) / STEPS_PER_UPDATE
            while self._updates_due >= 1:
                self._updates_due -= 1
                samples = [
                    one["place"][self._rng.integers(len(one), size=_SAMPLED)] for one in self._seen
                ]
                self._ending.fit(self._inputs(np.concatenate(samples)), _KINDS, 3e-3)

    def add(self, place: np.ndarray, final: bool, reward: float, error: float) -> None:
        """Hear of a label, and by how much the model missed it."""
        labelled = self._labelled[final]
        labelled.add(place=place[None])
        self._projected[final] = None
        self._means[:2, int(final)] += max(RATE, 1 / labelled.added) * (
            np.array([error, reward]) - self._means[:2, int(final)]
        )

    def __call__(self, places: np.ndarray, final: np.ndarray | None) -> np.ndarray:
        """With no `final`, the steps are yet to be taken."""
        inputs = self._inputs(places)
        chances = self._chances_to_end(inputs) if final is None else final.astype(float)
        misses, rewards, _ = self._means.tolist()
        misses[1] += STAKE * abs(rewards[1] - rewards[0])
        # A kind with no label may be as wrong as the other. Each label halves that doubt.
        doubts = [max(0.5 ** len(labelled), LEAST_ERROR) for labelled in self._labelled]
        errors = np.maximum(np.divide(misses, max(misses) or 1), doubts)
        worths = (1 - chances) * errors[0] * self._novelty(inputs, 0)
        if np.count_nonzero(chances):
            worths += chances * (
                errors[1] * self._novelty(inputs, 1) if len(self._labelled[1]) else 1 / LEAST_ERROR
            )
        return worths

    def _chances_to_end(self, inputs: np.ndarray) -> np.ndarray:
        if not len(self._seen[1]):
            return np.zeros(len(inputs))
        # It was fitted to as many endings as other steps, so its odds are too high by their ratio.
        balanced = self._ending(inputs)[:, 0].clip(0, 0.999)
        odds = balanced / (1 - balanced) * self._steps[1] / max(self._steps[0], 1)
        return odds / (1 + odds)

    def _novelty(self, inputs: np.ndarray, kind: int) -> np.ndarray:
        """The distance to the nearest label of that kind, over its recent mean."""
        if not len(self._labelled[kind]):
            return np.ones(len(inputs))
        if (labels := self._projected[kind]) is None:
            labels = self._inputs(self._labelled[kind]["place"]) @ self._projection
            labels = self._projected[kind] = np.column_stack(
                [-2 * labels, np.square(labels).sum(axis=1)]
            )
        own = inputs @ self._projection
        squares = (own @ labels[:, :-1].T + labels[:, -1]).min(axis=1) + np.square(own).sum(axis=1)
        distances = np.sqrt(np.maximum(squares, 0))
        if kind == 0:
            self._means[2, 0] += RATE * (
                np.add.reduce(distances) / len(distances) - self._means[2, 0]
            )
        return 0.1 + distances / (self._means[2, 0] or 1)

    @property
    def _parts(self) -> list[Any]:
        return [self._inputs, *self._labelled, *self._seen, self._ending]

    def after_loading(self) -> None:
        self._projected = [None, None]
