"""Saving a model together with its plug-ins, without pickle."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from agents.core import storage
from agents.core.plugin import PlugIn
from agents.sb3.vec_bonus import VecBonus
from agents.sb3.vec_envs import vec_layers

_COUNTERS = (
    "num_timesteps",
    "_episode_num",
    "_n_updates",
    "_n_calls",
    "exploration_rate",
    "explorer_steps",
)


def save_checkpoint(model: BaseAlgorithm, path: storage.PathLike) -> None:
    """Write the networks, optimisers, counters, replay buffer, VecNormalize and all plug-ins."""
    tree = {
        "algorithm": type(model).__name__,
        "parameters": _from_torch(model.get_parameters()),
        "counters": {name: getattr(model, name) for name in _COUNTERS if hasattr(model, name)},
        "plug-ins": [plug_in.as_tree() for plug_in in _plug_ins(model)],
        "env plug-ins": _export_from_envs(model),
        "statistics": [vars(moments) for moments in _running_moments(model)],
        "buffer": None,
    }
    if (buffer := getattr(model, "replay_buffer", None)) is not None:
        rows = {name: array[: buffer.size() + 1] for name, array in _buffer_arrays(buffer)}
        tree["buffer"] = {"rows": rows, "pos": buffer.pos, "full": buffer.full}
    storage.write(path, "checkpoint", tree)


def load_checkpoint(model: BaseAlgorithm, path: storage.PathLike) -> None:
    """Fill a model that was built as the saved one was, envs and plug-ins included.

    Then go on with `model.learn(steps, reset_num_timesteps=False)`, which starts new episodes.
    """
    with storage.reading(path, "checkpoint") as tree:
        in_envs = _export_from_envs(model)
        saved = _outline(
            tree["algorithm"], tree["plug-ins"], tree["env plug-ins"], tree["statistics"]
        )
        own_trees = [{"class": type(plug_in).__name__} for plug_in in _plug_ins(model)]
        own = _outline(type(model).__name__, own_trees, in_envs, _running_moments(model))
        if saved != own:
            raise ValueError(f"it holds {saved}, but this model is {own}")
        try:
            model.set_parameters(_to_torch(tree["parameters"]))
        except RuntimeError as error:
            raise ValueError(f"its networks do not fit this model: {error}") from error
        for name in _COUNTERS:
            if name in tree["counters"]:
                setattr(model, name, tree["counters"][name])
        for plug_in, state in zip(_plug_ins(model), tree["plug-ins"], strict=True):
            plug_in.restore(path, state)
        for env, trees in enumerate(tree["env plug-ins"]):
            model.get_env().env_method("import_plug_ins", path, trees, indices=env)  # type: ignore[union-attr]
        for moments, values in zip(_running_moments(model), tree["statistics"], strict=True):
            moments.mean, moments.var, moments.count = (
                values["mean"],
                values["var"],
                values["count"],
            )
        if tree["buffer"] is not None:
            _fill_buffer(model.replay_buffer, tree["buffer"])  # type: ignore[attr-defined]
        model._last_obs = None


def _outline(algorithm: str, plug_ins: Any, in_envs: Any, statistics: Any) -> str:
    names = [tree["class"] for trees in (plug_ins, *in_envs) for tree in trees]
    return f"{algorithm} with {names + ['VecNormalize'] * bool(statistics) or 'no plug-in'}"


def _plug_ins(model: Any) -> list[PlugIn]:
    if model.get_env() is None:
        raise ValueError("the model has no env, which is where its plug-ins are")
    bonuses = [layer.bonus for layer in vec_layers(model.get_env()) if isinstance(layer, VecBonus)]
    return [*getattr(model, "plug_ins", []), *bonuses]


def _export_from_envs(model: Any) -> list[list[dict[str, Any]]]:
    venv = model.get_env()
    return venv.env_method("export_plug_ins") if venv and venv.has_attr("export_plug_ins") else []


def _running_moments(model: BaseAlgorithm) -> list[Any]:
    if (normaliser := model.get_vec_normalize_env()) is None:
        return []
    observed = vars(normaliser).get("obs_rms", {})
    return [normaliser.ret_rms, *(observed.values() if isinstance(observed, dict) else [observed])]


def _buffer_arrays(buffer: Any) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in vars(buffer).items():
        for key, array in value.items() if isinstance(value, dict) else [("", value)]:
            if isinstance(array, np.ndarray) and len(array) == buffer.buffer_size:
                yield f"{name}/{key}", array


def _fill_buffer(buffer: Any, saved: Mapping[str, Any]) -> None:
    for name, array in _buffer_arrays(buffer):
        rows = saved["rows"][name]
        room = array if saved["full"] else array[: len(rows)]
        room[:] = storage.same_shape(f"the buffer's {name}", rows, room)
    buffer.pos, buffer.full = saved["pos"] % buffer.buffer_size, saved["full"]
    last = buffer.pos - 1
    if buffer.size() and buffer.handle_timeout_termination:
        # The envs start afresh, so an n-step sum must not run on into the next episode.
        buffer.timeouts[last] = np.maximum(buffer.timeouts[last], 1 - buffer.dones[last])
        buffer.dones[last] = 1


def _from_torch(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.detach().cpu().numpy()
    if isinstance(value, dict):  # as pairs, because an optimiser's keys are integers
        return {"pairs": [[key, _from_torch(part)] for key, part in value.items()]}
    return value


def _to_torch(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return torch.tensor(value)
    return (
        {key: _to_torch(part) for key, part in value["pairs"]} if isinstance(value, dict) else value
    )
