"""Figures over envs and seeds, with bootstrap intervals that resample seeds within each env."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats


class Estimate(NamedTuple):
    value: float
    low: float  # of a 95% interval; NaN with a single seed
    high: float


def _estimate(samples: Sequence[np.ndarray], statistic: Callable[..., np.ndarray]) -> Estimate:
    value = float(statistic(*samples, axis=-1))
    if min(map(len, samples)) < 2:
        return Estimate(value, np.nan, np.nan)
    if all((sample == sample[0]).all() for sample in samples):
        return Estimate(value, value, value)
    result = stats.bootstrap(
        samples, statistic, n_resamples=1000, method="percentile", rng=np.random.default_rng(0)
    )
    return Estimate(value, *map(float, result.confidence_interval))


def mean(samples: Sequence[np.ndarray]) -> Estimate:
    """The mean over envs of each env's mean."""
    return _estimate(samples, lambda *each, axis: np.mean([s.mean(axis) for s in each], axis=0))


def share(samples: Sequence[np.ndarray]) -> Estimate:
    """The share of all runs, with Wilson's interval, which allows for what was never seen."""
    runs = np.concatenate(samples)
    test = stats.binomtest(int(runs.sum()), len(runs))
    return Estimate(float(runs.mean()), *map(float, test.proportion_ci(method="wilson")))


def typical_steps(samples: Sequence[np.ndarray], budgets: Sequence[int]) -> tuple[Estimate, bool]:
    """The geometric mean over envs of each env's median, and whether that is only a lower bound.

    A run that never got there counts as its whole budget.
    """
    capped = [np.minimum(sample, budget) for sample, budget in zip(samples, budgets, strict=True)]
    estimate = _estimate(
        capped, lambda *each, axis: stats.gmean([np.median(s, axis) for s in each], axis=0)
    )
    return estimate, any(np.isinf(np.median(sample)) for sample in samples)
