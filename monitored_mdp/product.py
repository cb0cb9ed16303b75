"""The tables of an env behind a monitor."""

from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from monitored_mdp.steps import EnvStep, Outcome
from monitored_mdp.tables import Tables, check_size, tabulate

if TYPE_CHECKING:
    from monitored_mdp.monitor import Monitor


def joint_tables(inner: Tables, monitor: "Monitor") -> Tables:
    sizes = len(inner.start), monitor.monitor_states, inner.n_actions, monitor.monitor_actions
    n_states, n_actions = sizes[0] * sizes[1], sizes[2] * sizes[3]
    check_size(n_states, n_actions)
    env_pairs = np.repeat(np.arange(len(inner.offsets) - 1), np.diff(inner.offsets))
    states, actions = np.divmod(env_pairs, inner.n_actions)
    examples, kinds = _kinds_of_step(inner, monitor, states, actions)

    parts: list[list[np.ndarray]] = []
    for state, action in product(range(sizes[1]), range(sizes[3])):
        lists = [monitor.checked_outcomes(state, action, step) for step in examples]
        lengths = np.array(list(map(len, lists)))
        counts = lengths[kinds]
        check_size(n_states, n_actions, 0 if parts else int(counts.sum()) * sizes[1] * sizes[3])
        rows = np.repeat(np.arange(len(kinds)), counts)
        within = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
        picks = (np.cumsum(lengths) - lengths)[kinds[rows]] + within
        listed = zip(*(outcome for outcomes in lists for outcome in outcomes), strict=True)
        pairs = np.ravel_multi_index((states[rows], state, actions[rows], action), sizes)
        parts.append([pairs, rows, *(np.array(column)[picks] for column in listed)])

    pairs, rows, *columns = map(np.concatenate, zip(*parts, strict=True))
    outcome: Any = Outcome._make(columns)
    terminates, env_ends = outcome.terminates.astype(bool), _env_ends(inner)[rows]
    terminated = inner.terminated[rows] | terminates
    joint = (
        inner.probability[rows] * outcome.probability,
        inner.next_state[rows] * sizes[1] + outcome.next_state,
        inner.env_reward[rows],
        terminated,
        inner.monitor_reward[rows] + outcome.reward,
        inner.observed[rows] & outcome.observed.astype(bool),
    )
    starts = monitor.checked_starts()
    start = np.kron(inner.start, np.bincount(starts, minlength=sizes[1])) / len(starts)
    return tabulate(start, n_actions, pairs, joint, inner.reward_noise_std, terminated & ~env_ends)


def _env_ends(inner: Tables) -> np.ndarray:
    return inner.terminated & ~inner.ended_by_monitor


def _kinds_of_step(
    inner: Tables, monitor: "Monitor", states: np.ndarray, actions: np.ndarray
) -> tuple[list[EnvStep], np.ndarray]:
    """A step of each kind that the monitor can tell apart, and the kind of each row."""
    # A noisy reward is never exactly its mean, which matters to the Random monitor.
    rewards = np.nextafter(inner.env_reward, 1) if inner.reward_noise_std else inner.env_reward
    steps: Any = monitor.env_step(states, actions, rewards, inner.next_state, inner.terminated)
    _, firsts, kinds = np.unique(monitor.step_kinds(steps), return_index=True, return_inverse=True)
    return list(map(EnvStep, *(column[firsts].tolist() for column in steps))), kinds
