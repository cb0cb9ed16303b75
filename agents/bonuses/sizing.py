"""The one rule by which any bonus sizes itself, where no `scale` is given.

1. It is standardised by its own recent mean and deviation, so loitering earns nothing on average.
2. It is sized against the task's own rewards.
3. It fades as episodes come to differ in return, which is when the task itself teaches. A cost that
   follows from the action alone teaches only to stand still, so that is outweighed instead.
4. An ending that the task does not reward is charged, so that dying is no escape from dull states.
"""

import numpy as np

from agents.core.actions import ActionCodec
from agents.core.batches import largest, stack, total
from agents.core.saving import Stateful
from agents.core.transitions import Transitions

WINDOW = 4_096  # steps, over which the means are taken
QUICKER = 8  # times, that a second mean follows the bonus
SHARE = 0.5  # of the task's reward per step, that one deviation of the bonus is worth
HORIZON = 100  # steps, as under a discount of 0.99
LEAST_DEVIATION = 0.25  # of the root mean square, so that a bonus that is nearly flat stays so
CLIP = 5.0  # deviations
EPISODES = 64  # the latest, among which the task's signal is measured
LONGEST = 2_000  # steps; a longer episode counts as several, so that an endless env gives some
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


class AutoScale(Stateful):
    saved_fields = {
        "steps": "_steps",
        "mean": "_mean",
        "latest mean": "_latest_mean",
        "can die": "_can_die",
        "mean square": "_mean_square",
        "reward size": "_reward_size",
        "best reward": "_best_reward",
        "worst return": "_worst_return",
        "cost": "_cost",
        "first steps": "_first_steps",
        "signal": "signal",
        "returns": "_returns",
        "running": "_running",
        "lengths": "_lengths",
    }
    resizable_fields = "returns", "running", "lengths"

    def __init__(self) -> None:
        self._steps = 0
        self._mean = 0.0
        self._latest_mean = 0.0
        self._can_die = False
        self._mean_square = 0.0
        self._reward_size = 0.0  # the mean absolute reward of a step
        self._best_reward = 0.0
        self._worst_return = np.inf
        self._returns = np.zeros(0)  # of the latest episodes
        self._running = np.zeros(0)  # by slot: the return so far, and the steps
        self._lengths = np.zeros(0, np.int64)
        self._cost = 0.0  # the mean of a step, where that is all that the first steps paid
        self._first_steps: list[tuple[np.ndarray, np.ndarray]] = []
        self.signal = 0.0

    @property
    def scale(self) -> float:
        """What one deviation of the bonus is now worth. Until a reward is seen, 1 is assumed."""
        rewards = self._reward_size, self._best_reward / HORIZON, OVER_COSTS * self._cost
        unit = max(rewards) or 1 / HORIZON
        return SHARE * unit * max(1 - self.signal / ENOUGH_SIGNAL, 0.0)

    def update(
        self,
        bonuses: np.ndarray | None,
        batch: Transitions,
        rewards: np.ndarray,
        codec: ActionCodec,
    ) -> None:
        if self._steps < COST_STEPS and codec.has_numbers:
            self._look_for_costs(codec, batch)
        self._steps += (size := len(rewards))
        rate = min(size / min(self._steps, WINDOW), 1.0)
        if bonuses is not None:
            mean = total(bonuses) / size
            self._mean += rate * (mean - self._mean)
            self._latest_mean += min(QUICKER * rate, 1.0) * (mean - self._latest_mean)
            self._mean_square += rate * (float(bonuses.dot(bonuses)) / size - self._mean_square)
        self._reward_size += rate * (total(np.abs(rewards)) / size - self._reward_size)
        self._best_reward = max(self._best_reward, largest(rewards))
        if len(finished := self._finished(batch)):
            self._returns = returns = np.concatenate([self._returns, finished])[-EPISODES:]
            self._worst_return = min(self._worst_return, float(returns.min()))
            worst = 0.0 if self._cost else self._worst_return
            bar = worst + 1e-6 * abs(worst)
            self.signal = int(np.count_nonzero(returns[returns > bar])) / len(returns)

    def _look_for_costs(self, codec: ActionCodec, batch: Transitions) -> None:
        self._first_steps.append((codec.features(batch.actions), batch.rewards))
        if self._steps + len(batch) >= COST_STEPS:
            actions, rewards = stack(self._first_steps, np.concatenate)
            self._first_steps = []
            if is_cost_of_acting(actions, rewards):
                self._cost, self.signal = -float(rewards.mean()), 0.0

    def _finished(self, batch: Transitions) -> np.ndarray:
        """The returns of the episodes that these steps end."""
        slots, ended = batch.slots, batch.ended
        if (more := int(largest(slots)) + 1 - len(self._running)) > 0:
            self._running = np.pad(self._running, (0, more))
            self._lengths = np.pad(self._lengths, (0, more))
        if np.count_nonzero(batch.first):
            begun = slots.compress(batch.first)
            self._running[begun] = self._lengths[begun] = 0
        # The same sums serve for one env's plain numbers, which are quicker than arrays.
        rows, rewards = (
            (slots.item(), batch.rewards.item()) if len(slots) == 1 else (slots, batch.rewards)
        )
        self._running[rows] += rewards
        self._lengths[rows] += 1
        if largest(self._lengths) == LONGEST:
            ended = ended | (self._lengths[slots] == LONGEST)
        if not np.count_nonzero(ended):
            return self._returns[:0]
        finished = self._running[done := slots[ended]]
        self._running[done] = self._lengths[done] = 0
        return finished

    def __call__(
        self, bonuses: np.ndarray, transitions: Transitions, rewards: np.ndarray
    ) -> np.ndarray:
        variance = max(self._mean_square - self._mean**2, LEAST_DEVIATION**2 * self._mean_square)
        deviation = variance**0.5 or 1.0
        dies = transitions.terminated
        if has_endings := np.count_nonzero(dies):
            # Where every step costs, an ending may be the goal, and pays already.
            (dies,) = (dies & (rewards == 0)).nonzero()
            self._can_die = self._can_die or (len(dies) > 0 and not transitions.frozen)
        # A falling bonus lies below its mean everywhere, so that all life would be dull.
        centre = min(self._mean, self._latest_mean) if self._can_die else self._mean
        standard = (bonuses - centre) / deviation
        if largest(np.abs(standard)) > CLIP:
            standard = standard.clip(-CLIP, CLIP)
        if has_endings:
            # The dullest step has no bonus, and most lie within one deviation of the mean. To
            # charge for worse would teach the agent to hide from every risk.
            standard[dies] -= HORIZON * min(abs(self._mean) / deviation, 1.0)
        return self.scale * standard
