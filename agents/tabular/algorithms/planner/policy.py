"""The best policy under the posterior's mean, cautious about rewards that it has not seen."""

import math

import numpy as np

from agents.tabular.algorithms.planner.factored import FactoredModel, cost, predict
from agents.tabular.algorithms.planner.posterior import Posterior, key_of, mean_reward, usual_noise
from agents.tabular.compiling.kernels import allocating_helper
from agents.tabular.core import Core
from agents.tabular.models.value_iteration import Model, new_model

_MARGIN = 1e-3  # by which a pair with nothing to go on is worse than the worst known, each step


@allocating_helper
def spell_out(
    core: Core, factored: FactoredModel, posterior: Posterior, worst_reward: float
) -> Model:
    """The mean model. Each state has one more action, which ends the episode and is the worst."""
    n_states, n_actions = core.q.shape
    means, noise = core.reward_mean.ravel(), usual_noise(posterior.sightings)[0]
    if math.isnan(worst_reward):  # no bound was given: as bad as the largest reward is large
        worst_reward = 0.0
        for mean in means:
            worst_reward = min(worst_reward, -abs(mean))
        worst_reward = worst_reward or -1.0
    env_rewards = np.full(len(means), worst_reward)
    for key, seen in enumerate(core.rewards_seen.flat):
        if seen:
            mean, _, error = mean_reward(posterior.sightings, key, means[key], noise)
            env_rewards[key] = mean - factored.constants.caution * error

    model, link, lowest = new_model(n_states, n_actions + 1, 0), 0, min(worst_reward, 0.0)
    target, chance = np.empty(core.q.size, np.int64), np.empty(core.q.size)
    for pair in range(len(model.rewards)):
        state, action = divmod(pair, n_actions + 1)
        size = predict(core, factored, state, action) if action < n_actions else -1
        while link + size > len(target):
            target, chance = _doubled(target), _doubled(chance)
        for index in range(size):
            target[link], chance[link], link = (
                factored.targets[index],
                factored.chances[index],
                link + 1,
            )
        model.first[pair + 1], model.rewards[pair] = link, math.nan
        if size >= 0:
            paid = core.bonus[state, action] + cost(core, factored, state, action)
            model.rewards[pair] = env_rewards[key_of(core, state, action)] + paid
            lowest = min(lowest, model.rewards[pair])
    for pair, reward in enumerate(model.rewards):
        if math.isnan(reward):
            model.rewards[pair] = (lowest - _MARGIN) / (1 - core.discount)
    return Model(n_actions + 1, model.rewards, model.first, target, chance)


@allocating_helper
def _doubled(array: np.ndarray) -> np.ndarray:
    larger = np.empty(2 * len(array), array.dtype)
    for index, value in enumerate(array):
        larger[index] = value
    return larger
