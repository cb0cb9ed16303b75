"""A plug-in that learns in batches, with a torch network."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

import agents
from agents.core.observations import as_array
from tests.helpers import play, random_actions


class Surprise(agents.Bonus):
    fit_every = 10

    def setup(self):
        self.encoder = agents.make_encoder(self.layout.observation_space, features=4)
        self.optimiser, self.sizes = torch.optim.Adam(self.encoder.parameters()), []

    def _error(self, observations):
        return (self.encoder(torch.as_tensor(observations, device=self.device)) - 1).square().sum(1)

    def compute(self, transitions):
        return self._error(transitions.next_observations)

    def fit(self, examples):
        self.sizes.append(len(examples["actions"]))
        self.optimiser.zero_grad()
        self._error(examples["next_observations"]).mean().backward()
        self.optimiser.step()

    def state_dict(self):
        return {"encoder": self.encoder.state_dict(), "optimiser": self.optimiser.state_dict()}

    def load_state_dict(self, state):
        self.encoder.load_state_dict(state["encoder"])
        self.optimiser.load_state_dict(state["optimiser"])


def test_batches_are_whole_whatever_the_number_of_envs():
    envs = agents.VectorBonusWrapper(gym.make_vec("KeysDoors-3-v0", 7), Surprise())
    envs.reset(seed=0)
    for _ in range(5):
        envs.step(np.zeros(7, int))
    assert envs.bonus.sizes == [10, 10, 10]


def test_tensors_and_a_half_gathered_batch_are_saved(tmp_path):
    env = agents.BonusWrapper(gym.make("KeysDoors-3-v0"), Surprise())
    actions = random_actions(env, 25)
    play(env, actions)
    env.bonus.save(tmp_path / "bonus")
    loaded = agents.BonusWrapper(gym.make("KeysDoors-3-v0"), Surprise.load(tmp_path / "bonus"))
    assert [step[1] for step in play(loaded, actions)] == [step[1] for step in play(env, actions)]


GRID, PICTURE = spaces.Box(0, 1, (5, 5, 3)), spaces.Box(0, 255, (84, 84, 3), np.uint8)


@pytest.mark.parametrize(
    ("space", "convolutions"),
    [
        (spaces.Box(-1, 1, (4,)), 0),
        (spaces.Discrete(6), 0),
        (GRID, 2),
        (PICTURE, 3),
        (spaces.Box(0, 255, (4, 84, 84), np.uint8), 3),
        (spaces.Dict(grid=GRID, picture=PICTURE, number=spaces.Discrete(3)), 5),
    ],
    ids=["flat", "discrete", "grid", "picture", "channels first", "dict"],
)
def test_an_encoder_suits_its_space(space, convolutions):
    encoder = agents.make_encoder(space, features=8)
    batch = np.array([as_array(space, space.sample())] * 2, np.float32)
    assert encoder(torch.as_tensor(batch)).shape == (2, 8)
    assert sum(isinstance(layer, torch.nn.Conv2d) for layer in encoder.modules()) == convolutions
