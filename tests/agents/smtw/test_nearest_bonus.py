"""A guide with no network, paid as a bonus."""

import gymnasium as gym
import numpy as np

import agents


def test_at_its_default_scale_it_pays_most_for_the_action_that_was_shown():
    task = gym.make("MountainCarContinuous-v0")
    episode = agents.Episode([[-0.5, 0], [-0.4, 0]], [[0.5]])
    shown = agents.Demonstrations(task.observation_space, task.action_space, [episode])
    env = agents.BonusWrapper(task, agents.train_bonus(shown))
    env.reset(seed=0)
    paid = [env.step(np.float32([action]))[4]["bonus"] for action in (0.5, -1) * 5]
    assert paid[-2] > paid[-1]
