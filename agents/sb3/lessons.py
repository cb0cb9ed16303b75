"""Which remembered steps a policy should imitate, as a weight for each.

Each distinct observation weighs the same, so that a rare one is taught as often as one where the
agent is stuck. All arrays have shape (steps, envs).
"""

from typing import Any

import numpy as np

from agents.core.compiled import kernel
from agents.core.rewards import ROUNDING

BEST_EPISODES = 8
NEARLY_BEST = 0.5  # the share of the best episode's score that another may lack
IMPATIENCE = 0.1  # the power of the discount by which episodes are ranked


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


def of_best_episodes(rows: dict[str, Any], rewards: np.ndarray, discount: float) -> np.ndarray:
    """Where observations never repeat: the few best episodes that the env ended.

    Each must be a win, or have earned more than any that was cut short.
    """
    ended = rows["ended"]
    episodes = (np.cumsum(ended, axis=0) - ended) * ended.shape[1] + np.arange(ended.shape[1])
    totals, lengths = np.bincount(episodes.ravel(), rewards.ravel()), np.bincount(episodes.ravel())
    finals, cut_short = episodes[rows["is_final"]], totals[episodes[ended & ~rows["is_final"]]]
    beats_them = totals[finals] > (cut_short.max() if len(cut_short) else np.inf)
    finals = finals[rows["won"][rows["is_final"]] | beats_them]
    # A slow win can be shortened, so time counts for less than it does for the agent.
    loss = 1 - discount ** (IMPATIENCE * lengths[finals])
    scores = totals[finals] - np.abs(totals[finals]) * loss
    best = np.argsort(-scores, kind="stable")[:BEST_EPISODES]
    best = best[scores[best] >= scores[best[:1]] - NEARLY_BEST * np.abs(scores[best[:1]])]
    return np.isin(episodes, finals[best]) * 1.0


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
