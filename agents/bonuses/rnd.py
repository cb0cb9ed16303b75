"""Random network distillation (Burda, Edwards, Storkey and Klimov, 2018)."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from agents.bonuses.base import Bonus
from agents.core import checks
from agents.core.observations import as_vector, require_arrays
from agents.core.plugin import Transition
from agents.networks.mlp import Mlp, RunningMoments

_FEATURES = 32


class RNDBonus(Bonus):
    """The error in predicting a fixed random network at the observation reached.

    Observations are standardised, and the error is divided by its running standard deviation.
    The predictor takes one step for every `batch_size` observations.
    """

    def __init__(
        self,
        *,
        hidden: int = 64,
        learning_rate: float = 1e-3,
        batch_size: int = 16,
        seed: int = 0,
        decay: Callable[[int], float] | None = None,
    ) -> None:
        super().__init__(decay=decay)
        self._hidden = checks.whole("hidden", hidden, 1, 2**16)
        self._learning_rate = checks.number("learning_rate", learning_rate, 0)
        self._batch_size = checks.whole("batch_size", batch_size, 1)
        self._seed = checks.whole("seed", seed)

    def setup(self) -> None:
        require_arrays(self.layout.observation_space, "RNDBonus")
        size = spaces.flatdim(self.layout.observation_space)
        checks.fits_in_memory("RND's networks", 24 * size * self._hidden, "Shrink the observation.")
        rng = np.random.default_rng(self._seed)
        self._target = Mlp(size, self._hidden, _FEATURES, rng)
        self._predictor = Mlp(size, self._hidden, _FEATURES, rng)
        self._inputs, self._errors = RunningMoments(size), RunningMoments(1)
        self._waiting = np.zeros((0, size), np.float32)

    def compute(self, transitions: Sequence[Transition]) -> list[float]:
        space = self.layout.observation_space
        self._latest = np.array([as_vector(space, step.next_observation) for step in transitions])
        bonuses: list[float] = (self._error(self._latest)[:, 0] / self._errors.std).tolist()
        return bonuses

    def update(self, transitions: Sequence[Transition]) -> None:
        self._waiting = np.concatenate([self._waiting, self._latest])
        while len(self._waiting) >= self._batch_size:
            batch, self._waiting = np.split(self._waiting, [self._batch_size])
            self._inputs.add(batch)
            self._errors.add(self._error(batch))
            inputs = self._inputs.standardise(batch)
            self._predictor.fit(inputs, self._target(inputs), self._learning_rate)

    def _error(self, observations: np.ndarray) -> np.ndarray:
        inputs = self._inputs.standardise(observations)
        return np.square(self._predictor(inputs) - self._target(inputs)).mean(1, keepdims=True)

    def state_dict(self) -> dict[str, Any]:
        return {
            "target": self._target.state_dict(),
            "predictor": self._predictor.state_dict(),
            "inputs": self._inputs.sums,
            "errors": self._errors.sums,
            "waiting": self._waiting,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._target.load_state_dict(state["target"])
        self._predictor.load_state_dict(state["predictor"])
        self._inputs.load(state["inputs"])
        self._errors.load(state["errors"])
        self._waiting = np.concatenate([self._waiting[:0], state["waiting"]])
