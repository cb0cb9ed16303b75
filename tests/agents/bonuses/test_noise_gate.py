import gymnasium as gym
import numpy as np
import pytest

import agents
from benchmarks.build.noisy_screen import DOTS, WithNoisyScreen


def wander(env, bonus, steps, chances=None):
    """The bonus of each step, and whether the last number then showed noise."""
    env, rng = agents.BonusWrapper(env, bonus, scale=1), np.random.default_rng(0)
    env.reset(seed=0)
    paid, is_noisy = [], []
    for action in rng.choice(env.action_space.n, steps, p=chances):
        observation, _, terminated, truncated, info = env.step(action)
        paid.append(info["bonus"])
        is_noisy.append(observation[-1] != 0)
        if terminated or truncated:
            env.reset()
    return np.array(paid), np.array(is_noisy)


def lake_with_a_screen():
    return WithNoisyScreen(gym.wrappers.FlattenObservation(gym.make("FrozenLake8x8-v1")))


@pytest.mark.parametrize("make", [agents.HashBonus, agents.RNDBonus])
def test_a_screen_pays_more_than_other_steps_only_without_the_gate(make):
    def lure(noise_gate):
        bonus = make(noise_gate=noise_gate)
        paid, is_noisy = wander(lake_with_a_screen(), bonus, 4_000, [0.2, 0.2, 0.2, 0.4])
        paid, is_noisy = paid[-1_000:], is_noisy[-1_000:]
        return paid[is_noisy].mean() / paid[~is_noisy].mean()

    assert lure(noise_gate=True) < 1.2
    assert lure(noise_gate=False) > 2


def test_the_gate_hides_the_dots_and_nothing_else():
    wander(lake_with_a_screen(), bonus := agents.HashBonus(), 1_100, [0.2, 0.2, 0.2, 0.4])
    assert np.flatnonzero(bonus.noise_gate.is_noise).tolist() == list(range(64, 64 + DOTS))


@pytest.mark.parametrize("name", ["CartPole-v1", "MountainCar-v0", "Acrobot-v1"])
def test_the_gate_hides_nothing_of_a_state_that_never_repeats(name):
    wander(gym.make(name), bonus := agents.HashBonus(), 1_100)
    assert not bonus.noise_gate.hides


def test_a_screen_is_refused_where_it_has_no_remote_control():
    with pytest.raises(ValueError, match=r"the screen needs .* Discrete actions"):
        WithNoisyScreen(gym.make("Pendulum-v1"))


def test_a_screen_is_hidden_from_an_agent_that_only_glances_at_it():
    env = agents.BonusWrapper(gym.make("MonMDP/NoisyScreen-v0"), "rnd")
    for seed in range(11):
        env.reset(seed=seed)
        for action in [2, *[2, 0] * 49]:
            env.step(action)
    assert env.bonus.noise_gate.is_noise.tolist() == [False] * 14 + [True] * 16
