"""The one way in which a bonus with networks is built, paid, trained and saved."""

import copy
import inspect
import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from agents.bonuses.base import SPARSE_SCALE, Bonus, Schedule
from agents.core import checks
from agents.core.observations import (
    array_shape,
    as_arrays,
    is_continuous,
    require_arrays,
    require_finite,
)
from agents.core.transitions import Transitions
from agents.networks.dense import Dense
from agents.networks.devices import find_device, seeded
from agents.networks.encoders import encoder_for, features_of, is_dense
from agents.networks.moments import RunningMoments

MAX_WIDTH = 2**14
_MOST_STANDARDISED = 256  # numbers; a larger flattened Dict may hold pictures


class Batch(NamedTuple):
    observations: Tensor
    actions: Tensor  # one-hot, or flat
    next_observations: Tensor


class NetworkBonus(Bonus):
    """The base of the bonuses with torch networks. They need the [deep] extra.

    A subclass defines `build`, which returns its networks by name; `pay`; and `loss` if it learns.
    Flat, real-valued observations are standardised first.

    Args:
        encoder: As for `make_encoder`.
        features: The size of an embedding.
        hidden: The width of every hidden layer.
        learning_rate: Adam's.
        fit_every: It trains after so many transitions, on those.
        batch_size: Of each update.
        epochs: Its passes over those transitions.
        seed: Fixes the first weights and the batches.
        device: Where torch computes; "auto" takes a GPU where there is one.
        decay: A schedule, as for `Bonus`.
        scaling: As for `Bonus`. By default, the one that suits the bonus.

    Example:
        >>> class Speed(agents.NetworkBonus):
        ...     def build(self):
        ...         return {"phi": self.embedding()}
        ...     def pay(self, batch, transitions):
        ...         phi = self.networks["phi"]
        ...         return (phi(batch.next_observations) - phi(batch.observations)).norm(dim=1)
        >>> env = agents.BonusWrapper(gym.make("CartPole-v1"), Speed())
        >>> _ = env.reset()
        >>> env.step(0)[4]["bonus"] > 0
        True
    """

    usual_scale = SPARSE_SCALE
    usual_scaling: ClassVar[str] = "std"

    def __init__(
        self,
        *,
        encoder: Any = None,
        features: int = 32,
        hidden: int = 64,
        learning_rate: float = 1e-3,
        fit_every: int = 512,
        batch_size: int = 256,
        epochs: int = 1,
        seed: int = 0,
        device: Any = "cpu",
        decay: Schedule = None,
        scaling: str | None = None,
    ) -> None:
        super().__init__(decay=decay, scaling=scaling or self.usual_scaling)
        self._encoder, self.features = encoder, checks.whole("features", features, 2, MAX_WIDTH)
        self.hidden = checks.whole("hidden", hidden, 1, MAX_WIDTH)
        self._learning_rate = checks.number("learning_rate", learning_rate, 0)
        self.fit_every, self._epochs = (
            checks.whole("fit_every", fit_every, 1),
            checks.whole("epochs", epochs, 1),
        )
        self._batch_size, self._seed = (
            checks.whole("batch_size", batch_size, 1),
            checks.whole("seed", seed),
        )
        self.device, self._rng = find_device(device), np.random.default_rng(seed)
        self.memories: dict[str, Any] = {}  # each has state_dict and load_state_dict
        # The settings that a subclass passed on are stored too, with their defaults.
        usual: dict[str, Any] = {
            "features": features,
            "hidden": hidden,
            "learning_rate": learning_rate,
            "fit_every": fit_every,
            "seed": seed,
        }
        usual |= {
            "batch_size": batch_size,
            "epochs": epochs,
            "scaling": scaling or self.usual_scaling,
        }
        if any(p.kind is p.VAR_KEYWORD for p in inspect.signature(type(self)).parameters.values()):
            self.settings = usual | self.settings

    @abstractmethod
    def build(self) -> dict[str, nn.Module]:
        """Its networks. Those that require no gradient stay as they are."""

    @abstractmethod
    def pay(self, batch: Batch, transitions: Transitions) -> Any:
        """The bonus of each transition, before scaling."""

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def mlp(self, inputs: int, outputs: int) -> nn.Module:
        """A new network with one hidden layer."""
        return Dense(inputs, self.hidden, outputs)

    def embedding(self, size: int | None = None) -> nn.Module:
        """A new network from observations to vectors of `features`."""
        space, size = self.layout.observation_space, size or self.features
        if is_dense(space, self._encoder):
            return Dense(math.prod(array_shape(space)), self.hidden, self.hidden, size)
        encoder = encoder_for(space, self._encoder, self.hidden)
        return nn.Sequential(encoder, self.mlp(features_of(encoder, array_shape(space)), size))

    def setup(self) -> None:
        spec = self.layout
        spec.require_discrete_or_box_actions(type(self).__name__)
        require_arrays(spec.observation_space, type(self).__name__)
        self.action_size, shape = (
            spaces.flatdim(spec.action_space),
            array_shape(spec.observation_space),
        )
        is_flat = isinstance(spec.observation_space, spaces.Box) or shape[0] <= _MOST_STANDARDISED
        self._standardises = len(shape) == 1 and is_flat and is_continuous(spec.observation_space)
        self._moments = RunningMoments(shape[0] if self._standardises else 1)
        with seeded(self._seed, self.device):
            self.networks = nn.ModuleDict(self.build()).to(self.device).eval()
        trained = [weight for weight in self.networks.parameters() if weight.requires_grad]
        learns = trained and type(self).loss is not NetworkBonus.loss
        self._optimiser = (
            torch.optim.Adam(trained, self._learning_rate, fused=True) if learns else None
        )
        self._read: tuple[Any, dict[str, np.ndarray]] = None, {}

    def examples(self, transitions: Transitions) -> dict[str, np.ndarray]:
        if self._read[0] is not transitions:
            space, actions = self.layout.observation_space, transitions.actions
            if self.layout.n_actions:
                actions = actions[:, None] == np.arange(self.action_size)
            self._read = (
                transitions,
                {
                    "observations": require_finite(as_arrays(space, transitions.observations)),
                    "actions": actions.reshape(len(transitions), -1),
                    "next_observations": require_finite(
                        as_arrays(space, transitions.next_observations)
                    ),
                    "slots": transitions.slots,
                    "first": transitions.first,
                },
            )
        return self._read[1]

    def tensors(self, examples: Mapping[str, np.ndarray]) -> Batch:
        both = np.array([examples["observations"], examples["next_observations"]])
        before, after = (
            self._moments.standardise(both) if self._standardises else both.astype(np.float32)
        )
        arrays = before, examples["actions"].astype(np.float32), after
        return Batch(*[torch.from_numpy(array).to(self.device) for array in arrays])

    def compute(self, transitions: Transitions) -> Any:
        with torch.no_grad():
            return self.pay(self.tensors(self.examples(transitions)), transitions)

    def minibatches(self, examples: dict[str, np.ndarray]) -> Iterator[Batch]:
        whole = self.tensors(examples)
        for _ in range(self._epochs):
            for rows in torch.from_numpy(self._rng.permutation(len(whole.actions))).split(
                self._batch_size
            ):
                yield Batch(*(column[rows] for column in whole))

    def fit(self, examples: dict[str, np.ndarray]) -> None:
        if self._standardises:
            self._moments.add(examples["next_observations"])
        if self._optimiser is None:
            return
        # A user's encoder may draw at random, as dropout does; and the caller may be in no_grad.
        with seeded(int(self._rng.integers(2**62)), self.device), torch.enable_grad():
            self.networks.train()
            for batch in self.minibatches(examples):
                self._optimiser.zero_grad()
                self.loss(batch).backward()
                self._optimiser.step()
        self.networks.eval()

    def _stored(self) -> dict[str, Any]:
        optimiser = {} if self._optimiser is None else {"optimiser": self._optimiser}
        return {"networks": self.networks} | optimiser | self.memories

    def state_dict(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self._stored().items()}
        return parts | {"inputs": self._moments.sums, "random": self._rng.bit_generator.state}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, part in self._stored().items():
            part.load_state_dict(copy.deepcopy(state[name]))
        self._moments.load(state["inputs"])
        self._rng.bit_generator.state = state["random"]
