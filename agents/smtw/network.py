"""The network in torch, for training: encoder, LSTM, a dense layer, and a value per action."""

import torch
from torch import Tensor, nn

from agents.networks.encoders import ENCODERS, DenseEncoder
from agents.smtw.architecture import Architecture
from agents.smtw.surroundings import size_of

_LONGEST_CALL = 65_535  # steps that cuDNN's LSTM takes at once


def _encoder(shape: Architecture) -> nn.Module:
    if shape.encoder == "flat":
        return nn.Flatten()
    if shape.encoder == "surroundings":  # its inputs are summarised beforehand
        return DenseEncoder((size_of(shape.things),), shape.features)
    return ENCODERS[shape.encoder](shape.input_shape, shape.features)


class Network(nn.Module):
    def __init__(self, architecture: Architecture, encoder: nn.Module | None = None) -> None:
        super().__init__()
        self.architecture = shape = architecture
        self.encoder = _encoder(shape) if encoder is None else encoder
        self.lstm = nn.LSTM(shape.features + shape.context_size, shape.memory, batch_first=True)
        sizes = shape.weight_shapes()
        self.hidden = nn.Linear(sizes["hidden.weight"][1], shape.hidden)
        self.output = nn.Linear(shape.hidden, sizes["output.weight"][0])

    def forward(self, frames: Tensor, frame_of: Tensor, context: Tensor) -> Tensor:
        """Values as (histories, steps, actions). Each distinct frame is encoded once."""
        features = nn.functional.embedding(frame_of, self.encoder(frames))
        if self.architecture.context:
            features = torch.cat([features, context], dim=-1)
        pieces, state = [], None
        for piece in features.split(_LONGEST_CALL, dim=1):
            outputs, state = self.lstm(piece, state)
            pieces.append(outputs)
        memory = torch.cat(pieces, dim=1)
        if self.architecture.output_per_action:
            return self.output(self.hidden(memory).relu())
        # The action is a one-hot input, so it adds one column of the weights.
        of_memory, of_action = self.hidden.weight.split(
            [self.architecture.memory, self.architecture.n_actions], dim=1
        )
        shared = nn.functional.linear(memory, of_memory, self.hidden.bias)
        return self.output((shared.unsqueeze(-2) + of_action.T).relu()).squeeze(-1)
