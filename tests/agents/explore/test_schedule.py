"""The others' share of the steps follows the learner's progress, whatever the envs."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from stable_baselines3 import PPO

import agents
from agents.sb3 import with_explorer
from tests.helpers import Drawn


def shares(envs, chances, **options):
    """The others' share in each half of a run. The learner takes action 1 by these chances."""
    envs, rng = (
        agents.VectorExploreWrapper(envs, "directed", 0, **options),
        np.random.default_rng(0),
    )
    envs.reset(seed=0)
    own = (rng.random((len(chances), envs.num_envs)) < np.array(chances)[:, None]).astype(int)
    marks = [envs.step(envs.select_actions(actions))[4]["by_explorer"] for actions in own]
    return np.reshape(marks, (2, -1)).mean(axis=1)


class Costly(Drawn):
    def step(self, action):
        seen, _, *rest = super().step(action)
        return seen, -float(action), *rest


def costly(n_envs, length=10):
    return gym.vector.SyncVectorEnv(
        [lambda: Costly(Box(0, 1, (1,)), Discrete(2), length)] * n_envs, autoreset_mode="SameStep"
    )


def test_a_learner_that_improves_keeps_nearly_all_its_steps():
    assert shares(costly(8), np.linspace(1, 0, 800), imitation=False)[1] == pytest.approx(
        0.02, abs=0.01
    )


def test_one_that_has_learned_to_do_nothing_gives_up_half():
    chances = [*np.linspace(1, 0, 100), *[0] * 700]
    assert shares(costly(8), chances, imitation=False)[1] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(("n_envs", "length", "steps"), [(1, 10, 600), (8, 3, 100), (32, 500, 40)])
@pytest.mark.parametrize("share", [0.25, 0.5])
def test_a_fixed_share_holds_whatever_the_envs_and_the_episodes(n_envs, length, steps, share):
    taken = shares(costly(n_envs, length), [0.5] * steps, explorer_share=share)
    assert taken.mean() == pytest.approx(share, abs=0.04)


def test_the_settings_can_be_printed_and_passed_and_are_checked():
    settings = agents.ExplorationSettings(most_share=0.25)
    assert all(f"{one.name}=" in repr(settings) for one in dataclasses.fields(settings))
    for given in (settings, {"most_share": 0.25}):
        assert shares(costly(8), [0] * 100, settings=given).mean() == pytest.approx(0.25, abs=0.03)
    for bad, said in [
        ({"most_shar": 1}, "'most_share'"),
        ({"least_share": 0.6}, "most_share must"),
    ]:
        with pytest.raises(ValueError, match=said):
            with_explorer(PPO, settings=bad)
    with pytest.raises(ValueError, match="explorer_share"):
        with_explorer(PPO, explorer_share=1)
