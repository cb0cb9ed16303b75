"""Mon-MBIE-EB (Kazemipour et al., "Model-Based Exploration in Monitored MDPs", ICML 2025)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from agents.core import checks
from agents.tabular.algorithm import Kernels
from agents.tabular.algorithms.model_based import CountsTransitions
from agents.tabular.compiling.kernels import (
    allocating_helper,
    allocating_kernel,
    helper,
    kernel,
    stop_on_ctrl_c,
)
from agents.tabular.core import (
    Core,
    Step,
    add_to_mean,
    env_pair,
    greedy,
    largest,
    monitor_pair,
    observe,
)
from agents.tabular.loop import RolloutState, fused_loop
from agents.tabular.models.outcomes import Outcomes, add
from agents.tabular.models.value_iteration import Model, backup, frequencies

_SWEEPS = 50
EPISODES, OBSERVING_EPISODES, IS_OBSERVING, IS_PLANNED = range(4)


class MbieLearner(NamedTuple):
    core: Core  # its q is the optimising plan
    confidence: float
    observation_confidence: float
    observation_base: float
    worst_reward: float
    outcomes: Outcomes  # next states, whether or not the step terminated
    has_terminated: np.ndarray  # (env states, env actions)
    monitor_mean: np.ndarray  # (monitor states, monitor actions)
    monitor_visits: np.ndarray
    observing_q: np.ndarray
    schedule: np.ndarray  # indexed by EPISODES and the three names after it


@helper
def _log_f(t: float) -> float:
    return math.log(1 + t * math.log(t) ** 2)


@allocating_helper
def _widths(counts: np.ndarray) -> np.ndarray:
    """√(ln f(t) / n), where n is a pair's count and t its state's total; 0 where n is 0."""
    widths = np.zeros(counts.shape)
    for state in range(len(counts)):
        log_f = _log_f(max(counts[state].sum(), 1))
        for action, count in enumerate(counts[state]):
            if count:
                widths[state, action] = math.sqrt(log_f / count)
    return widths


@allocating_helper
def _sweep(core: Core, model: Model, ends: np.ndarray, q: np.ndarray) -> None:
    """Synchronous sweeps from the previous values. Unvisited pairs keep theirs."""
    values = np.zeros(len(q))
    for _ in range(_SWEEPS):
        stop_on_ctrl_c()
        for state in range(len(q)):
            values[state] = largest(q[state])
        for state in range(len(q)):
            for action in range(model.n_actions):
                if core.visits[state, action]:
                    pair = state * model.n_actions + action
                    q[state, action] = backup(
                        model, values, pair, 0.0 if ends[pair] else core.discount
                    )


@allocating_helper
def _plan_to_optimise(agent: MbieLearner, model: Model) -> None:
    core, ends = agent.core, np.zeros(len(model.rewards), np.bool_)
    env, monitor, joint = (
        _widths(core.rewards_seen),
        _widths(agent.monitor_visits),
        _widths(core.visits),
    )
    for (state, action), width in np.ndenumerate(joint):
        of_env, of_monitor = env_pair(core, state, action), monitor_pair(core, state, action)
        reward = (
            core.reward_mean[of_env] if core.rewards_seen[of_env] else agent.worst_reward
        ) + agent.monitor_mean[of_monitor]
        optimism = agent.confidence * (env[of_env] + monitor[of_monitor] + width)
        model.rewards[state * model.n_actions + action] = (
            reward + optimism + core.bonus[state, action]
        )
        ends[state * model.n_actions + action] = agent.has_terminated[of_env]
    _sweep(core, model, ends, core.q)


@allocating_helper
def _plan_to_observe(agent: MbieLearner, model: Model) -> None:
    core = agent.core
    for (state, action), width in np.ndenumerate(_widths(core.visits)):
        reward = agent.confidence * width
        if core.rewards_seen[env_pair(core, state, action)] == 0:
            reward += 1 - math.exp(-agent.observation_confidence * width**2)
        model.rewards[state * model.n_actions + action] = reward
    _sweep(core, model, np.zeros(len(model.rewards), np.bool_), agent.observing_q)


@allocating_kernel
def act(agent: MbieLearner, state: int) -> int:
    core, schedule = agent.core, agent.schedule
    if not schedule[IS_PLANNED]:
        model = frequencies(core, agent.outcomes)
        _plan_to_optimise(agent, model)
        due = math.log(max(schedule[EPISODES], 1)) / math.log(agent.observation_base)
        schedule[IS_OBSERVING] = due > schedule[OBSERVING_EPISODES]
        if schedule[IS_OBSERVING]:
            _plan_to_observe(agent, model)
        schedule[OBSERVING_EPISODES] += schedule[IS_OBSERVING]
        schedule[EPISODES] += 1
        schedule[IS_PLANNED] = True
    return greedy(core, agent.observing_q[state] if schedule[IS_OBSERVING] else core.q[state])


@kernel
def update(agent: MbieLearner, step: Step) -> None:
    core = agent.core
    observe(core, step)
    add(agent.outcomes, step.state * core.q.shape[1] + step.action, step.next_state + 1, 1)
    of_monitor = monitor_pair(core, step.state, step.action)
    add_to_mean(agent.monitor_mean, agent.monitor_visits, of_monitor, step.monitor_reward)
    if step.terminated:
        agent.has_terminated[env_pair(core, step.state, step.action)] = True
    if step.terminated or step.truncated:
        agent.schedule[IS_PLANNED] = False


@allocating_kernel
def run(agent: MbieLearner, rollout: RolloutState, rng: np.random.Generator, steps: int) -> None:
    fused_loop(act, update, agent, rollout, rng, steps)


@dataclass(frozen=True, kw_only=True)
class MonMbieEb(CountsTransitions):
    """Alternates optimising and observing episodes. `worst_reward` is the world's lowest."""

    name = "mon-mbie-eb"
    kernels = Kernels(act, update, run)
    stored = {
        **CountsTransitions.stored,
        "terminating pairs": "has_terminated",
        "mean monitor rewards": "monitor_mean",
        "monitor visits": "monitor_visits",
        "observing q": "observing_q",
        "episode schedule": "schedule",
    }

    q_init: float = 1.0
    worst_reward: float = 0.0
    confidence: float = 0.0005
    observation_confidence: float = 0.05
    observation_base: float = 1.005

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("q_init", self.q_init)
        checks.number("worst_reward", self.worst_reward)
        checks.number("confidence", self.confidence, 0)
        checks.number("observation_confidence", self.observation_confidence, 0)
        checks.number("observation_base", self.observation_base, 1.000001)

    def build(self, core: Core, budget: int) -> MbieLearner:
        core.q[:] = self.q_init
        monitor_pairs = core.monitor_states, core.monitor_actions
        return MbieLearner(
            core,
            float(self.confidence),
            float(self.observation_confidence),
            float(self.observation_base),
            float(self.worst_reward),
            Outcomes.empty(core.q.size),
            has_terminated=np.zeros(core.reward_mean.shape, bool),
            monitor_mean=np.zeros(monitor_pairs),
            monitor_visits=np.zeros(monitor_pairs, np.int64),
            observing_q=np.full(core.q.shape, 1 / (1 - core.discount)),
            schedule=np.zeros(4, np.int64),
        )
