"""Each kind of file, from format version 3 to version 4."""

from typing import Any

import numpy as np

from agents.io.storage import Tree

_RETURNS_KEPT = 64  # by a bonus's default scale
_NOBODY, _FAR = -1, 2**61


def anywhere(tree: Any) -> Any:
    """Plug-ins lie within agents, checkpoints and each other, so every table is looked at."""
    if isinstance(tree, list):
        return list(map(anywhere, tree))
    if type(tree) is not dict:
        return tree
    tree = {key: anywhere(part) for key, part in tree.items()}
    keys = tree.keys()
    if {"class", "auto scale", "episodes"} <= keys:
        tree["auto scale"] = _auto_scale(tree["auto scale"], tree.pop("episodes"))
    if {"tables", "keys", "names keys"} <= keys:  # a tabular explorer
        tree["outcomes"] = None
    if {"actions seen", "range", "pace"} <= keys:  # a reward model with networks
        tree["hidden since"], tree["update credit"] = tree.pop("pace")
        tree["calibration"] = None
    if {"labels", "tables", "worth"} <= keys:
        return _label_book(tree)
    if {"states", "habits", "at win"} <= keys:  # what SmtW remembers as a reward
        habits = {"keys": tree["states"], "counts": tree["habits"]}
        return {"habits": habits, "routes": _routes(tree["at win"])}
    if "histories" in keys and len(keys) == 1:  # SmtW, before it remembered any of that
        tree["memoryless"] = None
    if {"absorbed", "sweep credit"} <= keys:  # the explorer of cells
        tree["acts"] = 0
    if {"learner", "history", "inputs"} <= keys:  # the neural explorer
        tree["untrained steps"] = 0
    if {"suits", "real", "bonus"} <= keys and tree["bonus"] and not tree["bonus"]["steps"]:
        tree["bonus"] = {}  # "auto" made a bonus even where it never used one
    return tree


def _auto_scale(old: Tree, episodes: Tree) -> Tree:
    """Its statistics, in the order of agents.bonuses.sizing."""
    names = "_steps", "_mean", "_mean_square", "_reward_size", "_best_reward"
    statistics, returns = [old[name] for name in names], episodes["finished"][-_RETURNS_KEPT:, 1]
    of_returns = [0.0] * 5
    if len(returns):
        mean, worst = returns.mean(), min(old["_worst_return"], returns.min())
        largest = max(np.abs(returns).max(), abs(worst), old["_best_reward"])
        of_returns = [len(returns), mean, worst, largest, (mean - worst) / (largest or 1)]
    return {
        "statistics": np.array(statistics + of_returns, float),
        "episodes": np.column_stack([episodes["returns"], episodes["lengths"]]).astype(float),
    }


def _label_book(old: Tree) -> Tree:
    """Each step had one label. What it had learned about which steps to query starts afresh."""
    (keys, labels), (pairs, are_settled) = old["tables"]
    table = [keys, np.column_stack([np.ones(len(keys)), labels])]
    return {
        "labels": old["labels"],
        "averages": {"table": table, "repeats": np.zeros(2)},
        "pairs": np.column_stack([pairs, are_settled.astype(np.int64)]),
    } | dict.fromkeys(("unanswered", "allocation", "terminations", "last steps"))


def _routes(at_win: dict[int, tuple[int, bool, np.ndarray]]) -> Tree:
    """Each env that had won keeps its history at that point."""
    finders = [slot if slot in at_win else _NOBODY for slot in range(max(at_win, default=-1) + 1)]
    return {
        "to states": None,
        "logits": None,
        "memories": None,
        "of envs": np.array([(one, _FAR, one != _NOBODY) for one in finders], np.int64),
        "so far": [],
        "at success": [(slot, memory, *rest) for slot, (*rest, memory) in at_win.items()],
    }


def with_an_explorer(tree: Tree) -> Tree:
    """The schedule and the teachers start afresh."""
    return anywhere(tree | {"exploration": None})
