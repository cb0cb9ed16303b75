"""The best policy in the model: cautious about rewards never seen, or hopeful about chance."""

import math

import numpy as np

from agents.core.compiled import allocating_helper, allocating_kernel, helper
from agents.tabular.algorithms.planner.factored import (
    ENV,
    FactoredModel,
    cost,
    expected_reward,
    predict,
)
from agents.tabular.core import Core, env_pair
from agents.tabular.models.value_iteration import Model, new_model, solve

_TOLERANCE = 0.05  # the share of a value that is not worth more samples


@allocating_helper
def _spell_out(core: Core, factored: FactoredModel, worst_reward: float, caution: float) -> Model:
    n_states, n_actions = core.q.shape
    if math.isnan(worst_reward):  # no bound was given: as bad as the largest reward is large
        worst_reward = 0.0
        for reward in core.reward_mean.flat:
            worst_reward = min(worst_reward, -abs(reward))
        worst_reward = worst_reward if worst_reward < 0 else -1.0
    sizes, links = np.zeros(n_states * n_actions, np.int64), 0
    for pair in range(len(sizes)):
        sizes[pair] = predict(core, factored, pair // n_actions, pair % n_actions)
        links += max(sizes[pair], 0)
    model, lowest = new_model(n_states, n_actions, links), min(worst_reward, 0.0)
    for pair, size in enumerate(sizes):
        state, action = divmod(pair, n_actions)
        first = model.first[pair]
        model.first[pair + 1] = first + max(size, 0)
        if size >= 0:
            ends = 1.0
            for index in range(predict(core, factored, state, action)):
                model.target[first + index] = factored.targets[index]
                model.chance[first + index] = factored.chances[index]
                ends -= factored.chances[index]
            reward, of_env = worst_reward, env_pair(core, state, action)
            if core.rewards_seen[of_env]:
                reward = expected_reward(core, factored, state, action, ends)
            if factored.ending_sightings[of_env] == 0:
                reward -= caution * _reward_error(core, factored, of_env)
            model.rewards[pair] = (
                reward + core.bonus[state, action] + cost(core, factored, state, action)
            )
            lowest = min(lowest, model.rewards[pair])
    floor = (lowest - 1e-3) / (1 - core.discount)
    for pair, size in enumerate(sizes):
        if size < 0:
            model.rewards[pair] = floor
    return model


@allocating_kernel
def plan(
    core: Core, factored: FactoredModel, worst_reward: float, hope: float, q: np.ndarray
) -> None:
    """With `hope` above 0, spend samples where chance could still change the policy.

    Each pair gains `hope` standard errors of where it leads, which draws the agent to doubtful
    transitions. Rewards must be seen as well as earned, so doubtful ones are listed for a check.
    With no hope, a noisy reward that could be earned in a loop, which would multiply its luck,
    counts one standard error low.
    """
    model = _spell_out(core, factored, worst_reward, 0.0 if hope else 1.0)
    values = solve(model, core.discount, q)
    if hope == 0:
        return
    factored.sightings_wanted[:] = 0
    is_in_doubt = False
    for pair in range(len(model.rewards)):
        state, action = divmod(pair, model.n_actions)
        of_env = env_pair(core, state, action)
        goes_on = model.first[pair + 1] > model.first[pair]
        if _reward_could_matter(core, factored, of_env, values[state], q[state, action], goes_on):
            factored.sightings_wanted[of_env] = 2 * core.rewards_seen[of_env]
        mean, square = 0.0, 0.0
        for link in range(model.first[pair], model.first[pair + 1]):
            mean += model.chance[link] * values[model.target[link]]
            square += model.chance[link] * values[model.target[link]] ** 2
        is_alone = factored.is_exception[pair, ENV] or not factored.shares
        samples = core.visits[state, action] if is_alone else factored.env_visits[of_env]
        error = _standard_error(square, mean, samples)
        model.rewards[pair] += hope * error
        is_in_doubt |= error > 0
    if is_in_doubt:
        solve(model, core.discount, q)


@helper
def _reward_could_matter(
    core: Core,
    factored: FactoredModel,
    of_env: tuple[int, int],
    best: float,
    value: float,
    goes_on: bool,
) -> bool:
    """Within two standard errors, could earning it once, or again and again, be the best plan?"""
    mean, margin = core.reward_mean[of_env], 2 * _reward_error(core, factored, of_env)
    once = margin > max(best - value, _TOLERANCE * abs(best))
    return once or (goes_on and margin > abs(mean - (1 - core.discount) * best))


@helper
def _reward_error(core: Core, factored: FactoredModel, of_env: tuple[int, int]) -> float:
    sightings = max(core.rewards_seen[of_env], 1)
    return _standard_error(
        factored.reward_squares[of_env] / sightings, core.reward_mean[of_env], sightings
    )


@helper
def _standard_error(mean_square: float, mean: float, samples: int) -> float:
    """0 where the spread is only rounding error."""
    is_spread = mean_square > mean**2 * (1 + 1e-9)
    return math.sqrt((mean_square - mean**2) / max(samples, 1)) if is_spread else 0.0
