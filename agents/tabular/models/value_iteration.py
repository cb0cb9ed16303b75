"""Planning in a learned model."""

from typing import NamedTuple

import numpy as np

from agents.core.compiled import allocating_helper, helper
from agents.tabular.core import Core
from agents.tabular.models.outcomes import COUNT, ENDED, LINK, OUTCOME, Outcomes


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
def frequencies(core: Core, outcomes: Outcomes, least_visits: int) -> Model:
    """The transitions as seen, with no rewards yet. A pair with fewer visits has no links."""
    model = new_model(core.q.shape[0], core.q.shape[1], outcomes.used[0])
    link = 0
    for pair in range(len(model.rewards)):
        entry = outcomes.head[pair] if outcomes.total[pair] >= least_visits else 0
        while entry:
            if outcomes.entries[entry, OUTCOME] != ENDED:
                model.target[link] = outcomes.entries[entry, OUTCOME] - 1
                model.chance[link] = outcomes.entries[entry, COUNT] / outcomes.total[pair]
                link += 1
            entry = outcomes.entries[entry, LINK]
        model.first[pair + 1] = link
    return model


@helper
def backup(model: Model, values: np.ndarray, pair: int, discount: float) -> float:
    future = 0.0
    for link in range(model.first[pair], model.first[pair + 1]):
        future += model.chance[link] * values[model.target[link]]
    return model.rewards[pair] + discount * future


@allocating_helper
def solve(model: Model, discount: float, q: np.ndarray) -> np.ndarray:
    """Fill `q` with the optimal values, and return those of the states.

    Sweeps are in place and alternate in direction, and a pair's link to its own state is solved in
    closed form, so that a deterministic model needs few of them.
    """
    n_states, n_actions = q.shape
    values = np.zeros(n_states)
    for sweep in range(n_states + int(30 / (1 - discount))):
        has_settled = True
        for index in range(n_states):
            state = index if sweep % 2 else n_states - 1 - index
            best = -np.inf
            for pair in range(state * n_actions, (state + 1) * n_actions):
                future, stays = 0.0, 0.0
                for link in range(model.first[pair], model.first[pair + 1]):
                    if model.target[link] == state:
                        stays += model.chance[link]
                    else:
                        future += model.chance[link] * values[model.target[link]]
                value = model.rewards[pair] + discount * future
                best = max(best, value / (1 - discount * stays) if stays else value)
            has_settled &= abs(best - values[state]) <= 1e-6 * abs(best)
            values[state] = best
        if has_settled:
            break
    for state in range(n_states):
        for action in range(n_actions):
            q[state, action] = backup(model, values, state * n_actions + action, discount)
    return values
