"""The fused loop: an agent and an env's tables in one compiled function."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from agents.bonuses.base import CountTable
from agents.tabular.compiling.kernels import inlined, stop_on_ctrl_c
from agents.tabular.core import Step
from agents.tabular.env_tables import EnvTables, pick
from agents.tabular.tally import Tally, record

_STEPS_BETWEEN_SIGNALS = 256


class RolloutState(NamedTuple):
    tables: EnvTables
    time_limit: int  # 0 for none
    position: np.ndarray  # the env's state, and the steps taken in its episode
    tally: Tally
    bonus: CountTable  # with no rows where there is no bonus
    bonus_scale: float
    bonus_paid: np.ndarray  # one number


@inlined
def fused_loop(
    act: Callable[..., int],
    update: Callable[..., None],
    agent: Any,
    rollout: RolloutState,
    rng: np.random.Generator,
    steps: int,
) -> None:
    """Draws from `rng` exactly as the env's `step` and `reset` would."""
    tables = rollout.tables
    state, elapsed = rollout.position[0], rollout.position[1]
    for taken in range(steps):
        if taken % _STEPS_BETWEEN_SIGNALS == 0:
            stop_on_ctrl_c()
        action = act(agent, state)
        pair = state * tables.n_actions + action
        row, last = tables.offsets[pair], tables.offsets[pair + 1] - 1
        if last > row:
            row = pick(tables.probability, row, last, rng.random())
        env_reward, cost = tables.env_reward[row], tables.monitor_reward[row]
        if tables.reward_noise_std > 0:
            env_reward += tables.reward_noise_std * rng.standard_normal()
        elapsed += 1
        observed, next_state = tables.observed[row], tables.next_state[row]
        terminated, truncated = tables.terminated[row], 0 < rollout.time_limit <= elapsed

        if len(rollout.bonus.counts):
            counted = (state, action) if rollout.bonus.by_action else (next_state, 0)
            rollout.bonus.counts[counted] += 1
            bonus = rollout.bonus_scale * (1 / math.sqrt(rollout.bonus.counts[counted]))
            agent.core.bonus[state, action] = bonus
            rollout.bonus_paid[0] += abs(bonus)

        seen = env_reward if observed else 0.0
        first = elapsed == 1
        update(
            agent,
            Step(state, action, seen, observed, cost, next_state, terminated, truncated, first),
        )
        won = tables.success[row]
        record(
            rollout.tally, state, action, env_reward + cost, observed, won, terminated or truncated
        )

        state = next_state
        if terminated or truncated:
            start = len(tables.start_states) - 1
            if start > 0:
                start = pick(tables.start_probability, 0, start, rng.random())
            state, elapsed = tables.start_states[start], 0
        rollout.position[0], rollout.position[1] = state, elapsed
