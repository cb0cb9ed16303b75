"""The tables of a tabular algorithm as format version 1 held them, by its fields' names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_NAMES = {
    "core.steps": "steps",
    "core.random": "random state",
    "core.q": "q",
    "core.visits": "visits",
    "core.bonus": "latest bonuses",
    "core.reward_mean": "mean rewards",
    "core.rewards_seen": "rewards seen",
    "future_counts": "long-term counts",
    "s.values": "s-functions",
    "supplies_goals": "states with goals",
    "goal": "goal",
    "monitor_rewards": "summed monitor rewards",
    "plan_expires": "next plan",
    "has_terminated": "terminating pairs",
    "monitor_mean": "mean monitor rewards",
    "monitor_visits": "monitor visits",
    "observing_q": "observing q",
    "schedule": "episode schedule",
    "model.is_exception": "exceptions",
    "model.is_special": "env pairs with exceptions",
    "model.env_visits": "env visits",
    "model.ending_mean": "mean final rewards",
    "model.ending_sightings": "final rewards seen",
    "model.reward_squares": "summed squared rewards",
    "model.sightings_wanted": "sightings wanted",
    "model.noisy_share": "noisy shares",
    "model.costs": "summed monitor rewards",
    "model.typical_cost": "typical monitor rewards",
    "model.voters": "pairs per monitor pair",
    "model.visibility": "visibility",
    "model.monitor_visits": "monitor visits",
    "model.ends_episode": "ending monitor pairs",
    "search.starts": "starts",
    "search.values": "search values",
    "search.searched_in": "search numbers",
    "search.dry_in": "exhausted searches",
    "search.counters": "search counters",
    "clock": "deadlines",
}
_LINKED_LISTS = {
    "outcomes": "outcomes",
    "model.joint": "outcomes",
    "model.pools": "pooled outcomes",
}


def tables_from_version_1(arrays: Mapping[str, Any]) -> dict[str, np.ndarray]:
    tables = {new: arrays[old] for old, new in _NAMES.items() if old in arrays}
    for old, new in _LINKED_LISTS.items():
        if f"{old}.head" in arrays:
            tables[new] = rows_of_lists(arrays[f"{old}.head"], arrays[f"{old}.entries"])
    return tables


def rows_of_lists(head: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """(key, outcome, count), oldest first, from lists of (outcome, count, link to an older one)."""
    key_of = np.full(len(entries), -1)
    keys = np.flatnonzero(head)
    at = head[keys]
    while len(keys):
        key_of[at], links = keys, entries[at, 2]
        if (links >= at).any() or (links < 0).any():
            raise ValueError("the model's lists of outcomes are tangled")
        keys, at = keys[links > 0], links[links > 0]
    return np.column_stack([key_of, entries[:, :2]])[key_of >= 0]
