"""How far an env's prizes lie from its start."""

import math

import numpy as np

from agents.tabular.env_tables import EnvTables


def steps_to_reward(tables: EnvTables) -> float | None:
    """The fewest steps that can earn a positive env reward, whatever the time limit.

    Infinite if no way leads to one, and None if the env has none.
    """
    from scipy.sparse import csgraph, csr_array

    is_possible = tables.probability > 0
    pairs = np.repeat(np.arange(len(tables.offsets) - 1), np.diff(tables.offsets))
    states, pays = pairs // tables.n_actions, is_possible & (tables.env_reward > 0)
    if not pays.any():
        return None
    goes_on = is_possible & ~tables.terminated
    links = states[goes_on].astype(np.int32), tables.next_state[goes_on].astype(np.int32)
    graph = csr_array((np.ones(len(links[0])), links), shape=(tables.n_states,) * 2)
    distances = csgraph.dijkstra(graph, indices=tables.start_states, unweighted=True, min_only=True)
    nearest = distances[states[pays]].min()
    return math.inf if math.isinf(nearest) else int(nearest) + 1
