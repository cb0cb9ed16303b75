import numpy as np
import pytest
from scipy import stats

from benchmarks.report import statistics


def test_worked_cases():
    runs = [np.array([0.0, 1, 2, 3]), np.array([4.0, 5, 6, 99])]
    assert statistics.interquartile_mean(runs).value == 3.5
    assert statistics.profile(runs, np.array([0.5, 5]))[0].tolist() == [7 / 8, 2 / 8]
    assert statistics.holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    assert statistics.paired_p_value(np.array([1.0, 2, 3, 4, 5, 6, 0])) == 2 / 2**6


def test_the_probability_of_improvement_is_mann_and_whitneys():
    ours, theirs = np.random.default_rng(0).integers(5, size=(2, 3, 9)).astype(float)
    expected = np.mean(
        [stats.mannwhitneyu(*pair).statistic / 81 for pair in zip(ours, theirs, strict=True)]
    )
    assert statistics.probability_of_improvement(ours, theirs).value == pytest.approx(expected)


SPREADS = np.array([[0.0], [0.5], [1.5]])


def simulated(rng, seeds):
    """Skewed scores on three envs of different difficulty."""
    return SPREADS + rng.gamma(3, 0.2, (3, seeds))


@pytest.mark.parametrize(
    "estimate",
    [
        lambda ours, _: statistics.mean(ours),
        lambda ours, _: statistics.mean(ours[:1]),
        lambda ours, _: statistics.interquartile_mean(ours),
        lambda ours, _: statistics.interquartile_mean(ours[:1]),
        lambda ours, theirs: statistics.probability_of_improvement(ours + 0.15, theirs),
    ],
    ids=["mean", "mean, one env", "IQM", "IQM, one env", "improvement"],
)
def test_intervals_cover_the_truth_92_to_98_times_in_100(estimate, monkeypatch):
    rng = np.random.default_rng(0)
    with monkeypatch.context() as patch:
        patch.setattr(statistics, "RESAMPLES", 1)
        truth = estimate(simulated(rng, 200_000), simulated(rng, 200_000)).value
    intervals = [estimate(simulated(rng, 20), simulated(rng, 20)) for _ in range(600)]
    covered = np.mean([one.low <= truth <= one.high for one in intervals])
    print(f"covered: {covered:.1%}")
    assert 0.92 <= covered <= 0.98


@pytest.mark.parametrize(("wins", "runs"), [(0, 1), (0, 9), (3, 10), (7, 7), (29, 30)])
def test_shares_and_interquartile_means_are_scipys(wins, runs):
    wilson = stats.binomtest(wins, runs).proportion_ci(method="wilson")
    assert statistics.share([np.arange(runs) < wins]) == pytest.approx((wins / runs, *wilson))
    scores = np.random.default_rng(0).normal(size=(2, runs))
    middle = stats.trim_mean(scores.ravel(), 0.25)
    assert statistics.interquartile_mean(list(scores)).value == pytest.approx(middle)
