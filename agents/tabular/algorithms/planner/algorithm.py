"""Go where a step could reveal the most about the best policy, less what it costs to get there."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from agents.core import checks
from agents.tabular.algorithm import Algorithm, Kernels, require_range
from agents.tabular.algorithms.planner import files
from agents.tabular.algorithms.planner.constants import Constants
from agents.tabular.algorithms.planner.discovery import (
    Search,
    discoveries,
    new_search,
    rate_actions,
)
from agents.tabular.algorithms.planner.factored import (
    FactoredModel,
    learn,
    new_factored_model,
    visibility,
)
from agents.tabular.algorithms.planner.policy import spell_out
from agents.tabular.algorithms.planner.pooling import refit
from agents.tabular.algorithms.planner.posterior import Posterior, believe, new_posterior
from agents.tabular.algorithms.planner.worth import (
    Plan,
    choose_goals,
    evaluate,
    goal_holds,
    new_plan,
)
from agents.tabular.compiling.kernels import allocating_helper, allocating_kernel, helper, kernel
from agents.tabular.compiling.references import by_reference
from agents.tabular.core import Core, Step, greedy, is_guided, observe
from agents.tabular.loop import RolloutState, fused_loop
from agents.tabular.models.value_iteration import solve

NO_ACTION = -1
_USUAL = Constants()
CLOCK = np.dtype(
    [
        ("refit_at", np.int64),
        ("evaluate_at", np.int64),
        ("plan_at", np.int64),  # the first step on which it may plan again
        ("has_goals", np.int64),  # whether those of the latest plan still hold
        ("is_seeking", np.int64),  # whether the step under way is toward a discovery
        ("steps_seeking", np.int64),  # since the last discovery
        ("steps_travelling", np.int64),  # since the last goal
        ("seek_at", np.int64),  # the steps on which each may go on, having been given up
        ("travel_at", np.int64),
    ]
)


@by_reference
class Planning(NamedTuple):
    core: Core
    worst_reward: float  # NaN where no bound was given
    exploits: bool
    model: FactoredModel
    posterior: Posterior
    search: Search
    plan: Plan
    clock: np.ndarray  # one record of CLOCK


@kernel
def act(agent: Planning, state: int) -> int:
    core, plan, clock = agent.core, agent.plan, agent.clock[0]
    steps = core.steps[0]
    # What the model promises may never come, as beyond a time limit. Then it rests until 2t.
    patience = len(core.q) + agent.model.constants.patience * math.sqrt(steps)
    if clock["steps_seeking"] > patience:
        clock["steps_seeking"], clock["seek_at"] = 0, 2 * steps
    if clock["steps_travelling"] > patience:
        clock["steps_travelling"], clock["travel_at"] = 0, 2 * steps

    clock["is_seeking"] = steps >= clock["seek_at"] and rate_actions(
        core, agent.model, agent.posterior, agent.search, state
    )
    if clock["is_seeking"]:
        return greedy(core, core.scores)
    if is_guided(core):
        return greedy(core, core.guidance)

    if clock["has_goals"] and plan.is_goal[state]:
        clock["steps_travelling"] = 0
        clock["has_goals"] = goal_holds(core, agent.model, agent.posterior, plan, state)
    if steps >= clock["plan_at"] and (steps >= clock["evaluate_at"] or not clock["has_goals"]):
        _replan(agent)
    if clock["has_goals"] and steps >= clock["travel_at"]:
        clock["steps_travelling"] += 1
        return plan.headings[state]
    return greedy(core, core.q[state])


@kernel
def explore(agent: Planning, state: int) -> int:
    """As `act`, but NO_ACTION where what could be gained is worth less than a step's delay."""
    action, plan, clock = act(agent, state), agent.plan, agent.clock[0]
    is_worth_it = plan.gains[state] > (1 - agent.core.discount) * abs(plan.scales[0]["best"])
    return action if clock["is_seeking"] or (clock["has_goals"] and is_worth_it) else NO_ACTION


@allocating_helper
def _replan(agent: Planning) -> None:
    core, clock = agent.core, agent.clock[0]
    model = spell_out(core, agent.model, agent.posterior, agent.worst_reward)
    if core.steps[0] >= clock["evaluate_at"]:
        evaluate(core, agent.model, agent.posterior, agent.plan, model, agent.exploits)
        clock["evaluate_at"] = _later(agent)
    choose_goals(core, agent.model, agent.posterior, agent.plan, model)
    clock["plan_at"], clock["has_goals"] = _soon(agent, model.first[-1]), True


@helper
def _soon(agent: Planning, links: int) -> int:
    return agent.core.steps[0] + int(links / agent.model.constants.links_per_step)


@helper
def _later(agent: Planning) -> int:
    return int(agent.core.steps[0] * (1 + agent.model.constants.replan_growth)) + 1


@kernel
def update(agent: Planning, step: Step) -> None:
    core, clock, model, search = agent.core, agent.clock[0], agent.model, agent.search
    if clock["is_seeking"]:
        clock["steps_seeking"] += 1
        if discoveries(core, model, agent.posterior, step.state, step.action) > 0:
            search.status[0]["is_current"] = clock["steps_seeking"] = 0
    clock["is_seeking"] = False

    is_news = believe(core, agent.posterior, step, visibility(core, model, step.state, step.action))
    observe(core, step)
    is_surprise, is_new_start = (
        learn(core, model, step),
        step.first and search.starts[step.state] == 0,
    )
    search.starts[step.state] += step.first
    if is_surprise:
        clock["refit_at"] = min(clock["refit_at"], _soon(agent, model.joint.used[0]))
    if is_surprise or is_news:
        clock["evaluate_at"] = 0
    is_refit_due = core.steps[0] >= clock["refit_at"]
    if is_refit_due:
        refit(core, model)
        clock["refit_at"] = _later(agent)
    if is_refit_due or is_surprise or is_news or is_new_start:
        search.status[0]["era"] += 1
        search.status[0]["is_current"] = False


@allocating_kernel
def run(agent: Planning, rollout: RolloutState, rng: np.random.Generator, steps: int) -> None:
    fused_loop(act, update, agent, rollout, rng, steps)


@allocating_kernel
def learned_values(agent: Planning, q: np.ndarray) -> None:
    solve(
        spell_out(agent.core, agent.model, agent.posterior, agent.worst_reward),
        agent.core.discount,
        q,
    )


@dataclass(frozen=True, kw_only=True)
class Planner(Algorithm):
    """Learns the env and the monitor apart, and weighs what a step could reveal against its cost.

    `worst_reward` is the value of an env reward never seen; by default, minus the size of the
    largest one seen. The flags switch parts off, and `Constants` explains the other settings.
    """

    name = "planner"
    kernels = Kernels(act, update, run)
    bytes_per_pair = 160
    stored = {**Algorithm.stored, **files.STORED}
    scratch = (*Algorithm.scratch, *files.SCRATCH)

    worst_reward: float | None = None
    sharing: bool = True
    exceptions: bool = True
    exploiting: bool = True
    curiosity: float = _USUAL.curiosity
    hope: float = _USUAL.hope
    caution: float = _USUAL.caution
    patience: float = _USUAL.patience
    haste: float = _USUAL.haste
    replan_growth: float = _USUAL.replan_growth
    links_per_step: float = _USUAL.links_per_step
    concentration: float = _USUAL.concentration
    evidence: float = _USUAL.evidence
    loudest: float = _USUAL.loudest

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.worst_reward is not None:
            checks.number("worst_reward", self.worst_reward)
        for name in ("sharing", "exceptions", "exploiting"):
            checks.flag(name, getattr(self, name))
        limits = {
            "haste": (1e-6, 0.9),
            "concentration": (1e-9, 1e9),
            "evidence": (1, 1e300),
            "links_per_step": (1e-3, 1e300),
            "loudest": (1, 1e9),
        }
        for name in Constants._fields:
            checks.number(name, getattr(self, name), *limits.get(name, (0, 1e9)))

    def build(self, core: Core, budget: int) -> Planning:
        constants = Constants(*(float(getattr(self, name)) for name in Constants._fields))
        return Planning(
            core,
            math.nan if self.worst_reward is None else float(self.worst_reward),
            bool(self.exploiting),
            new_factored_model(core, bool(self.sharing), bool(self.exceptions), constants),
            new_posterior(core),
            new_search(len(core.q)),
            new_plan(core),
            np.zeros(1, CLOCK),
        )

    def q_values(self, arrays: Planning) -> np.ndarray:
        q = np.zeros(arrays.core.q.shape)
        learned_values(arrays, q)
        return q

    def make_room(self, arrays: Planning, steps: int) -> Planning:
        model, posterior = arrays.model, arrays.posterior
        joint, sightings = model.joint.with_room(steps), posterior.sightings.with_room(steps)
        # A refit may pool both parts of every joint outcome, and each step may add two more.
        pools = model.pools.with_room(2 * int(joint.used[0]) + 4 * steps)
        if joint is model.joint and pools is model.pools and sightings is posterior.sightings:
            return arrays
        return arrays._replace(
            model=model._replace(joint=joint, pools=pools),
            posterior=posterior._replace(sightings=sightings),
        )

    def upgraded(self, saved: Any, fresh: Any) -> Any:
        return files.upgraded(saved, fresh)

    def after_loading(self, arrays: Planning) -> None:
        core, model = arrays.core, arrays.model
        model.joint.check(len(core.q))
        env_states = np.full(core.reward_mean.size, len(core.reward_mean))
        model.pools.check(np.append(env_states, [core.monitor_states] * model.voters.size))
        arrays.posterior.sightings.outcomes.check(len(core.reward_mean))
        require_range(
            "the search's number",
            arrays.search.searched_in,
            0,
            arrays.search.status["number"][0] + 1,
        )
        require_range("a heading", arrays.plan.headings, 0, len(core.scores))
