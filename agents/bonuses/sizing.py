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
from agents.core.loops import row_loop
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

    def __call__(
        self, bonuses: np.ndarray | None, batch: Transitions, rows: np.ndarray, codec: ActionCodec
    ) -> np.ndarray:
        """The sized bonuses of some rows of a batch. None stands for a bonus that rests."""
        rewards = batch.rewards + batch.monitor_rewards
        if not batch.frozen:
            if self._steps < COST_STEPS and codec.has_numbers:
                self._look_for_costs(codec.features(batch.actions[rows]), batch.rewards[rows])
            self._update(bonuses, batch, rows, rewards)
        if bonuses is None:
            return np.zeros(len(rows))
        variance = max(self._mean_square - self._mean**2, LEAST_DEVIATION**2 * self._mean_square)
        deviation = variance**0.5 or 1.0
        # A falling bonus lies below its mean everywhere, so that all life would be dull.
        centre = min(self._mean, self._latest_mean) if self._can_die else self._mean
        # The dullest step has no bonus, and most lie within one deviation of the mean. To charge
        # for worse would teach the agent to hide from every risk.
        charge = HORIZON * min(abs(self._mean) / deviation, 1.0)
        terms = centre, deviation, charge, self.scale
        return _sized(rows, bonuses, rewards, batch.terminated, *terms)

    def _update(
        self, bonuses: np.ndarray | None, batch: Transitions, rows: np.ndarray, rewards: np.ndarray
    ) -> None:
        self._steps += (size := len(rows))
        rate = min(size / min(self._steps, WINDOW), 1.0)
        if bonuses is not None:
            mean = total(bonuses) / size
            self._mean += rate * (mean - self._mean)
            self._latest_mean += min(QUICKER * rate, 1.0) * (mean - self._latest_mean)
            self._mean_square += rate * (float(bonuses.dot(bonuses)) / size - self._mean_square)
        if (more := int(largest(batch.slots)) + 1 - len(self._running)) > 0:
            self._running = np.pad(self._running, (0, more))
            self._lengths = np.pad(self._lengths, (0, more))
        steps = batch.slots, batch.first, batch.terminated, batch.truncated, batch.rewards
        sizes, best, has_died, finished = _read(rows, rewards, *steps, self._running, self._lengths)
        self._reward_size += rate * (sizes / size - self._reward_size)
        self._best_reward = max(self._best_reward, best)
        self._can_die |= has_died
        if len(finished):
            self._returns = returns = np.concatenate([self._returns, finished])[-EPISODES:]
            self._worst_return = min(self._worst_return, -largest(-returns))
            worst = 0.0 if self._cost else self._worst_return
            bar = worst + 1e-6 * abs(worst)
            self.signal = int(np.count_nonzero(returns[returns > bar])) / len(returns)

    def _look_for_costs(self, actions: np.ndarray, rewards: np.ndarray) -> None:
        self._first_steps.append((actions, rewards))
        if self._steps + len(rewards) >= COST_STEPS:
            actions, rewards = stack(self._first_steps, np.concatenate)
            self._first_steps = []
            if is_cost_of_acting(actions, rewards):
                self._cost, self.signal = -float(rewards.mean()), 0.0


@row_loop
def _read(
    rows: np.ndarray,
    rewards: np.ndarray,
    slots: np.ndarray,
    first: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    env_rewards: np.ndarray,
    running: np.ndarray,
    lengths: np.ndarray,
) -> tuple[float, float, bool, np.ndarray]:
    """The sum of the rewards' sizes, the best, whether any env died, and the returns that end."""
    sizes, best, has_died, finished, count = 0.0, 0.0, False, np.empty(len(rows)), 0
    for index in range(len(rows)):
        row = rows[index]
        slot, reward = slots[row], float(rewards[row])
        sizes, best = sizes + abs(reward), max(best, reward)
        if first[row]:
            running[slot] = lengths[slot] = 0
        running[slot] += env_rewards[row]
        lengths[slot] += 1
        if terminated[row] or truncated[row] or lengths[slot] == LONGEST:
            has_died |= bool(terminated[row]) and reward == 0
            finished[count], count = running[slot], count + 1
            running[slot] = lengths[slot] = 0
    return sizes, best, has_died, finished[:count]


@row_loop
def _sized(
    rows: np.ndarray,
    bonuses: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
    centre: float,
    deviation: float,
    charge: float,
    scale: float,
) -> np.ndarray:
    sized = np.empty(len(rows))
    for index in range(len(rows)):
        row, standard = rows[index], (float(bonuses[index]) - centre) / deviation
        # Where every step costs, an ending may be the goal, and pays already.
        dies = terminated[row] and rewards[row] == 0
        sized[index] = scale * (min(max(standard, -CLIP), CLIP) - (charge if dies else 0.0))
    return sized
