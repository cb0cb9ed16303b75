"""A teacher for states that repeat: the best policy for the outcomes counted in the run log."""

import numpy as np
import scipy

from agents.core.actions import MOST_CHOICES
from agents.core.indices import env_part
from agents.core.run_log import RunLog
from agents.explore.policy import Situations
from agents.explore.settings import ExplorationSettings

_SWEEPS = 500  # of value iteration, at most
_MOST_PAIRS = 2**22


class Plan:
    """Luck is averaged out of it. In a state that it has never acted in, it acts at random."""

    def __init__(
        self, log: RunLog, keys: np.ndarray, discount: float, rng: np.random.Generator
    ) -> None:
        self._log, self._keys, self._rng = log, keys, rng
        self._choices = _best_choices(log, keys, discount)

    def act(self, situations: Situations) -> np.ndarray:
        codec = self._log.spec.actions
        states = _find(self._keys, self._log.keys(situations.observations, situations.states)[0])
        choices = self._choices[states]
        if unknown := np.count_nonzero(states < 0):
            choices[states < 0] = self._rng.integers(codec.choices, size=unknown)
        return codec.of_choices(choices)


def plan_from(log: RunLog, settings: ExplorationSettings, rng: np.random.Generator) -> Plan | None:
    """None if the states are too many, or too seldom met again, to plan over."""
    ordered, choices = np.sort(log.history["key"]), log.spec.actions.choices
    keys = ordered[np.diff(ordered, prepend=~ordered[:1]) != 0]
    repeat = (log.spec.n_states and settings.repeating) or len(keys) < settings.repeating * len(
        ordered
    )
    fits = choices <= MOST_CHOICES and len(keys) * choices <= _MOST_PAIRS
    return Plan(log, keys, settings.discount, rng) if repeat and fits else None


def _best_choices(log: RunLog, keys: np.ndarray, discount: float) -> np.ndarray:
    """By value iteration, over the state-action pairs that have been tried."""
    steps, codec = log.history, log.spec.actions
    choices = codec.nearest_choices(steps["action"])
    states, reached = _find(keys, steps["key"]), _find(keys, steps["next_key"])
    pairs, size = states * codec.choices + choices, len(keys) * codec.choices
    env_keys = np.zeros_like(keys)
    env_keys[states] = steps["env_key"]
    env_states = np.unique(env_keys, return_inverse=True)[1][states]
    env_pairs = env_states * codec.env_choices + env_part(choices, codec.monitor_choices)
    seen = _mean_seen(2 * env_pairs + steps["final"], steps["seen_reward"], steps["observed"])
    tries = np.bincount(pairs, minlength=size)
    weights = 1 / tries[pairs]
    totals = np.bincount(pairs, (seen + steps["monitor_reward"]) * weights, size)
    rewards = np.where(tries > 0, totals, -np.inf)
    # A step that was cut short may lead to a state never acted in, which counts as staying.
    reached = np.where(reached >= 0, reached, states)
    chances = scipy.sparse.csr_array(
        (weights * ~steps["terminated"], (pairs, reached)), shape=(size, len(keys))
    )
    values = np.zeros(len(keys))
    for _ in range(_SWEEPS):
        q = (rewards + discount * (chances @ values)).reshape(len(keys), -1)
        values, earlier = q.max(axis=1), values
        if np.array_equal(values, earlier):
            break
    return q.argmax(axis=1)


def _find(ordered: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Where each key lies, or −1."""
    places = np.minimum(ordered.searchsorted(keys), len(ordered) - 1)
    return np.where(ordered[places] == keys, places, -1)


def _mean_seen(kinds: np.ndarray, rewards: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The mean reward seen in steps of each one's kind; or else the lowest, and at most 0."""
    seen = np.bincount(kinds, observed)
    means = np.where(seen > 0, np.bincount(kinds, rewards) / seen.clip(1), rewards.min(initial=0))
    return means[kinds]
