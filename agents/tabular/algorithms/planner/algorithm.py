"""Explore while a novelty is within reach; otherwise exploit."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from agents.core import checks
from agents.core.compiled import allocating_kernel, helper, kernel
from agents.tabular.algorithm import Algorithm, Kernels, require_range
from agents.tabular.algorithms.planner.factored import FactoredModel, learn, new_factored_model
from agents.tabular.algorithms.planner.novelty import CHECK, novelty, quota
from agents.tabular.algorithms.planner.policy import plan
from agents.tabular.algorithms.planner.pooling import refit
from agents.tabular.algorithms.planner.search import (
    ERA,
    LIVE_TIER,
    Search,
    new_search,
    rate_actions,
)
from agents.tabular.core import Core, Step, env_pair, greedy, is_guided, observe
from agents.tabular.loop import RolloutState, fused_loop

# Indices of Planning.clock. The first four are steps at which something falls due.
REFIT_AT, REPLAN_AT, DISCOVER_AT, CHECK_AT, DUE, FRUITLESS, PATIENCE, CHECKS = range(8)
_CHECK_SHARE = 0.25  # of all steps, beyond a first allowance
_FIRST_ALLOWANCE = 1000
_PATIENCE = 200  # fruitless steps before a tier closes, and how many more each later time


class Planning(NamedTuple):
    core: Core  # its q is the hopeful plan
    worst_reward: float  # NaN where no bound was given
    hope: float
    exploits: bool
    model: FactoredModel
    search: Search
    clock: np.ndarray


@kernel
def act(agent: Planning, state: int) -> int:
    core = agent.core
    if seek(agent, state) or is_guided(core):
        return greedy(core, core.scores)
    if core.steps[0] >= agent.clock[REPLAN_AT]:
        plan(core, agent.model, agent.worst_reward, agent.hope, core.q)
        agent.clock[REPLAN_AT] = core.steps[0] + core.steps[0] // 10 + 1
        if agent.model.sightings_wanted.any():
            _start_era(agent)
    return greedy(core, core.q[state])


@kernel
def seek(agent: Planning, state: int) -> bool:
    """Rate the actions in `core.scores` by the way to a novelty, if there is one to go to."""
    core, clock, search = agent.core, agent.clock, agent.search
    core.scores[:] = 0
    for tier in range(CHECK + 1):
        is_exhausted = search.exhausted_in[tier, state] == search.counters[ERA]
        is_open = not is_exhausted and core.steps[0] >= clock[DISCOVER_AT + tier]
        if is_open and rate_actions(core, agent.model, search, state, tier, clock[DUE]):
            if agent.exploits:
                _ration(agent, tier)
            return True
    if not agent.exploits:
        clock[DUE] += 1
        _start_era(agent)
    return not agent.exploits


@helper
def _ration(agent: Planning, tier: int) -> None:
    """Close a tier for a while, if it is taking more steps than it is worth."""
    steps, clock = agent.core.steps[0], agent.clock
    clock[FRUITLESS] += 1
    if clock[FRUITLESS] > clock[PATIENCE] + len(agent.core.q):
        # The model promises what the env withholds, as beyond a time limit.
        clock[DISCOVER_AT + tier] = 2 * steps
        clock[FRUITLESS], clock[PATIENCE] = 0, clock[PATIENCE] + _PATIENCE
    if tier == CHECK:
        clock[CHECKS] += 1
        allowance = _FIRST_ALLOWANCE + 4 * agent.model.joint.used[0] + _CHECK_SHARE * steps
        if clock[CHECKS] > allowance:
            clock[CHECK_AT] = steps + steps // 5


@helper
def worth(agent: Planning, state: int, action: int, tier: int) -> float:
    return novelty(agent.core, agent.model, state, action, tier, agent.clock[DUE])


@kernel
def is_the_check_sought(agent: Planning, state: int, action: int) -> bool:
    is_checking = agent.search.counters[LIVE_TIER] == CHECK + 1
    return is_checking and worth(agent, state, action, CHECK) > 0


@kernel
def update(agent: Planning, step: Step) -> None:
    core, clock, model, search = agent.core, agent.clock, agent.model, agent.search
    tier = search.counters[LIVE_TIER] - 1
    if tier >= 0 and worth(agent, step.state, step.action, min(tier, CHECK)) > 0:
        search.counters[LIVE_TIER] = clock[FRUITLESS] = 0

    observe(core, step)
    of_env = env_pair(core, step.state, step.action)
    is_surprise = learn(core, model, step)
    steps, is_new_start = core.steps[0], step.first and search.starts[step.state] == 0
    search.starts[step.state] += step.first

    # Both cost time in proportion to the model, so a large one waits some steps for them.
    soon = steps + model.joint.used[0] // 500
    is_discovery = model.env_visits[of_env] == 1 or (
        step.observed and core.rewards_seen[of_env] == 1
    )
    if is_surprise:
        clock[REFIT_AT] = min(clock[REFIT_AT], soon)
    is_answered = step.observed and core.rewards_seen[of_env] == model.sightings_wanted[of_env]
    if is_surprise or is_discovery or is_answered:
        clock[REPLAN_AT] = min(clock[REPLAN_AT], soon)
    is_refit_due = steps >= clock[REFIT_AT]
    if is_refit_due:
        refit(core, model)
        clock[DUE] = max(clock[DUE], quota(steps))
        clock[REFIT_AT] = steps + steps // 5 + 1
    if is_refit_due or is_surprise or is_discovery or is_new_start:
        _start_era(agent)


@helper
def _start_era(agent: Planning) -> None:
    """Forget where searches led, and where they found nothing."""
    agent.search.counters[ERA] += 1
    agent.search.counters[LIVE_TIER] = 0


@allocating_kernel
def run(agent: Planning, rollout: RolloutState, rng: np.random.Generator, steps: int) -> None:
    fused_loop(act, update, agent, rollout, rng, steps)


@dataclass(frozen=True, kw_only=True)
class Planner(Algorithm):
    """Learns the env and the monitor apart, and plans its way to what it does not know.

    `worst_reward` is the value of an env reward never seen; by default, minus the size of the
    largest one seen. The other settings switch parts off, for ablations.
    """

    name = "planner"
    kernels = Kernels(act, update, run)
    bytes_per_pair = 160
    stored = {
        **Algorithm.stored,
        "outcomes": "model.joint",
        "pooled outcomes": "model.pools",
        "exceptions": "model.is_exception",
        "env pairs with exceptions": "model.is_special",
        "env visits": "model.env_visits",
        "mean final rewards": "model.ending_mean",
        "final rewards seen": "model.ending_sightings",
        "summed squared rewards": "model.reward_squares",
        "sightings wanted": "model.sightings_wanted",
        "noisy shares": "model.noisy_share",
        "summed monitor rewards": "model.costs",
        "typical monitor rewards": "model.typical_cost",
        "pairs per monitor pair": "model.voters",
        "visibility": "model.visibility",
        "monitor visits": "model.monitor_visits",
        "ending monitor pairs": "model.ends_episode",
        "starts": "search.starts",
        "search values": "search.values",
        "search numbers": "search.searched_in",
        "exhausted searches": "search.exhausted_in",
        "search counters": "search.counters",
        "deadlines": "clock",
    }
    scratch = (
        *Algorithm.scratch,
        "model.targets",
        "model.chances",
        "model.parts",
        "model.part_counts",
        "search.queue",
    )

    worst_reward: float | None = None
    hope: float = 0.3
    sharing: bool = True
    exceptions: bool = True
    exploiting: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.worst_reward is not None:
            checks.number("worst_reward", self.worst_reward)
        checks.number("hope", self.hope, 0)
        for name in ("sharing", "exceptions", "exploiting"):
            checks.flag(name, getattr(self, name))

    def build(self, core: Core, budget: int) -> Planning:
        clock = np.zeros(8, np.int64)
        clock[DUE], clock[PATIENCE] = 1, _PATIENCE
        return Planning(
            core,
            math.nan if self.worst_reward is None else float(self.worst_reward),
            float(self.hope),
            bool(self.exploiting),
            new_factored_model(core, bool(self.sharing), bool(self.exceptions)),
            new_search(len(core.q)),
            clock,
        )

    def q_values(self, arrays: Planning) -> np.ndarray:
        q = np.zeros(arrays.core.q.shape)
        plan(arrays.core, arrays.model, arrays.worst_reward, 0.0, q)
        return q

    def make_room(self, arrays: Planning, steps: int) -> Planning:
        joint, pools = arrays.model.joint.with_room(steps), arrays.model.pools
        # A refit may pool both parts of every joint outcome, and each step may add two more.
        pools = pools.with_room(2 * int(joint.used[0]) + 4 * steps)
        if joint is arrays.model.joint and pools is arrays.model.pools:
            return arrays
        return arrays._replace(model=arrays.model._replace(joint=joint, pools=pools))

    def after_loading(self, arrays: Planning) -> None:
        core, model = arrays.core, arrays.model
        model.joint.check(len(core.q))
        env_states = np.full(core.reward_mean.size, len(core.reward_mean))
        model.pools.check(np.append(env_states, [core.monitor_states] * model.voters.size))
        require_range(
            "the search's number", arrays.search.searched_in, 0, arrays.search.counters[0] + 1
        )
