"""A finite env as sparse lists of outcomes."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

MAX_PAIRS = 5_000_000


class Row(NamedTuple):
    """One thing that can follow an action."""

    probability: float
    next_state: int
    env_reward: float
    terminated: bool
    monitor_reward: float = 0.0
    observed: bool = True


class Tables(NamedTuple):
    """Rows `offsets[p]` to `offsets[p + 1]` belong to the pair `p = state * n_actions + action`."""

    n_actions: int
    start: np.ndarray
    offsets: np.ndarray
    probability: np.ndarray
    next_state: np.ndarray
    env_reward: np.ndarray
    terminated: np.ndarray
    monitor_reward: np.ndarray
    observed: np.ndarray
    reward_noise_std: float

    def rows(self, state: int, action: int) -> list[Row]:
        pair = state * self.n_actions + action
        span = slice(self.offsets[pair], self.offsets[pair + 1])
        columns = (getattr(self, name)[span].tolist() for name in Row._fields)
        return list(map(Row, *columns))


def tabulate(
    start: Sequence[float] | np.ndarray,
    n_actions: int,
    rows: Callable[[int, int], Iterable[Row]],
    reward_noise_std: float = 0.0,
) -> Tables:
    """Enumerate `rows(state, action)`, merging rows that differ only in probability."""
    check_size(len(start), n_actions)
    offsets, cells = array("q", [0]), array("d")
    for state in range(len(start)):
        for action in range(n_actions):
            merged: dict[tuple[Any, ...], float] = {}
            for row in rows(state, action):
                if row.probability > 0:
                    merged[row[1:]] = merged.get(row[1:], 0.0) + row.probability
            for rest, probability in merged.items():
                cells.extend((probability, *rest))
            offsets.append(offsets[-1] + len(merged))
    grid = np.frombuffer(cells).reshape(-1, len(Row._fields))
    columns = [grid[:, i].astype(kind) for i, kind in enumerate(Row.__annotations__.values())]
    arrays: list[Any] = [np.array(start, float), np.array(offsets), *columns]
    for shared in arrays:
        shared.flags.writeable = False
    return Tables._make([n_actions, *arrays, reward_noise_std])


def check_size(n_states: int, n_actions: int) -> None:
    if n_states * n_actions > MAX_PAIRS:
        raise ValueError(
            f"{n_states:,} states x {n_actions:,} actions is over the limit of {MAX_PAIRS:,} pairs "
            "for tables. Use a smaller map or monitor, or wrap the env, as in "
            "ExpertsMonitor(from_map(...)), which needs no tables."
        )


def tables_of(env: gym.Env) -> Tables | None:
    """The tables of an env that offers them, or has Gymnasium's toy-text `P`."""
    while type(env) in (TimeLimit, OrderEnforcing, PassiveEnvChecker):
        env = env.env  # type: ignore[attr-defined]
    if (tables := getattr(env, "tables", None)) is not None:
        return Tables._make(getattr(tables, name) for name in Tables._fields)
    listed, start = getattr(env, "P", None), getattr(env, "initial_state_distrib", None)
    if listed is None or start is None or getattr(env, "fickle_passenger", False):
        return None
    return tabulate(start, len(listed[0]), lambda s, a: (Row(*row) for row in listed[s][a]))


def draw(probabilities: Sequence[float], rng: np.random.Generator) -> int:
    """Pick an index. A sure thing spends no randomness; compiled loops rely on that."""
    last = len(probabilities) - 1
    if last > 0:
        uniform, total = rng.random(), 0.0
        for index in range(last):
            total += probabilities[index]
            if uniform < total:
                return index
    return last
