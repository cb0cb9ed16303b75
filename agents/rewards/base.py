"""What every reward model is."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from agents.core import checks
from agents.core.batches import Observations, Rows, is_finite, take
from agents.core.env_spec import EnvSpec
from agents.core.indices import env_part
from agents.core.transitions import Transitions
from agents.io.storage import PathLike
from agents.plugin import PlugIn


class RewardModel(PlugIn):
    """Estimates the env's reward for an env state and env action, whatever the monitor did.

    A subclass defines `learn` and `estimate`. Both get `pairs`, whose arrays `observations`,
    `states`, `actions` and `next_observations` hold the env's part alone. `states` is None without
    state indices, and `final` says whether the env ended the episode there.

    Args:
        unseen_value: `cautious_value`, for a reward that nothing is known of. By default it is
            the lowest reward seen, and at most 0.

    Example:
        >>> class Latest(agents.RewardModel):
        ...     latest = 0.0
        ...     def learn(self, pairs, rewards):
        ...         self.latest = rewards[-1]
        ...     def estimate(self, pairs):
        ...         return np.full(len(pairs.actions), self.latest)
        >>> env = agents.RewardModelWrapper(monitored_mdp.from_map("X", "Ask", cost=0), Latest())
        >>> _ = env.reset()
        >>> [env.step(asks)[1] for asks in (0, 1, 0)]
        [0.0, -10.0, -10.0]
    """

    needs_rewards_apart = True
    keeps_seen_rewards: ClassVar[bool] = True  # false where the estimate is the mean of those seen
    reads_observations: ClassVar[bool] = True
    _unseen: float | None = None
    _lowest = 0.0
    has_learned = False

    def __init__(self, unseen_value: float | None = None) -> None:
        self._unseen = None if unseen_value is None else checks.number("unseen_value", unseen_value)

    @abstractmethod
    def learn(self, pairs: "Pairs", rewards: np.ndarray) -> None:
        """Learn from rewards that were seen."""

    @abstractmethod
    def estimate(self, pairs: "Pairs") -> np.ndarray:
        """The expected reward of each pair."""

    @property
    def cautious_value(self) -> float:
        return self._lowest if self._unseen is None else self._unseen

    def adapt(self, spec: EnvSpec) -> EnvSpec:
        return spec.with_monitor_apart()

    def note_hidden(self, steps: int) -> None:
        """So many more rewards have gone unseen."""

    def update(self, batch: Transitions) -> None:
        if batch.frozen:
            return
        self.note_hidden(len(batch) - (count := int(np.count_nonzero(batch.observed))))
        if count:
            seen = batch.where(batch.observed)
            self._lowest, self.has_learned = min(self._lowest, float(seen.rewards.min())), True
            self.learn(self._pairs(seen, slice(None)), seen.rewards)
            self.gather(seen)

    def filled_in(self, batch: Transitions) -> np.ndarray:
        """The env reward to hand an agent for each step: the one rule, for wrappers and buffers."""
        rewards = batch.rewards.astype(float)
        wanted = ~batch.observed if self.keeps_seen_rewards else np.ones(len(batch), bool)
        if count := np.count_nonzero(wanted):
            rows = slice(None) if count == len(wanted) else wanted  # which copies nothing
            estimates = np.asarray(self.estimate(self._pairs(batch, rows)), float)
            if estimates.shape != (count,) or not is_finite(estimates):
                raise ValueError(
                    f"{type(self).__name__}.estimate must return a finite number for each of "
                    f"{count} pairs, not {estimates}"
                )
            rewards[rows] = estimates
        return rewards

    def _pairs(self, batch: Transitions, chosen: Rows) -> "Pairs":
        spec, states = self.layout, take(batch.states, chosen)
        observations = reached = None
        if self.reads_observations:
            observations = spec.env_observation(take(batch.observations, chosen), states)
            reached = spec.env_observation(
                *take((batch.next_observations, batch.next_states), chosen)
            )
        return Pairs(
            observations,
            None if states is None else env_part(states, spec.factors.monitor_states),
            spec.actions.env_actions(batch.actions[chosen]),
            batch.final[chosen],
            reached,
        )

    def as_tree(self) -> dict[str, Any]:
        return super().as_tree() | {"lowest": self._lowest, "has_learned": self.has_learned}

    def restore(self, path: PathLike, tree: Mapping[str, Any]) -> None:
        super().restore(path, tree)
        self._lowest = checks.number("the lowest reward", tree["lowest"])
        self.has_learned = bool(tree["has_learned"])


class Pairs(NamedTuple):
    observations: Observations
    states: Any  # an array, or None
    actions: np.ndarray
    final: np.ndarray
    next_observations: Observations = None
