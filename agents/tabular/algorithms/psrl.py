"""Posterior sampling for reinforcement learning (Strens, 2000; Osband, Russo and Van Roy, 2013)."""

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
    allocating_helper,
    allocating_kernel,
    kernel,
)
from agents.tabular.core import Core, Step, greedy
from agents.tabular.loop import RolloutState, fused_loop
from agents.tabular.models.sampling import gamma, normal
from agents.tabular.models.value_iteration import Model, solve


@allocating_helper
def sampled(agent: BoundedLearner) -> Model:
    """Dirichlet weights over the outcomes seen, and one more for an outcome worth the bound."""
    core, model = agent.core, estimated(agent, agent.q_init)
    for pair, visits in enumerate(core.visits.flat):
        if visits:
            links, endings = range(model.first[pair], model.first[pair + 1]), float(visits)
            total = unseen = gamma(core.random, agent.prior)
            for link in links:
                endings -= round(model.chance[link] * visits)
                model.chance[link] = gamma(core.random, model.chance[link] * visits)
                total += model.chance[link]
            total += gamma(core.random, endings) if endings else 0.0
            for link in links:
                model.chance[link] /= total
            reward = model.rewards[pair] + agent.width * normal(core.random) / math.sqrt(visits)
            model.rewards[pair] = reward + unseen / total * (agent.q_init - reward)
    return model


@allocating_kernel
def act(agent: BoundedLearner, state: int) -> int:
    if agent.clock[IS_STALE]:
        solve(sampled(agent), agent.core.discount, agent.core.q)
        agent.clock[IS_STALE] = False
    return greedy(agent.core, agent.core.q[state])


@kernel
def update(agent: BoundedLearner, step: Step) -> None:
    """A new sample for each episode, and within one whenever a count doubles."""
    visits = count(agent, step)
    agent.clock[IS_STALE] |= step.terminated or step.truncated or visits & (visits - 1) == 0


@allocating_kernel
def run(agent: BoundedLearner, rollout: RolloutState, rng: np.random.Generator, steps: int) -> None:
    fused_loop(act, update, agent, rollout, rng, steps)


@dataclass(frozen=True, kw_only=True)
class Psrl(Bounded):
    """Acts greedily in one model drawn from the posterior.

    `prior` is the Dirichlet weight of an outcome not yet seen, which is worth `q_init`. A mean
    reward is drawn with a standard deviation of `reward_std` / √visits.
    """

    name = "psrl"
    kernels = Kernels(act, update, run)

    prior: float = 0.1
    reward_std: float = 0.0

    def build(self, core: Core, budget: int) -> BoundedLearner:
        return self.learner(
            core,
            checks.number("reward_std", self.reward_std, 0),
            checks.number("prior", self.prior, 0),
        )
