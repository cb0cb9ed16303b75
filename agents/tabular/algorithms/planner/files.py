"""The names under which the planner's arrays are stored, and what becomes of format 1's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_LEARNED = {
    "outcomes": "model.joint",
    "pooled outcomes": "model.pools",
    "exceptions": "model.is_exception",
    "env pairs with exceptions": "model.is_special",
    "summed monitor rewards": "model.costs",
    "typical monitor rewards": "model.typical_cost",
    "pairs per monitor pair": "model.voters",
    "visibility": "model.visibility",
    "monitor visits": "model.monitor_visits",
    "ending monitor pairs": "model.ends_episode",
    "starts": "search.starts",
}
STORED = _LEARNED | {
    "rewards by outcome": "posterior.sightings",
    "surprises by tries": "posterior.by_doubling",
    "surprises by state": "posterior.by_state",
    "surprises by action": "posterior.by_action",
    "surprises by kind": "posterior.by_kind",
    "states reached": "posterior.is_reached",
    "largest reward": "posterior.largest_reward",
    "windfalls": "posterior.windfalls",
    "discovery values": "search.values",
    "discovery searches": "search.searched_in",
    "exhausted states": "search.exhausted_in",
    "search status": "search.status",
    "state values": "plan.values",
    "spreads": "plan.spreads",
    "gains": "plan.gains",
    "headings": "plan.headings",
    "goals": "plan.is_goal",
    "scales": "plan.scales",
    "clock": "clock",
}
SCRATCH = ("model.targets", "model.chances", "model.parts", "model.part_counts", "search.queue")


def upgraded(saved: Mapping[str, Any], fresh: Mapping[str, Any]) -> Mapping[str, Any]:
    """Format 1 kept one mean per env pair, which becomes an outcome past the last state."""
    if "rewards by outcome" in saved:
        return saved
    keys = np.flatnonzero(saved["rewards seen"])
    seen, means, tries, endings, squares = (
        saved[name].ravel()[keys]
        for name in (
            "rewards seen",
            "mean rewards",
            "env visits",
            "final rewards seen",
            "summed squared rewards",
        )
    )
    deviations = np.where(
        np.isclose(squares, seen * means**2, atol=0), 0, squares - seen * means**2
    )
    past_the_last = np.full(len(keys), len(saved["rewards seen"]))
    rows = [
        keys,
        past_the_last,
        tries,
        endings,
        seen,
        means,
        deviations.clip(0),
        np.zeros(len(keys)),
    ]
    derived = {
        "rewards by outcome": np.column_stack(rows),
        "largest reward": np.abs(saved["mean rewards"]).max(keepdims=True)[0],
        "states reached": saved["env visits"].any(axis=1),
    }
    return {**fresh, **saved, **derived}
