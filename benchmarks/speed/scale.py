"""Time and memory at the usual size and at ten times it, each in a new process."""

import random
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import agents
import monitored_mdp
from benchmarks.demos.scripted import record_behaviour
from benchmarks.run.runner import run_experiment
from benchmarks.speed.apart import afresh
from benchmarks.speed.measure import Row


def maze(side: int, seed: int = 0) -> str:
    """A maze with one way between any two cells, and a coin in the far corner."""
    uniform = random.Random(seed).random
    grid = [["#"] * side for _ in range(side)]
    grid[0][0], trail = "S", [(0, 0)]
    while trail:
        row, column = trail[-1]
        ways = [(row + down, column + right) for down, right in ((0, 2), (2, 0), (0, -2), (-2, 0))]
        if not (
            ways := [
                (r, c) for r, c in ways if 0 <= r < side and 0 <= c < side and grid[r][c] == "#"
            ]
        ):
            trail.pop()
            continue
        r, c = ways[int(uniform() * len(ways))]
        grid[r][c] = grid[(r + row) // 2][(c + column) // 2] = "."
        trail.append((r, c))
    last = (side - 1) // 2 * 2
    grid[last][last] = "C"
    return "\n".join(map("".join, grid))


def _solve_maze(side: int) -> str:
    env = monitored_mdp.from_map(maze(side), "Button", max_episode_steps=side**2)
    # So far from the coin, the usual discount would make any policy look optimal.
    agent, best = (
        agents.make_agent("planner", env, discount=0.9999),
        agents.optimal_return(env, 0.9999),
    )
    while agents.policy_return(env, agent.learn(side**2).q_values, 0.9999) < best - 1e-6:
        if agent.steps >= 50 * side**2:
            return "not solved"
    return f"optimal by step {agent.steps:,}"


def _directed(side: int) -> str:
    env = monitored_mdp.from_map(
        "\n".join(["." * side] * (side - 1) + ["." * (side - 1) + "C"]), "Button"
    )
    return f"{agents.make_agent('directed', env).learn(100_000).steps:,} steps"


def _keysdoors(size: int) -> str:
    env = gym.make("KeysDoors-5-v0", size=size)
    return f"{agents.make_agent('q-learning', env).learn(100_000).steps:,} steps"


def _deep_sea(agent: str, size: int) -> str:
    env = gym.make("MonMDP/DeepSea-Full-v0", size=size)
    return f"{agents.make_agent(agent, env).learn(20_000).steps:,} steps"


def _exploring(explorer: str, steps: int) -> str:
    agents.make_agent("explorer", gym.make("Acrobot-v1"), explorer=explorer).learn(steps)
    return "done"


def _in_a_garden(view: int) -> str:
    env = gym.make("MonMDP/Plants-Room-v0", view=view)
    return _played(agents.RewardModelWrapper(env, "ensemble"), 2_000)


def _paying(bonus: str, envs: int) -> str:
    vector = gym.make_vec("CartPole-v1", envs, "vector_entry_point")
    return _played(agents.VectorBonusWrapper(vector, bonus), 500)


def _played(env: Any, steps: int) -> str:
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(steps):
        has_ended = any(map(np.any, env.step(env.action_space.sample())[2:4]))
        if has_ended and isinstance(env, gym.Env):
            env.reset()
    return f"{steps:,} steps"


def _demonstrations(instances: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        record_behaviour("KeysDoors-5-v0", "demonstrator", range(instances), 10).save(
            path := Path(folder) / "file"
        )
        return f"{agents.Demonstrations.load(path).steps:,} steps"


def _sweep(seeds: int, jobs: int = 2) -> str:
    with tempfile.TemporaryDirectory() as folder:
        choices = {
            "envs": ["MonMDP/Hazard-Button-v0"],
            "agents": ["directed"],
            "seeds": seeds,
            "steps": 20_000,
        }
        return (
            f"{run_experiment(None, folder, jobs=jobs, progress=False, **choices).performed:,} runs"  # type: ignore[arg-type]
        )


Sizes = tuple[str, Callable[[int], str], int, int]  # what, how, the usual size and ten times it
_TABULAR: list[Sizes] = [
    ("planner, Button maze of side {}", _solve_maze, 50, 158),
    ("directed, Button room of side {}", _directed, 6, 19),
    ("q-learning, KeysDoors of size {}", _keysdoors, 5, 50),
    *(
        (f"{agent}, DeepSea of size {{}}", partial(_deep_sea, agent), 20, 63)
        for agent in ("psrl", "mbie-eb", "ucbvi")
    ),
]
_PLUG_INS: list[Sizes] = [
    ("DirectedExplorer, {} steps of Acrobot", partial(_exploring, "directed"), 20_000, 200_000),
    ("NeuralExplorer, {} steps of Acrobot", partial(_exploring, "neural"), 5_000, 50_000),
    ("EnsembleRewardModel, Plants with a view of {}", _in_a_garden, 5, 17),
    *(
        (f"{bonus}, {{}} CartPole envs", partial(_paying, bonus), 16, 160)
        for bonus in ("e3b", "ngu", "etd", "re3")
    ),
]
_FILES: list[Sizes] = [
    ("Recording, saving and loading {} instances", _demonstrations, 200, 2000),
    ("A sweep of {} seeds, in the parent process", _sweep, 300, 3000),
]


def _compared(tasks: list[Sizes]) -> Iterator[Row]:
    for what, task, usual, larger in tasks:
        afresh(task, 4)  # compiles
        results = {size: afresh(task, size) for size in (usual, larger)}
        for size, (outcome, seconds, megabytes) in results.items():
            measured = f"{outcome}: {seconds:.1f} s, {megabytes:,.0f} MiB"
            yield Row(
                what.format(size),
                measured,
                megabytes / results[usual][2],
                "the smaller one's memory",
            )


def of_agents() -> Iterator[Row]:
    return _compared(_TABULAR)


def of_plug_ins() -> Iterator[Row]:
    return _compared(_PLUG_INS)


def of_files() -> Iterator[Row]:
    yield from _compared(_FILES)
    one, two = (afresh(_sweep, 3000, jobs)[1] for jobs in (1, 2))
    yield Row(
        "That sweep on two cores",
        f"{two:.0f} s, against {one:.0f} s",
        one / two,
        "its rate on one",
        "≥ 1.7",
    )


def rows() -> Iterator[Row]:
    return chain(of_agents(), of_plug_ins(), of_files())
