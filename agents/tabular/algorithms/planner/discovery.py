"""What has never been seen may be worth anything, so the way to it is sought whatever it costs.

The search spreads from the agent only as far as it must, so its cost does not grow with the world.
"""

from typing import NamedTuple

import numpy as np

from agents.tabular.algorithms.planner.factored import (
    MONITOR,
    FactoredModel,
    pool_of,
    predict,
    visibility,
)
from agents.tabular.algorithms.planner.posterior import Posterior, key_of, unseen_chance
from agents.tabular.compiling.kernels import helper, large_helper
from agents.tabular.compiling.references import by_reference
from agents.tabular.core import Core, env_pair, largest, monitor_pair

_ROUNDING = 1e-9  # of a sum of probabilities
SEARCHES = np.dtype(
    [
        ("number", np.int64),  # of the latest search
        ("is_current", np.int64),
        ("era", np.int64),  # a search that found nothing holds until the next
        ("restarts", np.int64),  # whether the latest went on through an episode's end
    ]
)


@by_reference
class Search(NamedTuple):
    starts: np.ndarray  # (states,): episodes begun there
    values: np.ndarray  # (states,), valid where `searched_in` is the latest search
    searched_in: np.ndarray  # (states,)
    exhausted_in: np.ndarray  # (states,): the era in which nothing could be reached from there
    queue: np.ndarray  # (states,), scratch
    status: np.ndarray  # one record of SEARCHES


def new_search(n_states: int) -> Search:
    starts, searched_in, exhausted_in, queue = (np.zeros(n_states, np.int64) for _ in range(4))
    return Search(
        starts,
        np.zeros(n_states),
        searched_in,
        exhausted_in,
        queue,
        np.array([(0, 0, 1, 0)], SEARCHES),
    )


@large_helper
def discoveries(
    core: Core, model: FactoredModel, posterior: Posterior, state: int, action: int
) -> float:
    """How many things never seen a step is expected to show. A chance under 1 / t counts as 0."""
    key, of_monitor = key_of(core, state, action), monitor_pair(core, state, action)
    of_reward = visibility(core, model, state, action) * unseen_chance(posterior.sightings, key)
    count = of_reward if of_reward * (core.steps[0] + 1) >= 1 else 0.0
    if core.visits[state, action] == 0 and not model.ends_episode[of_monitor]:
        # What is special in one monitor state, like a button, is likely so in the others.
        count += (
            posterior.sightings.outcomes.total[key] == 0
            or model.is_special[key]
            or not model.shares
        )
        count += model.pools.total[pool_of(core, state, action, MONITOR)] == 0
    return count


@large_helper
def rate_actions(
    core: Core, model: FactoredModel, posterior: Posterior, search: Search, state: int
) -> bool:
    """Put each action's worth in `core.scores`, and say whether any discovery can be reached."""
    status, queue, haste = search.status[0], search.queue, model.constants.haste
    if search.exhausted_in[state] == status["era"]:
        return False
    is_covered = search.searched_in[state] == status["number"] and search.values[state] > 0
    for is_thorough in range(0 if status["is_current"] and is_covered else 2):
        status["number"] += 1
        status["is_current"], status["restarts"] = True, False
        size, inner, best = _spread(core, model, posterior, search, state, is_thorough)
        if best == 0:
            for index in range(size):
                search.exhausted_in[queue[index]] = status["era"]
            return False
        for _ in range(size + int(1 / haste)):
            has_settled, restart = True, _restart_value(search)
            for index in range(inner - 1, -1, -1):
                value = _rate_moves(core, model, posterior, search, queue[index], restart)
                has_settled &= value * (1 - haste) <= search.values[queue[index]]
                search.values[queue[index]] = max(value, search.values[queue[index]])
            if has_settled:
                break
        if 2 * search.values[state] >= best:  # else the way is chancy, and a longer may be surer
            break

    _rate_moves(core, model, posterior, search, state, _restart_value(search))
    for action in range(len(core.scores)):
        core.scores[action] = max(
            core.scores[action], discoveries(core, model, posterior, state, action)
        )
    return largest(core.scores) > 0


@helper
def _spread(
    core: Core,
    model: FactoredModel,
    posterior: Posterior,
    search: Search,
    root: int,
    is_thorough: int,
) -> tuple[int, int, float]:
    """Breadth first, until an untried pair with its reward could not beat the best found.

    Returns how many states were met, how many of them were looked beyond, and that best.
    """
    size, inner, reach, best = _enqueue(search, root, 0), 0, 1.0, 0.0
    while inner < size:
        layer = range(inner, size)
        for index in layer:
            state = search.queue[index]
            for action in range(len(core.scores)):
                search.values[state] = max(
                    search.values[state], discoveries(core, model, posterior, state, action)
                )
            best = max(best, reach * search.values[state])
        reach *= 1 - model.constants.haste
        if 0 < best >= 2 * reach and not is_thorough:
            break
        inner = size
        for index in layer:
            size = _expand(core, model, search, search.queue[index], size)
    return size, inner, best


@helper
def _enqueue(search: Search, state: int, size: int) -> int:
    if search.searched_in[state] == search.status[0]["number"]:
        return size
    search.searched_in[state], search.values[state] = search.status[0]["number"], 0.0
    search.queue[size] = state
    return size + 1


@helper
def _expand(core: Core, model: FactoredModel, search: Search, state: int, size: int) -> int:
    for action in range(len(core.scores)):
        count, going_on = predict(core, model, state, action), 0.0
        for index in range(count):
            size = _enqueue(search, model.targets[index], size)
            going_on += model.chances[index]
        if count >= 0 and going_on < 1 - _ROUNDING and not search.status[0]["restarts"]:
            search.status[0]["restarts"] = True
            for start in range(len(search.starts)):
                if search.starts[start]:
                    size = _enqueue(search, start, size)
    return size


@large_helper
def _restart_value(search: Search) -> float:
    total, episodes = 0.0, 0
    for state in range(len(search.starts) if search.status[0]["restarts"] else 0):
        if search.starts[state]:
            episodes += search.starts[state]
            if search.searched_in[state] == search.status[0]["number"]:
                total += search.starts[state] * search.values[state]
    return total / max(episodes, 1)


@large_helper
def _rate_moves(
    core: Core,
    model: FactoredModel,
    posterior: Posterior,
    search: Search,
    state: int,
    restart: float,
) -> float:
    """Put the worth of where each action leads in `core.scores`, and return the best."""
    for action in range(len(core.scores)):
        count = predict(core, model, state, action)
        future, ends = 0.0, 1.0 if count >= 0 else 0.0
        for index in range(count):
            target = model.targets[index]
            ends -= model.chances[index]
            if search.searched_in[target] == search.status[0]["number"]:
                future += model.chances[index] * search.values[target]
        core.scores[action] = (1 - model.constants.haste) * (
            future + restart * ends * (ends > _ROUNDING)
        )
        # A way round is worth some steps more than a way through a known loss.
        loss = -core.reward_mean[env_pair(core, state, action)]
        core.scores[action] /= 1 + (loss / posterior.largest_reward[0] if loss > 0 else 0.0) ** 2
    return largest(core.scores)
