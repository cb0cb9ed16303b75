"""The best policy in the model: cautious about rewards never seen, or hopeful about chance."""

import math

import numpy as np

from agents.compiled import allocating_helper, allocating_kernel, helper
from agents.tabular.core import Core, env_pair
from agents.tabular.planner.factored import ENV, FactoredModel, cost, predict
from agents.tabular.value_iteration import Model, env_reward_or, new_model, solve


@allocating_helper
def _spell_out(core: Core, factored: FactoredModel, worst_reward: float) -> Model:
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
            for index in range(predict(core, factored, state, action)):
                model.target[first + index] = factored.targets[index]
                model.chance[first + index] = factored.chances[index]
            reward = env_reward_or(core, state, action, worst_reward) + core.bonus[state, action]
            model.rewards[pair] = reward + cost(core, factored, state, action)
            lowest = min(lowest, model.rewards[pair])
    floor = (lowest - 1e-3) / (1 - core.discount)
    for pair, size in enumerate(sizes):
        if size < 0:
            model.rewards[pair] = floor
    return model


@allocating_kernel
def plan(
    core: Core,
    factored: FactoredModel,
    reward_squares: np.ndarray,
    worst_reward: float,
    hope: float,
    q: np.ndarray,
) -> None:
    """With `hope` above 0, each pair gains that many standard errors of its estimated value.

    Acting on that spends samples where chance could still change the policy, and nowhere else.
    """
    model = _spell_out(core, factored, worst_reward)
    values = solve(model, core.discount, q)
    is_in_doubt = False
    for pair in range(len(model.rewards) if hope > 0 else 0):
        state, action = divmod(pair, model.n_actions)
        of_env = env_pair(core, state, action)
        mean, square = 0.0, 0.0
        for link in range(model.first[pair], model.first[pair + 1]):
            mean += model.chance[link] * values[model.target[link]]
            square += model.chance[link] * values[model.target[link]] ** 2
        is_alone = factored.is_exception[pair, ENV] or not factored.shares
        samples = core.visits[state, action] if is_alone else factored.env_visits[of_env]
        variance = _excess(square, mean**2) / max(samples, 1)
        sightings = core.rewards_seen[of_env]
        if sightings:
            variance += (
                _excess(reward_squares[of_env] / sightings, core.reward_mean[of_env] ** 2)
                / sightings
            )
        model.rewards[pair] += hope * math.sqrt(variance)
        is_in_doubt |= variance > 0
    if is_in_doubt:
        solve(model, core.discount, q)


@helper
def _excess(mean_square: float, squared_mean: float) -> float:
    """A variance, or 0 where it is only rounding error."""
    return mean_square - squared_mean if mean_square > squared_mean * (1 + 1e-9) else 0.0
