"""The loss for Box actions is that of the action which the env would get."""

import pytest
import torch
from gymnasium.spaces import Box

from agents.core.actions import ActionCodec
from agents.explore.losses import of_samples


@pytest.mark.parametrize(
    ("drawn", "taught", "loss", "slope"),
    [(3, 0, 0.25, 0.5), (9, 1, 0, 0), (9, -1, 4, 2), (-5, -1, 0, 0)],
)
def test_an_action_beyond_a_bound_counts_as_that_bound(drawn, taught, loss, slope):
    action = torch.tensor([[float(drawn)]], requires_grad=True)
    got = of_samples(action, torch.tensor([[float(taught)]]), ActionCodec(Box(0, 4, (1,))))
    got.backward()
    assert (got.item(), action.grad.item()) == (loss, slope)
