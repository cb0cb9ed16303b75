import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from torch import nn

import agents
import agents.plots
import monitored_mdp
from tests.helpers import Drawn, play_at_random


def test_stacked_colour_frames_are_pictures():
    encoder = agents.make_encoder(Box(0, 255, (4, 36, 36, 3), np.uint8))
    first = next(part for part in encoder.modules() if isinstance(part, nn.Conv2d))
    assert first.in_channels == 12 and encoder(torch.full((1, 4, 36, 36, 3), 255.0)).abs().max() < 5


@pytest.mark.parametrize(
    "space",
    [Box(1000, 1010, (2, 2)), Box(1000, 1010, (4,), np.int64), Dict(a=Box(1000, 1010, (4,)))],
    ids=str,
)
def test_a_network_bonus_standardises_any_observation(space):
    class Watcher(agents.NetworkBonus):
        def build(self):
            return {}

        def pay(self, batch, transitions):
            shown.append(batch.next_observations.numpy().ravel())
            return [1.0]

    shown = []
    play_at_random(agents.BonusWrapper(Drawn(space, Discrete(2)), Watcher(fit_every=16), 1), 200)
    assert abs(np.mean(shown[50:])) < 0.2 and np.std(shown[50:]) == pytest.approx(1, abs=0.2)


def with_dropout(*_):
    return nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.5))


def test_a_users_encoder_predicts_in_evaluation_mode():
    model = agents.EnsembleRewardModel(encoder=with_dropout())
    play_at_random(
        agents.RewardModelWrapper(
            monitored_mdp.AskMonitor(Drawn(Box(-1, 1, (4,)), Discrete(2))), model
        ),
        200,
    )
    np.testing.assert_equal(*(model.predict(np.ones((1, 4)), [0]) for _ in range(2)))

    modes, encoder = set(), with_dropout()
    encoder.register_forward_pre_hook(
        lambda one, _: modes.add((one.training, torch.is_grad_enabled()))
    )
    explorer = agents.NeuralExplorer(encoder=encoder, warm_up=40)
    agents.ExploreWrapper(Drawn(Box(-1, 1, (4,)), Discrete(2), 120), explorer, 0).reset()
    assert modes == {(True, True), (False, False)}


def test_rnds_target_stays_fixed_and_differs_from_its_predictor():
    env = agents.BonusWrapper(
        gym.make("CartPole-v1"), bonus := agents.RNDBonus(encoder=with_dropout()), 1
    )
    before = {name: np.array(value) for name, value in leaves(bonus.state_dict()["target"])}
    assert min(step[4]["bonus"] for step in play_at_random(env, 60)) > 0
    np.testing.assert_equal(dict(leaves(bonus.state_dict()["target"])), before)
    for name, value in leaves(bonus.state_dict()["predictor"]):
        assert not name.endswith("0.weight") or (value != before[name]).any()


def leaves(tree, path=""):
    if isinstance(tree, torch.Tensor):
        yield path, tree.numpy()
    for name, part in tree.items() if isinstance(tree, dict) else ():
        yield from leaves(part, f"{path}.{name}")
