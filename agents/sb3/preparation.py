"""The VecEnv wrappers that only prepare data for a network, and the way back through them.

An explorer needs states that keep their meaning, so it sees what lies beneath these wrappers.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common import vec_env
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, VecNormalize, VecTransposeImage
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from agents.core.batches import Info, Observations, each_part, stack, take
from agents.sb3.vec_envs import vec_layers

_WATCHING = vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder


class Preparation:
    def __init__(self, venv: VecEnv) -> None:
        layers = [layer for layer in vec_layers(venv) if not isinstance(layer, _WATCHING)]
        self._layers: list[Any] = []
        while isinstance(layers[0], VecNormalize | VecTransposeImage):
            self._layers.append(layers.pop(0))
        self.beneath = layers[0]  # whose observations the explorer sees
        if isinstance(layers[0], VecFrameStack) and isinstance(layers[1], VecNormalize):
            self._layers.append(layers[0])  # it stays stacked, but each frame is unnormalised
        self._normaliser: Any = next((w for w in self._layers if isinstance(w, VecNormalize)), None)

    def prepared(self, observations: Observations) -> Observations:
        """As the policy would be shown them now."""
        for layer in reversed(self._layers):
            if isinstance(layer, VecTransposeImage):
                observations = layer.transpose_observations(observations)
            elif isinstance(layer, VecNormalize):
                observations = layer.normalize_obs(observations)
            else:
                observations = _each_frame(layer, "normalize_obs", observations)
        return observations

    def unprepared(
        self, observations: Observations, originals: Observations = None
    ) -> Observations:
        """A batch as the env gave it. A replay buffer's was never normalised.

        Normalising clips, so any other needs the `originals` that VecNormalize was given.
        """
        for layer in self._layers:
            if isinstance(layer, VecFrameStack):
                frames = _each_frame(layer, "unnormalize_obs", observations)
                observations = each_part(_with_integers_restored, frames)
            elif isinstance(layer, VecNormalize):
                observations = observations if originals is None else originals
            elif not layer.skip:
                observations = _channels_last(layer.venv.observation_space, observations)
        return observations

    def latest(self, observations: Observations) -> Observations:
        """`unprepared`, of those that the env has just returned."""
        return self.unprepared(observations, self._normaliser and self._normaliser.old_obs)

    def step_wait(self, venv: VecEnv) -> tuple[VecEnvStepReturn, Sequence[Info]]:
        """Finish a step. Also returns its infos with their last observations unprepared."""
        if self._normaliser is None:
            result, originals = venv.step_wait(), None
        else:
            self._normaliser.venv = tap = _Tap(self._normaliser.venv)
            try:
                result, originals = venv.step_wait(), tap.last_observations
            finally:
                self._normaliser.venv = tap.venv
        infos = list(result[3])
        for env in np.flatnonzero(result[2]).tolist() if self._layers else ():
            if (last := infos[env].get("terminal_observation")) is not None:
                raw = self.unprepared(stack([last]), originals and stack([originals[env]]))
                infos[env] = infos[env] | {"terminal_observation": take(raw, 0)}
        return result, infos


class _Tap:
    """Beneath a VecNormalize for one step, since that keeps no original of a last observation."""

    def __init__(self, venv: VecEnv) -> None:
        self.venv = venv

    def step_wait(self) -> VecEnvStepReturn:
        result = self.venv.step_wait()
        self.last_observations = [info.get("terminal_observation") for info in result[3]]
        return result


def _with_integers_restored(values: np.ndarray) -> np.ndarray:
    return np.where(np.isclose(values, np.round(values), atol=1e-5), np.round(values) + 0, values)


def _each_frame(layer: Any, method: str, batch: Observations) -> Observations:
    """Apply a method of the VecNormalize beneath a VecFrameStack to each frame of the stacks."""
    change: Callable[[Observations], Observations] = getattr(
        vec_env.unwrap_vec_normalize(layer), method
    )
    count, is_dict = layer.stacked_obs.n_stack, isinstance(batch, dict)
    stackers = layer.stacked_obs.sub_stacked_observations if is_dict else {"": layer.stacked_obs}
    parts = batch if is_dict else {"": batch}
    split = {
        name: np.split(parts[name], count, one.stack_dimension) for name, one in stackers.items()
    }
    frames = [{name: split[name][frame] for name in split} for frame in range(count)]
    frames = [change(frame) if is_dict else {"": change(frame[""])} for frame in frames]
    joined = {
        name: np.concatenate([frame[name] for frame in frames], one.stack_dimension)
        for name, one in stackers.items()
    }
    return joined if is_dict else joined[""]


def _channels_last(space: spaces.Space, batch: Observations) -> Observations:
    if isinstance(space, spaces.Dict):
        return {name: _channels_last(part, batch[name]) for name, part in space.items()}
    return batch.transpose(0, 2, 3, 1) if is_image_space(space) else batch
