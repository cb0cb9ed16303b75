"""Long runs, limits, and the process around us."""

import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
import safetensors
import torch
from gymnasium.spaces import Box, Discrete
from stable_baselines3 import A2C, DQN, PPO, HerReplayBuffer
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.vec_env import DummyVecEnv

import agents
import monitored_mdp
from agents.io import formats, storage
from agents.sb3 import VecBonus, load_checkpoint, save_checkpoint, with_explorer
from tests.helpers import Drawn, play_at_random, python


def header_size(path):
    with safetensors.safe_open(path, "numpy") as file:
        return len(file.metadata()["explore-gym"])


def test_a_header_does_not_grow_with_her_steps_or_with_an_endless_episode(tmp_path):
    def her(steps):
        venv = VecBonus(DummyVecEnv([lambda: BitFlippingEnv(8, max_steps=10)]), "hash")
        buffer = {
            "replay_buffer_class": HerReplayBuffer,
            "replay_buffer_kwargs": {"copy_info_dict": True},
        }
        model = DQN("MultiInputPolicy", venv, buffer_size=2_000, learning_starts=10**9, **buffer)
        save_checkpoint(model.learn(steps), tmp_path / "file")

    def endless(steps):
        bonus = agents.NovelDBonus()
        play_at_random(agents.BonusWrapper(Drawn(Box(0, 1, (2,)), Discrete(2), 0), bonus, 1), steps)
        bonus.save(tmp_path / "file")

    for write in (her, endless):
        sizes = [write(steps) or header_size(tmp_path / "file") for steps in (600, 1_200)]
        assert sizes[1] < sizes[0] + 1_000


def test_a_saved_model_holds_no_pictures(tmp_path):
    frames, sizes = Box(0, 255, (84, 84, 4), np.uint8), []
    for algorithm in (PPO, with_explorer(PPO, "directed")):
        model = algorithm(
            "MlpPolicy",
            Drawn(frames, Discrete(2)),
            n_steps=64,
            n_epochs=1,
            policy_kwargs={"net_arch": [2]},
        )
        model.learn(384).save(tmp_path / "model")
        sizes.append((tmp_path / "model.zip").stat().st_size)
    assert sizes[1] - sizes[0] < 384 * np.prod(frames.shape) / 5


VAST = Drawn(Discrete(20_000_000), Discrete(2))


@pytest.mark.parametrize(
    "make",
    [
        *(
            lambda name=name: agents.BonusWrapper(VAST, name)
            for name in ("icm", "hash", "rnd", "etd")
        ),
        lambda: agents.RewardModelWrapper(monitored_mdp.AskMonitor(VAST), "ensemble"),
        lambda: agents.ExploreWrapper(Drawn(Discrete(100_000), Discrete(2)), "directed"),
        lambda: agents.make_agent("planner", Drawn(Discrete(10**9), Discrete(2))),
        lambda: gym.make("MonMDP/Plants-Room-v0", size=100_000),
        lambda: gym.make("MonMDP/DeepSea-Ask-v0", size=5_000),
    ],
)
def test_input_past_a_limit_is_refused_before_memory_is_taken(make):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"limit|at most|from \d+ to"):
            make()
        assert tracemalloc.get_traced_memory()[1] < 2**27
    finally:
        tracemalloc.stop()


def test_a_load_that_fails_changes_nothing(tmp_path):
    def build(features):
        return A2C(
            "MlpPolicy",
            agents.BonusWrapper(gym.make("CartPole-v1"), agents.E3BBonus(features=features)),
        )

    save_checkpoint(build(32).learn(10), tmp_path / "run")
    weights = torch.nn.utils.parameters_to_vector((model := build(16)).policy.parameters())
    with pytest.raises(agents.FileFormatError, match="run"):
        load_checkpoint(model, tmp_path / "run")
    assert model.num_timesteps == model.env.get_attr("bonus")[0].steps == 0
    assert torch.equal(weights, torch.nn.utils.parameters_to_vector(model.policy.parameters()))


def test_a_killed_save_leaves_nothing_that_the_next_does_not_remove(tmp_path):
    program = """
import os, agents
os.fsync = os.replace = lambda *arguments: os._exit(9)
agents.CountBonus().save("bonus")
"""
    assert python("-c", program, cwd=tmp_path, check=False).returncode == 9
    agents.CountBonus().save(tmp_path / "bonus")
    assert [path.name for path in tmp_path.iterdir()] == ["bonus"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU to open it on")
def test_a_plug_in_saved_on_a_gpu_opens_without_one(tmp_path):
    play_at_random(agents.BonusWrapper(gym.make("CartPole-v1"), bonus := agents.ICMBonus(), 1), 5)
    tree = bonus.as_tree()
    tree["settings"]["device"] = {"value": "cuda:0"}
    storage.write(tmp_path / "bonus", formats.PLUG_IN, tree)
    env = agents.BonusWrapper(gym.make("CartPole-v1"), agents.ICMBonus.load(tmp_path / "bonus"), 1)
    play_at_random(env, 5)
    assert (str(env.bonus.device), env.bonus.steps) == ("cpu", 10)
