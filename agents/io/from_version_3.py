"""Each kind of file, from format version 3 to version 4."""

from typing import Any

from agents.io.storage import Tree

_RETURNS_KEPT = 64  # by a bonus's default scale


def anywhere(tree: Any) -> Any:
    """Plug-ins lie within agents, checkpoints and each other, so every table is looked at."""
    if isinstance(tree, list):
        return list(map(anywhere, tree))
    if type(tree) is not dict:
        return tree
    tree = {key: anywhere(part) for key, part in tree.items()}
    keys = tree.keys()
    if {"class", "auto scale", "episodes"} <= keys:
        episodes = tree.pop("episodes")
        scale = {name.strip("_").replace("_", " "): one for name, one in tree["auto scale"].items()}
        tree["auto scale"] = scale | {
            "returns": episodes["finished"][-_RETURNS_KEPT:, 1],
            "running": episodes["returns"],
            "lengths": episodes["lengths"],
        }
    if {"actions seen", "range", "pace"} <= keys:  # a reward model with networks
        tree["hidden since"], tree["update credit"] = tree.pop("pace")
    if {"states", "habits", "at win"} <= keys:  # what SmtW remembers as a reward
        tree["habits"] = tree.pop("states"), tree["habits"]
    if "histories" in keys and len(keys) == 1:  # SmtW, before it remembered any of that
        tree["memoryless"] = None
    if {"absorbed", "sweep credit"} <= keys:  # the explorer of cells
        tree["acts"] = 0
    if {"learner", "history", "inputs"} <= keys:  # the neural explorer
        tree["untrained steps"] = 0
    if {"suits", "real", "bonus"} <= keys and tree["bonus"] and not tree["bonus"]["steps"]:
        tree["bonus"] = {}  # "auto" made a bonus even where it never used one
    return tree


def with_an_explorer(tree: Tree) -> Tree:
    """The schedule and the teachers start afresh."""
    return anywhere(tree | {"exploration": None})
