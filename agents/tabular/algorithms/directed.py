"""Directed exploration: algorithm 1 of "Beyond Optimism" (Parisi et al., NeurIPS 2024)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from agents.core import checks
from agents.tabular.algorithm import Kernels, require_range
from agents.tabular.algorithms.q_learning import QLearning, Ramp, now, q_update
from agents.tabular.compiling.kernels import allocating_kernel, helper, kernel
from agents.tabular.compiling.references import by_reference
from agents.tabular.core import Core, Step, epsilon_greedy, greedy, observe
from agents.tabular.loop import RolloutState, fused_loop
from agents.tabular.models.s_functions import (
    SFunctions,
    from_any_layout,
    new_s_functions,
    recompute_maxima,
    s_function,
    s_update,
    s_value,
)


@by_reference
class Director(NamedTuple):
    core: Core
    learning_rate: Ramp
    epsilon: Ramp
    beta_threshold: float
    s: SFunctions
    supplies_goals: np.ndarray  # (states,)
    goal: np.ndarray  # one number: the least visited pair, the lowest on a tie


@kernel
def act(agent: Director, state: int) -> int:
    core = agent.core
    admit(agent, state)
    if beta(agent) > agent.beta_threshold:
        for action in range(len(core.scores)):
            core.scores[action] = s_value(agent.s, state, action, agent.goal[0])
        return epsilon_greedy(core, core.scores, now(agent.epsilon, core))
    return greedy(core, core.q[state])


@kernel
def update(agent: Director, step: Step) -> None:
    core = agent.core
    learning_rate = now(agent.learning_rate, core)
    admit(agent, step.state)
    observe(core, step)
    q_update(core, step, learning_rate, 0.0)
    s_update(agent.s, step, core.discount, learning_rate)
    if step.state * len(core.scores) + step.action == agent.goal[0]:
        _next_goal(agent)


@allocating_kernel
def run(agent: Director, rollout: RolloutState, rng: np.random.Generator, steps: int) -> None:
    fused_loop(act, update, agent, rollout, rng, steps)


@kernel
def beta(agent: Director) -> float:
    """ln t / N(goal): how far exploration lags behind."""
    visits = _visits(agent, agent.goal[0])
    return math.log(max(agent.core.steps[0], 1)) / visits if visits else math.inf


@helper
def _visits(agent: Director, pair: int) -> int:
    return agent.core.visits[divmod(pair, len(agent.core.scores))]


@kernel
def admit(agent: Director, state: int) -> None:
    """Let a state in which the agent has to act supply goals."""
    if not agent.supplies_goals[state]:
        n_actions, goal = len(agent.core.scores), agent.goal[0]
        has_goal = agent.supplies_goals[goal // n_actions]
        if not has_goal or _visits(agent, goal) > 0 or state * n_actions < goal:
            agent.goal[0] = state * n_actions
        agent.supplies_goals[state] = True


@helper
def _next_goal(agent: Director) -> None:
    """All pairs before the old goal have more visits than it had, so look after it first."""
    visits, old = agent.core.visits, agent.goal[0]
    n_states, n_actions = visits.shape
    had = _visits(agent, old) - 1
    for level, first_state in ((had, old // n_actions), (had + 1, 0)):
        for state in range(first_state, n_states):
            if agent.supplies_goals[state]:
                for action in range(n_actions):
                    if visits[state, action] <= level:
                        agent.goal[0] = state * n_actions + action
                        return


@dataclass(frozen=True, kw_only=True)
class Directed(QLearning):
    """Follows the S-function of the least visited pair while β exceeds `beta_threshold`.

    `goals` is "acted" for pairs of states acted in, or "all", as published. `successor` is
    "first" to stop at the first visit of the goal, as published, or "every" to count all visits.
    """

    name = "directed"
    kernels = Kernels(act, update, run)
    stored = {
        **QLearning.stored,
        "s-functions": "s.values",
        "states with goals": "supplies_goals",
        "goal": "goal",
    }
    scratch = (*QLearning.scratch, "s.best", "s.updated")

    q_init: float = -10.0
    beta_threshold: float = 0.01
    goals: str = "acted"
    successor: str = "first"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("beta_threshold", self.beta_threshold, 0)
        checks.one_of("value of goals", self.goals, ["acted", "all"])
        checks.one_of("value of successor", self.successor, ["first", "every"])

    def build(self, core: Core, budget: int) -> Director:
        s = new_s_functions(*core.q.shape, every_visit=self.successor == "every")  # type: ignore[misc]
        _, learning_rate, epsilon = super().build(core, budget)
        supplies_goals = np.full(len(core.q), self.goals == "all")
        goal = np.zeros(1, np.int64)
        return Director(
            core, learning_rate, epsilon, float(self.beta_threshold), s, supplies_goals, goal
        )

    def view(self, arrays: Director) -> dict[str, Any]:
        goal = int(arrays.goal[0])
        seen = {"goal": divmod(goal, len(arrays.core.scores)), "S": s_function(arrays.s, goal)}
        return super().view(arrays) | seen

    def upgraded(self, saved: Mapping[str, Any], fresh: Mapping[str, Any]) -> Mapping[str, Any]:
        name = "s-functions"
        return {**saved, name: from_any_layout(saved[name], fresh[name], self.successor == "every")}

    def after_loading(self, arrays: Director) -> None:
        recompute_maxima(arrays.s)
        require_range("the goal", arrays.goal, 0, arrays.core.q.size)
