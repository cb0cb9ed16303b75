"""The worth of what one more try of a pair could reveal about the best policy, against its cost.

A step costs its regret, V(s) − Q(s, a). Choosing where to go is then a problem of optimal stopping:
D(s) = max over a of [ max(worth(s, a), γ E D(s′)) − regret(s, a) ].
"""

import math
from typing import NamedTuple

import numpy as np

from agents.core.indices import env_part
from agents.tabular.algorithms.planner.factored import ENV, MONITOR, FactoredModel, visibility
from agents.tabular.algorithms.planner.posterior import (
    IDLE,
    STEADY,
    Posterior,
    key_of,
    kind_of,
    mean_reward,
    outcome_spread,
    surprise_chance,
    usual_noise,
    windfall_chance,
)
from agents.tabular.compiling.kernels import allocating_helper, helper, large_helper
from agents.tabular.compiling.references import by_reference
from agents.tabular.core import Core, env_pair
from agents.tabular.models.value_iteration import Model, backup, solve_values

_TOLERANCE = 1e-4  # of V; D needs only its root
SCALES = np.dtype(
    [
        ("lifetime", np.float64),
        ("errors", np.float64),  # standard ones, that a pair might gain
        ("best", np.float64),  # of the values
        ("windfall", np.float64),  # what a surprise is expected to add beyond that
        ("noise", np.float64),
        ("repeats", np.float64),
        ("exception_chance", np.float64),
    ]
)


@by_reference
class Plan(NamedTuple):
    values: np.ndarray  # (states,): V. The regret of each pair, negated, is in `core.q`.
    spreads: np.ndarray  # (env pairs, 2): what `outcome_spread` returns
    gains: np.ndarray  # (states,): D
    headings: np.ndarray  # (states,): the action that D takes
    is_goal: np.ndarray  # (states,): whether that action is the try itself
    scales: np.ndarray  # one record of SCALES


def new_plan(core: Core) -> Plan:
    values, gains, headings, is_goal = (
        np.zeros(len(core.q), kind) for kind in (float, float, np.int64, bool)
    )
    return Plan(
        values, np.zeros((core.reward_mean.size, 2)), gains, headings, is_goal, np.zeros(1, SCALES)
    )


@large_helper
def gain(
    core: Core, model: FactoredModel, posterior: Posterior, plan: Plan, state: int, action: int
) -> float:
    """The worth of trying a pair, less its regret."""
    scales, key, regret = plan.scales[0], key_of(core, state, action), -core.q[state, action]
    visits, uses = core.visits[state, action], posterior.sightings.outcomes.total[key]
    is_alone = model.is_exception[state * len(core.scores) + action, ENV] or not model.shares
    tries = visits if is_alone else uses
    if tries == 0:
        return -regret  # a discovery, if it can be reached

    # It may have an outcome not yet met, or differ from the pairs that it shares with.
    chance = (
        surprise_chance(core, posterior, key, tries)
        + scales["exception_chance"] / (1 + visits) ** 2
    )
    kind = kind_of(core, posterior, key)
    shortcut = max(scales["best"] - plan.values[state], 0.0) + regret * (kind == STEADY)
    worth = chance * (scales["lifetime"] * scales["windfall"] + scales["errors"] * shortcut)
    # Its outcomes may be likelier or rarer than they seem, but it is no better than the best.
    spread, headroom = plan.spreads[key, 0], plan.spreads[key, 1]
    if headroom > 0:
        error = scales["errors"] * spread / math.sqrt(tries)
        worth += error * headroom / (error + headroom)
    # Its reward may be off, which only a look can show, and which counts on every use.
    seen, mean = (
        core.rewards_seen[env_pair(core, state, action)],
        core.reward_mean[env_pair(core, state, action)],
    )
    if seen > 0:
        noise = scales["noise"] + mean**2 / (1 + scales["repeats"])
        error = mean_reward(posterior.sightings, key, 0.0, noise)[1]
        worth += visibility(core, model, state, action) * error * (scales["errors"] + uses / seen)
    # A pair that stays put can be tried as often again, for one journey.
    again = tries * max(worth / 2 - regret, 0.0) if kind == IDLE and regret > 0 else 0.0
    return worth + again - regret


@allocating_helper
def evaluate(
    core: Core,
    factored: FactoredModel,
    posterior: Posterior,
    plan: Plan,
    model: Model,
    minds_regret: bool,
) -> None:
    """Find V and the regrets in the mean model, and the scales of what could be gained."""
    values, env_values = (
        solve_values(model, core.discount, _TOLERANCE),
        np.full(len(core.reward_mean), -np.inf),
    )
    best, tried, exceptions, largest_cost = -np.inf, 0, 0, 0.0
    for state, value in enumerate(values):
        plan.values[state], top = value, -np.inf
        for action in range(len(core.scores)):
            core.q[state, action] = backup(
                model, values, state * model.n_actions + action, core.discount
            )
            top = max(top, core.q[state, action])
            if core.visits[state, action]:
                flags = factored.is_exception[state * len(core.scores) + action]
                best, tried, exceptions = (
                    max(best, value),
                    tried + 1,
                    exceptions + (flags[ENV] or flags[MONITOR]),
                )
        for action in range(len(core.scores)):
            core.q[state, action] = (core.q[state, action] - top) * minds_regret
        env_state = env_part(state, core.monitor_states)
        env_values[env_state] = max(env_values[env_state], value)
    for key in range(len(plan.spreads)):
        plan.spreads[key, 0], plan.spreads[key, 1] = outcome_spread(
            core, posterior.sightings, key, env_values
        )
    for cost in factored.typical_cost.flat:
        largest_cost = max(largest_cost, abs(cost))

    scales, steps, constants = plan.scales[0], core.steps[0] + 1, factored.constants
    scales["lifetime"], scales["errors"] = (
        constants.curiosity * math.log(steps),
        constants.hope * math.log(steps),
    )
    scales["best"] = best if tried else 0.0
    unit = max(abs(scales["best"]), largest_cost) or 1.0  # any will do until one is known
    scales["windfall"] = windfall_chance(posterior) * unit
    scales["noise"], scales["repeats"] = usual_noise(posterior.sightings)
    is_shared = factored.shares and factored.finds_exceptions and factored.typical_cost.size > 1
    scales["exception_chance"] = is_shared * (exceptions + 1) / (tried + 1)


@allocating_helper
def choose_goals(
    core: Core, factored: FactoredModel, posterior: Posterior, plan: Plan, model: Model
) -> None:
    """Solve for D, in which a state's extra action is to stop there. This uses `model` up."""
    n_actions = len(core.scores)
    for state in range(len(core.q)):
        first = state * model.n_actions
        for action in range(n_actions):
            model.rewards[first + action] = core.q[state, action]
        _pick_goal(core, factored, posterior, plan, state)
        model.rewards[first + n_actions] = plan.gains[state]
    gains = solve_values(model, core.discount, math.sqrt(_TOLERANCE))
    for state in range(len(core.q)):
        first = state * model.n_actions
        for action in range(n_actions):
            value = backup(model, gains, first + action, core.discount)
            if value > plan.gains[state]:
                plan.gains[state], plan.headings[state], plan.is_goal[state] = value, action, False


@large_helper
def _pick_goal(
    core: Core, model: FactoredModel, posterior: Posterior, plan: Plan, state: int
) -> None:
    plan.gains[state], plan.is_goal[state] = -np.inf, True
    for action in range(len(core.scores)):
        value = gain(core, model, posterior, plan, state, action)
        if value > plan.gains[state]:
            plan.gains[state], plan.headings[state] = value, action


@helper
def goal_holds(
    core: Core, model: FactoredModel, posterior: Posterior, plan: Plan, state: int
) -> bool:
    """Whether a goal state has half the gain that it had, or else another try worth its regret."""
    promised = plan.gains[state]
    if 2 * gain(core, model, posterior, plan, state, plan.headings[state]) >= promised:
        return True
    _pick_goal(core, model, posterior, plan, state)
    return core.q[state, plan.headings[state]] < 0 or 2 * plan.gains[state] >= promised
