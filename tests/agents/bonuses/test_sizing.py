import gymnasium as gym
import numpy as np
import pytest

import agents
import monitored_mdp
from tests.helpers import Lock, play, play_at_random


@pytest.mark.parametrize("bonus", ["count", "rnd", "etd"])
def test_a_default_bonus_makes_neither_loitering_nor_dying_pay(bonus):
    env = agents.BonusWrapper(monitored_mdp.from_map("S...\n....", max_episode_steps=30), bonus)
    paid = np.array([step[4]["bonus"] for step in play_at_random(env, 1_500)])
    assert paid.std() > 0 and 100 * paid[500:].mean() < 0.2  # beside a reward of 1

    env = agents.BonusWrapper(gym.make("FrozenLake-v1", desc=["SFF", "FFH"]), bonus)
    steps = play_at_random(env, 1_500)[500:]
    assert max(step[1] for step in steps if step[2]) < np.mean(
        [step[1] for step in steps if not step[2]]
    )


@pytest.mark.parametrize("bonus", ["count", "rnd", "etd"])
def test_dying_costs_more_than_a_dull_life_and_less_than_a_win_pays(bonus):
    """Twice what 100 steps cost, even where RND's error has died away or counts are flat."""
    env = agents.BonusWrapper(gym.make("FrozenLake-v1", desc=["SFF", "FFH"]), bonus)
    rewards, dies = np.array([step[1:3] for step in play_at_random(env, 3_000)[2_000:]]).T
    assert -0.6 < rewards[dies == 1].mean() < 200 * min(rewards[dies == 0].mean(), 0)


@pytest.mark.parametrize("bonus", ["count", "rnd", "etd"])
def test_a_default_bonus_fades_once_the_task_teaches(bonus):
    env = agents.BonusWrapper(Lock(), bonus)
    assert [step[1] for step in play(env, [0] * 12 + [*Lock.code] * 10)][-4:] == [0, 0, 0, 1]


@pytest.mark.parametrize("env", ["MountainCarContinuous-v0", "KeysDoors-7-v0"])
def test_a_cost_of_acting_does_not_make_a_bonus_fade(env):
    steps = play_at_random(agents.BonusWrapper(gym.make(env, max_episode_steps=40), "count"), 1_500)
    bonuses, costs = np.array([(step[4]["bonus"], step[4]["extrinsic_reward"]) for step in steps]).T
    assert bonuses[1_000:].std() > -costs.mean() > 0
