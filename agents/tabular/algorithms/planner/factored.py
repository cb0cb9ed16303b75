"""A model that shares data between joint pairs, except where a pair's own data disagrees.

A joint pair's outcome has two parts. The env's part (its next state, or the episode's end) is
pooled over monitor states and actions. The monitor's part is pooled over env states and actions.
"""

import math
from typing import NamedTuple

import numpy as np

from agents.core.indices import env_part, join, monitor_part
from agents.tabular.algorithms.planner.constants import Constants
from agents.tabular.compiling.kernels import helper, large_helper
from agents.tabular.compiling.references import by_reference
from agents.tabular.core import Core, Step, add_to_mean, env_pair, monitor_pair
from agents.tabular.models.outcomes import (
    COUNT,
    ENDED,
    LINK,
    OUTCOME,
    Outcomes,
    add,
    outcome_of,
)

ENV, MONITOR = 0, 1


@by_reference
class FactoredModel(NamedTuple):
    shares: bool
    finds_exceptions: bool
    constants: Constants
    joint: Outcomes  # by joint pair
    pools: Outcomes  # by env pair, then by monitor pair
    is_exception: np.ndarray  # (joint pairs, 2): for ENV and for MONITOR
    is_special: np.ndarray  # (env pairs,): one of its joint pairs is an exception
    costs: np.ndarray  # (states, actions): the monitor's rewards, summed
    typical_cost: np.ndarray  # (monitor states, monitor actions), with a vote per joint pair
    voters: np.ndarray
    visibility: np.ndarray  # (monitor states, monitor actions)
    monitor_visits: np.ndarray
    ends_episode: np.ndarray  # (monitor states, monitor actions): it always has, wherever tried
    targets: np.ndarray  # scratch for `predict`
    chances: np.ndarray
    parts: np.ndarray  # (2, room): scratch outcomes of each part
    part_counts: np.ndarray


def new_factored_model(
    core: Core, shares: bool, finds_exceptions: bool, constants: Constants
) -> FactoredModel:
    monitor_pairs, room = (core.monitor_states, core.monitor_actions), len(core.q) + 1
    return FactoredModel(
        shares,
        finds_exceptions,
        constants,
        Outcomes.empty(core.q.size),
        Outcomes.empty(core.reward_mean.size + math.prod(monitor_pairs)),
        is_exception=np.zeros((core.q.size, 2), bool),
        is_special=np.zeros(core.reward_mean.size, bool),
        costs=np.zeros(core.q.shape),
        typical_cost=np.zeros(monitor_pairs),
        voters=np.zeros(monitor_pairs, np.int64),
        visibility=np.zeros(monitor_pairs),
        monitor_visits=np.zeros(monitor_pairs, np.int64),
        ends_episode=np.zeros(monitor_pairs, bool),
        targets=np.zeros(room, np.int64),
        chances=np.zeros(room),
        parts=np.zeros((2, room), np.int64),
        part_counts=np.zeros((2, room), np.int64),
    )


@helper
def pool_of(core: Core, state: int, action: int, part: int) -> int:
    if part == ENV:
        env_state, env_action = env_pair(core, state, action)
        return env_state * core.reward_mean.shape[1] + env_action
    monitor_state, monitor_action = monitor_pair(core, state, action)
    return core.reward_mean.size + monitor_state * core.monitor_actions + monitor_action


@helper
def _part_of(core: Core, outcome: int, part: int) -> int:
    if outcome == ENDED:
        return ENDED
    state, size = outcome - 1, core.monitor_states
    return 1 + (env_part(state, size) if part == ENV else monitor_part(state, size))


@helper
def read_part(
    core: Core, model: FactoredModel, source: Outcomes, key: int, part: int, is_joint: bool
) -> int:
    """Put one part's outcomes and counts in the scratch arrays, and return how many there are."""
    size, entry = 0, source.head[key]
    while entry:
        outcome = source.entries[entry, OUTCOME]
        outcome = _part_of(core, outcome, part) if is_joint else outcome
        if part == ENV or outcome != ENDED:  # an ending says nothing of the monitor's next state
            index = 0
            while index < size and model.parts[part, index] != outcome:
                index += 1
            if index == size:
                model.parts[part, index], model.part_counts[part, index] = outcome, 0
                size += 1
            model.part_counts[part, index] += source.entries[entry, COUNT]
        entry = source.entries[entry, LINK]
    return size


@helper
def learn(core: Core, model: FactoredModel, step: Step) -> bool:
    """Take in a step that `observe` has counted. Returns whether its outcome was a surprise."""
    state, action = step.state, step.action
    pair, of_monitor = state * len(core.scores) + action, monitor_pair(core, state, action)
    model.costs[state, action] += step.monitor_reward
    add_to_mean(model.visibility, model.monitor_visits, of_monitor, 1.0 * step.observed)
    if core.visits[state, action] == 1:
        add_to_mean(model.typical_cost, model.voters, of_monitor, step.monitor_reward)

    outcome = outcome_of(step.next_state, step.terminated)
    is_surprise = (
        add(model.joint, pair, outcome, 1)
        and model.is_exception[pair, ENV] | model.is_exception[pair, MONITOR]
    )
    if model.ends_episode[of_monitor]:
        return not step.terminated
    for part in range(1 if step.terminated else 2):
        if not model.is_exception[pair, part]:
            pool = pool_of(core, state, action, part)
            is_new = add(model.pools, pool, _part_of(core, outcome, part), 1)
            is_surprise |= is_new and model.pools.total[pool] > 1
    return is_surprise


@large_helper
def predict(core: Core, model: FactoredModel, state: int, action: int) -> int:
    """Put a pair's next states and their chances in `targets` and `chances`, and return how many.

    What the chances lack of 1 is the chance of the episode's end. Returns -1 with nothing to go on.
    """
    pair = state * len(core.scores) + action
    if model.ends_episode[monitor_pair(core, state, action)]:
        return 0
    # The test hears few visits, so with their square a pair relies on its own data regardless.
    has_enough = model.finds_exceptions and model.joint.total[pair] >= model.constants.loudest**2
    if has_enough or not model.shares:
        return _own_frequencies(model, pair)
    env_size, env_total = _choose(core, model, state, action, ENV)
    if env_size == 0:
        return -1
    monitor_size, monitor_total = _choose(core, model, state, action, MONITOR)
    size = 0
    for i in range(env_size):
        if model.parts[ENV, i] != ENDED:
            if monitor_size == 0:
                return -1
            for j in range(monitor_size):
                env_state, monitor_state = model.parts[ENV, i] - 1, model.parts[MONITOR, j] - 1
                model.targets[size] = join(env_state, monitor_state, core.monitor_states)
                counts = model.part_counts[ENV, i] * model.part_counts[MONITOR, j]
                model.chances[size] = counts / (env_total * monitor_total)
                size += 1
    return size


@helper
def _choose(
    core: Core, model: FactoredModel, state: int, action: int, part: int
) -> tuple[int, int]:
    pair = state * len(core.scores) + action
    if model.is_exception[pair, part]:
        size = read_part(core, model, model.joint, pair, part, True)
    else:
        size = read_part(core, model, model.pools, pool_of(core, state, action, part), part, False)
    total = 0
    for index in range(size):
        total += model.part_counts[part, index]
    return size, total


@helper
def _own_frequencies(model: FactoredModel, pair: int) -> int:
    joint, size = model.joint, 0
    entry = joint.head[pair]
    while entry:
        if joint.entries[entry, OUTCOME] != ENDED:
            model.targets[size] = joint.entries[entry, OUTCOME] - 1
            model.chances[size] = joint.entries[entry, COUNT] / joint.total[pair]
            size += 1
        entry = joint.entries[entry, LINK]
    return size if joint.total[pair] else -1


@helper
def cost(core: Core, model: FactoredModel, state: int, action: int) -> float:
    visits = core.visits[state, action]
    return (
        model.costs[state, action] / visits
        if visits
        else model.typical_cost[monitor_pair(core, state, action)]
    )


@helper
def visibility(core: Core, model: FactoredModel, state: int, action: int) -> float:
    """The chance of seeing the reward. A monitor pair that has never shown one soon loses it."""
    of_monitor = monitor_pair(core, state, action)
    return model.visibility[of_monitor] or 1 / (1 + model.monitor_visits[of_monitor]) ** 2
