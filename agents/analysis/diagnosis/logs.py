"""Finding the run logs in a model's or an env's stack of wrappers."""

from collections.abc import Iterable

import gymnasium as gym

from agents.core.layers import layers, vector_attribute
from agents.core.run_log import RunLog


def logs_in(subject: object) -> list[RunLog]:
    """From the outside in. Of several envs with wrappers of their own, the first's."""
    if isinstance(subject, gym.Env):
        return _held_by(layers(subject))
    if isinstance(subject, gym.vector.VectorEnv):
        return _held_by(layers(subject)) + (vector_attribute(subject, "run_logs") or [])
    if not any(base.__module__.startswith("stable_baselines3") for base in type(subject).__mro__):
        return logs_in(subject.env) if hasattr(subject, "env") else []

    from stable_baselines3.common.vec_env import VecEnv

    from agents.sb3.vec_envs import vec_attribute, vec_layers
    from agents.sb3.vector_adapter import VectorEnvAdapter

    if not isinstance(subject, VecEnv):
        own = [subject.exploration.log] if hasattr(subject, "exploration") else []
        return own + logs_in(getattr(subject, "env", None))
    *_, base = stack = vec_layers(subject)
    if isinstance(base, VectorEnvAdapter):
        return _held_by(stack) + logs_in(base.env)
    return _held_by(stack) + (vec_attribute(base, "run_logs") or [])


def _held_by(holders: Iterable[object]) -> list[RunLog]:
    # A wrapper may pass on the attributes of what it wraps, so only its own are read.
    records = (getattr(holder, "__dict__", {}).get("run_log") for holder in holders)
    return [record for record in records if isinstance(record, RunLog)]
