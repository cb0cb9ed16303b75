"""Each kind of file, from format version 1 to version 2."""

from typing import Any

import numpy as np

from agents.core import checks
from agents.io.storage import Tree
from agents.io.tables_of_version_1 import tables_from_version_1


def plug_in(tree: Tree) -> Tree:
    """It named no module, and some plug-ins kept in their state what the base now keeps."""
    for packed in tree["settings"].values():
        if "plug-in" in packed:
            packed["plug-in"] = plug_in(packed["plug-in"])
    name, state, examples = tree["class"], tree.get("state", {}), {}
    if name == "RNDBonus" and "waiting" in state:
        examples = {"inputs": state.pop("waiting")}
    if name in ("TableRewardModel", "NetworkRewardModel"):
        tree |= {"lowest": state.pop("lowest", 0.0), "has_learned": "state" in tree}
    if name == "NetworkRewardModel" and state:  # it kept endings among the other rewards
        state["endings"] = {
            "inputs": state["arrays"]["inputs"][:0],
            "actions": np.zeros(0, np.int64),
            "sums": np.zeros((0, 2)),
        }
    if name in ("DirectedExplorer", "PlannerExplorer") and "arrays" in state:
        state["tables"] = tables_from_version_1(state.pop("arrays"))
    if name == "GuideExplorer" and "counts" in state:
        state["record"] = dict(zip(("wins", "length"), map(int, state["counts"]), strict=False))
    return tree | {"module": None, "examples": examples}


def agent(tree: Tree) -> Tree:
    """It mirrored the algorithm's fields, scratch arrays included."""
    for role in ("bonus", "guide"):
        tree[role] = tree[role] and plug_in(tree[role])
    if tree["guide"]:
        tree["guide"]["trust"] = dict.fromkeys(
            ("lapses", "rest", "steps_without_win", "repeated_wins"), 0
        ) | {"since_news": []}
    tables = tables_from_version_1(tree.pop("arrays"))
    return tree | {"tables": tables, "rollout": tree.pop("episode"), "tie_breaker": None}


def checkpoint(tree: Tree) -> Tree:
    """It held tensors as arrays, and a filling buffer did not keep the rewards that were seen."""
    torch = checks.import_extra("torch", "deep")

    def as_torch(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: as_torch(part) for key, part in value["pairs"]}
        return torch.tensor(value) if isinstance(value, np.ndarray) else value

    if (buffer := tree["buffer"]) is not None:
        buffer["starts"], rows = None, buffer["rows"]
        if (states := rows.get("states/")) is not None:
            is_used = (np.arange(len(states)) < buffer["pos"]) | buffer["full"]
            rows["to_fill/"] = np.broadcast_to(is_used[:, None], states.shape)
            rows["seen_rewards/"] = np.zeros(states.shape)
            rows["observed/"] = rows["final/"] = np.zeros(states.shape, bool)
    return (
        tree
        | dict.fromkeys(["variables", "vector plug-ins"])
        | {
            "parameters": as_torch(tree["parameters"]),
            "plug-ins": list(map(plug_in, tree["plug-ins"])),
            "env plug-ins": [list(map(plug_in, trees)) for trees in tree["env plug-ins"]],
        }
    )
