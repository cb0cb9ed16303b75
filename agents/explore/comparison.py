"""The one statistical test, on which both the schedule and imitation rest."""

import math

import numpy as np
import scipy

from agents.core.run_log import LENGTH, RETURN, RunLog
from agents.explore.settings import ExplorationSettings

RETURN_ROUNDING = 1e-9  # the share of a return that may be rounding error
LIKELY = 0.2  # a p-value, for where episodes are too few to ask for significance
_TRIAL_STEPS = 2_000


def recent_returns(
    log: RunLog, actor: int, settings: ExplorationSettings, fewest: int = 1, at: float = math.inf
) -> np.ndarray:
    """Of the episodes that an actor had lately finished, when the run had taken `at` steps."""
    returns, ends = log.returns(actor)
    last = int(ends.searchsorted(at, "right"))
    if not last:
        return returns[:0]
    count = last - int(ends.searchsorted((1 - settings.window) * ends[last - 1], "right"))
    return returns[:last][-min(max(count, fewest), settings.most_episodes) :]


def fewest_for(log: RunLog, settings: ExplorationSettings) -> int:
    """The episodes by which a world model's work is judged: fewer if they are long, down to 2."""
    lengths = log.episodes[-settings.most_episodes :, LENGTH]
    in_a_trial = _TRIAL_STEPS * len(lengths) / max(lengths.sum(), 1)
    return min(max(int(in_a_trial), 2), settings.fewest_episodes)


def worthwhile_gain(log: RunLog, returns: np.ndarray, settings: ExplorationSettings) -> float:
    """A share of the gap from some returns to the best that any actor has had."""
    return float(settings.least_gain * (log.episodes[:, RETURN].max() - returns.mean()))


def p_value(better: np.ndarray, other: np.ndarray) -> float:
    """How often one set of returns would lead another so far by luck, by a one-sided t-test.

    It is Welch's, but the leader's variance is at least the other's, since a lucky streak shows
    none. The degrees of freedom are the smaller set's, and a lone return borrows both from the
    other set. With nothing to go by, it is 0.5.
    """
    several = [returns for returns in (better, other) if len(returns) > 1]
    if not (several and len(better) and len(other)):
        return 0.5
    lead = better.mean() - other.mean()
    if abs(lead) <= RETURN_ROUNDING * abs(other.mean()):
        return 0.5
    spreads = [returns.var(ddof=1) for returns in several]
    variance = max(spreads) / len(better) + spreads[-1] / len(other)
    if not variance:
        return float(lead < 0)
    return float(scipy.special.stdtr(min(map(len, several)) - 1, -lead / math.sqrt(variance)))
