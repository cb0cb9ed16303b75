"""The loss for Box actions is that of the action which the env would get."""

import pytest
import torch
from gymnasium.spaces import Box

from agents.core.actions import ActionCodec
from agents.explore.losses import of_samples

CODEC = ActionCodec(Box(0, 4, (1,)))


@pytest.mark.parametrize(
    ("drawn", "taught", "loss", "slope"),
    [(3, 0, 0.25, 0.5), (9, 1, 0, 0), (9, -1, 4, 2), (-5, -1, 0, 0)],
)
def test_an_action_beyond_a_bound_counts_as_that_bound(drawn, taught, loss, slope):
    action = torch.tensor([[float(drawn)]], requires_grad=True)
    got = of_samples(action, action, torch.tensor([[float(taught)]]), CODEC, 0)
    got.backward()
    assert (got.item(), action.grad.item()) == (loss, slope)


@pytest.mark.parametrize(("deviation", "loss"), [(0.1, 0), (0.4, 0.04)])
def test_noise_counts_only_above_the_least(deviation, loss):
    mean = torch.full((2, 1), 2.0)
    drawn = mean + deviation * torch.tensor([[1.0], [-1.0]])
    assert of_samples(drawn, mean, 0 * mean, CODEC, 0.1).tolist() == pytest.approx([loss] * 2)
