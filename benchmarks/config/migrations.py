"""What the words of an earlier version of experiment file meant, in today's words."""

from typing import Any

from agents.io import storage

_FIRST_WEIGHTS = "keysdoors-5"


def _with_first_weights(plug_in: Any) -> Any:
    table = {"name": plug_in} if isinstance(plug_in, str) else plug_in
    if isinstance(table, dict) and table.get("name") == "guide":
        return table | {"guide": _with_first_weights(table.get("guide", "smtw"))}
    is_smtw = isinstance(table, dict) and table.get("name") == "smtw"
    return {"weights": _FIRST_WEIGHTS} | table if is_smtw else plug_in


def agent_from_version_1(agent: dict[str, Any]) -> dict[str, Any]:
    """PPO's explorer was in ExploreWrapper."""
    args = dict(agent["args"])
    if agent["name"] == "ppo" and "explorer" in args:
        args["wrap"] = {"explorer": args.pop("explorer")}
    return agent | {"args": args}


def _from_version_1(words: dict[str, Any]) -> dict[str, Any]:
    """Also, "smtw" meant one set of weights, whatever the env."""
    if "bonuses" in words:
        return {"bonuses": list(map(_with_first_weights, words["bonuses"]))}
    is_ours = isinstance(words["name"], str) and ":" not in words["name"]
    roles = {"bonus", "guide", "explorer"} & words["args"].keys() if is_ours else ()
    pinned = {role: _with_first_weights(words["args"][role]) for role in roles}
    return agent_from_version_1(words | {"args": words["args"] | pinned})


# Each migration takes an agent's name and arguments, once rules have applied, or a study's bonuses.
FORMAT = storage.Format("experiment", _from_version_1)
VERSION = FORMAT.version
