"""The default scale's equation, and the properties that follow from it."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agents
from tests.helpers import Lock, play, play_at_random

SEEDS = st.integers(0, 2**32)


class Script(gym.Env):
    """Gives the listed rewards and terminations, and shows the step's number."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, rewards, terminations):
        self.observation_space = gym.spaces.Discrete(len(rewards) + 1)
        self.steps, self.clock = list(zip(rewards, terminations, strict=True)), 0

    def reset(self, *, seed=None, options=None):
        return self.clock, {}

    def step(self, action):
        reward, terminated = self.steps[self.clock]
        self.clock += 1
        return self.clock, float(reward), bool(terminated), False, {}


class Listed(agents.Bonus):
    def __init__(self, values):
        super().__init__()
        self.values = values

    def compute(self, transitions):
        return self.values[transitions.observations]


def task(seed, steps=120):
    """Rewards, terminations and bonuses. The rewards may be sparse, constant or of either sign."""
    rng = np.random.default_rng(seed)
    changes = rng.integers(-1, 2, steps) * (rng.random(steps) < rng.choice([0, 0.03, 1]))
    rewards = rng.choice([-1.0, 0.0, 1.0]) + changes
    rewards[0] = rewards[0] or 1.0
    return rewards, rng.random(steps) < 0.1, rng.exponential(size=steps)


def scaled(rewards, terminations, values, **settings):
    env = agents.BonusWrapper(Script(rewards, terminations), Listed(values), **settings)
    return np.array([step[4]["bonus"] for step in play(env, [0] * len(rewards))])


@given(SEEDS)
def test_it_is_the_manuals_equation(seed):
    rewards, ends, values = task(seed, 60)
    expected = []
    for now in range(1, 61):
        r, b, last = rewards[:now], values[:now], np.flatnonzero(ends[:now])
        size = 0.0
        for step in np.flatnonzero(~ends[:now]):
            size += (abs(r[step]) - size) / (step + 1)
        progress = 0.0
        if len(last):
            returns = np.diff(r.cumsum()[last], prepend=0)
            largest = max(np.abs(returns).max(), np.abs(r[: last[-1] + 1]).max())
            progress = (returns.mean() - returns.min()) / largest
        standard = np.clip((b[-1] - b.mean() / 2) / np.mean(b**2) ** 0.5, -5, 5)
        expected.append(max(size, np.abs(r).max() / 100) * max(0.5 - 3 * progress, 0) * standard)
    assert scaled(rewards, ends, values) == pytest.approx(expected, abs=1e-6)


@given(SEEDS, st.floats(1e-6, 1e6))
def test_it_has_the_units_of_the_rewards_and_not_those_of_the_bonus(seed, factor):
    rewards, ends, values = task(seed)
    usual = pytest.approx(scaled(rewards, ends, values), abs=1e-5)
    assert scaled(factor * rewards, ends, values) / factor == usual
    assert scaled(rewards, ends, factor * values) == usual


@given(SEEDS)
def test_a_tiny_change_in_the_rewards_makes_a_tiny_change_in_it(seed):
    rewards, ends, values = task(seed)
    moved = rewards + np.random.default_rng(seed).normal(0, 1e-6, len(rewards))
    assert scaled(moved, ends, values) == pytest.approx(scaled(rewards, ends, values), abs=1e-3)


@given(SEEDS)
def test_the_sign_of_a_terminations_reward_does_not_change_its_bonus(seed):
    _, _, values = task(seed)
    ends = np.arange(120) == 119
    last = [scaled(np.where(ends, end, -1.0), ends, values)[-1] for end in (-1, 0, 1)]
    assert last == pytest.approx([scaled(-np.ones(120), 0 * ends, values)[-1]] * 3)


@given(SEEDS)
def test_pure_curiosity_knows_nothing_of_the_tasks_rewards(seed):
    rewards, ends, values = task(seed)
    alone = scaled(rewards, ends, values, extrinsic_weight=0)
    assert alone.all() and alone == pytest.approx(scaled(0 * rewards, ends, values))


@pytest.mark.parametrize("bonus", ["count", "rnd", "etd"])
def test_an_endless_episode_is_worth_less_than_a_goal_and_a_termination_is_no_escape(bonus):
    """RND's error falls, and its mean lags behind, which takes back the half that is left in."""
    env = agents.BonusWrapper(gym.make("FrozenLake-v1", desc=["SFF", "FFH"]), bonus)
    assert -0.03 < 100 * np.mean([step[1] for step in play_at_random(env, 1_500)[500:]]) < 0.3


@pytest.mark.parametrize("bonus", ["count", "rnd", "etd"])
def test_a_default_bonus_fades_once_the_task_teaches(bonus):
    env = agents.BonusWrapper(Lock(), bonus)
    assert [step[1] for step in play(env, [0] * 12 + [*Lock.code] * 10)][-4:] == [0, 0, 0, 1]


@pytest.mark.parametrize(("centring", "expected"), [(0, 0.005), (0.5, 0.0025), (1, 0)])
def test_the_constants_that_are_set_on_a_bonus_are_used_and_saved(centring, expected, tmp_path):
    bonus = agents.CountBonus()
    bonus.auto_centring = centring
    bonus.save(tmp_path / "bonus")
    env = agents.BonusWrapper(Script([0], [False]), agents.Bonus.load(tmp_path / "bonus"))
    env.reset()
    assert env.step(0)[1] == pytest.approx(expected)


def test_a_combination_takes_the_more_cautious_constants_and_the_mean_centring():
    first, second = agents.CountBonus(), agents.CountBonus()
    first.auto_weight, first.auto_fading, first.auto_centring = 2, 0, 1
    both = first + second
    assert (both.auto_weight, both.auto_fading, both.auto_centring) == (0.5, 3, 0.75)


def test_the_total_for_reports_counts_a_centred_bonus_by_its_size():
    env = agents.BonusWrapper(gym.make("FrozenLake-v1"), "count")
    bonuses = np.array([step[4]["bonus"] for step in play_at_random(env, 500)])
    assert bonuses.min() < 0 and env.bonus.paid == pytest.approx(np.abs(bonuses).sum())
