import numpy as np
import pytest
import scipy

from agents.explore.comparison import p_value


def test_it_is_welchs_statistic_on_the_smaller_sets_degrees_of_freedom():
    first, second = np.random.default_rng(0).normal([1] * 6 + [0] * 20)[:6], np.arange(20.0) / 19
    statistic = scipy.stats.ttest_ind(first, second, equal_var=False).statistic
    assert p_value(first, second) == pytest.approx(scipy.stats.t.sf(statistic, 5))
    assert p_value(1e6 * first - 3, 1e6 * second - 3) == pytest.approx(p_value(first, second))


def test_a_streak_is_no_evidence_against_returns_that_vary_more():
    streak, usual = np.full(20, 2.0), np.array([2.0] * 95 + [-20] * 5)
    assert scipy.stats.ttest_ind(streak, usual, equal_var=False, alternative="greater")[1] < 0.02
    assert p_value(streak, usual) > 0.1


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([], [1, 2], 0.5),
        ([2], [1], 0.5),
        ([0.1 + 0.2] * 3, [0.3] * 3, 0.5),
        ([2, 2], [1], 0),
        ([1], [2, 2], 1),
    ],
)
def test_with_little_or_no_spread(first, second, expected):
    assert p_value(np.array(first, float), np.array(second, float)) == expected


@pytest.mark.parametrize("draw", ["normal", "exponential"])
def test_equal_actors_seldom_differ(draw):
    returns = getattr(np.random.default_rng(0), draw)(size=(1_000, 35))
    assert np.mean([p_value(row[:5], row[5:]) < 0.02 for row in returns]) < 0.03
