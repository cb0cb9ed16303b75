import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import agents
import agents.plots
from agents.core.inputs import RunningMoments
from agents.core.observations import key_of
from tests.helpers import Drawn, play_at_random


def test_the_keys_of_a_state_count():
    bonus = agents.CountBonus("state", state_fn=lambda seen: {"ab"[int(seen[0] > 0)]: 1})
    env = agents.BonusWrapper(Drawn(Box(-1, 1, (1,)), Discrete(2)), bonus, 1, extrinsic_weight=0)
    assert [step[1] for step in play_at_random(env, 20)].count(1.0) == 2


def test_large_values_keep_their_spread():
    moments, values = RunningMoments(), 1e7 + np.arange(100, dtype=np.float32)
    for batch in values.reshape(25, 4):
        moments.add(batch)
    assert moments.std == pytest.approx(np.arange(100).std())


def test_stores_take_their_type_from_the_space():
    class StartsWithIntegers(Drawn):
        def reset(self, **arguments):
            return super().reset(**arguments)[0].astype(int), {}

    env = agents.ExploreWrapper(
        StartsWithIntegers(Box(0.1, 0.9, (2,)), Discrete(2)), "directed", 0, max_steps=20
    )
    env.reset()
    assert env.explorer.view()["places"].min() >= 0.1


def test_counts_fall_on_continuous_states_and_actions():
    env = agents.BonusWrapper(gym.make("Pendulum-v1", max_episode_steps=50), "count", 1)
    paid = [step[4]["bonus"] for step in play_at_random(env, 3_000)]
    assert np.mean(paid[-500:]) < 0.7 * np.mean(paid[:20])


@pytest.mark.parametrize("wrap", [int, lambda n: (n, "a"), lambda n: np.array([n % 2**63])])
@pytest.mark.parametrize("large", [2**53, 2**62, 2**80 + 2**60])
def test_large_integers_are_counted_apart(large, wrap):
    assert key_of(wrap(large + 1)) != key_of(wrap(large + 2)) != key_of(wrap(large))
