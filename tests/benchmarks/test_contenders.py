import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise

import agents
import benchmarks
from benchmarks.build.cells import load_cells
from benchmarks.build.contenders import make_contender, recorded_envs
from tests.benchmarks.test_scoring import brief, one_run, steady, sweep, walk


def test_pictures_are_divided_by_255_as_sb3_does():
    policy = agents.make_agent("ppo", gym.make("MonMDP/Pictures-v0")).policy
    assert policy.extract_features(torch.full((1, *policy.observation_space.shape), 255)).max() == 1


def built(name, env, **args):
    (cell,) = load_cells(brief(env, {"name": name, "args": args}))
    envs = recorded_envs(cell.agent, cell.task, 0, cell.attachments)
    return make_contender(cell.agent, cell.task, envs, 0, cell.attachments).agent


def test_each_kind_of_setting_in_the_zoo_can_be_written():
    of_policy = {"net_arch": {"pi": [5], "vf": [6]}, "activation_fn": "ReLU", "log_std_init": -2}
    ppo = built(
        "ppo",
        "Pendulum-v1",
        n_envs=3,
        normalize={"norm_reward": False},
        use_sde=True,
        sde_sample_freq=4,
        learning_rate=[1e-3, 0.0],
        clip_range=[0.2, 0.1],
        policy_kwargs=of_policy,
    )
    assert (ppo.n_envs, ppo.env.norm_obs, ppo.env.norm_reward) == (3, True, False)
    assert ppo.lr_schedule(0.5) == pytest.approx(5e-4) and ppo.clip_range(0) == pytest.approx(0.1)
    assert ppo.use_sde and isinstance(ppo.policy.mlp_extractor.policy_net[1], torch.nn.ReLU)
    noise = {"name": "ornstein-uhlenbeck", "sigma": 0.5}
    td3 = built("td3", "Pendulum-v1", action_noise=noise, train_freq=[1, "episode"], buffer_size=9)
    assert (
        type(td3.action_noise) is OrnsteinUhlenbeckActionNoise
        and td3.train_freq.unit.value == "episode"
    )
    assert (
        type(built("ddpg", "Pendulum-v1", action_noise=0.1, buffer_size=9).action_noise)
        is NormalActionNoise
    )
    ars = built(
        "ars", "CartPole-v1", policy="LinearPolicy", n_delta=2, delta_std=[0.1, 0.0], normalize=True
    )
    assert ars.delta_std_schedule(0.5) == pytest.approx(0.05)
    with pytest.raises(ValueError, match="policy_kwargs must be a table"):
        built("dqn", "CartPole-v1", policy_kwargs="dict(net_arch=[64])")


def test_an_agent_of_a_users_may_call_one_of_ours():
    class Around:
        def __init__(self, env, seed, budget):
            self.inner = agents.make_agent("optimism", env, seed)

        def learn(self, steps):
            self.inner.learn(steps)

        q_values = property(lambda self: self.inner.q_values)

    experiment = brief("MonMDP/Loop-Full-v0", Around, steps=1_000, discount=0.99)
    assert one_run(experiment)["summary"]["solved"]


def test_an_agent_of_a_users_may_take_a_vector_env():
    class Many:
        def __init__(self, env, seed, budget):
            self.env = env

        def predict(self, observation, deterministic=True):
            return 1

        def learn(self, steps):
            while True:
                self.env.step(np.ones(self.env.num_envs, int))

    summary = one_run(brief(walk(), {"name": Many, "args": {"n_envs": 4}}))["summary"]
    assert (summary["training_reward"], summary["final_return"]) == (-40, -3)


def test_the_judge_monitor_is_known_by_name():
    env = {"id": "FrozenLake-v1", "monitor": "Judge", "monitor_args": {"judge": lambda *step: 5.0}}
    assert one_run(brief(env, steady("on")))["summary"]["steps"] == 40


def test_labels_are_counted_and_drawn_against_the_return(tmp_path):
    asking = {"name": "a2c", "label": "few", "args": {"wrap": {"query": {"share": 0.1}}}}
    assert not sweep(tmp_path, brief("Pendulum-v1", asking, steps=1_100, rollouts=1)).failures
    (row,) = benchmarks.load_results(tmp_path)
    assert 90 < row["labels"] <= 110 and row["final_return"] < -100
    page = benchmarks.write_report(tmp_path, measures=["return"]).read_text()
    assert all(
        words in page
        for words in ("Labels spent", "against the labels", "Diagnosis", "first seed went")
    )


def test_an_entry_may_set_the_automatic_scale_and_a_wrapped_explorers_settings():
    bonus = {"name": "count", "auto_centring": 1}
    assert built("ppo", "FrozenLake-v1", bonus=bonus).env.bonus.auto_centring == 1
    wrap = {"explorer": "directed", "exploration_settings": {"yields_steps": False}}
    model = built("ppo", "FrozenLake-v1", wrap=wrap)
    assert not model.env.get_attr("exploration")[0].settings.yields_steps
    with pytest.raises(ValueError, match="there is no explorer"):
        built("ppo", "FrozenLake-v1", wrap={"exploration_settings": {}})
