"""Saving a model together with its plug-ins, without pickle."""

import copy
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import BaseBuffer
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.save_util import recursive_getattr

from agents.core import checks
from agents.core.layers import layers
from agents.io import formats, records, storage
from agents.io.storage import PathLike, Tree
from agents.plugin import PlugIn
from agents.sb3.buffers import end_episodes
from agents.sb3.exploring import Exploring
from agents.sb3.vec_bonus import VecBonus
from agents.sb3.vec_envs import has_method, vec_layers
from agents.sb3.vector_adapter import VectorEnvAdapter

_COUNTERS = (
    "num_timesteps",
    "_episode_num",
    "_n_updates",
    "_n_calls",
    "exploration_rate",
    "explorer_steps",
)


def save_checkpoint(model: BaseAlgorithm, path: PathLike) -> None:
    """Write the networks, optimisers, counters, replay buffer, VecNormalize and all plug-ins.

    Args:
        model: Any Stable-Baselines3 model, with its env.
        path: The file to write.

    Example:
        >>> from stable_baselines3 import A2C
        >>> agents.sb3.save_checkpoint(A2C("MlpPolicy", "CartPole-v1"), "run.safetensors")
    """
    buffer = getattr(model, "replay_buffer", None)
    tree = _as_tree(model) | {"buffer": None if buffer is None else _buffer_as_tree(buffer)}
    storage.write(path, formats.CHECKPOINT, tree)


def load_checkpoint(model: BaseAlgorithm, path: PathLike) -> None:
    """Fill a model from what `save_checkpoint` wrote.

    Then go on with `model.learn(steps, reset_num_timesteps=False)`, which starts new episodes.
    If the file does not fit, the model is left as it was.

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
    before = copy.deepcopy(_as_tree(model))
    with storage.reading(path, formats.CHECKPOINT) as tree:
        for part, what in (
            ("variables", "the tensors outside its networks"),
            ("vector plug-ins", "the bonuses inside VectorEnvAdapter"),
        ):
            if tree[part] is None and before[part]:
                warnings.warn(f"{path} is of a format that left out {what}", stacklevel=2)
            tree[part] = before[part] if tree[part] is None else tree[part]
        if _outline(tree) != _outline(before):
            raise ValueError(f"it holds {_outline(tree)}, but this model is {_outline(before)}")
        try:
            _restore(model, path, tree)
            if tree["buffer"] is not None:
                _fill_buffer(model.replay_buffer, tree["buffer"])  # type: ignore[attr-defined]
        except BaseException:
            _restore(model, path, before)
            raise
    model._last_obs = None


def _as_tree(model: BaseAlgorithm) -> Tree:
    if (venv := model.get_env()) is None:
        raise ValueError("the model has no env, which is where its plug-ins are")
    own, in_vector_env = _plug_ins(model)
    return {
        "algorithm": type(model).__name__,
        "parameters": model.get_parameters(),
        "variables": {name: variable.detach() for name, variable in _variables(model)},
        "counters": {name: getattr(model, name) for name in _COUNTERS if hasattr(model, name)},
        "plug-ins": [plug_in.as_tree() for plug_in in own],
        "vector plug-ins": [plug_in.as_tree() for plug_in in in_vector_env],
        "env plug-ins": venv.env_method("export_plug_ins")
        if has_method(venv, "export_plug_ins")
        else [],
        "statistics": [vars(moments) for moments in _running_moments(model)],
        "exploration": model.exploration.state_dict() if isinstance(model, Exploring) else None,
    }


def _outline(tree: Tree) -> str:
    groups = tree["plug-ins"], tree["vector plug-ins"], *tree["env plug-ins"]
    names = [one["class"] for group in groups for one in group] + ["VecNormalize"] * bool(
        tree["statistics"]
    )
    return f"{tree['algorithm']} with {names or 'no plug-in'}"


def _restore(model: Any, path: PathLike, tree: Tree) -> None:
    try:
        model.set_parameters(tree["parameters"])
        for name, variable in _variables(model):
            variable.data.copy_(tree["variables"][name])
    except RuntimeError as error:
        raise ValueError(f"its networks do not fit this model: {error}") from error
    vars(model).update({n: v for n, v in tree["counters"].items() if n in _COUNTERS})
    own, in_vector_env = _plug_ins(model)
    for plug_in, state in zip(
        own + in_vector_env, tree["plug-ins"] + tree["vector plug-ins"], strict=True
    ):
        plug_in.restore(path, state)
    for env, trees in enumerate(tree["env plug-ins"]):
        model.get_env().env_method("set_wrapper_attr", "trees_to_import", trees, indices=env)
    if tree["env plug-ins"] and any(faults := model.get_env().env_method("import_plug_ins")):
        raise ValueError(next(filter(None, faults)))
    for moments, values in zip(_running_moments(model), tree["statistics"], strict=True):
        vars(moments).update({name: values[name] for name in ("mean", "var", "count")})
    if isinstance(model, Exploring):
        model.resume_exploring(tree["exploration"])


def _variables(model: BaseAlgorithm) -> Iterator[tuple[str, torch.Tensor]]:
    """The tensors outside any network, such as SAC's entropy coefficient."""
    for name in model._get_torch_save_params()[1]:
        if (variable := recursive_getattr(model, name)) is not None:
            yield name, variable


def _plug_ins(model: Any) -> tuple[list[PlugIn], list[PlugIn]]:
    """Those of the model and its VecEnv, and those in a Gymnasium vector env beneath."""
    venvs = vec_layers(model.get_env())
    bonuses = [layer.bonus for layer in venvs if isinstance(layer, VecBonus)]
    inside = layers(venvs[-1].env) if isinstance(venvs[-1], VectorEnvAdapter) else ()
    in_vector_env = [plug_in for layer in inside for plug_in in vars(layer).get("plug_ins", ())]
    return [*getattr(model, "plug_ins", []), *bonuses], in_vector_env


def _running_moments(model: BaseAlgorithm) -> list[RunningMeanStd]:
    if (normaliser := model.get_vec_normalize_env()) is None:
        return []
    observed = vars(normaliser).get("obs_rms", {})
    return [normaliser.ret_rms, *(observed.values() if isinstance(observed, dict) else [observed])]


def _buffer_arrays(buffer: Any) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in vars(buffer).items():
        for key, array in value.items() if isinstance(value, dict) else [("", value)]:
            if isinstance(array, np.ndarray) and array.shape[:2] == buffer.rewards.shape:
                yield f"{name}/{key}", array


def _buffer_as_tree(buffer: BaseBuffer) -> Tree:
    rows = {name: array[: buffer.size() + 1] for name, array in _buffer_arrays(buffer)}
    infos = {
        n: records.as_columns(array.flat) for n, array in rows.items() if array.dtype == object
    }
    starts = getattr(buffer, "_current_ep_start", None)  # HER's, as are the infos
    return {"rows": rows | infos, "pos": buffer.pos, "full": buffer.full, "starts": starts}


def _fill_buffer(buffer: Any, saved: Tree) -> None:
    """It is too large to keep a copy of, so all is checked before any is written."""
    size = len(saved["rows"]["rewards/"])
    filled = []
    for name, array in _buffer_arrays(buffer):
        room, rows = array if saved["full"] else array[:size], saved["rows"][name]
        if array.dtype == object:
            rows = records.from_columns(rows, room.size).reshape(room.shape)
        filled.append((room, checks.same_shape(f"the buffer's {name}", rows, room)))
    for room, rows in filled:
        room[:] = rows
    buffer.pos = saved["pos"] % buffer.buffer_size
    buffer.full = saved["full"]
    if saved["starts"] is not None:
        buffer._current_ep_start[:] = saved["starts"]
    end_episodes(buffer)
