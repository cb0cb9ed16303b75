"""Bringing a bonus to about unit size, whatever its own."""

import numpy as np

from agents.core import checks
from agents.core.inputs import RunningMoments
from agents.core.saving import Stateful
from agents.core.transitions import Transitions

SCALINGS = ("none", "std", "return", "min-max")
DISCOUNT = 0.99  # of the return of bonuses, which runs on through episodes, as in RND
WINDOW = 1_024  # min-max uses the last 1,024 to 2,048 values


class Scaler(Stateful):
    """The statistics include the batch at hand, so that the first bonuses are in scale too."""

    saved_fields = {"moments": "_moments", "returns": "_returns", "ranges": "_ranges"}

    def __init__(self, kind: str) -> None:
        checks.one_of("scaling", kind, SCALINGS)
        self._kind = kind
        self._moments = RunningMoments()
        self._returns: dict[int, float] = {}
        self._ranges: list[list[float]] = []  # the low, the high and the count of each window

    def __call__(self, bonuses: np.ndarray, batch: Transitions) -> np.ndarray:
        if self._kind == "min-max":
            if not batch.frozen:
                self._widen(bonuses)
            low = min((window[0] for window in self._ranges), default=0.0)
            high = max((window[1] for window in self._ranges), default=1.0)
            return ((bonuses - low) / (high - low or 1.0)).clip(0, 1)
        if not batch.frozen:
            self._moments.add(bonuses if self._kind == "std" else self._returned(bonuses, batch))
        # Until there is a spread to trust, the size of the bonuses stands in for it.
        moments = self._moments
        size = float(moments.var + moments.mean**2) ** 0.5 or 1.0
        return bonuses / max(float(moments.var) ** 0.5, size / max(moments.count, 1) ** 0.25)

    def _returned(self, bonuses: np.ndarray, batch: Transitions) -> np.ndarray:
        slots = batch.slots.tolist()
        for slot, bonus in zip(slots, bonuses.tolist(), strict=True):
            self._returns[slot] = DISCOUNT * self._returns.get(slot, 0.0) + bonus
        return np.array([self._returns[slot] for slot in slots])

    def _widen(self, bonuses: np.ndarray) -> None:
        low, high = float(bonuses.min()), float(bonuses.max())
        if not self._ranges or self._ranges[-1][2] >= WINDOW:
            self._ranges = [*self._ranges[-1:], [low, high, 0]]
        window = self._ranges[-1]
        window[:] = min(window[0], low), max(window[1], high), window[2] + len(bonuses)
