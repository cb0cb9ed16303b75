"""Steps of a trained network, without torch."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from agents.core import checks
from agents.core.copies import OwnsArrays
from agents.core.observations import require_finite
from agents.smtw.architecture import Architecture
from agents.smtw.surroundings import surroundings
from agents.tabular.compiling.kernels import vector_kernel


class Layers(NamedTuple):
    """Each matrix has a row per input, then a last row that is the bias."""

    encoder: np.ndarray  # empty where the features come ready
    lstm: np.ndarray  # its inputs are the features, the memory, then the context
    hidden: np.ndarray  # with one output, its inputs are the memory, then the action
    output: np.ndarray  # transposed, because it has few outputs
    work: np.ndarray  # scratch


class Inference(OwnsArrays):
    def __init__(
        self, architecture: Architecture, weights: Mapping[str, np.ndarray], encoder: Any = None
    ) -> None:
        self.architecture = shape = architecture
        for name, size in shape.weight_shapes().items():
            checks.same_shape(name, weights[name], np.broadcast_to(np.float32(0), size))

        def matrix(name: str) -> np.ndarray:
            if f"{name}.weight" not in shape.weight_shapes():
                return np.zeros((0, 0), np.float32)
            weight = weights[f"{name}.weight"]
            return _stack(weight.reshape(len(weight), -1).T, weights[f"{name}.bias"])

        inputs = weights["lstm.weight_ih_l0"].T
        bias = weights["lstm.bias_ih_l0"] + weights["lstm.bias_hh_l0"]
        recurrent = weights["lstm.weight_hh_l0"].T
        self._layers = Layers(
            matrix("encoder.dense"),
            _stack(inputs[: shape.features], recurrent, inputs[shape.features :], bias),
            matrix("hidden"),
            np.ascontiguousarray(matrix("output").T),
            np.zeros((3, max(shape.features, 4 * shape.memory, shape.hidden)), np.float32),
        )
        self._prepare: Callable[[np.ndarray], np.ndarray] | None = None
        if shape.encoder == "conv":
            self._prepare = partial(_convolve, matrix("encoder.first"), matrix("encoder.second"))
        if shape.encoder == "surroundings":
            self._prepare = partial(surroundings, things=shape.things, agent=shape.agent)
        if shape.encoder == "custom":
            self._prepare = _custom_encoder(encoder, weights, shape.features)

    def blank_memory(self) -> np.ndarray:
        return np.zeros((2, self.architecture.memory), np.float32)

    def step(
        self, inputs: np.ndarray, previous_action: int, just_won: bool, memory: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The value of each action, and the next memory. `previous_action` is -1 at first."""
        shape = self.architecture
        if inputs.shape != shape.input_shape:
            raise ValueError(f"the network takes shape {shape.input_shape}, not {inputs.shape}")
        if not -1 <= previous_action < shape.n_actions or memory.shape != (2, shape.memory):
            raise ValueError("the history does not fit the network")
        inputs = np.ascontiguousarray(inputs, np.float32)
        if self._prepare is not None:
            inputs = self._prepare(require_finite(inputs))
        values, memory = np.empty(shape.n_actions, np.float32), memory.copy()
        if not _step(*self._layers, inputs.ravel(), previous_action, just_won, memory, values):
            raise ValueError("the observation holds NaN or infinity; fill it in with np.nan_to_num")
        return self._floored(values), memory

    @property
    def takes_batches(self) -> bool:
        return self._prepare is None and self.architecture.output_per_action

    def steps(
        self, inputs: np.ndarray, previous: np.ndarray, just_won: np.ndarray, memories: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`step` for a batch, by products of matrices. The two agree to within rounding."""
        shape, layers = self.architecture, self._layers
        if inputs.shape[1:] != shape.input_shape:
            raise ValueError(f"the network takes shape {shape.input_shape}, not {inputs.shape[1:]}")
        features = require_finite(np.asarray(inputs, np.float32)).reshape(len(inputs), -1)
        if len(layers.encoder):
            features = np.maximum(features @ layers.encoder[:-1] + layers.encoder[-1], 0)
        ones = np.ones((len(inputs), 1), np.float32)
        context = previous[:, None] == np.arange(shape.n_actions), just_won[:, None]
        gates = np.hstack([features, memories[:, 0], *context * shape.context, ones]) @ layers.lstm
        enter, keep, new, leave = np.split(gates, 4, axis=1)
        cell = _sigmoids(keep) * memories[:, 1] + _sigmoids(enter) * np.tanh(new)
        output = _sigmoids(leave) * np.tanh(cell)
        hidden = np.hstack([output, ones]) @ layers.hidden
        np.maximum(hidden, 0, out=hidden)
        values = hidden @ layers.output[:, :-1].T + layers.output[:, -1]
        return self._floored(values), np.stack([output, cell], axis=1)

    def _floored(self, values: np.ndarray) -> np.ndarray:
        if (floor := self.architecture.floor) is None:
            return values
        return floor * (1 - np.exp(values - values.max(axis=-1, keepdims=True)))


def _sigmoids(gates: np.ndarray) -> np.ndarray:
    return np.tanh(gates / 2) / 2 + 0.5


def _stack(*parts: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.vstack(parts), np.float32)


def _convolve(first: np.ndarray, second: np.ndarray, picture: np.ndarray) -> np.ndarray:
    return _convolution(_convolution(picture, first), second)


def _convolution(picture: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    padded = np.zeros((picture.shape[0] + 2, picture.shape[1] + 2, picture.shape[2]), np.float32)
    padded[1:-1, 1:-1] = picture
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(0, 1))
    return np.maximum(patches.reshape(*picture.shape[:2], -1) @ matrix[:-1] + matrix[-1], 0)


def _custom_encoder(
    encoder: Any, weights: Mapping[str, np.ndarray], features: int
) -> Callable[[np.ndarray], np.ndarray]:
    if encoder is None:
        raise ValueError("the network has a custom encoder; pass a module like it as encoder=")
    torch = checks.import_extra("torch", "deep")
    own = {n.removeprefix("encoder."): w for n, w in weights.items() if n.startswith("encoder.")}
    encoder = copy.deepcopy(encoder).cpu().eval()
    try:
        encoder.load_state_dict({name: torch.tensor(w) for name, w in own.items()})
    except RuntimeError as error:
        raise ValueError(f"the weights do not fit the given encoder: {error}") from error
    return partial(_encode, encoder, features)


def _encode(encoder: Any, features: int, inputs: np.ndarray) -> Any:
    import torch

    with torch.no_grad():
        return encoder(torch.tensor(inputs[None])).float().numpy().reshape(features)


@vector_kernel
def _add_rows(total: np.ndarray, matrix: np.ndarray, first_row: int, inputs: np.ndarray) -> None:
    """total += inputs @ matrix[first_row:], skipping the many inputs that are 0."""
    for index in range(len(inputs)):
        if inputs[index] != 0:
            weight, row = inputs[index], matrix[first_row + index]
            for column in range(len(total)):
                total[column] += weight * row[column]


@vector_kernel
def _add_row(total: np.ndarray, row: np.ndarray, keep: float) -> None:
    for column in range(len(total)):
        total[column] = np.float32(keep) * total[column] + row[column]


@vector_kernel
def _dense(total: np.ndarray, matrix: np.ndarray, inputs: np.ndarray) -> None:
    _add_row(total, matrix[-1], 0.0)
    _add_rows(total, matrix, 0, inputs)


@vector_kernel
def _sigmoid(x: Any) -> Any:
    return np.float32(1) / (np.float32(1) + np.exp(min(-x, np.float32(60))))


@vector_kernel
def _tanh(x: Any) -> Any:
    return np.float32(2) * _sigmoid(np.float32(2) * x) - np.float32(1)


@vector_kernel
def _step(
    encoder: np.ndarray,
    lstm: np.ndarray,
    hidden: np.ndarray,
    output: np.ndarray,
    work: np.ndarray,
    inputs: np.ndarray,
    previous_action: int,
    just_won: bool,
    memory: np.ndarray,
    values: np.ndarray,
) -> bool:
    """Returns whether the inputs were finite, judged by their bits since maths here assumes it."""
    for index in range(len(inputs)):
        if np.float32(inputs[index]).view(np.int32) & 0x7F800000 == 0x7F800000:
            return False
    size, zero = memory.shape[1], np.float32(0)
    features, gates = inputs, work[1, : 4 * size]
    if len(encoder):
        features = work[0, : encoder.shape[1]]
        _dense(features, encoder, inputs)
        for index in range(len(features)):
            features[index] = max(features[index], zero)

    _dense(gates, lstm, features)
    _add_rows(gates, lstm, len(features), memory[0])
    context = len(features) + size
    if len(lstm) > context + 1:
        if previous_action >= 0:
            _add_row(gates, lstm[context + previous_action], 1.0)
        if just_won:
            _add_row(gates, lstm[context + len(values)], 1.0)
    for unit in range(size):
        cell = _sigmoid(gates[size + unit]) * memory[1, unit]
        cell += _sigmoid(gates[unit]) * _tanh(gates[2 * size + unit])
        memory[0, unit], memory[1, unit] = _sigmoid(gates[3 * size + unit]) * _tanh(cell), cell

    shared = work[2, : hidden.shape[1]]
    _dense(shared, hidden, memory[0])
    takes_action = len(hidden) > size + 1
    for action in range(len(values)):
        weights = output[0 if takes_action else action]
        of_action, on = hidden[size + action if takes_action else 0], np.float32(takes_action)
        value = weights[-1]
        for unit in range(len(shared)):
            value += weights[unit] * max(shared[unit] + on * of_action[unit], zero)
        values[action] = value
    return True
