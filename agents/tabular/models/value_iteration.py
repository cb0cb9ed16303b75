"""Planning in a learned model."""

from typing import NamedTuple

import numpy as np

from agents.tabular.compiling.kernels import allocating_helper, helper, stop_on_ctrl_c
from agents.tabular.core import Core
from agents.tabular.models.outcomes import COUNT, ENDED, LINK, OUTCOME, Outcomes

_TOLERANCE = 1e-6  # the share of a value by which it may still change
_HORIZONS = 30  # sweeps, in units of 1 / (1 − γ), after which rounding alone is left
# Sweeps in index order follow a long, winding way slowly. Past these sizes it is traced instead.
_MANY_STATES, _MANY_SWEEPS = 4096, 16


class Model(NamedTuple):
    """Links `first[p]` to `first[p + 1]` leave pair p. Any chance left over ends the episode."""

    n_actions: int
    rewards: np.ndarray  # (pairs,)
    first: np.ndarray  # (pairs + 1,)
    target: np.ndarray
    chance: np.ndarray


@allocating_helper
def new_model(n_states: int, n_actions: int, links: int) -> Model:
    pairs = n_states * n_actions
    first, target = np.zeros(pairs + 1, np.int64), np.empty(links, np.int64)
    return Model(n_actions, np.zeros(pairs), first, target, np.empty(links))


@allocating_helper
def frequencies(core: Core, outcomes: Outcomes) -> Model:
    """The transitions as seen, with no rewards yet."""
    everywhere = np.arange(len(core.q))
    return frequencies_among(everywhere, everywhere, core.q.shape[1], outcomes, 1)


@allocating_helper
def frequencies_among(
    states: np.ndarray, place_of: np.ndarray, n_actions: int, outcomes: Outcomes, least_visits: int
) -> Model:
    """A model of just `states`, numbered by `place_of`. A pair with fewer visits has no links."""
    model, link = new_model(len(states), n_actions, outcomes.used[0]), 0
    for place, state in enumerate(states):
        for action in range(n_actions):
            pair = state * n_actions + action
            entry = outcomes.head[pair] if outcomes.total[pair] >= least_visits else 0
            while entry:
                if outcomes.entries[entry, OUTCOME] != ENDED:
                    model.target[link] = place_of[outcomes.entries[entry, OUTCOME] - 1]
                    model.chance[link] = outcomes.entries[entry, COUNT] / outcomes.total[pair]
                    link += 1
                entry = outcomes.entries[entry, LINK]
            model.first[place * n_actions + action + 1] = link
    return model


@helper
def backup(model: Model, values: np.ndarray, pair: int, discount: float) -> float:
    future = 0.0
    for link in range(model.first[pair], model.first[pair + 1]):
        future += model.chance[link] * values[model.target[link]]
    return model.rewards[pair] + discount * future


@allocating_helper
def solve(model: Model, discount: float, q: np.ndarray) -> np.ndarray:
    """Fill `q` with the optimal values, and return those of the states."""
    values = solve_values(model, discount, _TOLERANCE)
    for state in range(len(q)):
        for action in range(q.shape[1]):
            q[state, action] = backup(model, values, state * model.n_actions + action, discount)
    return values


@allocating_helper
def solve_values(model: Model, discount: float, tolerance: float) -> np.ndarray:
    """Sweeps are in place and alternate in direction, and a pair's link to its own state is solved
    in closed form, so that a deterministic model needs few of them.
    """
    n_states = len(model.rewards) // model.n_actions
    values = np.zeros(n_states)
    for sweep in range(n_states + int(_HORIZONS / (1 - discount))):
        stop_on_ctrl_c()
        if sweep == _MANY_SWEEPS and n_states > _MANY_STATES:
            _trace_back(model, discount, values)
        has_settled = True
        for index in range(n_states):
            state = index if sweep % 2 else n_states - 1 - index
            best = _best_value(model, discount, values, state)
            has_settled &= abs(best - values[state]) <= tolerance * abs(best)
            values[state] = best
        if has_settled:
            break
    return values


@helper
def _best_value(model: Model, discount: float, values: np.ndarray, state: int) -> float:
    best = -np.inf
    for pair in range(state * model.n_actions, (state + 1) * model.n_actions):
        future, stays = 0.0, 0.0
        for link in range(model.first[pair], model.first[pair + 1]):
            if model.target[link] == state:
                stays += model.chance[link]
            else:
                future += model.chance[link] * values[model.target[link]]
        value = model.rewards[pair] + discount * future
        best = max(best, value / (1 - discount * stays) if stays else value)
    return best


@allocating_helper
def _trace_back(model: Model, discount: float, values: np.ndarray) -> None:
    """From a lower bound, pass each rise on to the states that lead there (Bellman and Ford)."""
    n_states, n_links = len(values), model.first[-1]
    newest, older = np.full(n_states, -1), np.empty(n_links, np.int64)  # the links into each state
    source, lowest = np.empty(n_links, np.int64), 0.0
    for pair, reward in enumerate(model.rewards):
        lowest = min(lowest, reward)
        for link in range(model.first[pair], model.first[pair + 1]):
            source[link], older[link] = pair // model.n_actions, newest[model.target[link]]
            newest[model.target[link]] = link
    values[:] = lowest / (1 - discount)

    queue, is_queued, taken, given = np.arange(n_states), np.ones(n_states, np.bool_), 0, n_states
    while taken < given:
        if taken % n_states == 0:
            stop_on_ctrl_c()
        state = queue[taken % n_states]
        is_queued[state], taken = False, taken + 1
        best = _best_value(model, discount, values, state)
        link = newest[state] if best - values[state] > _TOLERANCE * abs(best) else -1
        values[state] = max(best, values[state])
        while link >= 0:
            if not is_queued[source[link]]:
                queue[given % n_states], is_queued[source[link]] = source[link], True
                given += 1
            link = older[link]
