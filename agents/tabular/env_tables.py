"""Finding an env's tables, checking them, and sampling from them in compiled code."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from agents.core.env_spec import EnvSpec
from agents.core.layers import attribute, is_made_by_gym, layers
from agents.core.success import is_success, threshold_of
from agents.tabular.compiling.kernels import helper

_BASES = (gym.Env, gym.Wrapper)
_ROUNDING = 1e-6
_ROW_TYPES = {
    "probability": np.float64,
    "next_state": np.int64,
    "env_reward": np.float64,
    "terminated": np.bool_,
    "monitor_reward": np.float64,
    "observed": np.bool_,
}


class EnvTables(NamedTuple):
    """Rows `offsets[p]` to `offsets[p + 1]` follow the pair `p = state * n_actions + action`."""

    n_states: int
    n_actions: int
    reward_noise_std: float
    start_states: np.ndarray
    start_probability: np.ndarray
    offsets: np.ndarray
    probability: np.ndarray
    next_state: np.ndarray
    env_reward: np.ndarray
    terminated: np.ndarray
    monitor_reward: np.ndarray
    observed: np.ndarray
    ended_by_monitor: np.ndarray
    success: np.ndarray  # by the env's `success_rule`


def find_tables(env: gym.Env) -> EnvTables | None:
    """The env's tables, unless it has none, or a wrapper or subclass may have changed the task."""
    stack, rule = list(layers(env)), attribute(env, "success_rule")
    if any(
        _steps_otherwise(layer) for layer in stack if "tables" in dir(layer) or layer is stack[-1]
    ):
        return None
    for layer in stack:
        if (tables := getattr(layer, "tables", None)) is not None:
            return _checked(EnvSpec.of(layer), lambda name: getattr(tables, name, None), rule)
        if hasattr(layer, "P") and hasattr(layer, "initial_state_distrib"):
            return _from_toy_text(layer, rule)
        if not _keeps_the_task(layer):
            break
    return None


def _steps_otherwise(layer: gym.Env) -> bool:
    """Whether `step` or `reset` replaces the one that the inherited tables describe."""
    for name in ("step", "reset"):
        owners = [vars(layer), *(vars(kind) for kind in type(layer).__mro__ if kind not in _BASES)]
        definitions = [number for number, owner in enumerate(owners) if name in owner]
        if len(definitions) > 1:
            vouching = owners[1 : definitions[0] + 1] or [vars(layer)]
            if not any(owner.get("keeps_task") or "tables" in owner for owner in vouching):
                return True
    return False


def _keeps_the_task(layer: gym.Env) -> bool:
    only_records = (wrappers.RecordEpisodeStatistics, wrappers.RecordVideo)
    return (
        is_made_by_gym(layer)
        or type(layer) in only_records
        or type(layer).__module__ == "stable_baselines3.common.monitor"
        or getattr(layer, "keeps_task", False)
    )


def _from_toy_text(env: Any, rule: str | None) -> EnvTables | None:
    if getattr(env, "fickle_passenger", False):  # Taxi's P leaves that out
        return None
    spec = EnvSpec.of(env)
    lists = [env.P[s][a] for s in range(spec.n_states) for a in range(spec.n_actions)]
    rows = [(*row, 0.0, True) for outcomes in lists for row in outcomes]
    fields = dict(zip(_ROW_TYPES, zip(*rows, strict=True), strict=True)) | {
        "offsets": np.cumsum([0, *map(len, lists)]),
        "start": env.initial_state_distrib,
        "reward_noise_std": 0.0,
    }
    return _checked(spec, fields.get, rule)


def _checked(spec: EnvSpec, field: Callable[[str], Any], rule: str | None) -> EnvTables:
    """Compiled code checks no bounds, so it gets a private copy that has been checked here."""
    rows: dict[str, np.ndarray] = {
        name: np.array(field(name), kind) for name, kind in _ROW_TYPES.items()
    }
    start, offsets = np.array(field("start"), float), np.array(field("offsets"), np.int64)
    n_rows, by_monitor = len(rows["probability"]), field("ended_by_monitor")
    rows["ended_by_monitor"] = np.array(
        np.zeros(n_rows) if by_monitor is None else by_monitor, bool
    )

    def require(holds: Any, fault: str) -> None:
        if not holds:
            raise ValueError(f"the env's tables are faulty: {fault}")

    require(start.shape == (spec.n_states,), "start needs one probability per state")
    require((start >= 0).all() and abs(start.sum() - 1) < _ROUNDING, "start must sum to 1")
    require(all(column.shape == (n_rows,) for column in rows.values()), "columns differ in length")
    require(
        offsets.shape == (spec.n_states * spec.n_actions + 1,)
        and (offsets[0], offsets[-1]) == (0, n_rows)
        and (np.diff(offsets) > 0).all(),
        "offsets must give every state and action at least one outcome",
    )
    next_state = rows["next_state"]
    require(
        ((next_state >= 0) & (next_state < spec.n_states)).all(), "a next state is out of range"
    )
    totals = np.add.reduceat(rows["probability"], offsets[:-1])
    require(
        (rows["probability"] >= 0).all() and np.allclose(totals, 1), "probabilities must sum to 1"
    )
    require(
        np.isfinite(rows["env_reward"] + rows["monitor_reward"]).all(), "a reward is not finite"
    )
    final = rows["terminated"] & ~rows["ended_by_monitor"]
    rows["success"] = is_success({}, final, final, rows["env_reward"], threshold_of(rule))
    starts = np.flatnonzero(start)
    noise = float(field("reward_noise_std"))
    return EnvTables(spec.n_states, spec.n_actions, noise, starts, start[starts], offsets, **rows)


@helper
def pick(probability: np.ndarray, first: int, last: int, uniform: float) -> int:
    """The index from `first` to `last` on which a uniform draw falls."""
    total = 0.0
    for index in range(first, last):
        total += probability[index]
        if uniform < total:
            return index
    return last
