"""The run log, which works on many steps at once, beside a plain loop over them."""

import gymnasium as gym
import numpy as np
import pytest

import agents
from agents.core.env_spec import EnvSpec
from agents.core.run_log import NOBODY, Entry, RunLog


@pytest.mark.parametrize(("n_envs", "reads_every"), [(1, 1), (3, 7), (70, 1_000)])
def test_episodes_are_those_of_a_plain_loop(n_envs, reads_every):
    rng, log = np.random.default_rng(n_envs), RunLog(EnvSpec.of(gym.make("FrozenLake-v1")))
    log.keep_steps(50)
    running, expected, rewards = [[] for _ in range(n_envs)], [], []
    actors = np.zeros(n_envs, np.int8)
    for step in range(200):
        for env in np.flatnonzero(rng.random(n_envs) < 0.03):  # the caller resets it
            running[env] = []
        actors = np.where(rng.random(n_envs) < 0.05, 1 - actors, actors).astype(np.int8)
        each = zip(rng.integers(9, size=n_envs), rng.random(n_envs) < 0.1, strict=True)
        batch = agents.Transitions(
            agents.Transition(
                env, 0, 0, 0, float(reward), True, 0.0, 0, 0, end, False, not running[env]
            )
            for env, (reward, end) in enumerate(each)
        )
        log.add(Entry(batch, batch.rewards, None, None, actors))
        rewards += batch.rewards.tolist()
        for env, one in enumerate(batch):
            running[env].append((one.reward, actors[env]))
            if one.terminated:
                (earned, acted), running[env] = zip(*running[env], strict=True), []
                actor = acted[0] if len(set(acted)) == 1 else NOBODY
                expected.append([env, actor, sum(earned), len(earned), (step + 1) * n_envs, 1])
        if step % reads_every == 0:
            log.catch_up()
    log.catch_up()
    assert log.episodes.tolist() == expected and log.steps == log.rewards_seen == 200 * n_envs
    assert log.best_return == max(episode[2] for episode in expected)
    assert log.history["seen_reward"][log.history.in_order()].tolist() == rewards[-50:]


def test_a_step_that_only_resets_is_not_counted():
    envs = agents.VectorBonusWrapper(gym.make_vec("FrozenLake-v1", 2, max_episode_steps=3), "count")
    envs.reset(seed=0)
    for _ in range(40):
        envs.step(np.array([3, 3]))  # along the top row, which has no hole
    envs.run_log.catch_up()
    assert envs.run_log.steps == 60 and envs.run_log.episodes[:, 3].tolist() == [3] * 20
