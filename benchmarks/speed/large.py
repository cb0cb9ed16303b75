"""Single jobs on large worlds, each beside the time of 100,000 steps of the yardstick."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np

import agents
import monitored_mdp
from benchmarks.speed.measure import Row
from benchmarks.speed.rates import random_steps
from benchmarks.speed.scale import maze

Job = Callable[[], Any]
_FAR_DISCOUNT = 0.9999


def _room(side: int) -> str:
    return ("." * side + "\n") * (side - 1) + "." * (side - 1) + "C"


def _scoring(size: int) -> Job:
    env: Any = gym.make("KeysDoors-5-v0", size=size)
    env.reset(seed=0)
    return lambda: agents.policy_return(env, np.zeros((env.unwrapped.n_states, env.action_space.n)))


def _r_max(side: int) -> Job:
    agent = agents.make_agent("r-max", monitored_mdp.from_map(_room(side), "Button"))
    return lambda: agent.learn(4_000)


def _building(side: int) -> Job:
    return lambda: monitored_mdp.from_map(_room(side), "Button")


def _planning(side: int) -> Job:
    env = monitored_mdp.from_map(maze(side), "Button", max_episode_steps=side**2)
    agent = agents.make_agent("planner", env, discount=_FAR_DISCOUNT).learn(5 * side**2)
    return lambda: agent.q_values


def _seconds(job: Job) -> float:
    began = time.process_time()
    job()
    return time.process_time() - began


def rows() -> Iterator[Row]:
    for what, prepare, size in (
        ("policy_return of uniform actions, on KeysDoors of size {}", _scoring, 50),
        ("4,000 steps of r-max, in a Button room of side {}", _r_max, 100),
        ("Building a Button room of side {}", _building, 500),
        ("The planner's q_values, in a Button maze of side {}", _planning, 158),
    ):
        prepare(4)()  # compiles
        seconds, reference = (
            _seconds(prepare(size)),
            _seconds(random_steps("FrozenLake-v1", 100_000)),
        )
        yield Row(
            what.format(size), f"{seconds:.2f} s", seconds / reference, "100,000 yardstick steps"
        )
