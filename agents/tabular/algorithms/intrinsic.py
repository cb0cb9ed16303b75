"""Q-learning with a count-based intrinsic reward (Parisi et al., NeurIPS 2024)."""

import math
from dataclasses import dataclass

import numpy as np

from agents.tabular.algorithm import Kernels
from agents.tabular.algorithms.q_learning import QLearner, QLearning, act, now, q_update
from agents.tabular.compiling.kernels import allocating_kernel, kernel
from agents.tabular.core import Step, observe
from agents.tabular.loop import RolloutState, fused_loop


@kernel
def update(agent: QLearner, step: Step) -> None:
    core = agent.core
    learning_rate = now(agent.learning_rate, core)
    observe(core, step)
    intrinsic = (1 - core.discount) / math.sqrt(core.visits[step.state, step.action])
    q_update(core, step, learning_rate, intrinsic)


@allocating_kernel
def run(agent: QLearner, rollout: RolloutState, rng: np.random.Generator, steps: int) -> None:
    fused_loop(act, update, agent, rollout, rng, steps)


@dataclass(frozen=True, kw_only=True)
class Intrinsic(QLearning):
    """Adds (1 − γ)/√N(s, a) to the reward."""

    name = "intrinsic"
    kernels = Kernels(act, update, run)
