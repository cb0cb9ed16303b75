"""Steering back to a demonstration, since its actions alone do not correct a drift from it."""

import numpy as np
import scipy

MOST_FEATURES = 64
STEPS_PER_WEIGHT = 4  # that a model of the dynamics needs
EXPLAINED = 0.5  # of the variance of the changes, below which that model is not used
DISCOUNT = 0.99  # which also leaves the regulator a solution where some number cannot be steered


def feedback_gains(before: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The change of action for each unit that a feature falls short, as (features, actions).

    They are a linear-quadratic regulator's, for a linear model of the demonstrated steps, in which
    a deviation of any feature or action costs the same. They are 0 where no such model holds.
    """
    gains = np.zeros((before.shape[1], actions.shape[1]))
    varies = np.ptp(after - before, axis=0) > 0
    both = np.hstack([before[:, varies], actions]).astype(float)
    units, size = both.std(axis=0), int(varies.sum())
    if not (
        0 < size <= MOST_FEATURES and units.all() and len(both) >= STEPS_PER_WEIGHT * len(units)
    ):
        return gains
    inputs = (both - both.mean(axis=0)) / units
    changes = (after - before)[:, varies] / units[:size]
    changes -= changes.mean(axis=0)
    weights = np.linalg.lstsq(inputs, changes)[0]
    if ((changes - inputs @ weights).var(axis=0) / changes.var(axis=0)).mean() > 1 - EXPLAINED:
        return gains
    a, b = DISCOUNT**0.5 * (np.eye(size) + weights[:size].T), DISCOUNT**0.5 * weights[size:].T
    effort = np.eye(actions.shape[1])
    try:
        costs = scipy.linalg.solve_discrete_are(a, b, np.eye(size), effort)
    except np.linalg.LinAlgError:
        return gains
    regulator = np.linalg.solve(effort + b.T @ costs @ b, b.T @ costs @ a)
    gains[varies] = regulator.T / units[:size, None] * units[size:]
    return gains
