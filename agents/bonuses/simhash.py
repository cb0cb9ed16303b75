"""Counts of SimHash codes (Tang et al., 2017)."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from agents.bonuses.base import SPARSE_SCALE, Bonus, Schedule
from agents.core import checks
from agents.core.observations import as_vectors, require_arrays
from agents.core.transitions import Transitions
from agents.networks.moments import RunningMoments

WARM_UP = 1_024  # steps, whose observations fix the centre and the units
_MOST_BITS = 62


class HashBonus(Bonus):
    """N^(−1/2), where N counts the signs of a fixed random projection of the observation reached.

    From Tang et al., "#Exploration" (NeurIPS 2017). The planes lie at random distances from the
    mean observation, so that few dimensions still make many cells.

    Args:
        bits: How many signs make a code. More give smaller cells.
        seed: Fixes the projection.
        decay: A schedule, as for `Bonus`.
        scaling: As for `Bonus`.

    Example:
        >>> env = agents.BonusWrapper(gym.make("Pendulum-v1"), agents.HashBonus(), scale=1)
        >>> _ = env.reset(seed=0)
        >>> env.step([0.0])[4]["bonus"]
        1.0
    """

    usual_scale = SPARSE_SCALE
    fit_every: int | None = WARM_UP

    def __init__(
        self, bits: int = 32, *, seed: int = 0, decay: Schedule = None, scaling: str = "none"
    ) -> None:
        super().__init__(decay=decay, scaling=scaling)
        self._bits, self._seed = (
            checks.whole("bits", bits, 1, _MOST_BITS),
            checks.whole("seed", seed),
        )
        self._counts: Counter[int] = Counter()

    def setup(self) -> None:
        require_arrays(self.layout.observation_space, "HashBonus")
        size, rng = spaces.flatdim(self.layout.observation_space), np.random.default_rng(self._seed)
        self._planes = rng.normal(0, size**-0.5, (size, self._bits))
        self._offsets, self._moments = (
            rng.normal(0, 2 / size**0.5, self._bits),
            RunningMoments(size),
        )

    def examples(self, transitions: Transitions) -> dict[str, np.ndarray]:
        return {"inputs": as_vectors(self.layout.observation_space, transitions.next_observations)}

    def _codes(self, inputs: np.ndarray) -> list[int]:
        signs = (inputs - self._moments.mean) / self._moments.std @ self._planes > self._offsets
        return list((signs @ 2 ** np.arange(self._bits)).tolist())

    def compute(self, transitions: Transitions) -> list[float]:
        return [
            (self._counts[code] + 1) ** -0.5 for code in self._codes(**self.examples(transitions))
        ]

    def update(self, transitions: Transitions) -> None:
        self._counts.update(self._codes(**self.examples(transitions)))

    def fit(self, examples: dict[str, np.ndarray]) -> None:
        """Once: the codes change, so what was seen is counted again."""
        if self.fit_every:
            self._moments.add(examples["inputs"])
            self._counts, self.fit_every = Counter(self._codes(**examples)), None

    def state_dict(self) -> dict[str, Any]:
        counts = np.array(list(self._counts.items()), np.int64).reshape(-1, 2)
        return {"counts": counts, "moments": self._moments.sums}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._moments.load(state["moments"])
        self._counts = Counter(dict(state["counts"].tolist()))
        self.fit_every = None if self._moments.sums.any() else WARM_UP
