"""Figures over envs and seeds, after Agarwal et al. (2021). `samples` holds an array per env.

A few runs can all miss a common failure, and an ordinary bootstrap is then far too sure. So each
limit here allows for one more run, at the worst or the best value possible. For a share that gives
Clopper and Pearson's interval, and for a median the usual one between order statistics. A figure
with no bounds, such as a mean return, has no such interval, and gets none.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # it loads a part on first use, and a command's summary can do without scipy.stats

TAILS = 0.025, 0.975
SIGNIFICANT = 0.05
DRAWS = 4_000
FEWEST_FOR_A_MEDIAN = 6  # runs; with fewer, even their whole range is no 95% interval
_MOST_FOR_AN_EXACT_TEST = 60  # runs
Samples = Sequence[np.ndarray]


class Estimate(NamedTuple):
    value: float
    low: float = math.nan  # of a 95% interval, where there is one
    high: float = math.nan


def trimmed_mean(values: np.ndarray) -> float:
    """The mean of the middle half."""
    quarter = len(values) // 4
    return float(np.sort(values)[quarter : len(values) - quarter].mean())


def interquartile_mean(samples: Samples) -> Estimate:
    """Of all runs, whose values lie from 0 to 1. The interval is a Bayesian bootstrap's."""
    runs = np.sort(np.concatenate(samples))
    if len(runs) < 2:
        return Estimate(trimmed_mean(runs))
    weights = np.random.default_rng(0).dirichlet(np.ones(len(runs) + 1), DRAWS)
    in_the_middle = 2 * np.diff(weights.cumsum(axis=1).clip(0.25, 0.75), prepend=0.25)
    low = np.quantile(in_the_middle[:, 1:] @ runs, TAILS[0])
    high = np.quantile(in_the_middle @ np.append(runs, 1), TAILS[1])
    return Estimate(trimmed_mean(runs), float(low), float(high))


def _clopper_pearson(share: float, runs: int) -> Estimate:
    if runs < 2:
        return Estimate(share)
    hits, misses = share * runs, (1 - share) * runs
    low = scipy.special.betaincinv(hits, misses + 1, TAILS[0]) if hits else 0.0
    high = scipy.special.betaincinv(hits + 1, misses, TAILS[1]) if misses else 1.0
    return Estimate(share, float(low), float(high))


def share(samples: Samples) -> Estimate:
    runs = np.concatenate(samples)
    return _clopper_pearson(float(runs.mean()), len(runs))


def profile(samples: Samples, thresholds: np.ndarray) -> np.ndarray:
    """Three rows: the share of runs above each threshold, and the two ends of its interval."""
    runs = np.concatenate(samples)
    return np.array([share([runs > threshold]) for threshold in thresholds]).T


def mean_and_deviation(samples: Samples) -> tuple[float, float]:
    """The mean over envs of each env's mean, and the standard deviation between seeds."""
    # Less one of their values, equal runs have no deviation, not even from rounding.
    variances = [(sample - sample[0]).var(ddof=1) for sample in samples if len(sample) > 1]
    mean = float(np.mean([sample.mean() for sample in samples]))
    return mean, float(np.mean(variances)) ** 0.5 if variances else math.nan


def typical_steps(samples: Samples, budgets: Sequence[int]) -> tuple[Estimate, bool]:
    """The geometric mean over envs of each env's median, and whether that is only a lower bound.

    A run that never got there counts as its whole budget.
    """
    capped = [np.minimum(sample, budget) for sample, budget in zip(samples, budgets, strict=True)]
    value = float(np.exp(np.mean([np.log(np.median(runs)) for runs in capped])))
    is_bound = any(np.isinf(np.median(sample)) for sample in samples)
    if min(map(len, samples)) < FEWEST_FOR_A_MEDIAN:
        return Estimate(value), is_bound
    rng = np.random.default_rng(0)
    lows, highs = [], []
    for runs, budget in zip(capped, budgets, strict=True):
        ordered = np.log([1, *np.sort(runs), budget])
        below_the_median = rng.binomial(len(runs), 0.5, DRAWS)
        lows.append(ordered[below_the_median])
        highs.append(ordered[below_the_median + 1])
    low = np.quantile(np.mean(lows, axis=0), TAILS[0], method="lower")
    high = np.quantile(np.mean(highs, axis=0), TAILS[1], method="higher")
    return Estimate(value, math.exp(low), math.exp(high)), is_bound


def _doubled_ranks(values: np.ndarray) -> np.ndarray:
    """From 0. Doubling keeps the mean rank of a tie an integer."""
    ordered = np.sort(values)
    return ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") - 1


def probability_of_improvement(ours: Samples, theirs: Samples) -> Estimate:
    """That a run of ours beats one of theirs on an env drawn at random. A tie counts half.

    It is at least as steady as the share of wins in as many separate pairs (Hoeffding, 1963).
    """
    chances = [
        ((one[:, None] > other).mean() + (one[:, None] >= other).mean()) / 2
        for one, other in zip(ours, theirs, strict=True)
    ]
    pairs = len(chances) * min(map(len, [*ours, *theirs]))
    return _clopper_pearson(float(np.mean(chances)), pairs)


def rank_test(ours: Samples, theirs: Samples) -> float:
    """The two-sided p-value of Wilcoxon's rank sum, summed over envs."""
    ranks = [_doubled_ranks(np.concatenate(pair)) for pair in zip(ours, theirs, strict=True)]
    strata = list(zip(ranks, map(len, ours), strict=True))
    seen = sum(int(ranked[:size].sum()) for ranked, size in strata)
    expected = sum(size * (len(ranked) - 1) for ranked, size in strata)
    if sum(map(len, ranks)) > _MOST_FOR_AN_EXACT_TEST:
        variance = sum(r.var() * size * (len(r) - size) / (len(r) - 1) for r, size in strata)
        return math.erfc(abs(seen - expected) / (2 * variance) ** 0.5) if variance else 1.0
    chances = np.ones(1)
    for ranked, size in strata:
        chances = np.convolve(chances, _chances_of_sums(ranked, size))
    return float(chances[np.abs(np.arange(len(chances)) - expected) >= abs(seen - expected)].sum())


def _chances_of_sums(ranks: np.ndarray, size: int) -> np.ndarray:
    """The distribution of the sum of `size` of the ranks, drawn at random."""
    ways = np.zeros((size + 1, ranks.sum() + 1))
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] = ways[1:, rank:] + ways[:-1, : ways.shape[1] - rank]
    return ways[size] / ways[size].sum()


def least_p_value(ours: Sequence[int], theirs: Sequence[int]) -> float:
    """What `rank_test` gives when all our runs beat all theirs, for so many runs on each env."""
    apart = [np.arange(size) + other for size, other in zip(ours, theirs, strict=True)]
    return rank_test(apart, list(map(np.arange, theirs)))


def seeds_needed(envs: int, comparisons: int) -> int:
    """The fewest with which any difference could count as significant."""
    return next(
        seeds
        for seeds in itertools.count(1)
        if comparisons * least_p_value([seeds] * envs, [seeds] * envs) < SIGNIFICANT
    )


def holm(p_values: Sequence[float]) -> np.ndarray:
    """The p-values, raised to allow for their number (Holm, 1979)."""
    order = np.argsort(p_values)
    adjusted = np.zeros(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)
