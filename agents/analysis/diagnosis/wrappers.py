"""Finding the evidence in a model's or an env's stack of wrappers."""

from collections.abc import Iterable

import gymnasium as gym

from agents.analysis.diagnosis.evidence import Evidence
from agents.core.layers import layers, vector_attribute


def evidence_in(subject: object) -> list[Evidence]:
    """From the outside in. Of several envs with wrappers of their own, the first's."""
    if isinstance(subject, gym.Env):
        return _held_by(layers(subject))
    if isinstance(subject, gym.vector.VectorEnv):
        return _held_by(layers(subject)) + (vector_attribute(subject, "all_evidence") or [])
    if not any(base.__module__.startswith("stable_baselines3") for base in type(subject).__mro__):
        return evidence_in(subject.env) if hasattr(subject, "env") else []

    from stable_baselines3.common.vec_env import VecEnv

    from agents.sb3.vec_envs import vec_attribute, vec_layers
    from agents.sb3.vector_adapter import VectorEnvAdapter

    if not isinstance(subject, VecEnv):
        return _held_by([getattr(subject, "exploration", None)]) + evidence_in(
            getattr(subject, "env", None)
        )
    *_, base = stack = vec_layers(subject)
    if isinstance(base, VectorEnvAdapter):
        return _held_by(stack) + evidence_in(base.env)
    return _held_by(stack) + (vec_attribute(base, "all_evidence") or [])


def _held_by(holders: Iterable[object]) -> list[Evidence]:
    # A wrapper may pass on the attributes of what it wraps, so only its own are read.
    records = (getattr(holder, "__dict__", {}).get("evidence") for holder in holders)
    return [record for record in records if isinstance(record, Evidence)]
