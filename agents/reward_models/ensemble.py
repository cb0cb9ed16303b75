"""A reward model that knows what it does not know (after Mohammedalamen and Bowling, 2025)."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.core import checks
from agents.core.history import History
from agents.core.observations import array_shape, as_arrays, require_finite
from agents.networks import make_encoder
from agents.reward_models.base import Pairs, RewardModel

BATCH_SIZE = 64
REWARDS_PER_UPDATE = 8
_MAX_MEMBERS = 1_000
_ROWS_AT_ONCE = 1_024


class EnsembleRewardModel(RewardModel):
    """Networks fitted to the rewards seen, which disagree about what is unlike any of those.

    From Mohammedalamen and Bowling, "Generalization in Monitored Markov Decision Processes" (2025).
    It needs the [deep] extra. Estimates stay within the range of the rewards seen.

    Args:
        unseen_value: For an action whose reward was never seen. By default the lowest reward
            seen, and at most 0.
        caution: The share of the members, from the most hopeful down, that an estimate leaves out.
            0 takes the mean of all, and 1 takes off that mean's lead over the lowest.
        members: How many there are.
        encoder: As for `make_encoder`, of the env's part of the observation.
        learning_rate: Adam's.
        memory: How many of the latest rewards it is fitted to.
        seed: Fixes its first weights and its batches.
        device: Where torch computes; "auto" takes a GPU where there is one.

    Example:
        >>> model = agents.EnsembleRewardModel(caution=0.8)
        >>> env = monitored_mdp.AskMonitor(gym.make("Pendulum-v1"))
        >>> env = agents.RewardModelWrapper(env, model)
        >>> seen = env.reset(seed=0)[0]["env"]
        >>> paid = [env.step([0, 0, 1])[1] for _ in range(50)]
        >>> estimates, uncertainties = model.predict([seen, -seen], [[0.0], [0.0]])
        >>> bool(uncertainties[0] < uncertainties[1])
        True
    """

    def __init__(
        self,
        unseen_value: float | None = None,
        *,
        caution: float = 0.0,
        members: int = 10,
        encoder: Any = None,
        learning_rate: float = 3e-3,
        memory: int = 50_000,
        seed: int = 0,
        device: Any = "cpu",
    ) -> None:
        checks.import_extra("torch", "deep")
        super().__init__(unseen_value)
        self._members = checks.whole("members", members, 2, _MAX_MEMBERS)
        self._heeded = max(round(members * (1 - checks.number("caution", caution, 0, 1))), 1)
        self._learning_rate = checks.number("learning_rate", learning_rate, 0)
        self._history, self._seed = (
            History(checks.whole("memory", memory, 1)),
            checks.whole("seed", seed),
        )
        self._encoder, self.device, self._rng = encoder, device, np.random.default_rng(seed)

    def setup(self) -> None:
        import torch

        from agents.networks.devices import find_device, seeded
        from agents.networks.encoders import features_of
        from agents.networks.ensembles import PriorEnsemble

        spec, self.device = self.layout, find_device(self.device)
        spec.require_discrete_or_box_actions("EnsembleRewardModel")
        self._space, outputs = spec.env_observation_space, spec.factors.env_actions or 1
        with seeded(self._seed, self.device):
            encoder = make_encoder(self._space, self._encoder)
            inputs = features_of(encoder, array_shape(self._space)) + 1
            inputs += 0 if spec.n_actions else spec.env_action_size
            self._network = PriorEnsemble(encoder, inputs, self._members, outputs).to(self.device)
        self._optimiser = torch.optim.Adam(
            self._network.parameters(), self._learning_rate, fused=True
        )
        self._is_seen, self._range = np.zeros(outputs, bool), np.array([np.inf, -np.inf])

    def _read(self, pairs: Pairs) -> dict[str, np.ndarray]:
        observations = require_finite(as_arrays(self._space, pairs.observations))
        if self.layout.n_actions:
            return {
                "observation": observations,
                "extras": pairs.final[:, None],
                "output": pairs.actions,
            }
        extras = np.column_stack([pairs.final, pairs.actions])
        return {
            "observation": observations,
            "extras": extras,
            "output": np.zeros(len(extras), np.int64),
        }

    def _outputs(self, rows: Any, chosen: Any) -> Any:
        """(members, rows), in units of the range of rewards."""
        import torch

        observations, extras, outputs = (
            torch.tensor(rows[name][chosen], device=self.device)
            for name in ("observation", "extras", "output")
        )
        return self._network(observations.float(), extras.float())[
            :, torch.arange(len(outputs)), outputs
        ]

    def learn(self, pairs: Pairs, rewards: np.ndarray) -> None:
        rows = self._read(pairs)
        self._is_seen[rows["output"]] = True
        self._range[:] = min(self._range[0], rewards.min()), max(self._range[1], rewards.max())
        for row, reward in enumerate(rewards):
            self._history.add(reward=reward, **{name: column[row] for name, column in rows.items()})
            if self._history.added % REWARDS_PER_UPDATE == 0 and np.ptp(self._range):
                self._fit(self._rng.integers(len(self._history), size=BATCH_SIZE))

    def _fit(self, batch: np.ndarray) -> None:
        outputs = self._outputs(self._history, batch)
        targets = (self._history["reward"][batch] - self._range.mean()) / np.ptp(self._range)
        self._optimiser.zero_grad()
        (outputs - outputs.new_tensor(targets)).square().mean().backward()
        self._optimiser.step()

    def estimate(self, pairs: Pairs) -> np.ndarray:
        return self._estimates(pairs)[0]

    def predict(
        self, observations: Any, actions: Any, final: Any = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each estimate, and its uncertainty: the members' standard deviation, or infinity.

        Args:
            observations: A batch of the env's part of observations.
            actions: The env's part of the action taken from each.
            final: Whether the env ended the episode there.
        """
        ends = np.broadcast_to(final, len(actions))
        return self._estimates(
            Pairs(
                np.asarray(observations) if isinstance(observations, list) else observations,
                None,
                np.asarray(actions),
                ends,
            )
        )

    def _estimates(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        import torch

        rows = self._read(pairs)
        is_seen = self._is_seen[rows["output"]]
        if not is_seen.any():
            return np.full(len(is_seen), self.cautious_value), np.full(len(is_seen), np.inf)
        with torch.no_grad():
            parts = [
                self._outputs(rows, slice(at, at + _ROWS_AT_ONCE))
                for at in range(0, len(is_seen), _ROWS_AT_ONCE)
            ]
        rewards = torch.cat(parts, dim=1).cpu().numpy() * np.ptp(self._range) + self._range.mean()
        # A mean beyond any reward seen is no cushion against doubt, so it is clipped first.
        mean, heeded = rewards.mean(axis=0), np.sort(rewards, axis=0)[: self._heeded].mean(axis=0)
        lowest = (mean.clip(*self._range) - (mean - heeded)).clip(*self._range)
        return np.where(is_seen, lowest, self.cautious_value), np.where(
            is_seen, rewards.std(axis=0), np.inf
        )

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": self._network.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "history": self._history.state_dict(),
            "actions seen": self._is_seen,
            "range": self._range.tolist() if self._is_seen.any() else None,
            "random": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._network.load_state_dict(state["network"])
        self._optimiser.load_state_dict(copy.deepcopy(state["optimiser"]))
        self._history.load_state_dict(state["history"])
        self._is_seen[:], self._range[:] = state["actions seen"], state["range"] or self._range
        self._rng.bit_generator.state = state["random"]
