"""The arrays and small rules that every tabular algorithm uses."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from agents.core.indices import Factors, env_part, monitor_part
from agents.core.transitions import Transitions
from agents.tabular.compiling.kernels import helper, kernel
from agents.tabular.compiling.references import by_reference


class Step(NamedTuple):
    """All that an algorithm learns from. A hidden reward is not in it."""

    state: int
    action: int
    env_reward: float  # 0 when not observed
    observed: bool
    monitor_reward: float
    next_state: int
    terminated: bool
    truncated: bool
    first: bool  # of its episode


def steps_of(
    batch: Transitions, states: list[int], actions: list[int], next_states: list[int]
) -> Iterator[Step]:
    seen = batch.rewards.tolist(), batch.observed.tolist(), batch.monitor_rewards.tolist()
    flags = batch.terminated.tolist(), batch.truncated.tolist(), batch.first.tolist()
    return map(Step, states, actions, *seen, next_states, *flags)


@by_reference
class Core(NamedTuple):
    monitor_states: int
    monitor_actions: int
    discount: float
    steps: np.ndarray  # one number
    random: np.ndarray  # one number, the generator's state
    q: np.ndarray  # (states, actions)
    visits: np.ndarray  # (states, actions)
    bonus: np.ndarray  # (states, actions), the latest for each pair
    reward_mean: np.ndarray  # (env states, env actions): the reward model
    rewards_seen: np.ndarray  # (env states, env actions)
    guidance: np.ndarray  # (actions,), added to the values acted on; all 0 with no guide
    scores: np.ndarray  # (actions,), scratch


def random_state(seed: int) -> np.ndarray:
    """The spawn key keeps this stream apart from the env's, which has the same seed."""
    return np.random.SeedSequence(seed, spawn_key=(1,)).generate_state(1, np.uint64)


def new_core(factors: Factors, discount: float, seed: int) -> Core:
    env_states, monitor_states, env_actions, monitor_actions = factors
    pairs = env_states * monitor_states, env_actions * monitor_actions
    return Core(
        monitor_states,
        monitor_actions,
        float(discount),
        steps=np.zeros(1, np.int64),
        random=random_state(seed),
        q=np.zeros(pairs),
        visits=np.zeros(pairs, np.int64),
        bonus=np.zeros(pairs),
        reward_mean=np.zeros((env_states, env_actions)),
        rewards_seen=np.zeros((env_states, env_actions), np.int64),
        guidance=np.zeros(pairs[1]),
        scores=np.zeros(pairs[1]),
    )


@helper
def uniform(random: np.ndarray) -> float:
    """SplitMix64 (Steele, Lea and Flood, 2014), as a number in [0, 1)."""
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = random[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@helper
def largest(values: np.ndarray) -> float:
    best = values[0]
    for index in range(1, len(values)):
        best = max(best, values[index])
    return best


@kernel
def greedy(core: Core, values: np.ndarray) -> int:
    """The best action in `values` plus the guidance, with ties broken at random."""
    best, chosen, ties = -np.inf, 0, 0
    for action in range(len(values)):
        value = values[action] + core.guidance[action]
        if value > best:
            best, chosen, ties = value, action, 1
        elif value == best:
            ties += 1
    if ties > 1:
        to_skip = int(uniform(core.random) * ties)
        for action in range(len(values)):
            if values[action] + core.guidance[action] == best:
                if to_skip == 0:
                    return action
                to_skip -= 1
    return chosen


@helper
def epsilon_greedy(core: Core, values: np.ndarray, epsilon: float) -> int:
    """A guided agent takes no random actions: they derail a guide's history."""
    if epsilon > 0 and uniform(core.random) < epsilon and not is_guided(core):
        return int(uniform(core.random) * len(values))
    return greedy(core, values)


@helper
def is_guided(core: Core) -> bool:
    for push in core.guidance:  # noqa: SIM110
        if push != 0:
            return True
    return False


@helper
def env_pair(core: Core, state: int, action: int) -> tuple[int, int]:
    return env_part(state, core.monitor_states), env_part(action, core.monitor_actions)


@helper
def monitor_pair(core: Core, state: int, action: int) -> tuple[int, int]:
    return monitor_part(state, core.monitor_states), monitor_part(action, core.monitor_actions)


@helper
def observe(core: Core, step: Step) -> None:
    """Count the step, and fold its env reward into the reward model if it was seen."""
    core.steps[0] += 1
    core.visits[step.state, step.action] += 1
    if step.observed:
        add_to_mean(
            core.reward_mean,
            core.rewards_seen,
            env_pair(core, step.state, step.action),
            step.env_reward,
        )


@kernel
def add_to_mean(means: np.ndarray, counts: np.ndarray, at: tuple[int, int], value: float) -> None:
    counts[at] += 1
    # The first value replaces the prior outright, so that no rounding error of it stays.
    means[at] = value if counts[at] == 1 else means[at] + (value - means[at]) / counts[at]
