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
    got = of_samples(lambda: action, torch.tensor([[float(taught)]]), CODEC, 0)
    got.backward()
    assert (got.item(), action.grad.item()) == (loss, slope)


@pytest.mark.parametrize(("deviation", "loss"), [(0.1, 0), (0.4, 0.04)])
def test_noise_counts_only_above_the_least(deviation, loss):
    torch.manual_seed(0)
    policy = torch.distributions.Normal(torch.full((10_000, 1), 2.0), deviation)
    got = of_samples(policy.rsample, torch.zeros(10_000, 1), CODEC, 0.1)
    assert got.mean().item() == pytest.approx(loss, abs=1e-3)
