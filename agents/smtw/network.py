"""The network in torch, for training: encoder, LSTM, a dense layer, and a value per action."""

import math

import torch
from torch import Tensor, nn

from agents.smtw.architecture import CHANNELS, FEATURES, Architecture


class DenseEncoder(nn.Module):
    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.dense = nn.Linear(math.prod(shape), FEATURES)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.dense(inputs.flatten(1)).relu()


class ConvEncoder(nn.Module):
    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.first = nn.Conv2d(shape[2], CHANNELS, 3, padding=1)
        self.second = nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1)
        self.dense = nn.Linear(shape[0] * shape[1] * CHANNELS, FEATURES)

    def forward(self, pictures: Tensor) -> Tensor:
        maps = self.second(self.first(pictures.permute(0, 3, 1, 2)).relu()).relu()
        return self.dense(maps.permute(0, 2, 3, 1).flatten(1)).relu()


class Network(nn.Module):
    def __init__(self, architecture: Architecture, encoder: nn.Module | None = None) -> None:
        super().__init__()
        self.architecture = shape = architecture
        if encoder is None:
            kinds = {"flat": lambda _: nn.Flatten(), "dense": DenseEncoder, "conv": ConvEncoder}
            encoder = kinds[shape.encoder](shape.input_shape)
        self.encoder = encoder
        self.lstm = nn.LSTM(shape.features + shape.context_size, shape.memory, batch_first=True)
        sizes = shape.weight_shapes()
        self.hidden = nn.Linear(sizes["hidden.weight"][1], shape.hidden)
        self.output = nn.Linear(shape.hidden, sizes["output.weight"][0])

    def forward(self, frames: Tensor, frame_of: Tensor, context: Tensor) -> Tensor:
        """Values as (histories, steps, actions). Each distinct frame is encoded once."""
        features = nn.functional.embedding(frame_of, self.encoder(frames))
        if self.architecture.context:
            features = torch.cat([features, context], dim=-1)
        memory = self.lstm(features)[0]
        if self.architecture.output_per_action:
            return self.output(self.hidden(memory).relu())
        # The action is a one-hot input, so it adds one column of the weights.
        of_memory, of_action = self.hidden.weight.split(
            [self.architecture.memory, self.architecture.n_actions], dim=1
        )
        shared = nn.functional.linear(memory, of_memory, self.hidden.bias)
        return self.output((shared.unsqueeze(-2) + of_action.T).relu()).squeeze(-1)
