"""What the explorers without tables cost beside PPO's own training."""

from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym

import agents
from agents.build import AGENTS, assemble, wrapped
from agents.core import checks
from agents.explore.explorers.neural import RECIPES
from benchmarks.speed.measure import Row, Work, compare
from monitored_mdp import AskMonitor


def ppo_training(wrap: Callable[[type], type], env: object, steps: int, **settings: Any) -> Work:
    algorithm = wrap(checks.import_extra("stable_baselines3", "deep").PPO)
    checks.import_extra("torch", "deep").set_num_threads(1)
    return lambda: (
        algorithm("MlpPolicy", env, seed=0, device="cpu", **settings).learn(steps).num_timesteps
    )


def _alone(explorer: agents.Explorer | str, warm_up: int, steps: int) -> Work:
    player = agents.make_agent("explorer", gym.make("MountainCar-v0"), explorer=explorer).learn(
        warm_up
    )
    return lambda: player.learn(steps) and steps


def explorers() -> Iterator[Row]:
    from agents.sb3 import with_explorer

    plain = ppo_training(lambda kind: kind, "MountainCar-v0", 12_288)
    exploring = ppo_training(lambda kind: with_explorer(kind, "directed"), "MountainCar-v0", 12_288)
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


_LEAN = {"n_steps": 64, "batch_size": 256, "n_epochs": 4, "learning_rate": 1e-3, "ent_coef": 0.01}
_LEAN_ENVS, _LEAN_STEPS = 16, 20_480


def _lean_training(
    env_id: str, query: dict[str, Any] | None = None, monitored: bool = False, **plug_in: str
) -> Work:
    def work() -> int:
        singles = [gym.make(env_id) for _ in range(_LEAN_ENVS)]
        if monitored:
            singles = [AskMonitor(env) for env in singles]
        envs = wrapped(singles, 0, query=query)
        model = assemble(AGENTS.find("ppo"), envs, 0, _LEAN_STEPS, _LEAN | plug_in)
        return model.learn(_LEAN_STEPS).num_timesteps

    return work


def beside_lean_ppo() -> Iterator[Row]:
    """The outside suite's PPO, on a task that needs no help and on one where it is stuck."""
    checks.import_extra("torch", "deep").set_num_threads(1)
    for env_id in ("CartPole-v1", "MountainCar-v0"):
        works = {"with_explorer": _lean_training(env_id, explorer="auto")}
        works |= {name: _lean_training(env_id, bonus=name) for name in ("count", "rnd", "etd")}
        works["AskMonitor alone"] = _lean_training(env_id, monitored=True)
        works["QueryWrapper and AskMonitor"] = _lean_training(env_id, {}, monitored=True)
        works["QueryWrapper with a judge"] = _lean_training(
            env_id, {"judge": lambda observation, action, reached: reached[0]}
        )
        works["with_explorer"]()  # compiles
        for what, work in works.items():
            rate, ratio = compare(work, _lean_training(env_id), 3)
            yield Row(f"{what}, on {env_id}", f"{rate:,.0f} steps/s", 1 / ratio, "PPO's own time")
