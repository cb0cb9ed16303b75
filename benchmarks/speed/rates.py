"""Steps per second of the envs and the tabular agents, beside the yardstick."""

from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

import agents
from benchmarks.build.cells import load_cells
from benchmarks.speed.measure import ROUNDS, Row, Work, compare


def random_steps(env_id: str, steps: int) -> Work:
    env: Any = gym.make(env_id)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist()

    def work() -> int:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return work


def _random_vector_steps(envs: Any, steps: int = 2_000) -> Work:
    envs.reset(seed=0)
    size = steps, envs.num_envs
    batches = np.random.default_rng(0).integers(envs.single_action_space.n, size=size)
    envs.step(batches[0])  # compiles

    def work() -> int:
        for actions in batches:
            envs.step(actions)
        return int(batches.size)

    return work


def _learning(name: str, runs: Sequence[tuple[str, int, dict[str, Any]]]) -> Work:
    """Whole runs from a new agent: an env id, a budget and settings for each."""
    envs = [gym.make(env_id) for env_id, _, _ in runs]
    agents.make_agent(name, envs[0]).learn(1)  # compiles

    def work() -> int:
        for env, (_, steps, settings) in zip(envs, runs, strict=True):
            agents.make_agent(name, env, budget=steps, **settings).learn(steps)
        return sum(steps for _, steps, _ in runs)

    return work


def _runs_of(experiment: str, name: str) -> list[tuple[str, int, dict[str, Any]]]:
    cells = [
        cell
        for cell in load_cells(experiment)
        if cell.notes["reference"] and cell.agent["name"] == name
    ]
    return [(cell.task["env"]["id"], cell.task["steps"], cell.agent["args"]) for cell in cells]


def _beside_yardstick(what: str, work: Work, target: float, rounds: int = ROUNDS) -> Row:
    rate, ratio = compare(work, random_steps("FrozenLake-v1", 40_000), rounds)
    return Row(what, f"{rate:,.0f} steps/s", ratio, "the yardstick", f"≥ {target:g}")


def of_envs() -> Iterator[Row]:
    for env_id, single, vector in (("KeysDoors-5-v0", 1.5, 50), ("MonMDP/Empty-Button-v0", 2, 150)):
        yield _beside_yardstick(f"{env_id}, gym.make", random_steps(env_id, 100_000), single)
        yield _beside_yardstick(
            f"{env_id}, gym.make_vec of 1,024",
            _random_vector_steps(gym.make_vec(env_id, 1024)),
            vector,
        )


def of_bonuses() -> Iterator[Row]:
    button, keysdoors = "MonMDP/Empty-Button-v0", "KeysDoors-5-v0"
    counted = agents.VectorBonusWrapper(gym.make_vec(button, 1024), "count")
    yield _beside_yardstick(
        "VectorBonusWrapper with counts, 1,024 Empty-Button envs", _random_vector_steps(counted), 75
    )
    for form, scale in (("at a scale of 1", 1), ("at its default scale", None)):
        rated = agents.VectorBonusWrapper(gym.make_vec(keysdoors, 256), "smtw", scale)
        what = f"VectorBonusWrapper with SmtW {form}, 256 KeysDoors-5 envs"
        yield _beside_yardstick(what, _random_vector_steps(rated, 200), 1.5)
    runs = [(button, 100_000, {"bonus": "count"})] * 20
    yield _beside_yardstick("q-learning with a count bonus", _learning("q-learning", runs), 50)


def of_agents() -> Iterator[Row]:
    button, level_up = "MonMDP/Empty-Button-v0", "MonMDP/Empty-LevelUp-v0"
    yield _beside_yardstick(
        "q-learning on Empty-Button", _learning("q-learning", [(button, 100_000, {})] * 20), 60
    )
    yield _beside_yardstick(
        "directed on Empty-Button", _learning("directed", [(button, 10_000, {})] * 50), 15
    )
    yield _beside_yardstick(
        "directed on Empty-LevelUp", _learning("directed", [(level_up, 100_000, {})]), 2
    )
    yield _beside_yardstick(
        "directed over the 56 pairs", _learning("directed", _runs_of("neurips", "directed")), 18, 3
    )
    yield _beside_yardstick(
        "planner over the 48 pairs", _learning("planner", _runs_of("record", "planner")), 3, 3
    )
