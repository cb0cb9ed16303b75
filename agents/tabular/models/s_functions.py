"""One S-function per goal, all learning from every step (Parisi et al., NeurIPS 2024).

A goal is a state-action pair, numbered `state * actions + action`. Goals are the last axis, so
that an update runs over contiguous memory.
"""

from typing import NamedTuple

import numpy as np

from agents.core import checks
from agents.core.compiled import vector_kernel
from agents.tabular.core import Step

_BLOCK = 64  # goals whose maxima are recomputed together
_NEGLIGIBLE = np.float32(1e-30)  # smaller values become 0, because subnormal numbers are slow


class SFunctions(NamedTuple):
    every_visit: bool
    values: np.ndarray  # S, as (states, actions, goals)
    best: np.ndarray  # the maximum of S over actions, as (states, goals)
    updated: np.ndarray  # (goals,), scratch


def new_s_functions(n_states: int, n_actions: int, every_visit: bool) -> SFunctions:
    pairs = n_states * n_actions
    goals = -(-pairs // _BLOCK) * _BLOCK
    checks.fits_in_memory(
        f"S-functions for {pairs:,} pairs",
        4.0 * goals * (pairs + n_states),
        "Use the planner, whose memory is linear in the pairs.",
    )
    values, best = (
        np.ones((n_states, n_actions, goals), np.float32),
        np.ones((n_states, goals), np.float32),
    )
    values[..., pairs:] = best[:, pairs:] = 0
    return SFunctions(every_visit, values, best, np.zeros(goals, np.float32))


@vector_kernel
def s_update(s: SFunctions, step: Step, discount: float, learning_rate: float) -> None:
    """S(s, a) moves toward 1 for the goal just taken, and γ max S(s′, ·) for the others."""
    row, ahead, updated = s.values[step.state, step.action], s.best[step.next_state], s.updated
    keep = np.float32(1 - learning_rate)
    pull = np.float32(0.0 if step.terminated else learning_rate * discount)
    for goal in range(len(row)):
        value = keep * row[goal] + pull * ahead[goal]
        updated[goal] = value if value > _NEGLIGIBLE else np.float32(0)
    taken = step.state * s.values.shape[1] + step.action
    if not s.every_visit:
        updated[taken] = keep * row[taken]
    updated[taken] += np.float32(learning_rate)
    _store(s, step.state, step.action)


@vector_kernel
def _store(s: SFunctions, state: int, action: int) -> None:
    """Write the updated row, and recompute maxima only in blocks where one of them fell."""
    for first in range(0, len(s.updated), _BLOCK):
        row, best = s.values[state, action, first:], s.best[state, first:]
        updated = s.updated[first:]
        fell = np.float32(0)
        for goal in range(_BLOCK):
            old, new, top = row[goal], updated[goal], best[goal]
            fell += np.float32(1) if (old == top) & (new < old) else np.float32(0)
            row[goal], best[goal] = new, max(top, new)
        if fell > 0:
            for goal in range(_BLOCK):
                best[goal] = updated[goal]
            for other in range(s.values.shape[1]):
                rival = s.values[state, other, first:]
                for goal in range(_BLOCK):
                    best[goal] = max(best[goal], rival[goal])
