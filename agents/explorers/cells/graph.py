"""Where each action has led from each cell, and one S-function for all that is still new.

A node is `cell * monitor states + monitor state`. An action counts as tried once it has left its
node, changed nothing at all, or been held for `HOLD` steps.
"""

from typing import Any, NamedTuple

import numpy as np

from agents.core.compiled import helper, kernel
from agents.core.indices import env_part, monitor_part

HOLD = 20
DISCOUNT = 0.97
LINKS = 6  # the commonest next nodes that are kept for each pair
UNSEEN = 0.1  # the worth of a pair whose unseen reward would stay so, as a share
PATIENCE = 8  # times as many tries for a reward that has only ever ended an episode unseen
ENDED, STUCK = -1, -2  # in place of a next node
_GROWING = ("targets", "counts", "tries", "rewards", "remoteness", "values")


class Graph(NamedTuple):
    monitor_states: int
    monitor_items: int
    targets: np.ndarray  # (nodes, items, LINKS)
    counts: np.ndarray  # (nodes, items, LINKS)
    tries: np.ndarray  # (nodes, items)
    rewards: np.ndarray  # (cells, env items, 2, 2): by whether final, and whether seen
    visibility: np.ndarray  # (monitor states, monitor items, 2): rewards hidden, and seen
    remoteness: np.ndarray  # (cells,): the factor on their novelty
    values: np.ndarray  # (nodes,)


def new_graph(cells: int, monitor_states: int, env_items: int, monitor_items: int) -> Graph:
    pairs = cells * monitor_states, env_items * monitor_items
    return Graph(
        monitor_states,
        monitor_items,
        np.zeros((*pairs, LINKS), np.int32),
        np.zeros((*pairs, LINKS), np.float32),
        np.zeros(pairs),
        np.zeros((cells, env_items, 2, 2), np.int64),
        np.zeros((monitor_states, monitor_items, 2), np.int64),
        np.ones(cells),
        np.zeros(pairs[0]),
    )


def enlarged(graph: Graph) -> Graph:
    """With room for twice the cells."""
    arrays = {name: getattr(graph, name) for name in _GROWING}
    larger: Any = {name: np.concatenate([a, np.zeros_like(a)]) for name, a in arrays.items()}
    return graph._replace(**larger)


def learned_arrays(graph: Graph, cells: int) -> dict[str, np.ndarray]:
    """Its arrays, without the room that is kept for cells to come."""
    room, arrays = len(graph.rewards), {name: getattr(graph, name) for name in _GROWING}
    used = {name: array[: len(array) // room * cells] for name, array in arrays.items()}
    return used | {"visibility": graph.visibility}


@kernel
def absorb(graph: Graph, node: int, item: int, target: int, observed: bool, final: bool) -> None:
    states, items = graph.monitor_states, graph.monitor_items
    graph.visibility[monitor_part(node, states), monitor_part(item, items), int(observed)] += 1
    graph.rewards[env_part(node, states), env_part(item, items), int(final), int(observed)] += 1
    weight = 1 / HOLD if target == node else 1.0
    graph.tries[node, item] += weight
    targets, counts, link = graph.targets[node, item], graph.counts[node, item], 0
    for other in range(LINKS):
        if targets[other] == target and counts[other] > 0:
            counts[other] += weight
            return
        link = other if counts[other] < counts[link] else link
    targets[link], counts[link] = target, weight


@kernel
def absorb_all(graph: Graph, steps: np.ndarray) -> None:
    for step in steps:
        absorb(graph, step[0], step[1], step[2], step[3] > 0, step[4] > 0)


@helper
def _novelty(graph: Graph, node: int, item: int) -> float:
    states, items = graph.monitor_states, graph.monitor_items
    shown = graph.visibility[monitor_part(node, states), monitor_part(item, items)]
    rewards = graph.rewards[env_part(node, states), env_part(item, items)]
    worth, tries = graph.remoteness[env_part(node, states)], graph.tries[node, item]
    hides_an_ending = rewards[1, 0] > 0 and rewards[1, 1] == 0
    if hides_an_ending or rewards[0, 1] + rewards[1, 1] == 0:
        worth *= UNSEEN + (1 - UNSEEN) * (shown[1] + 1) / (shown[0] + shown[1] + 1)
    return worth / (1 + (tries / PATIENCE if hides_an_ending else tries)) ** 2


@helper
def _onward(graph: Graph, node: int, item: int) -> float:
    future, total = 0.0, 0.0
    for link in range(LINKS):
        target, count = graph.targets[node, item, link], graph.counts[node, item, link]
        if count == 0:
            break
        total += count
        if target >= 0 and target != node:
            future += count * graph.values[target]
    return DISCOUNT * future / total if total else 0.0


@kernel
def rate(graph: Graph, node: int, scores: np.ndarray) -> None:
    """Fill `scores` with each item's novelty, and with the worth of where it leads."""
    for item in range(scores.shape[1]):
        scores[0, item], scores[1, item] = _novelty(graph, node, item), _onward(graph, node, item)


@kernel
def sweep(graph: Graph, nodes: int, sweeps: int) -> None:
    """S(c, a) = max(novelty(c, a), γ mean S(c′, best)), in place, back and forth."""
    for number in range(sweeps):
        for index in range(nodes):
            node, best = index if number % 2 else nodes - 1 - index, 0.0
            for item in range(graph.tries.shape[1]):
                best = max(best, _novelty(graph, node, item), _onward(graph, node, item))
            graph.values[node] = best
