"""The way to the nearest novelty: S-functions with a model, for one goal set at a time.

The search spreads from the agent only as far as it must, so its cost does not grow with the world.
"""

from typing import NamedTuple

import numpy as np

from agents.core.compiled import helper, large_helper
from agents.tabular.algorithms.planner.factored import FactoredModel, predict
from agents.tabular.algorithms.planner.novelty import DISCOVERY, novelty
from agents.tabular.core import Core, largest

_DISCOUNT = 0.93  # its 10,000th power is still a number, so a search can reach that far
_SWEEPS = 4


class Search(NamedTuple):
    starts: np.ndarray  # (states,): episodes begun there
    values: np.ndarray  # (states,), valid where `searched_in` is the current search
    searched_in: np.ndarray  # (states,)
    exhausted_in: (
        np.ndarray
    )  # (2 tiers, states): the era in which nothing could be reached from there
    queue: np.ndarray  # (states,), scratch
    counters: np.ndarray  # indexed by the names below


NUMBER, LIVE_TIER, ERA, RESTARTS = range(4)  # LIVE_TIER is 1 + the tier, or 0 once out of date


def new_search(n_states: int) -> Search:
    starts, searched_in, queue = (np.zeros(n_states, np.int64) for _ in range(3))
    exhausted_in = np.zeros((2, n_states), np.int64)
    return Search(
        starts, np.zeros(n_states), searched_in, exhausted_in, queue, np.array([0, 0, 1, 0])
    )


@large_helper
def rate_actions(
    core: Core, model: FactoredModel, search: Search, state: int, tier: int, due: int
) -> bool:
    """Put each action's worth in `core.scores`, and say whether any novelty can be reached."""
    counters, queue = search.counters, search.queue
    is_covered = search.searched_in[state] == counters[NUMBER] and search.values[state] > 0
    if not (counters[LIVE_TIER] == tier + 1 and is_covered):
        counters[NUMBER] += 1
        counters[LIVE_TIER], counters[RESTARTS] = tier + 1, False
        size, inner, best = _spread(core, model, search, state, tier, due)
        if best == 0:
            for index in range(size):
                search.exhausted_in[tier, queue[index]] = counters[ERA]
            return False
        for sweep in range(_SWEEPS + size):
            has_settled, restart = True, _restart_value(search)
            for index in range(inner - 1, -1, -1):
                value = _rate_moves(core, model, search, queue[index], restart)
                has_settled &= value <= 1.05 * search.values[queue[index]]
                search.values[queue[index]] = max(value, search.values[queue[index]])
            if search.values[state] > 0 and (has_settled or sweep >= _SWEEPS):
                break

    _rate_moves(core, model, search, state, _restart_value(search))
    for action in range(len(core.scores)):
        core.scores[action] = max(
            core.scores[action], novelty(core, model, state, action, tier, due)
        )
    return largest(core.scores) > 0


@helper
def _spread(
    core: Core, model: FactoredModel, search: Search, root: int, tier: int, due: int
) -> tuple[int, int, float]:
    """Breadth first, to the nearest check, or until no discovery could be worth twice the best.

    Returns how many states were met, how many of them were looked beyond, and the best novelty.
    """
    size, inner, reach, best = _enqueue(search, root, 0), 0, 1.0, 0.0
    while inner < size:
        layer = range(inner, size)
        for index in layer:
            state = search.queue[index]
            for action in range(len(core.scores)):
                search.values[state] = max(
                    search.values[state], novelty(core, model, state, action, tier, due)
                )
            best = max(best, reach * search.values[state])
        reach *= _DISCOUNT
        if best > 0 and (tier != DISCOVERY or reach <= 2 * best):
            break
        inner = size
        for index in layer:
            size = _expand(core, model, search, search.queue[index], size)
    return size, inner, best


@helper
def _enqueue(search: Search, state: int, size: int) -> int:
    if search.searched_in[state] == search.counters[NUMBER]:
        return size
    search.searched_in[state], search.values[state] = search.counters[NUMBER], 0.0
    search.queue[size] = state
    return size + 1


@helper
def _expand(core: Core, model: FactoredModel, search: Search, state: int, size: int) -> int:
    for action in range(len(core.scores)):
        count, going_on = predict(core, model, state, action), 0.0
        for index in range(count):
            size = _enqueue(search, model.targets[index], size)
            going_on += model.chances[index]
        if count >= 0 and going_on < 1 - 1e-9 and not search.counters[RESTARTS]:
            search.counters[RESTARTS] = True  # the way may lead through the episode's end
            for start in range(len(search.starts)):
                if search.starts[start]:
                    size = _enqueue(search, start, size)
    return size


@large_helper
def _restart_value(search: Search) -> float:
    total, episodes = 0.0, 0
    for state in range(len(search.starts) if search.counters[RESTARTS] else 0):
        if search.starts[state]:
            episodes += search.starts[state]
            if search.searched_in[state] == search.counters[NUMBER]:
                total += search.starts[state] * search.values[state]
    return total / max(episodes, 1)


@large_helper
def _rate_moves(
    core: Core, model: FactoredModel, search: Search, state: int, restart: float
) -> float:
    """Put the worth of where each action leads in `core.scores`, and return the best."""
    for action in range(len(core.scores)):
        count = predict(core, model, state, action)
        future, ends = 0.0, 1.0 if count >= 0 else 0.0
        for index in range(count):
            target = model.targets[index]
            ends -= model.chances[index]
            if search.searched_in[target] == search.counters[NUMBER]:
                future += model.chances[index] * search.values[target]
        core.scores[action] = _DISCOUNT * (future + (restart * ends if ends > 1e-9 else 0.0))
    return largest(core.scores)
