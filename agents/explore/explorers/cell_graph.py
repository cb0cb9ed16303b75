"""Where each action has led from each cell, and one S-function for all that is still new.

A node is `cell * monitor states + monitor state`. An action counts as tried once it has left its
node, changed nothing at all, or been held for `hold` steps.
"""

from typing import Any, NamedTuple

import numpy as np

from agents.core import checks
from agents.core.indices import env_part, monitor_part
from agents.explore.settings import ExplorationSettings
from agents.tabular.compiling.kernels import helper, kernel

LINKS = 6  # the commonest next nodes that are kept for each pair
ENDED, STUCK = -1, -2  # in place of a next node
_BYTES_PER_PAIR = 8 * LINKS + 44
_GROWING = ("targets", "counts", "tries", "begun", "rewards", "remoteness", "values")


class Graph(NamedTuple):
    hold: int  # these five are as in `ExplorationSettings`
    discount: float
    outward: float
    hidden_weight: float
    hidden_patience: float
    monitor_states: int
    monitor_choices: int
    targets: np.ndarray  # (nodes, choices, LINKS)
    counts: np.ndarray  # (nodes, choices, LINKS)
    tries: np.ndarray  # (nodes, choices)
    begun: np.ndarray  # (nodes, choices): tries whose outcomes are not yet in the graph
    rewards: np.ndarray  # (cells, env choices, 2, 2): by whether final, and whether seen
    visibility: np.ndarray  # (monitor states, monitor choices, 2): rewards hidden, and seen
    remoteness: np.ndarray  # (cells,): the factor on their novelty
    values: np.ndarray  # (nodes,)


def new_graph(
    settings: ExplorationSettings,
    cells: int,
    monitor_states: int,
    env_choices: int,
    monitor_choices: int,
) -> Graph:
    pairs = cells * monitor_states, env_choices * monitor_choices
    size = _BYTES_PER_PAIR * pairs[0] * pairs[1]
    checks.fits_in_memory("the explorer's cells", size, "Use NeuralExplorer.")
    return Graph(
        int(settings.hold),
        float(settings.cell_discount),
        float(settings.outward),
        float(settings.hidden_weight),
        float(settings.hidden_patience),
        monitor_states,
        monitor_choices,
        np.zeros((*pairs, LINKS), np.int32),
        np.zeros((*pairs, LINKS), np.float32),
        np.zeros(pairs),
        np.zeros(pairs, np.float32),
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


@helper
def absorb(graph: Graph, node: int, choice: int, target: int, observed: bool, final: bool) -> None:
    states, choices = graph.monitor_states, graph.monitor_choices
    graph.visibility[monitor_part(node, states), monitor_part(choice, choices), int(observed)] += 1
    graph.rewards[env_part(node, states), env_part(choice, choices), int(final), int(observed)] += 1
    weight = 1 / graph.hold if target == node else 1.0
    graph.tries[node, choice] += weight
    graph.begun[node, choice] = 0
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
    worth = graph.remoteness[env_part(node, states)]
    tries = graph.tries[node, choice] + graph.begun[node, choice]
    hides_an_ending = rewards[1, 0] > 0 and rewards[1, 1] == 0
    if hides_an_ending or rewards[0, 1] + rewards[1, 1] == 0:
        worth *= graph.hidden_weight + (1 - graph.hidden_weight) * (shown[1] + 1) / (
            shown[0] + shown[1] + 1
        )
    return worth / (1 + (tries / graph.hidden_patience if hides_an_ending else tries)) ** 2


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
    return graph.discount * future / total if total else 0.0


@kernel
def choose(
    graph: Graph, node: int, allowed: np.ndarray, pushes: np.ndarray, ties: np.ndarray
) -> int:
    """The newest choice here, unless another leads to something newer. `ties` breaks them.

    New choices are tried first if they have tended to push away from the mean observation.
    """
    newest, furthest, hardest = 0.0, 0.0, 1e-300
    for choice in range(len(allowed)):
        hardest = max(hardest, abs(pushes[choice]))
        if allowed[choice]:
            newest = max(newest, _novelty(graph, node, choice))
            furthest = max(furthest, _onward(graph, node, choice))
        else:  # it is noted as leading nowhere, so that it never becomes a goal
            absorb(graph, node, choice, ENDED, False, False)
    best, best_value = -1, -1.0
    for choice in range(len(allowed)):
        if allowed[choice]:
            value = _onward(graph, node, choice)
            if newest > furthest:
                value = _novelty(graph, node, choice) * (
                    1 + graph.outward * pushes[choice] / hardest
                )
            if value > best_value or (value == best_value and ties[choice] > ties[best]):
                best, best_value = choice, value
    graph.begun[node, best] += 1
    return best


@kernel
def sweep(graph: Graph, nodes: int, sweeps: int) -> None:
    """S(c, a) = max(novelty(c, a), γ mean S(c′, best)), in place, back and forth."""
    for number in range(sweeps):
        for index in range(nodes):
            node, best = index if number % 2 else nodes - 1 - index, 0.0
            for choice in range(graph.tries.shape[1]):
                best = max(best, _novelty(graph, node, choice), _onward(graph, node, choice))
            graph.values[node] = best
