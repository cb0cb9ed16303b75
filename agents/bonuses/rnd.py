"""Random network distillation (Burda, Edwards, Storkey and Klimov, 2018)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from agents.bonuses.base import Bonus, Schedule
from agents.core import checks
from agents.core.observations import as_vectors, require_arrays
from agents.core.transitions import Transitions
from agents.networks.mlp import MAX_WIDTH, Mlp
from agents.networks.moments import RunningMoments

_BYTES_PER_WEIGHT = 24  # two networks, each with Adam's two moments
_FEATURES, _TORCH_FEATURES = 32, 64
_LEAST_SPREAD = 1e-6  # of errors; any less is rounding, as when nothing has moved yet


class RNDBonus(Bonus):
    """The error in predicting a fixed random network at the observation reached.

    Observations are standardised, and the error is divided by its running standard deviation.
    From Burda et al., "Exploration by Random Network Distillation" (2018).

    Args:
        hidden: The width of each network's hidden layers.
        learning_rate: Adam's.
        batch_size: The predictor takes one step for every so many observations.
        seed: Fixes both networks' first weights.
        decay: A schedule, as for `Bonus`.
        scaling: As for `Bonus`. By default, the error over its running deviation.
        encoder: With "auto", or anything that `make_encoder` takes, the networks are torch's, which
            needs the [deep] extra.
        device: Where torch computes. Any but "cpu" also takes the torch path.
        features: The size of the networks' output. By default 32, or 64 with torch.

    Example:
        >>> env = agents.BonusWrapper(gym.make("CartPole-v1"), agents.RNDBonus())
        >>> _ = env.reset(seed=0)
        >>> env.step(0)[4]["bonus"] > 0
        True
    """

    def __init__(
        self,
        *,
        hidden: int = 64,
        learning_rate: float = 1e-3,
        batch_size: int = 16,
        seed: int = 0,
        decay: Schedule = None,
        scaling: str | None = None,
        encoder: Any = None,
        device: Any = "cpu",
        features: int | None = None,
    ) -> None:
        uses_torch = encoder is not None or str(device) != "cpu"
        super().__init__(decay=decay, scaling=scaling or ("std" if uses_torch else "none"))
        self._divides, self._torch = scaling is None, None
        usual = _TORCH_FEATURES if uses_torch else _FEATURES
        self._features = checks.whole(
            "features", usual if features is None else features, 1, MAX_WIDTH
        )
        if uses_torch:
            from agents.bonuses.deep.distillation import TorchRND

            sizes: Any = {"features": self._features, "hidden": hidden}
            sizes |= {"fit_every": batch_size, "batch_size": batch_size}
            encoder = None if encoder == "auto" else encoder
            self._torch = TorchRND(
                encoder=encoder, learning_rate=learning_rate, seed=seed, device=device, **sizes
            )
        self._hidden = checks.whole("hidden", hidden, 1, MAX_WIDTH)
        self._learning_rate = checks.number("learning_rate", learning_rate, 0)
        self.fit_every = checks.whole("batch_size", batch_size, 1)
        self._seed = checks.whole("seed", seed)

    def setup(self) -> None:
        if self._torch is not None:
            self._torch.attach(self.layout)
            return
        require_arrays(self.layout.observation_space, "RNDBonus")
        size = spaces.flatdim(self.layout.observation_space)
        checks.fits_in_memory(
            "RND's networks", _BYTES_PER_WEIGHT * size * self._hidden, "Shrink the observation."
        )
        rng = np.random.default_rng(self._seed)
        self._target = Mlp(size, self._hidden, self._features, rng)
        self._predictor = Mlp(size, self._hidden, self._features, rng)
        self._inputs, self._errors = RunningMoments(size), RunningMoments(1)

    def compute(self, transitions: Transitions) -> Any:
        if self._torch is not None:
            return self._torch.compute(transitions)
        errors = self._error(self.examples(transitions)["inputs"])[:, 0]
        spread = self._errors.spread[0]
        return errors / spread if self._divides and spread > _LEAST_SPREAD else errors

    def examples(self, transitions: Transitions) -> dict[str, np.ndarray]:
        if self._torch is not None:
            return self._torch.examples(transitions)
        reached = Transitions.of(transitions).next_observations
        return {"inputs": as_vectors(self.layout.observation_space, reached)}

    def fit(self, examples: dict[str, np.ndarray]) -> None:
        if self._torch is not None:
            return self._torch.fit(examples)
        self._inputs.add(examples["inputs"])
        self._errors.add(self._error(examples["inputs"]))
        inputs = self._inputs.standardise(examples["inputs"])
        self._predictor.fit(inputs, self._target(inputs), self._learning_rate)
        return None

    def _error(self, observations: np.ndarray) -> np.ndarray:
        inputs = self._inputs.standardise(observations)
        return np.square(self._predictor(inputs) - self._target(inputs)).mean(1, keepdims=True)

    def state_dict(self) -> dict[str, Any]:
        if self._torch is not None:
            return self._torch.state_dict()
        return {
            "target": self._target.state_dict(),
            "predictor": self._predictor.state_dict(),
            "inputs": self._inputs.sums,
            "errors": self._errors.sums,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if self._torch is not None:
            self._torch.load_state_dict(state)
            return
        self._target.load_state_dict(state["target"])
        self._predictor.load_state_dict(state["predictor"])
        self._inputs.load(state["inputs"])
        self._errors.load(state["errors"])
