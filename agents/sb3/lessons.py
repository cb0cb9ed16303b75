"""Which remembered steps a policy should imitate, as a weight for each.

Each distinct observation weighs the same, so that a rare one is taught as often as one where the
agent is stuck. All arrays have shape (steps, envs).
"""

from typing import Any

import numpy as np

from agents.core.compiled import kernel
from agents.core.rewards import ROUNDING


def of_advice(
    rows: dict[str, Any], rewards: np.ndarray, discount: float, trust: float
) -> np.ndarray:
    """Advice that has been followed to a win is taught until the agent does better from there.

    Where there is none, other advice counts as far as the guide is trusted.
    """
    places = _places(rows["keys"])
    returns = _winning_returns(rows, rewards, discount, np.ones(rewards.shape, bool))
    advised = _winning_returns(rows, rewards, discount, rows["heeded"])
    best_advised = _best_at(places, advised)
    has_proof = np.isfinite(best_advised)
    is_unbeaten = np.isclose(_best_at(places, returns), best_advised, rtol=ROUNDING, atol=0)
    is_taught = np.where(has_proof, np.isfinite(advised) & is_unbeaten, rows["advice"].any(axis=-1))
    return _shared(places, is_taught) * np.where(has_proof, 1.0, trust)


def of_best_wins(rows: dict[str, Any], rewards: np.ndarray, discount: float) -> np.ndarray:
    """From each observation, the best win that anyone has played, unless it needed luck."""
    places = _places(rows["keys"])
    pairs = _places(places * rows["advice"].shape[-1] + rows["advice"].argmax(axis=-1))
    some_outcome = np.zeros(pairs.size, np.int64)
    some_outcome[pairs] = rows["outcomes"]
    is_chancy = (
        np.bincount(pairs.ravel(), (some_outcome[pairs] != rows["outcomes"]).ravel())[pairs] > 0
    )
    returns = _winning_returns(rows, rewards, discount, ~is_chancy)
    return _shared(places, np.isfinite(returns) & (returns == _best_at(places, returns)))


def _places(keys: np.ndarray) -> np.ndarray:
    return np.unique(keys, return_inverse=True)[1].reshape(keys.shape)


def _best_at(places: np.ndarray, values: np.ndarray) -> np.ndarray:
    best = np.full(places.size, -np.inf)
    np.maximum.at(best, places, values)
    return best[places]


def _shared(places: np.ndarray, is_taught: np.ndarray) -> np.ndarray:
    return is_taught / np.maximum(np.bincount(places[is_taught], minlength=places.size)[places], 1)


def _winning_returns(
    rows: dict[str, Any], rewards: np.ndarray, discount: float, counts: np.ndarray
) -> np.ndarray:
    """Each step's return, or −∞ unless steps that all count lead from it to a win."""
    returns = np.where(rows["won"] & counts, rewards, -np.inf)
    _trace_back(rewards, discount, counts & ~rows["ended"], returns)
    return returns


@kernel
def _trace_back(
    rewards: np.ndarray, discount: float, goes_on: np.ndarray, returns: np.ndarray
) -> None:
    for step in range(len(rewards) - 2, -1, -1):
        for env in range(rewards.shape[1]):
            if goes_on[step, env] and returns[step + 1, env] > -np.inf:
                returns[step, env] = rewards[step, env] + discount * returns[step + 1, env]
