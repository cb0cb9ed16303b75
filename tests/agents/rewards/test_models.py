import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from stable_baselines3 import SAC

import agents
import agents.plots
import monitored_mdp
from agents import (
    RewardModelWrapper,
)
from agents.rewards.base import Pairs
from agents.sb3 import with_explorer
from tests.helpers import Drawn, pair, play, random_actions


@pytest.mark.parametrize("kind", [agents.NetworkRewardModel, agents.EnsembleRewardModel])
def test_one_rare_penalty_spoils_no_other_estimate(kind):
    class Crashes(Drawn):
        def step(self, action):
            seen, _, ends, *rest = super().step(action)
            return seen, -100.0 if ends else 0.1 * action, ends, *rest

    inner = Crashes(Box(-1, 1, (2,)), Discrete(2), length=400)
    env = agents.RewardModelWrapper(monitored_mdp.AskMonitor(inner, cost=0), kind())
    estimates = [step[1] for step in play(env, [1, 3] * 210 + [0, 2] * 20)][420:]
    assert estimates == pytest.approx([0, 0.1] * 20, abs=0.03)


def test_the_table_fills_in_what_it_has_seen_and_is_cautious_otherwise():
    env = RewardModelWrapper(
        monitored_mdp.from_map("xSc", "Ask", unobserved="nan", disable_env_checker=True)
    )
    right, stay, left, ask = 4, 8, 0, 1
    actions = [right, stay, right, stay + ask, right, stay, left, stay + ask, right]
    assert [step[1] for step in play(env, actions)] == pytest.approx(
        [0, 0, 0, -0.1, 0, 0.1, 0, -0.3, -0.1]
    )
    assert (
        play(RewardModelWrapper(pair("Loop-Ask"), agents.TableRewardModel(-7.0)), [0])[0][1] == -7
    )


@pytest.mark.slow
def test_the_network_learns_a_reward_that_depends_on_the_observation(tmp_path):
    class Tilt(gym.Wrapper):
        def step(self, action):
            angle = self.unwrapped.state[2]
            observation, _, *rest = self.env.step(action)
            return observation, 10 * angle + action, *rest

    def make(model=None, frozen=False):
        return RewardModelWrapper(
            monitored_mdp.AskMonitor(Tilt(gym.make("CartPole-v1")), cost=0), model, frozen=frozen
        )

    env = make()
    play(env, random_actions(env, 3000))
    env.reward_model.save(tmp_path / "model")
    steps = play(
        make(agents.NetworkRewardModel.load(tmp_path / "model"), frozen=True), [0, 2, 2, 0] * 30
    )
    assert np.mean([abs(step[1] - step[4]["env_reward"]) for step in steps]) < 0.15


def test_a_final_reward_does_not_leak_to_the_steps_before_it():
    env = agents.RewardModelWrapper(gym.make("MonMDP/Maze-Ask-v0", cost=0))
    play(env, [(1, 0, 0, 1)] * 20)
    steps = play(env, [(0.2, 0, 1, 0)] * 40, seed=1)
    assert {(step[1], step[2]) for step in steps} == {(0, False), (0.1, True)}


@pytest.mark.parametrize("model", ["network", "ensemble"])
@pytest.mark.slow
def test_a_buffer_fills_in_the_rewards_of_box_actions(model):
    class Torque(gym.Wrapper):
        def step(self, action):
            seen, _, *rest = self.env.step(action)
            return seen, float(action[0]), *rest

    env = monitored_mdp.AskMonitor(Torque(gym.make("Pendulum-v1")), cost=0)
    agent = with_explorer(SAC, "directed", model)(
        "MultiInputPolicy", env, learning_starts=9_999, buffer_size=3_000, seed=0
    )
    buffer = agent.learn(3_000).replay_buffer
    buffer.fill_all()
    hidden = ~buffer.observed
    assert (
        hidden.sum() > 500
        and np.abs(buffer.rewards - 2 * buffer.actions[..., 0])[hidden].mean() < 0.15
    )


@pytest.mark.slow
def test_the_ensemble_is_unsure_and_cautious_only_about_what_is_new():
    def estimates(caution):
        model = agents.EnsembleRewardModel(caution=caution, encoder="centre")
        env = agents.RewardModelWrapper(gym.make("MonMDP/Plants-Ask-v0", view=0), model)
        known = np.array([(1, 0.5, 0.5, 0, 1, 0), (1, 0, 0.5, 0.5, 1, 0), (1, 0, 0, 0, 0, 0)])[
            :, None, None
        ]
        for _ in range(800):
            env.reward_model.learn(
                Pairs(known, None, np.full(3, 4), np.zeros(3, bool)), np.array([1, -1, -0.2])
            )
        return model.predict(np.vstack([known, [[[(1, 0.5, 0, 0.5, 1, 0)]]]]), [4] * 4)

    (hopeful, doubt), (cautious, _) = estimates(0), estimates(1)
    assert hopeful[:3] == pytest.approx([1, -1, -0.2], abs=0.05) == cautious[:3]
    assert doubt[3] > 10 * doubt[:3].max() and cautious[3] < hopeful[3] - 0.3


def test_a_wild_mean_is_no_cushion_against_caution():
    model = agents.EnsembleRewardModel(caution=1.0, members=2)
    agents.RewardModelWrapper(gym.make("MonMDP/Plants-Ask-v0", view=0), model)
    seen = np.zeros((2, 1, 1, 6))
    model.learn(Pairs(seen, None, np.full(2, 4), np.zeros(2, bool)), np.array([-1.0, 1.0]))
    model._outputs = lambda *_: torch.tensor([[1.0], [2.5]])  # rewards of 2 and 5
    assert model.predict(seen[:1], [4])[0] == pytest.approx(1 - (3.5 - 2))
