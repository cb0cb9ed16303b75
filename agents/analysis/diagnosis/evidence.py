"""What `diagnose` reads from the run logs, and the form of what it finds."""

from typing import NamedTuple

import numpy as np

from agents.core.features import Features
from agents.core.run_log import RunLog

LATEST = 0.25  # of the run


class Finding(NamedTuple):
    kind: str
    verdict: str
    evidence: str
    advice: str
    figures: dict[str, float]


def places(log: RunLog) -> np.ndarray:
    """Where each sampled step led, as numbers."""
    spec, sample = log.spec, log.sample
    seen = spec.env_observation(sample["next_observations"], sample["next_states"])
    return Features(spec.env_observation_space)(seen).astype(float)


def follow_from_actions(log: RunLog, since: float = 0) -> bool:
    """Whether the rewards seen since that share of the run are constant, or a cost of acting."""
    sample, codec = log.sample, log.spec.actions
    seen = sample["observed"] & (sample["step"] >= since * log.steps_seen)
    rewards = sample["rewards"][seen]
    if len(np.unique(rewards)) < 2 or not codec.has_numbers:
        return len(np.unique(rewards)) < 2
    actions = codec.features(sample["actions"][seen]).astype(float).clip(-1, 1)
    inputs = np.column_stack([actions, actions**2, np.abs(actions), np.ones(len(actions))])
    costs = inputs @ np.linalg.lstsq(inputs, rewards)[0]
    return bool(np.var(rewards - costs) < 0.01 * rewards.var())


def remedy(uses: set[str]) -> str:
    """For too little exploration: the first that the run does not have."""
    if "guide" in uses:
        return "Train for longer, or give the guide better demonstrations."
    if "explorer" in uses:
        return "Train for longer, or give the explorer a demonstration, as a guide."
    return "Try with_explorer, or train for longer."
