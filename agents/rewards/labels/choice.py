"""Which steps to label: stratified sampling, with half of the labels spread evenly.

The strata are ordinary steps, terminations, and last steps before a time limit. Stratum h holds a
fraction f of the steps and n labels, on which the estimates had a root mean square error e. Its
part of the other half is in proportion to

    f e / mean(e) + 1 / (1 + n)

The first term is Neyman's (1934) allocation. The second keeps checking a rare stratum, whose
rewards may yet prove large.
"""

import math

import numpy as np

from agents.core.history import History
from agents.core.inputs import InputScaler
from agents.core.saving import Stateful
from agents.core.transitions import Transitions
from agents.networks.mlp import Mlp

ORDINARY, TERMINATION, LAST_STEP = range(3)
AT_RANDOM = 0.5  # of the labels
_ERROR_RATE = 0.01  # of the running mean
_STEPS_PER_UPDATE = 64
_SAMPLED = 16  # steps of each class, in an update
_CLASSES = np.repeat([[0], [1]], _SAMPLED, axis=0)


def strata_of(batch: Transitions) -> np.ndarray:
    """An episode that is cut after one step has nothing to set its last step apart from."""
    return np.where(batch.final, TERMINATION, LAST_STEP * (batch.truncated & ~batch.first))


class Allocation(Stateful):
    saved_fields = {"steps": "_steps", "labels": "_labels", "squared errors": "squared_errors"}

    def __init__(self) -> None:
        self._steps, self._labels, self.squared_errors = np.zeros((3, 3))

    def count_steps(self, strata: np.ndarray) -> None:
        self._steps += np.bincount(strata, minlength=3)

    def count_label(self, stratum: int, error: float) -> None:
        self._labels[stratum] += 1
        rate = max(_ERROR_RATE, 1 / self._labels[stratum])
        self.squared_errors[stratum] += rate * (error**2 - self.squared_errors[stratum])

    def weights(self) -> np.ndarray:
        """The chance that a step of each stratum is labelled, relative to the mean chance."""
        steps = self._steps.tolist()
        errors = [
            n * math.sqrt(e) for n, e in zip(steps, self.squared_errors.tolist(), strict=True)
        ]
        parts = [
            error / (sum(errors) or 1) + (count > 0) / (1 + labels)
            for error, count, labels in zip(errors, steps, self._labels.tolist(), strict=True)
        ]
        factor = (1 - AT_RANDOM) * sum(steps) / (sum(parts) or 1)
        return np.array(
            [AT_RANDOM + factor * part / (n or 1) for part, n in zip(parts, steps, strict=True)]
        )


class TerminationClassifier(Stateful):
    """A monitor is asked before the step. Every termination is seen, so this needs no labels."""

    saved_fields = {"steps": "_steps", "parts": "_parts"}

    def __init__(self, size: int, seed: int) -> None:
        self._rng = np.random.default_rng([seed, 7])
        self._inputs = InputScaler((size,))
        self._examples = History(4_096), History(1_024)
        self._network = Mlp(size, 32, 1, self._rng)
        self._parts = [self._inputs, *self._examples, self._network]
        self._steps = np.zeros(2, np.int64)  # of each class
        self._updates_due = 0.0

    def learn(self, inputs: np.ndarray, final: np.ndarray) -> None:
        others, terminations = self._examples
        before, count = sum(self._steps.tolist()), np.count_nonzero(final)
        after = before + len(final)
        self._steps += len(final) - count, count
        if count:
            terminations.add(place=inputs[final])
            self._updates_due += max(_STEPS_PER_UPDATE / self._steps[1], 1) * count
        if before < _STEPS_PER_UPDATE or before // _STEPS_PER_UPDATE < after // _STEPS_PER_UPDATE:
            others.add(place=self._rng.permutation(inputs[~final])[:_SAMPLED])
        if before.bit_length() < after.bit_length() and len(others):
            self._inputs.add(others["place"])
        if len(others) and len(terminations):
            updates, self._updates_due = divmod(
                self._updates_due + len(final) / _STEPS_PER_UPDATE, 1
            )
            for _ in range(int(updates)):
                rows = [
                    e["place"][self._rng.integers(len(e), size=_SAMPLED)] for e in self._examples
                ]
                self._network.fit(self._inputs(np.concatenate(rows)), _CLASSES, 3e-3)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """The chance that each step terminates its episode."""
        if not self._steps[1]:
            return np.zeros(len(inputs))
        # It was fitted to as many terminations as other steps, so its odds are too high by that.
        balanced = self._network(self._inputs(inputs))[:, 0].clip(0, 0.999)
        odds = balanced / (1 - balanced) * (self._steps[1] / max(self._steps[0], 1))
        return odds / (1 + odds)
