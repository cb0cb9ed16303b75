import gymnasium as gym
import numpy as np
import pytest

import agents
from agents.analysis.exact import ExactScorer
from monitored_mdp import from_map
from tests.helpers import pair


def test_ties_are_shared_and_the_time_limit_holds():
    env = from_map("SC", max_episode_steps=3)
    values = np.array([[1, 0, 1, 0, 0], [0, 0, 0, 0, 1]])  # left or right, then stay
    assert ExactScorer(env).evaluate(values) == pytest.approx((0.99 / 2 + 0.99**2 / 4, 0.75))
    assert agents.policy_return(env, np.array([2, 4]), discount=0.5) == 0.5


def test_hidden_rewards_count():
    never_asks = np.array([2] * 8 + [4]) * 2
    assert agents.policy_return(pair("Coins-Ask"), never_asks) == pytest.approx(0.99**7)


def test_gymnasiums_own_tables():
    assert agents.optimal_return(gym.make("CliffWalking-v1")) == pytest.approx(
        -(1 - 0.99**13) / 0.01
    )
    assert agents.optimal_return(gym.make("FrozenLake-v1", is_slippery=False)) == pytest.approx(
        0.99**5
    )


def test_the_worst_case_prices_only_what_can_never_be_seen():
    env = from_map("S.C", "Ask", blind_states=[1], observability=0.1)
    assert agents.optimal_return(env, worst_reward=-0.5) == pytest.approx(-0.5 * 0.99 + 0.99**2)
    assert agents.optimal_return(env, worst_reward=-5) == 0


def test_a_wrapper_that_may_change_the_task_is_refused():
    with pytest.raises(ValueError, match="under a wrapper that may change its task"):
        agents.optimal_return(gym.wrappers.ClipReward(pair("Hazard-Full"), -1, 1))


@pytest.mark.parametrize(
    "policy", [np.zeros((9, 4)), np.full(9, 5), np.full((9, 5), np.nan), np.zeros(9)]
)
def test_a_bad_policy_is_refused(policy):
    with pytest.raises(ValueError, match=r"policy's|expected values"):
        agents.policy_return(pair("Loop-Full"), policy)
