"""A network behind a torch encoder, which is called and fitted as the NumPy one is."""

import gymnasium as gym
import numpy as np
import torch

from agents.core.observations import array_shape
from agents.core.saving import Stateful
from agents.networks import Encoder, encoders
from agents.networks.devices import seeded


class TorchRegressor(Stateful):
    saved_fields = {"network": "_network", "optimiser": "_optimiser", "updates": "_updates"}

    def __init__(
        self,
        encoder: Encoder,
        space: gym.Space,
        hidden: int,
        outputs: int,
        seed: int,
        device: torch.device,
    ) -> None:
        with seeded(seed, device):
            network = encoders.embedding(
                space, None if encoder == "auto" else encoder, hidden, outputs
            )
            encoders.redraw(network)
        self._network = network.to(device).eval()
        self._shape = array_shape(space)
        self._device = device
        trained = [weight for weight in network.parameters() if weight.requires_grad]
        self._optimiser = torch.optim.Adam(trained, fused=True)
        self._updates = 0

    def expect_inputs(self, are_standardised: bool) -> None:
        encoders.expect_inputs(self._network, are_standardised)

    def _outputs(self, inputs: np.ndarray) -> torch.Tensor:
        return self._network(torch.from_numpy(inputs).to(self._device).reshape(-1, *self._shape))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return self._outputs(inputs).cpu().numpy()

    def fit(self, inputs: np.ndarray, targets: np.ndarray, rate: float) -> np.ndarray:
        self._updates += 1
        self._optimiser.param_groups[0]["lr"] = rate
        with seeded(self._updates, self._device), torch.enable_grad():  # an encoder may use dropout
            encoders.train_mode(self._network)
            gaps = self._outputs(inputs) - torch.from_numpy(targets).to(self._device)
            self._optimiser.zero_grad()
            (gaps.square().sum() / (2 * len(gaps))).backward()
            self._optimiser.step()
        self._network.eval()
        return gaps.detach().cpu().numpy()
