"""Random network distillation (Burda, Edwards, Storkey and Klimov, 2018)."""

from typing import TYPE_CHECKING

import numpy as np
from gymnasium import spaces

from agents.bonuses.base import Bonus, Schedule
from agents.core import checks
from agents.core.inputs import InputScaler, RunningMoments
from agents.core.observations import as_vectors, require_arrays
from agents.core.transitions import Transitions
from agents.networks import Device, Encoder, scales_inputs
from agents.networks.mlp import MAX_WIDTH, Mlp

if TYPE_CHECKING:
    from agents.networks.regressor import TorchRegressor

_LEAST_SPREAD = 1e-6  # of errors; any less is rounding, as when nothing has moved yet


class RNDBonus(Bonus):
    """The error in predicting a fixed random network at the observation reached.

    Observations are standardised, and the error is divided by its running standard deviation.
    From Burda et al., "Exploration by Random Network Distillation" (2018).

    Args:
        hidden: The width of each network's hidden layers.
        learning_rate: Adam's.
        batch_size: The predictor takes one step for every so many observations.
        seed: Fixes both networks' first weights. By default it follows the run's seed.
        decay: A schedule, as for `Bonus`.
        scaling: As for `Bonus`. By default, the error over its running deviation.
        encoder: "auto", or anything that `make_encoder` takes, to go before the hidden layer. That
            needs the [deep] extra.
        device: Where the networks compute. On the processor, those with no encoder need no torch.
        features: The size of the networks' output.
        noise_gate: As for `Bonus`.

    Example:
        >>> env = agents.BonusWrapper(gym.make("CartPole-v1"), agents.RNDBonus(), scale=1)
        >>> _ = env.reset(seed=0)
        >>> env.step(0)[4]["bonus"] > 0
        True
    """

    may_rest = True

    saved_fields = {
        "target": "_target",
        "predictor": "_predictor",
        "inputs": "_inputs",
        "errors": "_errors",
    }

    def __init__(
        self,
        *,
        hidden: int = 64,
        learning_rate: float = 1e-3,
        batch_size: int = 16,
        seed: int | None = None,
        decay: Schedule = None,
        scaling: str | None = None,
        encoder: Encoder = None,
        device: Device = "cpu",
        features: int = 32,
        noise_gate: bool = True,
    ) -> None:
        super().__init__(decay=decay, scaling=scaling or "none", noise_gate=noise_gate)
        self._divides = scaling is None
        self._features = checks.whole("features", features, 1, MAX_WIDTH)
        self._hidden = checks.whole("hidden", hidden, 1, MAX_WIDTH)
        self._learning_rate = checks.number("learning_rate", learning_rate, 0)
        self.fit_every = checks.whole("batch_size", batch_size, 1)
        self._take_seed(seed)
        self._encoder = encoder
        if encoder is not None or device != "cpu":
            checks.import_extra("torch", "deep")
            from agents.networks.devices import find_device

            self.device = find_device(device)

    def setup(self) -> None:
        space = self.layout.observation_space
        require_arrays(space, "RNDBonus")
        self._inputs = InputScaler((spaces.flatdim(space),), scales_inputs(space, self._encoder))
        self._errors = RunningMoments()
        rng = np.random.default_rng(self._seed)
        self._target = self._network(rng)
        self._predictor = self._network(rng)
        self.after_loading()

    def after_loading(self) -> None:
        for network in (self._target, self._predictor):
            if not isinstance(network, Mlp):
                network.expect_inputs(self._inputs.is_active)

    def _network(self, rng: np.random.Generator) -> "Mlp | TorchRegressor":
        space = self.layout.observation_space
        if self._encoder is None:
            return Mlp(spaces.flatdim(space), self._hidden, self._features, rng, self.device)
        from agents.networks.regressor import TorchRegressor

        seed = int(rng.integers(2**62))
        return TorchRegressor(self._encoder, space, self._hidden, self._features, seed, self.device)

    def examples(self, transitions: Transitions) -> dict[str, np.ndarray]:
        return {"inputs": as_vectors(self.layout.observation_space, transitions.next_observations)}

    def compute(self, transitions: Transitions) -> np.ndarray:
        if not self._errors.count and self.steps < (self.fit_every or 0):
            # Before the first fit all is new, and an error would have the inputs' units.
            return np.ones(len(transitions))
        inputs = self._inputs(self.examples(transitions)["inputs"])
        errors = _mean_squares(self._predictor(inputs) - self._target(inputs))
        spread = float(self._errors.var) ** 0.5
        return errors / spread if self._divides and spread > _LEAST_SPREAD else errors

    def fit(self, examples: dict[str, np.ndarray]) -> None:
        self._inputs.add(examples["inputs"])
        inputs = self._inputs(examples["inputs"])
        gaps = self._predictor.fit(inputs, self._target(inputs), self._learning_rate)
        self._errors.add(_mean_squares(gaps))


def _mean_squares(gaps: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", gaps, gaps) / gaps.shape[1]
