"""Looking through an env's wrappers, and into a vector env."""

from collections.abc import Iterator, Mapping
from itertools import compress, repeat
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

_MADE_BY_GYM = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)


def layers(env: Any) -> Iterator[Any]:
    """The wrappers of an env or a vector env from the outside in, then the env itself."""
    while isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        yield env
        env = env.env
    yield env


def vector_layers(env: VectorEnv) -> list[Any]:
    """Those of a vector env, and then of its first single env where that is in this process."""
    *outer, base = layers(env)
    return [*outer, *layers(base.envs[0] if isinstance(base, SyncVectorEnv) else base)]


def is_made_by_gym(layer: gym.Env) -> bool:
    """Whether it steps and resets as one of the wrappers that `gym.make` adds."""
    kind = type(layer)
    return any((kind.step, kind.reset) == (made.step, made.reset) for made in _MADE_BY_GYM)


def ask_for_states(env: gym.Env) -> None:
    """Have a monitored env put its state in `info`, where no observation wrapper can change it."""
    if isinstance(env, gym.Env) and (report_states := attribute(env, "report_states")):
        report_states()


def attribute(env: gym.Env, name: str) -> Any:
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None


def vector_attribute(env: VectorEnv, name: str) -> Any:
    """An attribute of the first env, or None."""
    *wrappers, base = layers(env)
    if hiders := [wrapper for wrapper in wrappers if name in vars(type(wrapper))]:
        return getattr(hiders[0], name)
    if not hasattr(base, "call"):
        return getattr(base, name, None)
    # Asking a worker for an attribute that it lacks would kill it.
    is_there = base.call("has_wrapper_attr", name)[0]
    return base.call("get_wrapper_attr", name)[0] if is_there else None


def autoreset_mode(env: VectorEnv) -> AutoresetMode:
    """Gymnasium's own vector envs may share one `metadata`, so an attribute is believed first."""
    declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    return AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared))


def time_limit(env: gym.Env) -> int | None:
    limits = (layer for layer in layers(env) if isinstance(layer, wrappers.TimeLimit))
    return min((limit._max_episode_steps for limit in limits), default=None)


def info_of_each(infos: Mapping[str, Any], n_envs: int) -> list[dict[str, Any]]:
    """Each env's part of a vector env's infos. An entry with no mask belongs to every env."""
    each: list[dict[str, Any]] = [{} for _ in range(n_envs)]
    for key, values in infos.items():
        if (key.startswith("_") and key[1:] in infos) or not hasattr(values, "__len__"):
            continue
        rows = info_of_each(values, n_envs) if isinstance(values, dict) else values
        for env in compress(range(n_envs), infos.get(f"_{key}", repeat(True))):
            each[env][key] = rows[env]
    return each


def with_masks(entries: Mapping[str, np.ndarray], present: np.ndarray) -> dict[str, np.ndarray]:
    """As Gymnasium batches infos."""
    return {**entries, **{f"_{key}": present for key in entries}}


def with_entries(
    infos: dict[str, Any], entries: Mapping[str, np.ndarray], ended: np.ndarray
) -> dict[str, Any]:
    """A vector env's infos with entries about this step, also where its last info is kept apart."""
    infos = infos | with_masks(entries, np.ones(len(ended), bool))
    if "final_info" in infos:
        masked = {key: (values.T * ended).T for key, values in entries.items()}
        infos["final_info"] = infos["final_info"] | with_masks(masked, ended)
    return infos
