"""Where each action has led from each cell, and one S-function for all that is still new.

A node is `cell * monitor states + monitor state`. An action counts as tried once it has left its
node, changed nothing at all, or been held for `HOLD` steps.
"""

from typing import Any, NamedTuple

import numpy as np

from agents.core import checks
from agents.core.indices import env_part, monitor_part
from agents.tabular.compiling.kernels import helper, kernel

HOLD = 20
DISCOUNT = 0.97
LINKS = 6  # the commonest next nodes that are kept for each pair
UNSEEN = 0.1  # the worth of a pair whose unseen reward would stay so, as a share
PATIENCE = 8  # times as many tries for a reward that has only ever ended an episode unseen
ENDED, STUCK = -1, -2  # in place of a next node
_BYTES_PER_PAIR = 8 * LINKS + 40
_GROWING = ("targets", "counts", "tries", "rewards", "remoteness", "values")


class Graph(NamedTuple):
    monitor_states: int
    monitor_choices: int
    targets: np.ndarray  # (nodes, choices, LINKS)
    counts: np.ndarray  # (nodes, choices, LINKS)
    tries: np.ndarray  # (nodes, choices)
    rewards: np.ndarray  # (cells, env choices, 2, 2): by whether final, and whether seen
    visibility: np.ndarray  # (monitor states, monitor choices, 2): rewards hidden, and seen
    remoteness: np.ndarray  # (cells,): the factor on their novelty
    values: np.ndarray  # (nodes,)


def new_graph(cells: int, monitor_states: int, env_choices: int, monitor_choices: int) -> Graph:
    pairs = cells * monitor_states, env_choices * monitor_choices
    size = _BYTES_PER_PAIR * pairs[0] * pairs[1]
    checks.fits_in_memory("the explorer's cells", size, "Use NeuralExplorer.")
    return Graph(
        monitor_states,
        monitor_choices,
        np.zeros((*pairs, LINKS), np.int32),
        np.zeros((*pairs, LINKS), np.float32),
        np.zeros(pairs),
        np.zeros((cells, env_choices, 2, 2), np.int64),
        np.zeros((monitor_states, monitor_choices, 2), np.int64),
        np.ones(cells),
        np.zeros(pairs[0]),
    )


def enlarged(graph: Graph) -> Graph:
    """With room for twice the cells."""
    size = 2 * _BYTES_PER_PAIR * graph.tries.size
    checks.fits_in_memory("the explorer's cells", size, "Use NeuralExplorer.")
    arrays = {name: getattr(graph, name) for name in _GROWING}
    larger: Any = {name: np.concatenate([a, np.zeros_like(a)]) for name, a in arrays.items()}
    return graph._replace(**larger)


def learned_arrays(graph: Graph, cells: int) -> dict[str, np.ndarray]:
    """Its arrays, without the room that is kept for cells to come."""
    room, arrays = len(graph.rewards), {name: getattr(graph, name) for name in _GROWING}
    used = {name: array[: len(array) // room * cells] for name, array in arrays.items()}
    return used | {"visibility": graph.visibility}


@kernel
def absorb(graph: Graph, node: int, choice: int, target: int, observed: bool, final: bool) -> None:
    states, choices = graph.monitor_states, graph.monitor_choices
    graph.visibility[monitor_part(node, states), monitor_part(choice, choices), int(observed)] += 1
    graph.rewards[env_part(node, states), env_part(choice, choices), int(final), int(observed)] += 1
    weight = 1 / HOLD if target == node else 1.0
    graph.tries[node, choice] += weight
    targets, counts, link = graph.targets[node, choice], graph.counts[node, choice], 0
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
def _novelty(graph: Graph, node: int, choice: int) -> float:
    states, choices = graph.monitor_states, graph.monitor_choices
    shown = graph.visibility[monitor_part(node, states), monitor_part(choice, choices)]
    rewards = graph.rewards[env_part(node, states), env_part(choice, choices)]
    worth, tries = graph.remoteness[env_part(node, states)], graph.tries[node, choice]
    hides_an_ending = rewards[1, 0] > 0 and rewards[1, 1] == 0
    if hides_an_ending or rewards[0, 1] + rewards[1, 1] == 0:
        worth *= UNSEEN + (1 - UNSEEN) * (shown[1] + 1) / (shown[0] + shown[1] + 1)
    return worth / (1 + (tries / PATIENCE if hides_an_ending else tries)) ** 2


@helper
def _onward(graph: Graph, node: int, choice: int) -> float:
    future, total = 0.0, 0.0
    for link in range(LINKS):
        target, count = graph.targets[node, choice, link], graph.counts[node, choice, link]
        if count == 0:
            break
        total += count
        if target >= 0 and target != node:
            future += count * graph.values[target]
    return DISCOUNT * future / total if total else 0.0


@kernel
def rate(graph: Graph, nodes: np.ndarray, scores: np.ndarray) -> None:
    """Fill `scores` with each choice's novelty, and with the worth of where it leads."""
    for row in range(len(nodes)):
        for choice in range(scores.shape[2]):
            scores[0, row, choice] = _novelty(graph, nodes[row], choice)
            scores[1, row, choice] = _onward(graph, nodes[row], choice)


@kernel
def sweep(graph: Graph, nodes: int, sweeps: int) -> None:
    """S(c, a) = max(novelty(c, a), γ mean S(c′, best)), in place, back and forth."""
    for number in range(sweeps):
        for index in range(nodes):
            node, best = index if number % 2 else nodes - 1 - index, 0.0
            for choice in range(graph.tries.shape[1]):
                best = max(best, _novelty(graph, node, choice), _onward(graph, node, choice))
            graph.values[node] = best
