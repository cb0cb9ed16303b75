"""Resetting only those copies of a vector env that have ended, which not every one can do."""

import copy
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorObservationWrapper

from agents.core.batches import put, snapshot, take
from agents.core.layers import autoreset_mode, layers

_MASK = "reset_mask"


class _MaskOption(dict[str, Any]):
    """Gymnasium's own vector envs pop the mask, before the wrappers around them look for it."""

    def __init__(self, mask: np.ndarray) -> None:
        super().__init__({_MASK: mask})
        self._mask = mask

    def __contains__(self, key: object) -> bool:
        return key == _MASK

    def pop(self, key: str, *default: Any) -> Any:
        self.clear()  # what is left goes to the single envs
        return self._mask

    def __reduce__(self) -> Any:
        return dict, ()


def reset_some(env: VectorEnv, chosen: np.ndarray, observations: Any) -> tuple[Any, dict[str, Any]]:
    """The observations with those of the chosen envs replaced, and the infos of their resets."""
    kind = gym.wrappers.vector.NormalizeObservation
    normalisers: list[Any] = [layer for layer in layers(env) if isinstance(layer, kind)]
    were_updating = [layer.update_running_mean for layer in normalisers]
    for layer in normalisers:  # each refuses a mask, since it would count the other envs twice
        layer.reset, layer.update_running_mean = (
            partial(VectorObservationWrapper.reset, layer),
            False,
        )
    try:
        fresh, infos = env.reset(options=_MaskOption(chosen.copy()))
    finally:
        for layer, was_updating in zip(normalisers, were_updating, strict=True):
            del layer.reset
            layer.update_running_mean = was_updating
    observations = snapshot(observations)
    put(observations, chosen, take(fresh, chosen))
    return observations, infos


def with_partial_resets(env: VectorEnv) -> VectorEnv:
    """`env`; or if its base ignores the mask, the same wrappers over single envs."""
    base = env.unwrapped
    if isinstance(base, SyncVectorEnv | AsyncVectorEnv) or _heeds_the_mask(base):
        return env
    if base.spec is None or base.spec.entry_point is None:
        raise TypeError(
            f"{type(base).__name__} ignores reset_mask, so one env's ending would restart them "
            "all. Make it with autoreset_mode=SAME_STEP, or from single envs."
        )
    of_vector = ("num_envs", "vectorization_mode", "vector_kwargs", "wrappers")
    arguments = {name: value for name, value in base.spec.kwargs.items() if name not in of_vector}
    make = partial(gym.make, base.spec.id, **arguments)
    singles = SyncVectorEnv([make] * base.num_envs, autoreset_mode=autoreset_mode(base))
    *wrappers, _ = layers(env)
    if wrappers:
        wrappers[-1].env = singles
    return env if wrappers else singles


def _heeds_the_mask(base: VectorEnv) -> bool:
    """Step a copy of the env, and see whether resetting its first copy moves the others."""
    if base.num_envs == 1 or getattr(base, "heeds_reset_mask", False):
        return True
    trial = copy.deepcopy(base)
    trial.reset(seed=0)
    trial.action_space.seed(0)
    before, is_other = (
        snapshot(trial.step(trial.action_space.sample())[0]),
        np.arange(base.num_envs) > 0,
    )
    after = trial.reset(options={_MASK: ~is_other})[0]
    return bool(data_equivalence(take(before, is_other), take(after, is_other), exact=True))
