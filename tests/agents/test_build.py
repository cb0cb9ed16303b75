"""No setting is dropped without a word."""

import gymnasium as gym
import pytest

import agents
from tests.helpers import pair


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
