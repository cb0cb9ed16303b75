"""Figures over envs and seeds, as Agarwal et al. (2021) advise. `samples` holds an array per env.

Intervals come from a bootstrap that resamples seeds within each env.
"""

from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import scipy  # it loads a part on first use, and a command's summary can do without scipy.stats

LEVEL = 0.95
RESAMPLES = 1_000
_NORMAL, _TAIL = NormalDist(), (1 - LEVEL) / 2
Samples = Sequence[np.ndarray]


class Estimate(NamedTuple):
    value: float
    low: float  # of a 95% interval; NaN with a single seed
    high: float


def _bootstrap(
    samples: Samples, statistic: Callable[[Samples], np.ndarray]
) -> tuple[np.ndarray, ...]:
    """`statistic` reduces the last axis. The percentiles are widened for few seeds, as Hesterberg
    (2015) has it, or the interval would be too narrow.
    """
    value, fewest = statistic(samples), min(map(len, samples))
    if fewest < 2:
        return value, value * np.nan, value * np.nan
    rng = np.random.default_rng(0)
    drawn = statistic(
        [sample[rng.integers(len(sample), size=(RESAMPLES, len(sample)))] for sample in samples]
    )
    freedom = sum(len(sample) - 1 for sample in samples)
    tail = _NORMAL.cdf(scipy.special.stdtrit(freedom, _TAIL) * (fewest / (fewest - 1)) ** 0.5)
    return value, *np.quantile(drawn, [tail, 1 - tail], axis=0)


def _estimate(samples: Samples, statistic: Callable[[Samples], np.ndarray]) -> Estimate:
    return Estimate(*map(float, _bootstrap(samples, statistic)))


def mean(samples: Samples) -> Estimate:
    """The mean over envs of each env's mean."""
    return _estimate(samples, lambda each: np.mean([one.mean(-1) for one in each], axis=0))


def interquartile_mean(samples: Samples) -> Estimate:
    """The mean of the middle half of all runs."""
    runs = sum(map(len, samples))
    middle = slice(runs // 4, runs - runs // 4)
    return _estimate(samples, lambda each: np.sort(np.concatenate(each, -1))[..., middle].mean(-1))


def profile(samples: Samples, thresholds: np.ndarray) -> tuple[np.ndarray, ...]:
    """The share of runs above each threshold, as a mean over envs; and its band."""
    return _bootstrap(
        samples,
        lambda each: np.mean([(one[..., None] > thresholds).mean(-2) for one in each], axis=0),
    )


def probability_of_improvement(ours: Samples, theirs: Samples) -> Estimate:
    """That a run of ours beats one of theirs on an env drawn at random. A tie counts half."""

    def chance(each: Samples) -> np.ndarray:
        chances = []
        for one, other in zip(each[: len(ours)], each[len(ours) :], strict=True):
            size, ranks = (
                one.shape[-1],
                scipy.stats.rankdata(np.concatenate([one, other], -1), axis=-1),
            )
            chances.append(
                (ranks[..., :size].sum(-1) - size * (size + 1) / 2) / (size * other.shape[-1])
            )
        return np.mean(chances, axis=0)

    return _estimate([*ours, *theirs], chance)


def paired_p_value(differences: np.ndarray) -> float:
    """By Wilcoxon's signed ranks, of runs that share an env and a seed."""
    differences = differences[differences != 0]
    if len(differences) < 2:
        return 1.0
    # With ties among few, SciPy's default would try every permutation, which takes seconds.
    is_few = len(differences) <= 25
    return float(scipy.stats.wilcoxon(differences, method="exact" if is_few else "approx").pvalue)


def holm(p_values: Sequence[float]) -> np.ndarray:
    """The p-values, raised to allow for their number (Holm, 1979)."""
    order, adjusted = np.argsort(p_values), np.zeros(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def share(samples: Samples) -> Estimate:
    """The share of all runs, with Wilson's interval, which allows for what was never seen."""
    runs = np.concatenate(samples)
    seen, pull = float(runs.mean()), _NORMAL.inv_cdf(_TAIL) ** 2 / len(runs)
    centre, reach = seen + pull / 2, (pull * seen * (1 - seen) + pull**2 / 4) ** 0.5
    low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
    return Estimate(seen, low if seen else 0.0, 1.0 if seen == 1 else high)


def typical_steps(samples: Samples, budgets: Sequence[int]) -> tuple[Estimate, bool]:
    """The geometric mean over envs of each env's median, and whether that is only a lower bound.

    A run that never got there counts as its whole budget.
    """
    capped = [np.minimum(sample, budget) for sample, budget in zip(samples, budgets, strict=True)]
    estimate = _estimate(
        capped, lambda each: np.exp(np.mean([np.log(np.median(one, -1)) for one in each], axis=0))
    )
    return estimate, any(np.isinf(np.median(sample)) for sample in samples)
