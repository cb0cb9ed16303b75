"""A reward model for observations that do not repeat."""

import math

import numpy as np
from gymnasium import spaces

from agents.core import checks
from agents.core.inputs import InputScaler
from agents.core.observations import as_vectors
from agents.networks.mlp import MAX_WIDTH, Mlp
from agents.rewards.base import Pairs
from agents.rewards.calibration import Calibration
from agents.rewards.fitted import FittedRewardModel, Rows

_BATCH_SIZE = 32
# A few rewards fit many functions. Small weights choose a simple one, which carries over best.
_FIRST_SIZE = 0.1  # of the usual first weights
_DECAY = 1e-3  # of the weights at each update, until there are `_MANY` rewards; then ever less
_MANY = 1_000
_MOST_MERGED = 8  # updates that fall due together are taken as one, on a larger batch
_NOISE_DECAY = 6  # times that again, where new rewards are not predicted at all


class NetworkRewardModel(FittedRewardModel):
    """A small NumPy network, fitted to the rewards seen. Its estimates stay within their range.

    They are shrunk towards the mean by the slope of new rewards on their predictions (Copas, 1983),
    so that little of any noise that it has fitted reaches the agent.

    Rewards that end an episode are rare and often large, so they are kept apart: each counts as the
    nearest one seen, and none can leak to a step that an agent could repeat. So is any rare reward
    that dwarfs the rest, which counts only for steps very like its own.

    Args:
        unseen_value: For an action whose reward was never seen. By default the lowest reward
            seen, and at most 0.
        hidden: The width of its one hidden layer.
        learning_rate: Adam's. It takes a step for each reward seen, and up to 16 where few are.
        memory: How many of the latest rewards it is fitted to.
        seed: Fixes its first weights and its batches. By default it follows the run's seed.
        reads_next: Whether it reads how the observation changed, too.

    Example:
        >>> env = monitored_mdp.AskMonitor(gym.make("CartPole-v1"), cost=0)
        >>> env = agents.RewardModelWrapper(env, agents.NetworkRewardModel())
        >>> _ = env.reset()
        >>> [env.step(asks)[1] for asks in (0, 1, 0)]
        [0.0, 1.0, 1.0]
    """

    seen_per_update = 1
    keeps_endings_apart = True

    saved_fields = {
        "network": "_network",
        "inputs": "_inputs",
        "scale": "_scale",
        "calibration": "_calibration",
    }

    def __init__(
        self,
        unseen_value: float | None = None,
        *,
        hidden: int = 64,
        learning_rate: float = 3e-3,
        memory: int = 10_000,
        seed: int | None = None,
        reads_next: bool = True,
    ) -> None:
        super().__init__(unseen_value, learning_rate, memory, seed, reads_next)
        self._hidden = checks.whole("hidden", hidden, 1, MAX_WIDTH)
        self._scale = np.array([0.0, 1.0])  # the mean and deviation of the ordinary rewards
        self._calibration = Calibration()

    def _build(self) -> int:
        size = spaces.flatdim(self._space) * (1 + self._reads_next) + self._action_size
        self._inputs = InputScaler((size,))
        self._network = Mlp(size, self._hidden, len(self._is_seen), self._rng)
        self._network.shrink(_FIRST_SIZE)
        return size

    def _read(self, pairs: Pairs) -> Rows:
        before = as_vectors(self._space, pairs.observations)
        kind = np.promote_types(before.dtype, np.float32)
        parts = [before, self._action_inputs(pairs.actions)]
        if self._reads_next:
            parts.append(
                np.subtract(as_vectors(self._space, pairs.next_observations), before, dtype=kind)
            )
        return {"place": np.concatenate(parts, axis=1, dtype=kind)}

    def _places(self, rows: Rows) -> np.ndarray:
        return rows["place"]

    def _note(self, rows: Rows) -> None:
        if self._is_fitted:
            counts = self._is_seen[rows["kind"] // 2] & self._is_ordinary(rows["reward"])
            pair = np.array([self._predicted(rows), rows["reward"]])[:, counts]
            self._calibration.add(*pair - self._scale[0])
        self._inputs.add(rows["place"])

    def _set_range(self, new_rows: np.ndarray) -> None:
        super()._set_range(new_rows)
        ordinary = self._history["reward"][self._is_ordinary(self._history["reward"])]
        self._scale = np.array([ordinary.mean(), ordinary.std()])

    def _fit(self, updates: int) -> None:
        places, rewards, kinds = (self._history[name] for name in ("place", "reward", "kind"))
        outputs, (mean, deviation) = np.arange(len(self._is_seen)), self._scale
        merged = updates / (count := math.ceil(updates / _MOST_MERGED))
        rate = self._learning_rate * math.sqrt(merged)  # the square-root rule, for Adam
        unexplained = self._calibration.unexplained
        decay = _DECAY * min(_MANY / len(rewards), 1) * (1 + _NOISE_DECAY * unexplained**2)
        for rows in self._batches(count, round(_BATCH_SIZE * merged)):
            targets = (rewards[rows, None] - mean) / deviation
            taken = kinds[rows, None] // 2 == outputs
            self._network.fit(self._inputs(places[rows]), targets, rate, taken)
            self._network.shrink(1 - merged * decay)

    def _predicted(self, rows: Rows) -> np.ndarray:
        outputs = self._network(self._inputs(rows["place"]))
        taken = outputs[np.arange(len(outputs)), rows["kind"] // 2]
        (mean, deviation), (low, high) = self._scale.tolist(), self._range.tolist()
        return np.minimum(np.maximum(taken.astype(float) * deviation + mean, low), high)

    def estimate(self, pairs: Pairs) -> np.ndarray:
        rows = self._rows(pairs)
        if not self._is_fitted:
            only = self._range[0] if len(self._range) else 0.0
            return self._finished(np.full(len(pairs.actions), only), rows)
        slope, mean = self._calibration.slope, self._scale[0]
        return self._finished(mean + slope * (self._predicted(rows) - mean), rows)
