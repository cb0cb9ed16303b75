"""UCBVI with a Bernstein bonus (Azar, Osband and Munos, 2017)."""

import math
from dataclasses import dataclass

import numpy as np

from agents.core import checks
from agents.tabular.algorithm import Kernels
from agents.tabular.algorithms.bounded import (
    ELAPSED,
    Bounded,
    BoundedLearner,
    count,
    mean_reward,
)
from agents.tabular.compiling.kernels import (
    allocating_kernel,
    helper,
    kernel,
    stop_on_ctrl_c,
)
from agents.tabular.core import Core, Step, greedy
from agents.tabular.loop import RolloutState, fused_loop
from agents.tabular.models.outcomes import COUNT, ENDED, LINK, OUTCOME


@helper
def upper_bound(agent: BoundedLearner, state: int, action: int, later: np.ndarray) -> float:
    """R + P V + c (√(Var V / n) + bound / n), and at most the bound."""
    core, outcomes = agent.core, agent.outcomes
    visits = core.visits[state, action]
    if visits == 0:
        return agent.q_init
    entry, mean, square = outcomes.head[state * len(core.scores) + action], 0.0, 0.0
    while entry:
        if outcomes.entries[entry, OUTCOME] != ENDED:
            share, value = (
                outcomes.entries[entry, COUNT] / visits,
                later[outcomes.entries[entry, OUTCOME] - 1],
            )
            mean, square = mean + share * value, square + share * value**2
        entry = outcomes.entries[entry, LINK]
    bonus = math.sqrt(max(square - mean**2, 0.0) / visits) + agent.prior / visits
    value = mean_reward(agent, state, action) + core.discount * mean + agent.width * bonus
    return min(value, agent.q_init)


@kernel
def act(agent: BoundedLearner, state: int) -> int:
    core, values = agent.core, agent.values
    for to_go in range(1, len(values) if agent.clock[ELAPSED] == 0 else 0):
        stop_on_ctrl_c()
        for each in range(len(core.q)):
            values[to_go, each] = -np.inf
            for action in range(len(core.scores)):
                values[to_go, each] = max(
                    values[to_go, each], upper_bound(agent, each, action, values[to_go - 1])
                )
    later = values[len(values) - 1 - agent.clock[ELAPSED] % len(values)]
    for action in range(len(core.scores)):
        core.scores[action] = upper_bound(agent, state, action, later)
    return greedy(core, core.scores)


@kernel
def update(agent: BoundedLearner, step: Step) -> None:
    count(agent, step)
    goes_on = not (step.terminated or step.truncated)
    agent.clock[ELAPSED] = (agent.clock[ELAPSED] + 1) % len(agent.values) * goes_on


@allocating_kernel
def run(agent: BoundedLearner, rollout: RolloutState, rng: np.random.Generator, steps: int) -> None:
    fused_loop(act, update, agent, rollout, rng, steps)


@dataclass(frozen=True, kw_only=True)
class Ucbvi(Bounded):
    """Plans each episode by backward induction, optimistically, for `horizon` steps.

    `confidence` stands for the paper's constants and logarithms, which are far too large to use.
    `value_range` is the most by which two returns can differ.
    """

    name = "ucbvi"
    kernels = Kernels(act, update, run)

    horizon: int = 100
    confidence: float = 0.1
    value_range: float = 1.0

    def build(self, core: Core, budget: int) -> BoundedLearner:
        width, span = (
            checks.number("confidence", self.confidence, 0),
            checks.number("value_range", self.value_range, 0),
        )
        return self.learner(core, width, span, checks.whole("horizon", self.horizon, 1))
