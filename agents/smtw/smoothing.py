"""Averaging real-valued actions over time, which steadies a shaky hand but spoils a controller."""

import numpy as np
import scipy

from agents.core.neighbours import Nearest

REACH = 2  # steps on each side, that are averaged
SIGNIFICANCE = 0.02
_MOST_HELD_OUT = 4_096


def smoothed_if_better(
    features: np.ndarray, actions: np.ndarray, lengths: list[int]
) -> tuple[np.ndarray, bool]:
    """The actions of some episodes, joined; and whether they are now smoothed.

    Each step is held out in turn, and its action is predicted by that of the nearest other step.
    Smoothing must make the squared errors smaller, by a paired z-test.
    """
    steps, flat = np.arange(len(actions)), actions.reshape(len(actions), -1).astype(float)
    if len(steps) <= 2 * REACH:
        return actions, False
    ends = np.repeat(np.cumsum(lengths), lengths)
    low = np.maximum(steps - REACH, ends - np.repeat(lengths, lengths))
    high = np.minimum(steps + REACH + 1, ends)
    totals = np.pad(flat.cumsum(axis=0), ((1, 0), (0, 0)))
    sums, counts = totals[high] - totals[low], (high - low)[:, None]

    held = steps[:: -(-len(steps) // _MOST_HELD_OUT)]
    first, second = Nearest(features)(features[held], range(1, 3))[1].T
    other = np.where(first == held, second, first)
    is_within = ((low[other] <= held) & (held < high[other]))[:, None]
    smooth = (sums[other] - is_within * flat[held]) / (counts[other] - is_within)
    gains = (np.square(flat[other] - flat[held]) - np.square(smooth - flat[held])).sum(axis=1)
    if gains.mean() <= scipy.special.ndtri(1 - SIGNIFICANCE) * gains.std() / len(held) ** 0.5:
        return actions, False
    return (sums / counts).reshape(actions.shape).astype(actions.dtype), True
