"""A clone with no memory: how often the demonstrator takes each action, whatever came before."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from agents.smtw.architecture import Architecture
from agents.smtw.batches import Dataset
from agents.smtw.network import Network

HIDDEN = 64
BATCH_SIZE = 256
EPOCHS, MOST_UPDATES = 40, 1_000
LEARNING_RATE = 5e-3


def fit_marginal(
    data: Dataset,
    shape: Architecture,
    encoder: nn.Module | None,
    members: list[int],
    seed: int,
    device: torch.device,
) -> Network:
    """It is a network of the same kind, for which every step is a history's first."""
    shape = replace(shape, hidden=HIDDEN, context=False, output_per_action=True, floor=None)
    frame_of = torch.cat([data.histories[member].frame_of for member in members])
    labels = torch.cat([data.histories[member].labels for member in members])
    updates = min(EPOCHS * -(-len(labels) // BATCH_SIZE), MOST_UPDATES)
    network, rng = Network(shape, encoder).to(device), np.random.default_rng(seed)
    optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, updates)
    each_alone = torch.arange(BATCH_SIZE, device=device)[:, None]
    for _ in range(updates):
        steps = torch.from_numpy(rng.integers(len(labels), size=BATCH_SIZE))
        logits = network(data.frames[frame_of[steps]].to(device), each_alone, torch.zeros(0))[:, 0]
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits, labels[steps].to(device)).backward()
        optimiser.step()
        schedule.step()
    return network.eval()
