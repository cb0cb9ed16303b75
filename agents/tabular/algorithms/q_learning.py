"""Q-learning with a reward model, and greedy optimism (Parisi et al., NeurIPS 2024)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from agents.core import checks
from agents.tabular.algorithm import Algorithm, Kernels
from agents.tabular.compiling.kernels import allocating_kernel, helper, kernel
from agents.tabular.core import Core, Step, env_pair, epsilon_greedy, largest, observe, uniform
from agents.tabular.loop import RolloutState, fused_loop

Schedule = float | tuple[float, float]


class Ramp(NamedTuple):
    """Moves linearly from `first` to `last` over `steps`, and stays there."""

    first: float
    last: float
    steps: int


def ramp(name: str, schedule: Any, steps: int = 1) -> Ramp:
    ends = schedule if isinstance(schedule, tuple | list) else (schedule, schedule)
    if len(ends) != 2:
        raise ValueError(f"{name} must be a number or a (first, last) pair, not {schedule!r}")
    return Ramp(checks.number(name, ends[0], 0, 1), checks.number(name, ends[1], 0, 1), steps)


@helper
def now(schedule: Ramp, core: Core) -> float:
    progress = min(core.steps[0] / schedule.steps, 1.0)
    return schedule.first + progress * (schedule.last - schedule.first)


class QLearner(NamedTuple):
    core: Core
    learning_rate: Ramp
    epsilon: Ramp


@kernel
def act(agent: QLearner, state: int) -> int:
    return epsilon_greedy(agent.core, agent.core.q[state], now(agent.epsilon, agent.core))


@helper
def q_update(core: Core, step: Step, learning_rate: float, intrinsic: float) -> None:
    """Truncation bootstraps, and termination does not."""
    pair = step.state, step.action
    target = core.reward_mean[env_pair(core, step.state, step.action)] + step.monitor_reward
    target += intrinsic + core.bonus[pair]
    if not step.terminated:
        target += core.discount * largest(core.q[step.next_state])
    core.q[pair] = (1 - learning_rate) * core.q[pair] + learning_rate * target


@kernel
def update(agent: QLearner, step: Step) -> None:
    learning_rate = now(agent.learning_rate, agent.core)
    observe(agent.core, step)
    q_update(agent.core, step, learning_rate, 0.0)


@allocating_kernel
def run(agent: QLearner, rollout: RolloutState, rng: np.random.Generator, steps: int) -> None:
    fused_loop(act, update, agent, rollout, rng, steps)


@kernel
def _scatter(core: Core, means: np.ndarray, spread: float) -> None:
    for index in range(len(means)):
        means[index] += spread * (2 * uniform(core.random) - 1)


@dataclass(frozen=True, kw_only=True)
class QLearning(Algorithm):
    """ε-greedy Q-learning. A (first, last) pair falls linearly over the budget."""

    name = "q-learning"
    kernels = Kernels(act, update, run)

    learning_rate: Schedule = 1.0
    epsilon: Schedule = (1.0, 0.0)
    q_init: float = 1.0
    reward_init: float = 0.0
    reward_init_spread: float = 0.0
    guide_successes: int | None = None  # without a model, one success teaches little

    def __post_init__(self) -> None:
        super().__post_init__()
        ramp("learning_rate", self.learning_rate)
        ramp("epsilon", self.epsilon)
        checks.number("q_init", self.q_init)
        checks.number("reward_init", self.reward_init)
        checks.number("reward_init_spread", self.reward_init_spread, 0)

    def build(self, core: Core, budget: int) -> Any:
        core.q[:], core.reward_mean[:] = self.q_init, self.reward_init
        if self.reward_init_spread:
            _scatter(core, core.reward_mean.reshape(-1), float(self.reward_init_spread))
        learning_rate = ramp("learning_rate", self.learning_rate, budget)
        return QLearner(core, learning_rate, ramp("epsilon", self.epsilon, budget))


@dataclass(frozen=True, kw_only=True)
class Optimism(QLearning):
    """Greedy Q-learning, which explores only because Q starts high."""

    name = "optimism"

    epsilon: Schedule = 0.0
