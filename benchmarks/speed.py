"""Speeds on one core, each as a ratio to something measured in the same run."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import agents
from agents import checks
from benchmarks.experiment import load_cells
from benchmarks.report.tables import Table, print_tables

Work = Callable[[], int]  # does some steps, and returns how many
_ROUNDS = 5


class Row(NamedTuple):
    what: str
    measured: str
    ratio: float
    to: str
    target: str = ""


def _rate(work: Work) -> float:
    began = time.process_time()
    return work() / (time.process_time() - began)


def compare(work: Work, reference: Work, rounds: int = _ROUNDS) -> tuple[float, float]:
    """The median rate, and the median ratio to `reference`, which runs beside it in each round."""
    pairs = [(_rate(work), _rate(reference)) for _ in range(rounds)]
    return statistics.median(own for own, _ in pairs), statistics.median(a / b for a, b in pairs)


def _random_steps(env_id: str, steps: int) -> Work:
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


def _random_vector_steps(env_id: str) -> Work:
    envs: Any = gym.make_vec(env_id, 1024)
    envs.reset(seed=0)
    batches = np.random.default_rng(0).integers(envs.single_action_space.n, size=(2000, 1024))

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


def _beside_yardstick(what: str, work: Work, target: float, rounds: int = _ROUNDS) -> Row:
    rate, ratio = compare(work, _random_steps("FrozenLake-v1", 40_000), rounds)
    return Row(what, f"{rate:,.0f} steps/s", ratio, "the yardstick", f"≥ {target:g}")


def _envs() -> Iterator[Row]:
    for env_id, single, vector in (("KeysDoors-5-v0", 1.5, 50), ("MonMDP/Empty-Button-v0", 2, 150)):
        yield _beside_yardstick(f"{env_id}, gym.make", _random_steps(env_id, 100_000), single)
        yield _beside_yardstick(
            f"{env_id}, gym.make_vec of 1,024", _random_vector_steps(env_id), vector
        )


def _agents() -> Iterator[Row]:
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
        "directed over the 56 pairs", _learning("directed", _runs_of("neurips", "directed")), 2, 3
    )
    yield _beside_yardstick(
        "planner over the 48 pairs", _learning("planner", _runs_of("record", "planner")), 1, 3
    )


def _startup() -> Iterator[Row]:
    def launching(*arguments: str) -> float:
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, *arguments],
            check=True,
            capture_output=True,
            cwd=Path(__file__).parents[1],
        )
        return time.perf_counter() - began

    commands = {
        f"import {name}": ("-c", f"import {name}") for name in ("keysdoors_gym", "monitored_mdp")
    }
    for what, arguments in (
        commands | {"explore-gym --help": ("-m", "benchmarks", "--help")}
    ).items():
        times = [
            (launching(*arguments), launching("-c", "import gymnasium")) for _ in range(_ROUNDS)
        ]
        own, reference = map(min, zip(*times, strict=True))
        yield Row(what, f"{own:.2f} s", own / reference, "importing Gymnasium", "≤ 2")


def _deep() -> Iterator[Row]:
    from benchmarks import speed_deep

    yield from speed_deep.inference()
    yield from speed_deep.bonus_overhead()


def _training() -> Iterator[Row]:
    from benchmarks import speed_deep

    yield from speed_deep.training()


def _scale() -> Iterator[Row]:
    from benchmarks import speed_scale

    yield from speed_scale.rows()


_GROUPS = {
    "envs": _envs,
    "agents": _agents,
    "startup": _startup,
    "deep": _deep,
    "training": _training,
    "scale": _scale,
}
_BY_DEFAULT = ("envs", "agents", "startup", "deep")


def show_speeds(only: Sequence[str] | None = None) -> None:
    for name in only or ():
        checks.one_of("group", name, _GROUPS)
    for name in only or _BY_DEFAULT:
        try:
            rows = [
                [row.what, row.measured, f"{row.ratio:,.3g}", row.to, row.target]
                for row in _GROUPS[name]()
            ]
        except ImportError as error:
            if only:
                raise
            print(f"{name}: left out, because {error}")
            continue
        print_tables(name, [Table(name, ["What", "Measured", "Ratio", "To", "Target"], rows)])
    print("The yardstick is FrozenLake-v1 through gym.make, with random actions drawn beforehand.")
