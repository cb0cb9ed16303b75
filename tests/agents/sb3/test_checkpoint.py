import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import DQN, PPO, SAC

import agents
import monitored_mdp
from agents.sb3 import VectorEnvAdapter, load_checkpoint, save_checkpoint, with_explorer


def test_sb3s_own_way_to_resume_keeps_rewards_and_the_explorer(tmp_path):
    def make():
        return monitored_mdp.from_map("X", "Ask", 1000, cost=0)

    model = with_explorer(DQN, "directed")("MlpPolicy", make()).learn(64)
    model.save(tmp_path / "model")
    model.save_replay_buffer(tmp_path / "buffer")
    resumed = with_explorer(DQN, "directed").load(tmp_path / "model", make())
    np.testing.assert_equal(resumed.explorer.state_dict(), model.explorer.state_dict())
    fresh = with_explorer(DQN, "directed")("MlpPolicy", make())
    for other in (resumed, fresh, DQN.load(tmp_path / "model", make())):
        other.load_replay_buffer(tmp_path / "buffer")
        assert (other.replay_buffer.sample(200).rewards == -10).all()


def test_a_checkpoint_keeps_sacs_entropy_coefficient(tmp_path):
    def build():
        return SAC("MlpPolicy", "Pendulum-v1", learning_starts=0, policy_kwargs={"net_arch": [4]})

    model, resumed = build().learn(5), build()
    save_checkpoint(model, tmp_path / "run")
    load_checkpoint(resumed, tmp_path / "run")
    assert resumed.log_ent_coef == model.log_ent_coef != 0


@pytest.mark.parametrize("how", ["sync", "async"])
def test_a_checkpoint_reaches_through_the_adapter(how, tmp_path):
    def build():
        inner = [lambda env: agents.BonusWrapper(env, "count")]
        envs = agents.VectorBonusWrapper(
            gym.make_vec("FrozenLake-v1", 2, how, wrappers=inner), "count"
        )
        return PPO("MlpPolicy", VectorEnvAdapter(envs), n_steps=32, n_epochs=1)

    def counts(model):
        return [bonus.counts for bonus in (model.env.env.bonus, *model.env.get_attr("bonus"))]

    model, resumed = build().learn(64), build()
    save_checkpoint(model, tmp_path / "run")
    load_checkpoint(resumed, tmp_path / "run")
    assert counts(resumed) == counts(model)
    assert [one.total() for one in counts(resumed)] == [64, 32, 32]
    model.env.close()
    resumed.env.close()
