"""No setting is dropped without a word."""

import gymnasium as gym
import numpy as np
import pytest

import agents
from tests.helpers import pair, play, play_at_random


def test_a_reward_model_is_used_with_no_explorer_and_a_wrong_name_is_refused():
    model = agents.make_agent("a2c", pair("Loop-Ask"), reward_model="table").learn(50)
    assert model.env.get_attr("reward_model")[0].counts.sum() > 0
    with pytest.raises(ValueError, match="nonesuch"):
        agents.make_agent("ppo", pair("Loop-Ask"), reward_model="nonesuch")


def test_a_guide_is_used_where_the_explorer_is_none():
    model = agents.make_agent("ppo", gym.make("KeysDoors-3-v0"), guide="smtw", explorer=None)
    assert isinstance(model.explorer, agents.GuideExplorer)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"bonus_scale": 2}, "bonus_scale"),
        ({"imitation": False}, "imitation"),
        ({"explorer": "directed", "guide": "smtw"}, "only one"),
    ],
)
def test_a_setting_with_nothing_to_apply_to_is_refused(settings, named):
    with pytest.raises(ValueError, match=named):
        agents.make_agent("ppo", gym.make("KeysDoors-3-v0"), **settings)


def test_cells_refuse_the_settings_of_a_table():
    with pytest.raises(ValueError, match="epsilon applies to discrete states"):
        agents.ExploreWrapper(gym.make("MountainCar-v0"), agents.DirectedExplorer(epsilon=1))


def test_another_wrappers_frozen_does_not_freeze_ours():
    env = gym.Wrapper(inner := agents.BonusWrapper(pair("Empty-Full"), "count", scale=1))
    env.frozen = True
    assert [step[1] for step in play(env, [4] * 4)] == pytest.approx(np.arange(1, 5) ** -0.5)
    assert inner.bonus.steps == 4


def test_rnd_is_one_algorithm_on_any_device():
    paid = [
        [
            step[1]
            for step in play_at_random(agents.BonusWrapper(gym.make("CartPole-v1"), bonus, 1), 80)
        ]
        for bonus in (agents.RNDBonus(), agents.RNDBonus(device="auto"))
    ]
    assert paid[0] == pytest.approx(paid[1], rel=1e-3)


@pytest.mark.parametrize("bonus", ["count", "hash"])
def test_envs_that_reach_one_state_together_count_one_after_another(bonus):
    envs = agents.VectorBonusWrapper(gym.make_vec("MonMDP/Empty-Full-v0", 4), bonus, scale=1)
    envs.reset()
    assert envs.step(np.full(4, 2))[1] == pytest.approx(np.arange(1, 5) ** -0.5)


def test_a_missing_column_is_named():
    with pytest.raises(AttributeError, match="rewards"):
        _ = agents.Transitions.from_arrays(actions=np.zeros(1)).rewards
