import copy

import gymnasium as gym
import numpy as np
import pytest

from benchmarks.build.minigrid_view import MiniGridView


@pytest.mark.parametrize("task", ["DoorKey-5x5", "KeyCorridorS3R1", "Dynamic-Obstacles-6x6"])
def test_remembered_views_are_minigrids_own(task):
    plain = gym.make(f"minigrid:MiniGrid-{task}-v0")
    quick = copy.deepcopy(MiniGridView(gym.make(f"minigrid:MiniGrid-{task}-v0"))).env
    plain.action_space.seed(0)
    for seed in range(5):
        np.testing.assert_equal(quick.reset(seed=seed), plain.reset(seed=seed))
        for _ in range(200):
            action = plain.action_space.sample()
            np.testing.assert_equal(quick.step(action), plain.step(action))
