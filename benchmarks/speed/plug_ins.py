"""What the explorers without tables, and each bonus, cost beside PPO's own training."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

import agents
from agents.bonuses.base import as_bonus
from agents.bonuses.registry import BONUSES
from agents.core import checks
from agents.core.env_spec import EnvSpec
from agents.explorers.neural import RECIPES
from benchmarks.speed.measure import Row, Work, compare

_ENVS, _ROLLOUT, _INPUTS = 8, 128, 147  # as in RLeXplore's MiniGrid runs
_ROLLOUTS = 8


def _ppo(wrap: Any, env: Any, steps: int, **settings: Any) -> Work:
    algorithm = wrap(checks.import_extra("stable_baselines3", "deep").PPO)
    checks.import_extra("torch", "deep").set_num_threads(1)
    return lambda: (
        algorithm("MlpPolicy", env, seed=0, device="cpu", **settings).learn(steps).num_timesteps
    )


def _alone(explorer: Any, warm_up: int, steps: int) -> Work:
    player = agents.make_agent("explorer", gym.make("MountainCar-v0"), explorer=explorer).learn(
        warm_up
    )
    return lambda: player.learn(steps) and steps


def explorers() -> Iterator[Row]:
    from agents.sb3 import with_explorer

    plain = _ppo(lambda kind: kind, "MountainCar-v0", 12_288)
    exploring = _ppo(lambda kind: with_explorer(kind, "directed"), "MountainCar-v0", 12_288)
    cells, warm_up = _alone("directed", 2_000, 4_000), RECIPES["published"].warm_up
    rate, ratio = compare(exploring, plain, 3)
    yield Row(
        "PPO with DirectedExplorer, on MountainCar",
        f"{rate:,.0f} steps/s",
        1 / ratio,
        "PPO's own time",
        "≤ 1.25",
    )
    published = _alone(agents.NeuralExplorer("published"), warm_up, 100)
    for what, work in (
        ("DirectedExplorer", cells),
        ("NeuralExplorer", _alone("neural", 2_000, 2_000)),
    ):
        rate, ratio = compare(work, published, 3)
        yield Row(f"{what} alone", f"{rate:,.0f} steps/s", ratio, "NeuralExplorer as published")


class _Noise(gym.Env):
    observation_space = gym.spaces.Box(0, 1, (_INPUTS,))
    action_space = gym.spaces.Discrete(7)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        return self.np_random.random(_INPUTS, np.float32), {}

    def step(self, action: Any) -> Any:
        return self.np_random.random(_INPUTS, np.float32), 0.0, False, False, {}


def paying(bonus: agents.Bonus) -> Work:
    """Rollouts of new observations, in episodes as long as one."""
    rng, slots = np.random.default_rng(0), np.arange(_ENVS)
    seen, actions = (
        rng.random((_ROLLOUT + 1, _ENVS, _INPUTS), np.float32),
        rng.integers(7, size=(_ROLLOUT, _ENVS)),
    )
    bonus.attach(EnvSpec.of(_Noise()), _ENVS)

    def work() -> int:
        for step in list(range(_ROLLOUT)) * _ROLLOUTS:
            columns = {
                "observations": seen[step],
                "next_observations": seen[step + 1],
                "actions": actions[step],
            }
            bonus(
                agents.Transitions.from_arrays(
                    slots=slots, first=np.full(_ENVS, step == 0), **columns
                )
            )
        return _ROLLOUTS * _ROLLOUT * _ENVS

    return work


def bonuses() -> Iterator[Row]:
    from stable_baselines3.common.env_util import make_vec_env

    training = _ppo(
        lambda kind: kind, make_vec_env(_Noise, _ENVS), 4 * _ROLLOUT * _ENVS, n_steps=_ROLLOUT
    )
    for name in (name for name in BONUSES if name not in ("constant", "count", "smtw")):
        rate, ratio = compare(paying(as_bonus(name)), training, 1)
        yield Row(
            f"The {name} bonus, learning included",
            f"{1e6 / rate:.0f} µs a step",
            1 / ratio,
            "PPO's training time",
        )
