"""Memory and files, where the steps are many or the observations large."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import gymnasium as gym
import numpy as np
from stable_baselines3 import DQN, PPO, HerReplayBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import BitFlippingEnv

from agents.core.batches import Info, StepResult
from agents.sb3 import VecBonus, load_checkpoint, save_checkpoint, with_explorer
from benchmarks.speed.apart import afresh
from benchmarks.speed.measure import Row

_SIDE, _FRAMES, _SQUARE = 84, 4, 4
_MOVES = _SQUARE * np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])


class _Frames(gym.Env):
    """A square that is moved over a dark screen, as Atari's frames are stacked."""

    observation_space = gym.spaces.Box(0, 255, (_SIDE, _SIDE, _FRAMES), np.uint8)
    action_space = gym.spaces.Discrete(len(_MOVES))

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        self._trail = [np.zeros(2, int)] * _FRAMES
        return self._frames(), {}

    def step(self, action: int) -> StepResult:
        place = (self._trail[-1] + _MOVES[action]).clip(0, _SIDE - _SQUARE)
        self._trail = [*self._trail[1:], place]
        has_crossed = bool(place.min() == _SIDE - _SQUARE)
        return self._frames(), float(has_crossed), has_crossed, False, {}

    def _frames(self) -> np.ndarray:
        frames = np.zeros((_SIDE, _SIDE, _FRAMES), np.uint8)
        for frame, (row, column) in enumerate(self._trail):
            frames[row : row + _SQUARE, column : column + _SQUARE, frame] = 255
        return frames


def _on_frames(steps: int, explores: int) -> str:
    """The network is tiny, so that what the explorer keeps stands out."""
    venv = make_vec_env(lambda: gym.wrappers.TimeLimit(_Frames(), 200), 16)
    settings = {"n_steps": 64, "batch_size": 256, "n_epochs": 1, "policy_kwargs": {"net_arch": [8]}}
    algorithm = with_explorer(PPO, "directed") if explores else PPO
    model = algorithm("MlpPolicy", venv, seed=0, device="cpu", **settings)  # type: ignore[arg-type]
    with tempfile.TemporaryDirectory() as folder:
        model.learn(steps).save(path := Path(folder) / "model.zip")
        return f"a file of {path.stat().st_size / 2**20:,.0f} MiB"


def _her(steps: int) -> str:
    def build() -> DQN:
        venv = VecBonus(make_vec_env(lambda: BitFlippingEnv(8, max_steps=10), 100), "hash")
        return DQN(
            "MultiInputPolicy",
            venv,
            replay_buffer_class=HerReplayBuffer,
            replay_buffer_kwargs={"copy_info_dict": True},
            learning_starts=steps,
            device="cpu",
        )

    with tempfile.TemporaryDirectory() as folder:
        save_checkpoint(build().learn(steps), path := Path(folder) / "checkpoint")
        load_checkpoint(model := build(), path)
        model.learn(2_000, reset_num_timesteps=False)
        size = path.stat().st_size / 2**20
        return f"a file of {size:,.0f} MiB, resumed to {model.num_timesteps:,}"


def rows() -> Iterator[Row]:
    for steps in (10_000, 100_000):
        runs = [afresh(_on_frames, steps, explores) for explores in (0, 1)]
        for name, (outcome, seconds, megabytes) in zip(("PPO", "with_explorer"), runs, strict=True):
            measured = f"{outcome}: {seconds:.0f} s, {megabytes:,.0f} MiB"
            yield Row(
                f"{name}, {steps:,} steps of frames",
                measured,
                megabytes / runs[0][2],
                "PPO's memory",
            )
    outcome, seconds, megabytes = afresh(_her, 1_000_000)
    yield Row(
        "A million steps of HER", f"{outcome}: {seconds:.0f} s, {megabytes:,.0f} MiB", 1, "itself"
    )
