"""A finite env as sparse lists of outcomes."""

from collections.abc import Sequence
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

MAX_PAIRS = 5_000_000
MAX_ROWS = 50_000_000
_STEPS_ADDED_BY_GYM = (TimeLimit.step, OrderEnforcing.step, PassiveEnvChecker.step)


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
    ended_by_monitor: np.ndarray  # where the env would have gone on

    def rows(self, state: int, action: int) -> list[Row]:
        pair = state * self.n_actions + action
        span = slice(self.offsets[pair], self.offsets[pair + 1])
        columns = (getattr(self, name)[span].tolist() for name in Row._fields)
        return list(map(Row, *columns))


def tabulate(
    start: np.ndarray,
    n_actions: int,
    pairs: np.ndarray,
    columns: Sequence[object],
    reward_noise_std: float = 0.0,
    ended_by_monitor: object = False,
) -> Tables:
    """From the columns of `Row`, and each row's pair. Rows alike but for probability merge."""
    kinds = [*Row.__annotations__.values(), bool]
    given = zip([*Row(*columns), ended_by_monitor], kinds, strict=True)  # type: ignore[arg-type]
    chances, *rest = (np.broadcast_to(np.asarray(c, kind), pairs.shape) for c, kind in given)
    kept = np.flatnonzero(chances > 0)
    kept = kept[np.argsort(pairs[kept], kind="stable")]
    twin = _first_twins(pairs[kept], [column[kept] for column in rest])
    is_first = twin == np.arange(len(kept))
    probability, kept = np.bincount(twin, chances[kept], len(kept))[is_first], kept[is_first]

    offsets = np.cumsum(np.bincount(pairs[kept] + 1, minlength=len(start) * n_actions + 1))
    arrays = [np.array(start, float), offsets, probability, *(column[kept] for column in rest)]
    for shared in arrays:
        shared.flags.writeable = False
    return Tables._make([n_actions, *arrays[:-1], reward_noise_std, arrays[-1]])


def _first_twins(pairs: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
    """For each row, the first row of its pair with the same columns."""
    twin = np.arange(len(pairs))
    rows = np.flatnonzero(np.bincount(pairs)[pairs] > 1)
    rows = rows[np.lexsort([column[rows] for column in (*columns, pairs)])]
    differs = np.arange(len(rows)) == 0
    for column in (*columns, pairs):
        differs[1:] |= column[rows[1:]] != column[rows[:-1]]
    twin[rows] = rows[differs][np.cumsum(differs) - 1]
    return twin


def tabulate_lists(start: np.ndarray, listed: Sequence[Sequence[Sequence[tuple]]]) -> Tables:
    """From `listed[state][action]`, each a list of rows, as Gymnasium's toy-text `P` is."""
    n_actions = len(listed[0])
    lists = [listed[state][action] for state in range(len(start)) for action in range(n_actions)]
    pairs = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return tabulate(
        start, n_actions, pairs, list(zip(*(r for rows in lists for r in rows), strict=True))
    )


def check_size(n_states: int, n_actions: int, n_rows: int = 0) -> None:
    pairs = f"{n_states:,} states x {n_actions:,} actions"
    for what, size, limit, unit in (
        (pairs, n_states * n_actions, MAX_PAIRS, "pairs"),
        (f"{pairs}, with {n_rows:,} outcomes,", n_rows, MAX_ROWS, "outcomes"),
    ):
        if size > limit:
            raise ValueError(
                f"{what} is over the limit of {limit:,} {unit} for tables. Use a smaller map or "
                "monitor, or wrap the env, as in ExpertsMonitor(from_map(...)), which needs none."
            )


def tables_of(env: gym.Env) -> Tables | None:
    """The tables of an env that offers them, or has Gymnasium's toy-text `P`."""
    while type(env).step in _STEPS_ADDED_BY_GYM:
        env = env.env  # type: ignore[attr-defined]
    if (tables := getattr(env, "tables", None)) is not None:
        by_monitor = getattr(tables, "ended_by_monitor", np.zeros(len(tables.probability), bool))
        return Tables._make([*(getattr(tables, name) for name in Tables._fields[:-1]), by_monitor])
    listed, start = getattr(env, "P", None), getattr(env, "initial_state_distrib", None)
    if listed is None or start is None or getattr(env, "fickle_passenger", False):
        return None
    return tabulate_lists(start, listed)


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
