"""UCB on long-term visit counts, the Q-Counts baseline of Parisi et al. (NeurIPS 2024)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from agents.tabular.algorithm import Kernels
from agents.tabular.algorithms import q_learning
from agents.tabular.algorithms.q_learning import QLearning, Ramp, now
from agents.tabular.algorithms.ucb import score_upper_bounds
from agents.tabular.compiling.kernels import allocating_kernel, kernel
from agents.tabular.core import Core, Step, epsilon_greedy
from agents.tabular.loop import RolloutState, fused_loop


class CountLearner(NamedTuple):
    core: Core
    learning_rate: Ramp
    epsilon: Ramp
    future_counts: np.ndarray  # C(s, a): discounted counts along the least visited path


@kernel
def act(agent: CountLearner, state: int) -> int:
    core = agent.core
    score_upper_bounds(core, state, agent.future_counts[state], 1 - core.discount)
    return epsilon_greedy(core, core.scores, now(agent.epsilon, core))


@kernel
def update(agent: CountLearner, step: Step) -> None:
    core, counts, pair = agent.core, agent.future_counts, (step.state, step.action)
    learning_rate = now(agent.learning_rate, core)
    q_learning.update(q_learning.QLearner(core, agent.learning_rate, agent.epsilon), step)
    if step.terminated:
        target = core.visits[pair] / (1 - core.discount)
    else:
        least = np.inf
        for count in counts[step.next_state]:
            least = min(least, count)
        target = core.visits[pair] + core.discount * least
    counts[pair] = (1 - learning_rate) * counts[pair] + learning_rate * target


@allocating_kernel
def run(agent: CountLearner, rollout: RolloutState, rng: np.random.Generator, steps: int) -> None:
    fused_loop(act, update, agent, rollout, rng, steps)


@dataclass(frozen=True, kw_only=True)
class QCounts(QLearning):
    """As `ucb`, with (1 − γ)·C in place of N."""

    name = "q-counts"
    kernels = Kernels(act, update, run)
    stored = {**QLearning.stored, "long-term counts": "future_counts"}

    def build(self, core: Core, budget: int) -> CountLearner:
        return CountLearner._make([*super().build(core, budget), np.zeros_like(core.q)])
