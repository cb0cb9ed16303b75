"""Q-learning that acts on an upper confidence bound (Auer, Cesa-Bianchi and Fischer, 2002)."""

import math
from dataclasses import dataclass

import numpy as np

from agents.tabular.algorithm import Kernels
from agents.tabular.algorithms.q_learning import QLearner, QLearning, now, update
from agents.tabular.compiling.kernels import allocating_kernel, helper, kernel
from agents.tabular.core import Core, epsilon_greedy, is_guided
from agents.tabular.loop import RolloutState, fused_loop

_UNBOUNDED = 1e300  # not infinity, which a saved agent may not hold


@helper
def score_upper_bounds(core: Core, state: int, counts: np.ndarray, scale: float) -> None:
    """Q + √(2 ln ΣN / N) with N = scale * counts, and infinite where that is undefined.

    A guided agent acts on Q alone, since the guide does its exploring.
    """
    total, has_guide = 0.0, is_guided(core)
    for count in counts:
        total += scale * count
    confidence = 2 * math.log(max(total, 1.0))
    for action, count in enumerate(counts):
        if has_guide:
            core.scores[action] = core.q[state, action]
        elif count > 0 and total >= 1:
            core.scores[action] = core.q[state, action] + math.sqrt(confidence / (scale * count))
        else:
            core.scores[action] = _UNBOUNDED


@kernel
def act(agent: QLearner, state: int) -> int:
    score_upper_bounds(agent.core, state, agent.core.visits[state], 1.0)
    return epsilon_greedy(agent.core, agent.core.scores, now(agent.epsilon, agent.core))


@allocating_kernel
def run(agent: QLearner, rollout: RolloutState, rng: np.random.Generator, steps: int) -> None:
    fused_loop(act, update, agent, rollout, rng, steps)


@dataclass(frozen=True, kw_only=True)
class Ucb(QLearning):
    """ε-greedy in Q plus a confidence term from the visit counts."""

    name = "ucb"
    kernels = Kernels(act, update, run)
