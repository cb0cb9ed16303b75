"""Each kind of file, from format version 2 to version 3.

A plug-in is given the settings under which today's class does what it did when it was saved.
"""

import re
from collections.abc import Callable
from itertools import chain

import numpy as np
from gymnasium import spaces

from agents.io.plug_ins import ancestors
from agents.io.records import as_columns
from agents.io.spaces import space_as_tree
from agents.io.storage import Tree
from agents.networks import DENSE_STACKS

_MAY_BE_STACKS = re.compile(r"shape (None|\((\d+, ){3}\d+\))")  # in an env's outline
_SHARED = -1  # in place of the slot of a count that was not episodic
_NETWORK_BONUSES = (
    "DisagreementBonus",
    "E3BBonus",
    "ETDBonus",
    "ICMBonus",
    "NGUBonus",
    "NovelDBonus",
    "RE3Bonus",
    "RIDEBonus",
)
_SCALES = dict.fromkeys(("HashBonus", *_NETWORK_BONUSES), 0.001) | {"E3BBonus": 0.005}
_SETTINGS: dict[str, Tree] = {
    **{
        name: {"noise_gate": False}
        for name in ("CountBonus", "HashBonus", "RNDBonus", *_NETWORK_BONUSES)
    },
    "DisagreementBonus": {"noise_gate": False, "layer_norm": True},
    "RE3Bonus": {"noise_gate": False, "average": False},
    "NetworkRewardModel": {"reads_next": False},
    "EnsembleRewardModel": {"reads_next": False},
}
_HEADS = {
    "first": "weights.0",
    "second": "weights.1",
    "first_bias": "biases.0",
    "second_bias": "biases.1",
}


def agent(tree: Tree) -> Tree:
    for role in ("bonus", "guide"):
        tree[role] = tree[role] and plug_in(tree[role])
    if tree["guide"]:
        tree["guide"]["trust"]["since_news"] = [
            pair for _, pair in tree["guide"]["trust"]["since_news"]
        ]
    return tree


def demonstrations(tree: Tree) -> Tree:
    return tree | {"action_space": space_as_tree(spaces.Discrete(int(tree["n_actions"])))}


def exploration(tree: Tree) -> Tree:
    """The steps that it kept to imitate are left behind, since the teachers start afresh."""
    return {"plug-ins": list(map(plug_in, tree["plug-ins"])), "exploration": None}


def checkpoint(tree: Tree) -> Tree:
    rows = tree["buffer"]["rows"] if tree["buffer"] else {}
    rows |= {
        name: as_columns(chain(*infos)) for name, infos in rows.items() if isinstance(infos, list)
    }
    if "states/" in rows:
        rows["next_states/"] = np.zeros_like(rows["states/"])
    in_vector_env = tree["vector plug-ins"]
    return (
        tree
        | exploration(tree)
        | {
            "vector plug-ins": in_vector_env and list(map(plug_in, in_vector_env)),
            "env plug-ins": [list(map(plug_in, trees)) for trees in tree["env plug-ins"]],
        }
    )


def plug_in(tree: Tree) -> Tree:
    name, settings, state = tree["class"], tree["settings"], tree.get("state")
    for packed in settings.values():
        if "plug-in" in packed:
            packed["plug-in"] = plug_in(packed["plug-in"])
    is_ours = tree["module"] in ("agents", None)
    _set(tree, **_SETTINGS.get(name, {}) if is_ours else {})
    if name == "RNDBonus" and is_ours:
        _rnd_settings(tree)
    # A user's subclass has the state of its base, so each kind is known by its keys.
    keys = state.keys() if isinstance(state, dict) else set()
    has_networks = {"networks", "inputs", "random"} <= keys
    encoder = settings.get("encoder", {"value": None} if has_networks else {})
    had_default = encoder in ({"value": None}, {"value": "auto"})
    if (
        had_default
        and (has_networks or "actions seen" in keys)
        and _MAY_BE_STACKS.search(tree["env"])
    ):
        _set(tree, encoder=DENSE_STACKS)
    if "steps" in tree:  # a bonus
        scale = _SCALES.get(name, 1.0) if is_ours else 0.001 if has_networks else 1.0
        tree |= {
            "usual scale": scale,
            "its class may overrule": not is_ours or name == "_Combined",
            "frozen": tree.get("frozen", False),
        }
        if "scaler" in tree:
            tree["scaler"]["moments"] = _moments(tree["scaler"]["moments"][:, 0])
    for wanted, migrate in _STATES:
        if wanted <= keys:
            tree["state"] = migrate(tree["state"], tree)
            break
    if keys and "CountBonus" in ({name} if is_ours else ancestors(name)):
        tree["state"] |= _counts(tree["state"]["counts"])
    if keys and name == "_Combined":
        tree["state"]["parts"] = list(map(plug_in, tree["state"]["parts"]))
    return tree


def _set(tree: Tree, **settings: object) -> None:
    tree["settings"] |= {name: {"value": value} for name, value in settings.items()}


def _moments(sums: np.ndarray) -> Tree:
    """From the sums of 1, x and x²."""
    count = float(np.ravel(sums[0])[0])
    mean, mean_square = sums[1:] / max(count, 1)
    variance = mean_square - mean**2
    return {
        "count": count,
        "mean": np.asarray(mean),
        "var": np.asarray(variance * (variance > 1e-13 * mean_square)),
    }


def _scaler(sums: np.ndarray | None) -> Tree:
    return {"active": sums is not None, "constant unit": 1.0} | (
        {} if sums is None else _moments(sums)
    )


def _renamed(weights: Tree, within: str) -> Tree:
    """An ensemble's layers have the names of any other dense network's."""
    pattern = re.compile(rf"^({within}\.)({'|'.join(_HEADS)})$")
    return {
        pattern.sub(lambda found: found[1] + _HEADS[found[2]], name): one
        for name, one in weights.items()
    }


def _rnd_settings(tree: Tree) -> None:
    """With an encoder or a device, RND was another algorithm, with other defaults."""
    given = {name: packed.get("value", packed) for name, packed in tree["settings"].items()}
    used_torch = given.get("encoder") is not None or given.get("device", "cpu") != "cpu"
    _set(tree, features=given.get("features") or (64 if used_torch else 32))
    if used_torch:
        _set(
            tree,
            scaling=given.get("scaling") or "std",
            **{} if given.get("encoder") else {"encoder": "auto"},
        )


def _network_bonus(state: Tree, tree: Tree) -> Tree:
    sums, waiting = state["inputs"], tree["examples"]
    state["inputs"] = _scaler(sums if sums.shape[1] > 1 or sums.any() else None)
    if tree["class"] == "RNDBonus":
        if waiting:
            tree["examples"] = {
                "inputs": waiting["next_observations"].reshape(len(waiting["actions"]), -1)
            }
        for role in ("predictor", "target"):
            weights = {
                n.removeprefix(f"gap.{role}."): one
                for n, one in state["networks"].items()
                if n.startswith(f"gap.{role}.")
            }
            state[role] = {
                "network": weights,
                "optimiser": state["optimiser"] if role == "predictor" else None,
                "updates": 0,
            }
        return state | {"errors": _moments(np.zeros(3))}
    if "actions" in waiting and waiting["actions"].dtype == bool:  # one-hot
        waiting["actions"] = waiting["actions"].argmax(axis=1)[:, None]
    moments = {
        name: _moments(state.get(name, np.zeros((3, 1)))[:, 0]) for name in ("distances", "errors")
    }
    # Counts were of the episode under way, which a load ends, by hashes that are no longer used.
    return (
        state
        | moments
        | {"networks": _renamed(state["networks"], "ahead"), "counts": {}, "scales actions": False}
    )


def _counts(counts: np.ndarray) -> Tree:
    slots, rows = counts[:, 0], counts[:, 1:]
    episodes = {slot: rows[slots == slot] for slot in set(slots.tolist()) - {_SHARED}}
    return {
        "counts": rows[slots == _SHARED],
        "episodes": episodes,
        "cells": None,
        "hashes values": True,
    }


def _cells(state: Tree, tree: Tree) -> Tree:
    columns = state["history"]["columns"]
    if columns:
        facts = dict(
            zip(
                ("monitor_before", "choice", "monitor_after", "observed", "final", "terminated"),
                columns.pop("facts").T.astype(np.int64),
                strict=True,
            )
        )
        columns |= facts | {name: facts[name] > 0 for name in ("observed", "final", "terminated")}
    latest = {slot: course["latest"] for slot, course in state["courses"].items()}
    cells = {
        "partition": state["partition"],
        "history": state["history"],
        "latest": latest,
        "next fit": state["schedule"][0],
    }
    return state | {
        "cells": cells,
        "keys": state["cells"],
        "absorbed": state["history"]["added"],
        "sweep credit": state["schedule"][1],
    }


def _successor_network(state: Tree, tree: Tree) -> Tree:
    if columns := state["history"]["columns"]:
        columns["choice"] = columns.pop("item")
    return state | {"inputs": _scaler(state["moments"])}


def _guide(state: Tree, tree: Tree) -> Tree:
    record = state["record"]
    return state | {
        "successes": record["wins"],
        "has found": record["wins"] > 0,
        "length": record.get("length", 1),
        "beyond": None,
    }


def _rare(places: np.ndarray, outputs: np.ndarray, sums: np.ndarray) -> Tree:
    bounds = np.array([places.min(axis=0), places.max(axis=0)]) if len(places) else places
    return {
        "places": places,
        "kinds": 2 * outputs + 1,
        "sums": sums,
        "rivals": places,
        "has rival": np.zeros(len(places), bool),
        "bounds": bounds,
    }


def _reward_network(state: Tree, tree: Tree) -> Tree:
    arrays, endings, rewards = (
        state["arrays"],
        state["endings"],
        _moments(state["moments"][1][:, 0]),
    )
    added = int(arrays["seen"].sum())
    columns = {
        "place": arrays["inputs"],
        "kind": 2 * arrays["actions"],
        "reward": arrays["rewards"][:, 0],
    }
    return state | {
        "history": {
            "limit": len(arrays["actions"]),
            "added": added,
            "columns": {n: one[:added] for n, one in columns.items() if added},
        },
        "rare": _rare(endings["inputs"], endings["actions"], endings["sums"]),
        "inputs": _scaler(state["moments"][0]),
        "scale": np.array([rewards["mean"], rewards["var"] ** 0.5 or 1.0]),
        "actions seen": arrays["seen"] > 0,
        "range": arrays["range"] if added else [],
        "pace": [0, 0.0],
    }


def _ensemble(state: Tree, tree: Tree) -> Tree:
    if columns := state["history"]["columns"]:
        extras = columns.pop("extras").astype(np.float32)
        columns |= {"kind": 2 * columns.pop("output") + (extras[:, 0] > 0), "action": extras[:, 1:]}
    return (
        state
        | dict.fromkeys(("observation", "change", "action"), _scaler(None))
        | {
            "network": _renamed(state["network"], r"heads\.\d"),
            "rare": _rare(np.zeros(0), np.zeros(0, np.int64), np.zeros(0)),
            "range": state["range"] or [],
            "pace": [0, 0.0],
        }
    )


_STATES: list[tuple[set[str], Callable[[Tree, Tree], Tree]]] = [
    ({"networks", "inputs", "random"}, _network_bonus),
    (
        {"target", "predictor", "inputs", "errors"},
        lambda state, _: (
            state | {"inputs": _scaler(state["inputs"]), "errors": _moments(state["errors"][:, 0])}
        ),
    ),
    (
        {"counts", "moments"},
        lambda state, _: (
            state
            | {
                "inputs": _scaler(state["moments"]),
                "scales at once": False,
                "is fitted": bool(state["moments"].any()),
            }
        ),
    ),
    ({"guide", "record", "random"}, _guide),
    ({"tables", "keys"}, lambda state, _: state | {"names keys": False}),
    ({"partition", "graph", "courses"}, _cells),
    ({"learner", "history", "pursuits"}, _successor_network),
    ({"arrays", "endings", "network"}, _reward_network),
    ({"network", "history", "actions seen"}, _ensemble),
]
