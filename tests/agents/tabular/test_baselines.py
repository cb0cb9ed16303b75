"""PSRL, MBIE-EB and UCBVI against plain NumPy versions of their rules."""

import numpy as np
import pytest
from scipy import stats

import agents
from agents.tabular.algorithms import mbie_eb, psrl, ucbvi
from agents.tabular.algorithms.bounded import ELAPSED, IS_STALE
from agents.tabular.core import random_state
from agents.tabular.models.sampling import gamma
from tests.helpers import Tape, pair


def learned(name, **settings):
    env = Tape(pair("RiverSwim-Full"))
    arrays = agents.make_agent(name, env, q_init=30.0, **settings).learn(1_500)._arrays
    moves, rewards = np.zeros((6, 2, 6)), np.zeros((6, 2))
    for state, action, reward, after, *_ in env.tape:
        moves[state, action, after] += 1
        rewards[state, action] += reward
    visits = moves.sum(axis=2)
    arrays.clock[[IS_STALE, ELAPSED]] = 1, 0
    return arrays, moves / visits[..., None], rewards / visits, visits


def solved(chances, rewards):
    q = np.zeros((6, 2))
    for _ in range(1_500):
        q = rewards + 0.99 * chances @ q.max(axis=1)
    return q


def test_mbie_eb():
    arrays, chances, rewards, visits = learned("mbie-eb", beta=0.5)
    mbie_eb.act(arrays, 0)
    np.testing.assert_allclose(
        arrays.core.q, solved(chances, rewards + 0.5 / np.sqrt(visits)), 1e-3
    )


def test_ucbvi():
    arrays, chances, rewards, visits = learned(
        "ucbvi", horizon=40, confidence=0.5, value_range=30.0
    )
    ucbvi.act(arrays, 2)
    values = np.zeros(6)
    for _ in range(40):
        variance = (chances @ values**2 - (chances @ values) ** 2).clip(0)
        q = rewards + 0.99 * chances @ values + 0.5 * (np.sqrt(variance / visits) + 30 / visits)
        values = q.clip(max=30).max(axis=1)
    np.testing.assert_allclose(arrays.core.scores, q[2].clip(max=30), 1e-6)


@pytest.mark.filterwarnings("ignore:overflow")
def test_psrl_draws_dirichlet_weights():
    arrays, chances, _, visits = learned("psrl", prior=2.0)
    draws = []
    for _ in range(500):
        model = psrl.sampled(arrays)
        links = slice(*model.first[5:7])  # of state 2, going right
        draws.append(model.chance[links][model.target[links] == 3].item())
    ahead = chances[2, 1, 3] * visits[2, 1]
    assert stats.kstest(draws, stats.beta(ahead, visits[2, 1] + 2 - ahead).cdf).pvalue > 0.01


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("shape", [0.3, 1.0, 7.5])
def test_gamma_draws(shape):
    random = random_state(0)
    assert (
        stats.kstest([gamma(random, shape) for _ in range(2_000)], stats.gamma(shape).cdf).pvalue
        > 0.01
    )
