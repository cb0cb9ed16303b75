"""Counts of SimHash codes (Tang et al., 2017)."""

from collections import Counter

import numpy as np
from gymnasium import spaces

from agents.bonuses import counts
from agents.bonuses.base import Bonus, Schedule
from agents.core import checks
from agents.core.inputs import InputScaler
from agents.core.observations import as_vectors, require_arrays
from agents.core.transitions import Transitions

WARM_UP = 1_024  # steps, whose observations fix the centre and the units
_MOST_BITS = 62


class HashBonus(Bonus):
    """N^(−1/2), where N counts the signs of a fixed random projection of the observation reached.

    From Tang et al., "#Exploration" (NeurIPS 2017). The planes lie at random distances from the
    mean observation, so that few dimensions still make many cells.

    Args:
        bits: How many signs make a code. More give smaller cells.
        seed: Fixes the projection. By default it follows the run's seed.
        decay: A schedule, as for `Bonus`.
        scaling: As for `Bonus`.
        noise_gate: As for `Bonus`.

    Example:
        >>> env = agents.BonusWrapper(gym.make("Pendulum-v1"), agents.HashBonus(), scale=1)
        >>> _ = env.reset(seed=0)
        >>> env.step([0.0])[4]["bonus"]
        1.0
    """

    saved_fields = {
        "counts": "_stored_counts",
        "is fitted": "_is_fitted",
        "inputs": "_inputs",
        "scales at once": "_scales_at_once",
    }
    resizable_fields = ("counts",)

    tabular_scale = None
    _scales_at_once = True  # false in one that an earlier release saved during its warm-up
    _is_fitted = False

    def __init__(
        self,
        bits: int = 32,
        *,
        seed: int | None = None,
        decay: Schedule = None,
        scaling: str = "none",
        noise_gate: bool = True,
    ) -> None:
        super().__init__(decay=decay, scaling=scaling, noise_gate=noise_gate)
        self._bits = checks.whole("bits", bits, 1, _MOST_BITS)
        self._take_seed(seed)
        self._counts: Counter[int] = Counter()

    @property
    def fit_every(self) -> int | None:  # type: ignore[override]
        return None if self._is_fitted else WARM_UP

    def setup(self) -> None:
        require_arrays(self.layout.observation_space, "HashBonus")
        size = spaces.flatdim(self.layout.observation_space)
        self._inputs = InputScaler((size,))
        rng = np.random.default_rng(self._seed)
        self._planes = rng.normal(0, size**-0.5, (size, self._bits))
        self._offsets = rng.normal(0, 2 / size**0.5, self._bits)

    def examples(self, transitions: Transitions) -> dict[str, np.ndarray]:
        return {"inputs": as_vectors(self.layout.observation_space, transitions.next_observations)}

    def _codes(self, inputs: np.ndarray) -> list[int]:
        # Not clipped, so that what lies far beyond the first observations still has many codes.
        signs = self._inputs.unclipped(inputs) @ self._planes > self._offsets
        return (signs @ 2 ** np.arange(self._bits)).tolist()

    def compute(self, transitions: Transitions) -> np.ndarray:
        return counts.in_turn(self._counts, self._codes(**self.examples(transitions))) ** -0.5

    def update(self, transitions: Transitions) -> None:
        inputs = self.examples(transitions)["inputs"]
        if self.fit_every and self._scales_at_once:
            self._inputs.add(inputs)
        self._counts.update(self._codes(inputs))

    def fit(self, examples: dict[str, np.ndarray]) -> None:
        """Once: the units are now fixed, so what was seen is counted again."""
        if self.fit_every:
            if not self._scales_at_once:
                self._inputs.add(examples["inputs"])
            self._counts = Counter(self._codes(**examples))
            self._is_fitted = True

    @property
    def _stored_counts(self) -> np.ndarray:
        return counts.as_rows(self._counts).reshape(-1, 2)

    @_stored_counts.setter
    def _stored_counts(self, rows: np.ndarray) -> None:
        self._counts = counts.from_rows(rows)
