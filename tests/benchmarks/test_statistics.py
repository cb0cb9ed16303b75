import numpy as np
import pytest
from scipy import stats

from benchmarks.report import statistics


def test_worked_cases():
    runs = [np.array([0.0, 1, 2, 3]), np.array([4.0, 5, 6, 99])]
    assert statistics.interquartile_mean(runs).value == 3.5
    assert statistics.profile(runs, np.array([0.5, 5]))[0].tolist() == [7 / 8, 2 / 8]
    assert statistics.holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    assert statistics.rank_test([np.ones(5)], [np.zeros(5)]) == pytest.approx(2 / 252)
    assert (
        statistics.seeds_needed(1, 1),
        statistics.seeds_needed(1, 3),
        statistics.seeds_needed(3, 1),
    ) == (4, 5, 2)


@pytest.mark.parametrize("runs", [6, 40])
def test_the_rank_test_is_scipys(runs):
    ours, theirs = np.random.default_rng(0).normal([[0.5], [0]], size=(2, runs))
    expected = stats.mannwhitneyu(ours, theirs, use_continuity=False).pvalue
    assert statistics.rank_test([ours], [theirs]) == pytest.approx(expected)


def test_the_probability_of_improvement_is_mann_and_whitneys():
    ours, theirs = np.random.default_rng(0).integers(5, size=(2, 3, 9)).astype(float)
    expected = np.mean(
        [stats.mannwhitneyu(*pair).statistic / 81 for pair in zip(ours, theirs, strict=True)]
    )
    assert statistics.probability_of_improvement(ours, theirs).value == pytest.approx(expected)


SCORES = {
    "skewed": lambda rng, size: rng.beta(0.7, 3, size),
    "all or nothing": lambda rng, size: 0.95 * (rng.random(size) < 0.6),
    "a rare failure": lambda rng, size: np.where(
        rng.random(size) < 0.15, 0, rng.uniform(0.9, 1, size)
    ),
}
FIGURES = {
    "IQM": lambda ours, _: statistics.interquartile_mean(ours),
    "share solved": lambda ours, _: statistics.share(ours > 0.3),
    "improvement": statistics.probability_of_improvement,
    "median steps": lambda ours, _: statistics.typical_steps(1 + 999 * ours, [1000] * len(ours))[0],
}


@pytest.mark.parametrize("envs", [1, 3])
@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize("figure", FIGURES)
def test_every_interval_covers_the_truth_nine_times_in_ten_from_two_seeds_up(
    figure, scores, envs, monkeypatch
):
    rng, difficulties = np.random.default_rng(0), np.array([[1.0], [0.8], [0.5]])[:envs]

    def estimate(seeds):
        return FIGURES[figure](
            *difficulties * SCORES[scores](rng, (2, envs, seeds)) * [[[1]], [[0.95]]]
        )

    monkeypatch.setattr(statistics, "DRAWS", 1)
    truth = np.mean([estimate(1_001).value for _ in range(4)])
    monkeypatch.setattr(statistics, "DRAWS", 400)
    for seeds in (2, 3, 6, 20):
        intervals = [estimate(seeds) for _ in range(100)]
        misses = [one.low > truth + 1e-9 or one.high < truth - 1e-9 for one in intervals]
        is_printed = np.isfinite(intervals[0].low)
        assert np.mean(misses) <= 0.1 and is_printed == (figure != "median steps" or seeds >= 6)


@pytest.mark.parametrize(("wins", "runs"), [(0, 1), (0, 9), (3, 10), (7, 7), (29, 30)])
def test_shares_and_interquartile_means_are_scipys(wins, runs):
    exact = stats.binomtest(wins, runs).proportion_ci() if runs > 1 else (np.nan, np.nan)
    assert statistics.share([np.arange(runs) < wins]) == pytest.approx(
        (wins / runs, *exact), nan_ok=True
    )
    scores = np.random.default_rng(0).normal(size=(2, runs))
    middle = stats.trim_mean(scores.ravel(), 0.25)
    assert statistics.interquartile_mean(list(scores)).value == pytest.approx(middle)
