"""Saving a model together with its plug-ins, without pickle."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import recursive_getattr

from agents.bonuses.vector import VectorBonusWrapper
from agents.core import plugin_files, storage
from agents.core.layers import layers
from agents.core.plugin import PlugIn
from agents.sb3.buffers import end_episodes
from agents.sb3.vec_bonus import VecBonus
from agents.sb3.vec_envs import vec_layers
from agents.sb3.vector_adapter import VectorEnvAdapter

_COUNTERS = (
    "num_timesteps",
    "_episode_num",
    "_n_updates",
    "_n_calls",
    "exploration_rate",
    "explorer_steps",
    "_explorer_steps_before",
)


def save_checkpoint(model: BaseAlgorithm, path: storage.PathLike) -> None:
    """Write the networks, optimisers, counters, replay buffer, VecNormalize and all plug-ins.

    Args:
        model: Any Stable-Baselines3 model, with its env.
        path: The file to write.

    Example:
        >>> from stable_baselines3 import A2C
        >>> agents.sb3.save_checkpoint(A2C("MlpPolicy", "CartPole-v1"), "run.safetensors")
    """
    imitation = getattr(model, "imitation", None)
    tree = {
        "algorithm": type(model).__name__,
        "parameters": model.get_parameters(),
        "variables": dict(_variables(model)),
        "counters": {name: getattr(model, name) for name in _COUNTERS if hasattr(model, name)},
        "plug-ins": [plug_in.as_tree() for plug_in in _plug_ins(model)],
        "vector plug-ins": [plug_in.as_tree() for plug_in in _in_vector_env(model)],
        "env plug-ins": _export_from_envs(model),
        "plug-in version": plugin_files.FORMAT.version,
        "statistics": [vars(moments) for moments in _running_moments(model)],
        "imitation": None if imitation is None else imitation.state_dict(),
        "buffer": None,
    }
    if (buffer := getattr(model, "replay_buffer", None)) is not None:
        rows = {name: array[: buffer.size() + 1] for name, array in _buffer_arrays(buffer)}
        rows = {
            name: array.tolist() if array.dtype == object else array for name, array in rows.items()
        }
        starts = getattr(buffer, "_current_ep_start", None)  # HER's
        tree["buffer"] = {"rows": rows, "pos": buffer.pos, "full": buffer.full, "starts": starts}
    storage.write(path, FORMAT, tree)


def load_checkpoint(model: BaseAlgorithm, path: storage.PathLike) -> None:
    """Fill a model from what `save_checkpoint` wrote.

    Then go on with `model.learn(steps, reset_num_timesteps=False)`, which starts new episodes.

    Args:
        model: Built as the saved one was, envs and plug-ins included.
        path: The file to read.

    Example:
        >>> from stable_baselines3 import A2C
        >>> agents.sb3.save_checkpoint(A2C("MlpPolicy", "CartPole-v1").learn(10), "run.safetensors")
        >>> model = A2C("MlpPolicy", "CartPole-v1")
        >>> agents.sb3.load_checkpoint(model, "run.safetensors")
        >>> model.num_timesteps
        10
    """
    with storage.reading(path, FORMAT) as tree:
        _require_same_build(model, tree)
        try:
            model.set_parameters(tree["parameters"])
            for name, variable in _variables(model):
                variable.data.copy_(_saved(tree["variables"], name, variable, path))
        except RuntimeError as error:
            raise ValueError(f"its networks do not fit this model: {error}") from error
        vars(model).update({n: v for n, v in tree["counters"].items() if n in _COUNTERS})
        _restore_plug_ins(model, path, tree)
        for moments, values in zip(_running_moments(model), tree["statistics"], strict=True):
            vars(moments).update({name: values[name] for name in ("mean", "var", "count")})
        if tree["imitation"] is not None:
            model.imitation.load_state_dict(tree["imitation"])  # type: ignore[attr-defined]
        if tree["buffer"] is not None:
            _fill_buffer(model.replay_buffer, tree["buffer"])  # type: ignore[attr-defined]
        model._last_obs = None


def _saved(values: Mapping[str, Any] | None, name: str, own: Any, path: storage.PathLike) -> Any:
    if values is None:
        warnings.warn(f"{path} is of a format that left out {name}", stacklevel=3)
    return own if values is None else values[name]


def _restore_plug_ins(model: Any, path: storage.PathLike, tree: Mapping[str, Any]) -> None:
    def upgraded(trees: list[Any]) -> list[Any]:
        return [plugin_files.FORMAT.upgraded(one, tree["plug-in version"]) for one in trees]

    own, saved = _plug_ins(model), tree["plug-ins"]
    if tree["vector plug-ins"] is not None:
        own, saved = own + _in_vector_env(model), saved + tree["vector plug-ins"]
    elif _in_vector_env(model):
        _saved(None, "the bonuses inside VectorEnvAdapter", None, path)
    for plug_in, state in zip(own, upgraded(saved), strict=True):
        plug_in.restore(path, state)
    for env, trees in enumerate(tree["env plug-ins"]):
        model.get_env().env_method("import_plug_ins", path, upgraded(trees), indices=env)


def _require_same_build(model: Any, tree: Mapping[str, Any]) -> None:
    def outline(algorithm: str, names: list[str], in_envs: Any, statistics: Any) -> str:
        names += [one["class"] for trees in in_envs for one in trees]
        return f"{algorithm} with {names + ['VecNormalize'] * bool(statistics) or 'no plug-in'}"

    in_vector, own = tree["vector plug-ins"], _plug_ins(model)
    own += [] if in_vector is None else _in_vector_env(model)
    names = [one["class"] for one in tree["plug-ins"] + (in_vector or [])]
    saved = outline(tree["algorithm"], names, tree["env plug-ins"], tree["statistics"])
    names = [type(plug_in).__name__ for plug_in in own]
    built = outline(type(model).__name__, names, _export_from_envs(model), _running_moments(model))
    if saved != built:
        raise ValueError(f"it holds {saved}, but this model is {built}")


def _variables(model: BaseAlgorithm) -> Iterator[tuple[str, torch.Tensor]]:
    """The tensors outside any network, such as SAC's entropy coefficient."""
    for name in model._get_torch_save_params()[1]:
        if (variable := recursive_getattr(model, name)) is not None:
            yield name, variable


def _plug_ins(model: Any) -> list[PlugIn]:
    if model.get_env() is None:
        raise ValueError("the model has no env, which is where its plug-ins are")
    bonuses = [layer.bonus for layer in vec_layers(model.get_env()) if isinstance(layer, VecBonus)]
    return [*getattr(model, "plug_ins", []), *bonuses]


def _in_vector_env(model: Any) -> list[PlugIn]:
    base = model.get_env().unwrapped
    inside = layers(base.env) if isinstance(base, VectorEnvAdapter) else ()
    return [layer.bonus for layer in inside if isinstance(layer, VectorBonusWrapper)]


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
            if isinstance(array, np.ndarray) and array.shape[:2] == buffer.rewards.shape:
                yield f"{name}/{key}", array


def _fill_buffer(buffer: Any, saved: Mapping[str, Any]) -> None:
    for name, array in _buffer_arrays(buffer):
        rows = saved["rows"][name]
        room = array if saved["full"] else array[: len(rows)]
        is_listed = array.dtype == object
        room[:] = rows if is_listed else storage.same_shape(f"the buffer's {name}", rows, room)
    buffer.pos, buffer.full = saved["pos"] % buffer.buffer_size, saved["full"]
    if saved["starts"] is not None:
        buffer._current_ep_start[:] = saved["starts"]
    end_episodes(buffer)


def _from_version_1(tree: dict[str, Any]) -> dict[str, Any]:
    """It held tensors as arrays, and a filling buffer did not keep the rewards that were seen."""

    def as_torch(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: as_torch(part) for key, part in value["pairs"]}
        return torch.tensor(value) if isinstance(value, np.ndarray) else value

    if (buffer := tree["buffer"]) is not None:
        buffer["starts"], rows = None, buffer["rows"]
        if (states := rows.get("states/")) is not None:
            is_used = (np.arange(len(states)) < buffer["pos"]) | buffer["full"]
            rows["to_fill/"] = np.broadcast_to(is_used[:, None], states.shape)
            rows |= {
                "seen_rewards/": np.zeros(states.shape),
                "observed/": np.zeros(states.shape, bool),
                "final/": np.zeros(states.shape, bool),
            }
    unknown = dict.fromkeys(["variables", "vector plug-ins", "imitation"])
    return tree | unknown | {"parameters": as_torch(tree["parameters"]), "plug-in version": 1}


FORMAT = storage.Format("checkpoint", _from_version_1)
