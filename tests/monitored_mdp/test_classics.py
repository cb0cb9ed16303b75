import gymnasium as gym
import numpy as np
import pytest

import agents
from tests.helpers import assert_vector_env_matches_single, pair, play, random_actions

DIAGONAL = [0, 1, 0, 1, 0, 1, 0, 0, 1, 0]  # which action goes right, in bsuite's sea of size 10


def test_deep_sea_pays_only_for_going_right_all_the_way():
    steps = play(pair("DeepSea-Full"), DIAGONAL)
    assert [step[2] for step in steps] == [False] * 9 + [True]
    assert sum(step[1] for step in steps) == pytest.approx(0.99)
    assert sum(
        step[1] for step in play(pair("DeepSea-Full"), [*DIAGONAL[:-1], 1])
    ) == pytest.approx(-0.009)
    assert agents.optimal_return(
        pair("DeepSea-Ask", size=30, max_episode_steps=30), 1
    ) == pytest.approx(0.99)


def test_the_stochastic_sea_slips_and_is_noisy_in_two_corners():
    tables = pair("DeepSea-Full", stochastic=True).unwrapped.tables
    assert {row.next_state: row.probability for row in tables.rows(0, 0)} == pytest.approx(
        {10: 0.1, 11: 0.9}
    )
    for state, variance in ((90, 1), (95, 0), (99, 1)):
        chances, _, rewards, *_ = np.array(tables.rows(state, 0)).T
        assert np.cov(rewards, aweights=chances, ddof=0) == pytest.approx(variance, abs=1e-9)


@pytest.mark.parametrize(("world", "millions"), [("ClassicRiverSwim", 3.34), ("SixArms", 29.4)])
def test_the_best_total_reward_of_an_unbroken_run(world, millions):
    assert agents.optimal_return(pair(f"{world}-Full"), 1) / 1e6 == pytest.approx(
        millions, rel=2e-3
    )


@pytest.mark.parametrize("world", ["DeepSea", "ClassicRiverSwim", "SixArms"])
def test_vector_envs(world):
    name, arguments = (
        f"MonMDP/{world}-Button-v0",
        {"random_action_prob": 0.1, "max_episode_steps": 7},
    )
    single = gym.make(name, **arguments)
    assert_vector_env_matches_single(
        single, gym.make_vec(name, 1, **arguments), random_actions(single, 60)
    )


def test_a_size_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="size must be an integer from 1 to 500"):
        pair("DeepSea-Full", size=501)
