"""One S-function per goal, all learning from every step (Parisi et al., NeurIPS 2024).

A goal is a state-action pair, numbered `state * actions + action`. Where S stops at the first
visit, a goal is worth 1 to its own pair and its own state. So the goals of one state have the same
value everywhere else, and share a column. Where every visit counts, each goal has its own.
"""

from typing import NamedTuple

import numpy as np

from agents.core import checks
from agents.tabular.compiling.kernels import helper, vector_kernel
from agents.tabular.compiling.references import by_reference
from agents.tabular.core import Step

_BLOCK = 32  # columns whose maxima are recomputed together
_NEGLIGIBLE = np.float32(1e-30)  # smaller values become 0, because subnormal numbers are slow


@by_reference
class SFunctions(NamedTuple):
    every_visit: bool
    values: np.ndarray  # (states, actions, columns), so that an update runs over contiguous memory
    best: np.ndarray  # the maximum of S over actions, as (states, columns)
    updated: np.ndarray  # (columns,), scratch


def new_s_functions(n_states: int, n_actions: int, every_visit: bool) -> SFunctions:
    pairs = n_states * n_actions
    used = pairs if every_visit else n_states
    columns = -(-used // _BLOCK) * _BLOCK
    checks.fits_in_memory(
        f"S-functions for {pairs:,} pairs",
        4.0 * columns * (pairs + n_states),
        "Use the planner, whose memory is linear in the pairs.",
    )
    values = np.ones((n_states, n_actions, columns), np.float32)
    values[..., used:] = 0
    return SFunctions(every_visit, values, values[:, 0].copy(), np.zeros(columns, np.float32))


def from_any_layout(saved: np.ndarray, fresh: np.ndarray, every_visit: bool) -> np.ndarray:
    """Saved values, as `fresh` is laid out. Format version 1 gave every goal a column, in blocks
    of 64, so its shape is the same only where its meaning is too.
    """
    n_states, n_actions, _ = fresh.shape
    pairs, values = n_states * n_actions, fresh.copy()
    if saved.shape[:-1] != fresh.shape[:-1] or saved.shape == fresh.shape or saved.shape[2] < pairs:
        return saved
    if every_visit:
        values[..., :pairs] = saved[..., :pairs]
    else:
        values[..., :n_states] = saved[..., :pairs:n_actions]
        states = np.arange(n_states)
        # Its own goal says nothing of a state's first action, so take that from the last one's.
        values[states, 0, states] = saved[states, 0, (states + 1) * n_actions - 1]
    return values


def recompute_maxima(s: SFunctions) -> None:
    s.values.max(axis=1, out=s.best)
    if not s.every_visit:
        np.fill_diagonal(s.best, 1)


def s_function(s: SFunctions, goal: int) -> np.ndarray:
    """One goal's, by state and action."""
    n_states, n_actions, _ = s.values.shape
    return np.array(
        [
            [s_value(s, state, action, goal) for action in range(n_actions)]
            for state in range(n_states)
        ]
    )


@helper
def s_value(s: SFunctions, state: int, action: int, goal: int) -> np.float32:
    n_actions = s.values.shape[1]
    if s.every_visit:
        return s.values[state, action, goal]
    is_goal = state * n_actions + action == goal
    return np.float32(1) if is_goal else s.values[state, action, goal // n_actions]


@vector_kernel
def s_update(s: SFunctions, step: Step, discount: float, learning_rate: float) -> None:
    """S(s, a) moves toward 1 for the goal just taken, and γ max S(s′, ·) for the others."""
    row, ahead, updated = s.values[step.state, step.action], s.best[step.next_state], s.updated
    keep = np.float32(1 - learning_rate)
    pull = np.float32(0.0 if step.terminated else learning_rate * discount)
    for column in range(len(row)):
        value = keep * row[column] + pull * ahead[column]
        updated[column] = value if value > _NEGLIGIBLE else np.float32(0)
    if s.every_visit:
        updated[step.state * s.values.shape[1] + step.action] += np.float32(learning_rate)
    _store(s, step.state, step.action)
    if not s.every_visit:
        s.best[step.state, step.state] = 1


@vector_kernel
def _store(s: SFunctions, state: int, action: int) -> None:
    """Write the updated row, and recompute maxima only in blocks where one of them fell."""
    for first in range(0, len(s.updated), _BLOCK):
        row, best = s.values[state, action, first:], s.best[state, first:]
        updated = s.updated[first:]
        fell = np.float32(0)
        for column in range(_BLOCK):
            old, new, top = row[column], updated[column], best[column]
            fell += np.float32(1) if (old == top) & (new < old) else np.float32(0)
            row[column], best[column] = new, max(top, new)
        if fell > 0:
            for column in range(_BLOCK):
                best[column] = updated[column]
            for other in range(s.values.shape[1]):
                rival = s.values[state, other, first:]
                for column in range(_BLOCK):
                    best[column] = max(best[column], rival[column])
