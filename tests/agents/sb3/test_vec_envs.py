from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode
from minigrid.wrappers import ImgObsWrapper
from stable_baselines3 import DQN, PPO, HerReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnv,
    VecMonitor,
    VecNormalize,
    VecTransposeImage,
)

import agents
import agents.plots
from agents import ConstantBonus, DirectedExplorer
from agents.sb3 import VecBonus, VectorEnvAdapter, load_checkpoint, save_checkpoint, with_explorer
from tests.helpers import Tape, pair

QUICK_PPO = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "seed": 0}


class Handmade(VecEnv):
    """SB3's contract and no more: no last observations, and nothing to ask."""

    def __init__(self):
        self.clock = 0
        super().__init__(2, Box(0, 5, (1,)), Discrete(2))

    def reset(self):
        return np.zeros((2, 1), np.float32)

    def step_async(self, actions):
        self.clock = (self.clock + 1) % 5

    def step_wait(self):
        return (
            np.full((2, 1), self.clock, np.float32),
            np.ones(2),
            np.full(2, not self.clock),
            [{}] * 2,
        )

    def get_attr(self, attr_name, indices=None):
        raise AttributeError(attr_name)

    def env_is_wrapped(self, wrapper_class, indices=None):
        return [False] * 2

    close = set_attr = env_method = None


@pytest.mark.filterwarnings("ignore:The `render_mode`")
def test_a_vec_env_written_by_hand_works():
    assert (
        PPO("MlpPolicy", VecBonus(Handmade(), "count"), **QUICK_PPO).learn(64).env.bonus.steps == 64
    )
    assert with_explorer(PPO)("MlpPolicy", Handmade(), **QUICK_PPO).learn(64).explorer_steps


def test_gymnasiums_reward_normaliser_gives_its_own_values_under_the_adapter():
    def make():
        return gym.wrappers.vector.NormalizeReward(gym.make_vec("CartPole-v1", 16, "sync"))

    alone, venv = make(), VectorEnvAdapter(make())
    alone.reset(seed=0)
    venv.seed(0)
    venv.reset()
    for actions in np.random.default_rng(0).integers(2, size=(300, 16)):
        theirs, ours = alone.step(actions)[1], venv.step(actions)[1]
    assert ours.max() == pytest.approx(theirs.max(), rel=0.1)


QUICK = {"seed": 0, "learning_starts": 10**6, "buffer_size": 2000}


ENVS = {
    "CartPole-v1": {},
    "Blackjack-v1": {},
    "MonMDP/Loop-Battery-v0": {"max_episode_steps": 15},
    "KeysDoors-3-v0": {"time_limit": 7},
}


def rollout(venv, steps=60):
    venv.seed(0)
    rng, results = np.random.default_rng(0), [venv.reset()]
    for _ in range(steps):
        results.append(venv.step(rng.integers(venv.action_space.n, size=venv.num_envs)))
        results.append([dict(info) for info in venv.reset_infos])
    venv.close()
    return results


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("how", ["sync", "async", "vector_entry_point"])
@pytest.mark.parametrize("env_id", ENVS)
def test_the_adapter_gives_what_a_dummy_vec_env_gives(env_id, how, mode):
    is_native, is_ours = how == "vector_entry_point", "-3-" in env_id or "/" in env_id
    if is_native and not is_ours and (env_id, mode) != ("CartPole-v1", AutoresetMode.NEXT_STEP):
        pytest.skip("Gymnasium has no such vector env")
    # One generator serves all copies of our native envs, so one copy is compared.
    count = 1 if is_native and env_id.startswith("KeysDoors") else 3
    options = {"vector_kwargs": {"autoreset_mode": mode}}
    options = ({"autoreset_mode": mode} if is_ours else {}) if is_native else options
    adapter = VectorEnvAdapter(gym.make_vec(env_id, count, how, **options, **ENVS[env_id]))
    dummy = DummyVecEnv([partial(gym.make, env_id, **ENVS[env_id])] * count)
    np.testing.assert_equal(rollout(adapter), rollout(dummy))


@pytest.mark.parametrize("how", ["sync", "vector_entry_point"])
@pytest.mark.parametrize("normalises", [False, True])
def test_the_adapter_over_gymnasiums_vector_wrappers(how, normalises):
    envs = gym.make_vec("CartPole-v1", 8, how)
    envs = gym.wrappers.vector.NormalizeObservation(envs) if normalises else envs
    steps = rollout(VectorEnvAdapter(gym.wrappers.vector.RecordEpisodeStatistics(envs)), 300)[1::2]
    dones, lengths, seen = np.array([step[2] for step in steps]), np.zeros(8), []
    for done, (_, _, _, infos) in zip(dones, steps, strict=True):
        lengths += 1
        assert [info["episode"]["l"] for info in infos if "episode" in info] == lengths[
            done
        ].tolist()
        seen, lengths = [*seen, *lengths[done]], lengths * ~done
    assert np.mean(seen) == pytest.approx(22, abs=3)


def test_episode_statistics_belong_to_the_last_step_in_same_step_mode():
    envs = gym.make_vec("KeysDoors-3-v0", 2, time_limit=3, autoreset_mode=AutoresetMode.SAME_STEP)
    steps = rollout(VectorEnvAdapter(gym.wrappers.vector.RecordEpisodeStatistics(envs)), 3)
    assert [info["episode"]["l"] for info in steps[-2][3]] == [3, 3]


@pytest.mark.parametrize("is_vec", [True, False])
def test_her_keeps_the_bonus_or_says_how(is_vec, tmp_path):
    def build(**options):
        bits = partial(BitFlippingEnv, 4, max_steps=4)
        env = (
            VecBonus(DummyVecEnv([bits]), ConstantBonus(5.0))
            if is_vec
            else agents.BonusWrapper(bits(), ConstantBonus(5.0))
        )
        return DQN(
            "MultiInputPolicy",
            env,
            replay_buffer_class=HerReplayBuffer,
            replay_buffer_kwargs=options,
            **QUICK,
        )

    model, resumed = build(copy_info_dict=True).learn(42), build(copy_info_dict=True)
    save_checkpoint(model, tmp_path / "run")
    load_checkpoint(resumed, tmp_path / "run")
    for one in (model, resumed.learn(8, reset_num_timesteps=False)):
        assert set(one.replay_buffer.sample(300).rewards.flatten().tolist()) == {4, 5}
    with pytest.raises(ValueError, match="copy_info_dict"):
        build().learn(40).replay_buffer.sample(10)


@pytest.mark.parametrize("algorithm", [DQN, PPO])
def test_an_explorer_sees_the_env_beneath_sb3s_preparation(algorithm):
    own = QUICK if algorithm is DQN else {"n_steps": 64, "n_epochs": 1, "seed": 0}
    seen = set()
    explorer = DirectedExplorer(state_fn=lambda one: seen.add(one.tobytes()) or one)
    venv = make_vec_env(
        lambda: gym.wrappers.FlattenObservation(
            pair("Loop-Ask", unobserved="nan", disable_env_checker=True)
        )
    )
    with_explorer(algorithm, explorer)("MlpPolicy", venv := VecNormalize(venv), **own).learn(500)
    assert len(seen) == 9 and np.isfinite(venv.ret_rms.var)

    shapes = set()
    explorer = DirectedExplorer(state_fn=lambda image: shapes.add(image.shape) or image)
    venv = make_vec_env(lambda: ImgObsWrapper(gym.make("MiniGrid-Empty-5x5-v0")))
    with_explorer(algorithm, explorer)(
        "MlpPolicy", VecMonitor(VecTransposeImage(venv)), **own
    ).learn(48)
    assert shapes == {(7, 7, 3)}


class StopAtOnce(BaseCallback):
    def _on_step(self):
        return self.n_calls < 3


def test_training_goes_on_from_where_a_callback_stopped_it():
    env = Tape(pair("Empty-Ask"))
    model = with_explorer(DQN, "directed")("MlpPolicy", env, **QUICK)
    for _ in range(10):
        model.learn(100, callback=StopAtOnce(), reset_num_timesteps=False)
    buffer = model.learn(4, reset_num_timesteps=False).replay_buffer
    stored = np.hstack([buffer.observations, buffer.actions, buffer.next_observations])[
        : buffer.pos, :, 0
    ]
    assert stored.tolist() == [[step[0], step[1], step[3]] for step in env.tape]

    model = with_explorer(PPO, "directed")("MlpPolicy", env := Tape(pair("Empty-Ask")))
    for _ in range(10):
        model.learn(100, callback=StopAtOnce(), reset_num_timesteps=False)
        assert model.learn(0, reset_num_timesteps=False)._last_obs == env.observation


def test_evaluating_beside_vec_normalize():
    def stack(**options):
        return VecNormalize(VecBonus(make_vec_env("CartPole-v1"), bonus, **options))

    bonus = agents.RNDBonus()
    callback = EvalCallback(stack(scale=0, frozen=True), eval_freq=32, n_eval_episodes=1, verbose=0)
    PPO("MlpPolicy", stack(), n_steps=64, n_epochs=1).learn(64, callback=callback)
    assert bonus.steps == 64 and callback.last_mean_reward % 1 == 0
