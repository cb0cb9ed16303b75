"""The one rule by which any bonus sizes itself, where no `scale` is given.

1. It is standardised by its own recent mean and deviation, so loitering earns nothing on average.
2. It is sized against the task's own rewards.
3. It fades as episodes come to differ in return, which is when the task itself teaches. A cost that
   follows from the action alone teaches only to stand still, so that is outweighed instead.
4. An ending that the task does not reward is charged, so that dying is no escape from dull states.
"""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from agents.core.actions import ActionCodec
from agents.core.batches import largest, stack, total
from agents.core.episodes import EpisodeLog
from agents.core.transitions import Transitions

WINDOW = 4_096  # steps, over which the means are taken
QUICKER = 8  # times, that a second mean follows the bonus
SHARE = 0.5  # of the task's reward per step, that one deviation of the bonus is worth
HORIZON = 100  # steps, as under a discount of 0.99
LEAST_DEVIATION = 0.25  # of the root mean square, so that a bonus that is nearly flat stays so
CLIP = 5.0  # deviations
EPISODES = 64  # the latest, among which the task's signal is measured
ENOUGH_SIGNAL = 0.2  # the share of them that must beat the worst, for the bonus to have faded away
COST_STEPS = 512  # the first, from which it is told whether the rewards are only a cost of acting
OVER_COSTS = 4  # times the mean of that cost, that then stands for the task's reward per step


def is_cost_of_acting(actions: np.ndarray, rewards: np.ndarray) -> bool:
    """Whether rewards vary, are never positive, and follow from the actions' features alone."""
    if rewards.max() > 0 or rewards.max() == rewards.min():
        return False
    actions = actions.astype(float).clip(-1, 1)
    inputs = np.column_stack([actions, actions**2, np.abs(actions), np.ones(len(actions))])
    costs = inputs @ np.linalg.lstsq(inputs, rewards)[0]
    return bool(np.var(rewards - costs) < 0.01 * rewards.var())


class AutoScale:
    def __init__(self) -> None:
        self._steps = 0
        self._mean = 0.0
        self._latest_mean = 0.0
        self._can_die = False
        self._mean_square = 0.0
        self._reward_size = 0.0  # the mean absolute reward of a step
        self._best_reward = 0.0
        self._worst_return = np.inf
        self._episodes = 0  # that the signal was last measured at
        self._cost = 0.0  # the mean of a step, where that is all that the first steps paid
        self._first_steps: list[tuple[np.ndarray, np.ndarray]] = []
        self.signal = 0.0

    @property
    def scale(self) -> float:
        """What one deviation of the bonus is now worth. Until a reward is seen, 1 is assumed."""
        rewards = self._reward_size, self._best_reward / HORIZON, OVER_COSTS * self._cost
        unit = max(rewards) or 1 / HORIZON
        return SHARE * unit * max(1 - self.signal / ENOUGH_SIGNAL, 0.0)

    def look_for_costs(self, codec: ActionCodec, batch: Transitions) -> None:
        if self._steps >= COST_STEPS or not codec.has_numbers:
            return
        self._first_steps.append((codec.features(batch.actions), batch.rewards))
        if self._steps + len(batch) >= COST_STEPS:
            actions, rewards = stack(self._first_steps, np.concatenate)
            self._first_steps = []
            if is_cost_of_acting(actions, rewards):
                self._cost, self.signal = -float(rewards.mean()), 0.0

    def update(self, bonuses: np.ndarray | None, rewards: np.ndarray, log: EpisodeLog) -> None:
        self._steps += (size := len(rewards))
        rate = min(size / min(self._steps, WINDOW), 1.0)
        if bonuses is not None:
            mean = total(bonuses) / size
            self._mean += rate * (mean - self._mean)
            self._latest_mean += min(QUICKER * rate, 1.0) * (mean - self._latest_mean)
            self._mean_square += rate * (float(bonuses.dot(bonuses)) / size - self._mean_square)
        self._reward_size += rate * (total(np.abs(rewards)) / size - self._reward_size)
        self._best_reward = max(self._best_reward, largest(rewards))
        if log.episodes != self._episodes:
            self._episodes = log.episodes
            returns = [episode.value for episode in islice(reversed(log.finished), EPISODES)]
            self._worst_return = min(self._worst_return, min(returns))
            worst = 0.0 if self._cost else self._worst_return
            bar = worst + 1e-6 * abs(worst)
            self.signal = len([value for value in returns if 0 != value > bar]) / len(returns)

    def __call__(
        self, bonuses: np.ndarray, transitions: Transitions, rewards: np.ndarray
    ) -> np.ndarray:
        variance = max(self._mean_square - self._mean**2, LEAST_DEVIATION**2 * self._mean_square)
        deviation = variance**0.5 or 1.0
        dies = transitions.terminated
        if has_endings := np.count_nonzero(dies):
            # Where every step costs, an ending may be the goal, and pays already.
            dies = dies & (rewards == 0)
            self._can_die = self._can_die or (bool(dies.any()) and not transitions.frozen)
        # A falling bonus lies below its mean everywhere, so that all life would be dull.
        centre = min(self._mean, self._latest_mean) if self._can_die else self._mean
        standard = (bonuses - centre) / deviation
        if standard.dot(standard) > CLIP**2:
            standard = np.minimum(np.maximum(standard, -CLIP), CLIP)
        if has_endings:
            # The dullest step has no bonus, and most lie within one deviation of the mean. To
            # charge for worse would teach the agent to hide from every risk.
            standard[dies] -= HORIZON * min(abs(self._mean) / deviation, 1.0)
        return self.scale * standard

    def state_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        vars(self).update({name: state[name] for name in vars(self)})
