"""R-max (Brafman and Tennenholtz, 2002): plan as if every pair not yet known were ideal."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from agents.core import checks
from agents.tabular.algorithm import Kernels
from agents.tabular.algorithms.model_based import CountsTransitions
from agents.tabular.compiling.kernels import allocating_helper, allocating_kernel, kernel
from agents.tabular.core import Core, Step, env_pair, greedy, observe
from agents.tabular.loop import RolloutState, fused_loop
from agents.tabular.models.outcomes import ENDED, OUTCOME, Outcomes, add, outcome_of
from agents.tabular.models.value_iteration import frequencies_among, solve

_REPLANS_PER_DOUBLING = 10  # roughly, of time, when there is no news


class RMaxLearner(NamedTuple):
    core: Core  # its q is the optimistic plan
    known_after: int
    q_init: float
    outcomes: Outcomes
    monitor_rewards: np.ndarray  # (states, actions), summed
    plan_expires: np.ndarray  # one number: a step
    has_acted: np.ndarray  # (states,)


@allocating_kernel
def plan(agent: RMaxLearner, is_optimistic: bool, q: np.ndarray) -> None:
    """The learned policy is planned the other way round: it keeps to the pairs it has tried."""
    core, least_visits = agent.core, agent.known_after if is_optimistic else 1
    states, place_of = _states_met(agent)  # every other state is worth what an unknown pair is
    n_actions = q.shape[1]
    model = frequencies_among(states, place_of, n_actions, agent.outcomes, least_visits)
    rewards, lowest = model.rewards.reshape((len(states), n_actions)), 0.0
    for place, state in enumerate(states):
        for action, visits in enumerate(core.visits[state]):
            if visits:
                reward = core.reward_mean[env_pair(core, state, action)] + core.bonus[state, action]
                rewards[place, action] = reward + agent.monitor_rewards[state, action] / visits
                lowest = min(lowest, float(rewards[place, action]))
    unknown = agent.q_init if is_optimistic else (lowest - 1) / (1 - core.discount)
    for place, state in enumerate(states):
        for action, visits in enumerate(core.visits[state]):
            if visits < least_visits:
                rewards[place, action] = unknown
    if not is_optimistic or core.steps[0] == 0:
        q[:] = unknown
    planned = np.empty(rewards.shape)
    solve(model, core.discount, planned)
    for place, state in enumerate(states):
        for action in range(n_actions):
            q[state, action] = planned[place, action]


@allocating_helper
def _states_met(agent: RMaxLearner) -> tuple[np.ndarray, np.ndarray]:
    """The states acted in or reached, in order, and the place of each among them."""
    place_of = agent.has_acted.astype(np.int64)
    for entry in range(1, agent.outcomes.used[0] + 1):
        if agent.outcomes.entries[entry, OUTCOME] != ENDED:
            place_of[agent.outcomes.entries[entry, OUTCOME] - 1] = 1
    states = np.flatnonzero(place_of)
    for place, state in enumerate(states):
        place_of[state] = place
    return states, place_of


@allocating_kernel
def act(agent: RMaxLearner, state: int) -> int:
    core = agent.core
    if core.steps[0] >= agent.plan_expires[0]:
        plan(agent, True, core.q)
        agent.plan_expires[0] = core.steps[0] + core.steps[0] // _REPLANS_PER_DOUBLING + 1
    return greedy(core, core.q[state])


@kernel
def update(agent: RMaxLearner, step: Step) -> None:
    core, pair = agent.core, (step.state, step.action)
    observe(core, step)
    agent.has_acted[step.state] = True
    agent.monitor_rewards[pair] += step.monitor_reward
    outcome = outcome_of(step.next_state, step.terminated)
    is_news = add(agent.outcomes, step.state * core.q.shape[1] + step.action, outcome, 1)
    if core.visits[pair] == agent.known_after or (
        is_news and core.visits[pair] > agent.known_after
    ):
        agent.plan_expires[0] = 0


@allocating_kernel
def run(agent: RMaxLearner, rollout: RolloutState, rng: np.random.Generator, steps: int) -> None:
    fused_loop(act, update, agent, rollout, rng, steps)


@dataclass(frozen=True, kw_only=True)
class RMax(CountsTransitions):
    """Plans toward the nearest pair not yet known.

    A pair is known after `known_after` visits. Until then it is worth `q_init`, which should be
    an upper bound on the discounted return.
    """

    name = "r-max"
    kernels = Kernels(act, update, run)
    stored = {
        **CountsTransitions.stored,
        "summed monitor rewards": "monitor_rewards",
        "next plan": "plan_expires",
    }
    scratch = (*CountsTransitions.scratch, "has_acted")

    known_after: int = 1
    q_init: float = 100.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("known_after", self.known_after, 1)
        checks.number("q_init", self.q_init)

    def build(self, core: Core, budget: int) -> RMaxLearner:
        outcomes, expires = Outcomes.empty(core.q.size), np.zeros(1, np.int64)
        known_after, q_init = int(self.known_after), float(self.q_init)
        costs, has_acted = np.zeros_like(core.q), np.zeros(len(core.q), bool)
        return RMaxLearner(core, known_after, q_init, outcomes, costs, expires, has_acted)

    def after_loading(self, arrays: RMaxLearner) -> None:
        super().after_loading(arrays)
        arrays.core.visits.any(axis=1, out=arrays.has_acted)

    def q_values(self, arrays: RMaxLearner) -> np.ndarray:
        q = np.zeros_like(arrays.core.q)
        plan(arrays, False, q)
        return q
