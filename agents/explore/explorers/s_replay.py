"""Experience replay for S-functions, in which each tried state-action pair counts alike.

A step moves S by one link only, so without replay an explorer walks each path many times over.
`outcomes` holds each pair's latest next states, as (states, actions, KEPT).
"""

import numpy as np

from agents.tabular.algorithms.directed import Director
from agents.tabular.algorithms.q_learning import now
from agents.tabular.compiling.kernels import kernel
from agents.tabular.core import Step, uniform
from agents.tabular.models.s_functions import s_update

KEPT = 4
TERMINATED, UNTRIED = -1, -2  # in place of a next state


def remember(outcomes: np.ndarray, step: Step, visits: int) -> None:
    """A pair's first outcome fills all of its places, and each later one replaces the oldest."""
    is_new = outcomes.item(step.state, step.action, 0) == UNTRIED
    places = slice(None) if is_new else visits % KEPT
    outcomes[step.state, step.action, places] = TERMINATED if step.terminated else step.next_state


@kernel
def replay(agent: Director, outcomes: np.ndarray, draws: int) -> None:
    """Update S from a remembered outcome of each of so many random pairs, if it has been tried."""
    core, n_actions = agent.core, outcomes.shape[1]
    for _ in range(draws):
        pair, place = divmod(int(uniform(core.random) * outcomes.size), KEPT)
        state, action = pair // n_actions, pair % n_actions
        outcome = outcomes[state, action, place]
        if outcome != UNTRIED:
            has_ended = outcome == TERMINATED
            step = Step(state, action, 0.0, False, 0.0, max(outcome, 0), has_ended, False, False)
            s_update(agent.s, step, core.discount, now(agent.learning_rate, core))
