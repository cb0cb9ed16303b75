"""Model-based interval estimation with an exploration bonus (Strehl and Littman, 2008)."""

import math
from dataclasses import dataclass

import numpy as np

from agents.core import checks
from agents.tabular.algorithm import Kernels
from agents.tabular.algorithms.bounded import (
    IS_STALE,
    Bounded,
    BoundedLearner,
    count,
    estimated,
)
from agents.tabular.compiling.kernels import (
    allocating_kernel,
    kernel,
)
from agents.tabular.core import Core, Step, greedy
from agents.tabular.loop import RolloutState, fused_loop
from agents.tabular.models.value_iteration import solve

_COUNTS_PER_PLAN = 16  # it replans as a count grows by one part in this many


@allocating_kernel
def act(agent: BoundedLearner, state: int) -> int:
    """Q = R + β / √n + γ P max Q."""
    core = agent.core
    if agent.clock[IS_STALE]:
        model = estimated(agent, agent.q_init + agent.width / (1 - core.discount))
        for pair, visits in enumerate(core.visits.flat):
            model.rewards[pair] += agent.width / math.sqrt(visits) if visits else 0.0
        solve(model, core.discount, core.q)
        agent.clock[IS_STALE] = False
    return greedy(core, core.q[state])


@kernel
def update(agent: BoundedLearner, step: Step) -> None:
    visits = count(agent, step)
    agent.clock[IS_STALE] |= visits % (1 << int(math.log2(visits // _COUNTS_PER_PLAN + 1))) == 0


@allocating_kernel
def run(agent: BoundedLearner, rollout: RolloutState, rng: np.random.Generator, steps: int) -> None:
    fused_loop(act, update, agent, rollout, rng, steps)


@dataclass(frozen=True, kw_only=True)
class MbieEb(Bounded):
    """Plans with β / √visits added to each reward, where β is `beta`."""

    name = "mbie-eb"
    kernels = Kernels(act, update, run)

    beta: float = 0.01

    def build(self, core: Core, budget: int) -> BoundedLearner:
        return self.learner(core, checks.number("beta", self.beta, 0))
