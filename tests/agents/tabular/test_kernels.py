"""Each algorithm beside a plain NumPy version of its rule, replayed over the steps it took."""

import shutil
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

import agents
from agents.tabular.compiling.references import by_reference
from agents.tabular.core import uniform
from agents.tabular.models.s_functions import s_function
from tests.helpers import NEURIPS_AGENTS, ROOT, Tape, pair, python

GAMMA, STEPS = 0.99, 1500


def upper_bounds(q, counts):
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(
            q + np.sqrt(2 * np.log(counts.sum()) / counts), nan=np.inf, posinf=np.inf
        )


def is_best(values, action):
    return values[action] >= values.max() - 1e-5


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in NEURIPS_AGENTS),
        ("directed", {"successor": "every", "goals": "all"}),
        ("directed", {"beta_threshold": 2.0}),
    ],
)
def test_the_neurips_rules(name, settings):
    env = Tape(
        pair("Loop-Button", random_action_prob=0.1, reward_noise_std=0.1, max_episode_steps=12)
    )
    agent = agents.make_agent(
        name, env, budget=STEPS, epsilon=0.0, learning_rate=(0.9, 0.3), **settings
    ).learn(STEPS)

    q = np.full((18, 5), -10.0 if name == "directed" else 1.0)
    visits, future, s = np.zeros((18, 5)), np.zeros((18, 5)), np.ones((18, 5, 90))
    acted, seen = np.full(18, settings.get("goals") == "all"), {}
    for t, (state, action, _, after, terminated, _, info) in enumerate(env.tape):
        acted[state] = True
        goal = np.where(acted[:, None], visits, np.inf).argmin()
        beta = np.log(t) / visits.flat[goal] if visits.flat[goal] else np.inf
        acts_on = {
            "ucb": upper_bounds(q[state], visits[state]),
            "q-counts": upper_bounds(q[state], (1 - GAMMA) * future[state]),
            "directed": s[state, :, goal]
            if beta > settings.get("beta_threshold", 0.01)
            else q[state],
        }
        assert is_best(acts_on.get(name, q[state]), action)

        rate, onward, at = 0.9 - 0.6 * t / STEPS, GAMMA * (not terminated), (state, action)
        visits[at] += 1
        if info["reward_observed"]:
            seen.setdefault((state // 2, action), []).append(info["proxy_reward"])
        reward = np.mean(seen.get((state // 2, action), 0)) + info["monitor_reward"]
        reward += (1 - GAMMA) / np.sqrt(visits[at]) * (name == "intrinsic")
        q[at] += rate * (reward + onward * q[after].max() - q[at])
        count = visits[at] / (1 - GAMMA) if terminated else visits[at] + GAMMA * future[after].min()
        future[at] += rate * (count - future[at])
        target, taken = onward * s[after].max(axis=0), state * 5 + action
        target[taken] = 1 + target[taken] * (settings.get("successor") == "every")
        s[at] += rate * (target - s[at])

    np.testing.assert_allclose(agent.q_values, q, atol=1e-9)
    if name == "directed":
        learned = agent._arrays.s
        by_goal = np.stack([s_function(learned, goal) for goal in range(90)], axis=-1)
        np.testing.assert_allclose(by_goal, s, rtol=1e-4, atol=1e-6)
        best = learned.best[:, :90] if learned.every_visit else learned.best[:, :18].repeat(5, 1)
        np.testing.assert_array_equal(best, by_goal.max(axis=1))


def test_mon_mbie_eb_plans_as_published():
    env = Tape(pair("Loop-Ask", random_action_prob=0.2, max_episode_steps=20))
    agent = agents.make_agent("mon-mbie-eb", env, worst_reward=-0.5, observation_base=1.5).learn(
        500
    )

    def width(counts):
        total = np.maximum(counts.sum(axis=1, keepdims=True), 1)
        return np.sqrt(np.log(1 + total * np.log(total) ** 2) / np.maximum(counts, 1)) * (
            counts > 0
        )

    def sweep(q, reward, onward):
        tried = moves.sum(axis=2)
        for _ in range(50):
            q[:] = np.where(
                tried > 0, reward + onward * (moves @ q.max(axis=1)) / np.maximum(tried, 1), q
            )

    moves, (seen, sums, ended) = np.zeros((9, 10, 9)), np.zeros((3, 9, 5))
    q, observing_q = np.ones((9, 10)), np.full((9, 10), 1 / (1 - GAMMA))
    episodes, observing, is_new = 0, 0, True
    for state, action, _, after, terminated, truncated, info in env.tape:
        if is_new:
            tried = moves.sum(axis=2)
            asked = tried.reshape(45, 2).sum(axis=0, keepdims=True)
            of_env = np.where(seen > 0, sums / np.maximum(seen, 1), -0.5) + 0.0005 * width(seen)
            of_monitor = np.array([0, -0.2]) + 0.0005 * width(asked)
            reward = of_env.repeat(2, axis=1) + np.tile(of_monitor, 5) + 0.0005 * width(tried)
            sweep(q, reward, GAMMA * (1 - ended.repeat(2, axis=1)))
            if is_observing := np.log(max(episodes, 1)) / np.log(1.5) > observing:
                unseen = (seen == 0).repeat(2, axis=1) * (1 - np.exp(-0.05 * width(tried) ** 2))
                sweep(observing_q, 0.0005 * width(tried) + unseen, GAMMA)
            episodes, observing = episodes + 1, observing + is_observing
        assert is_best((observing_q if is_observing else q)[state], action)
        moves[state, action, after] += 1
        seen[state, action // 2] += info["reward_observed"]
        sums[state, action // 2] += info["proxy_reward"]
        ended[state, action // 2] = max(ended[state, action // 2], terminated)
        is_new = terminated or truncated
    assert 0 < observing < episodes
    np.testing.assert_allclose(agent.q_values, q, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("r-max", {"known_after": 20}),
        ("planner", {"sharing": False}),
        ("psrl", {"q_init": 30.0}),
        ("mbie-eb", {"beta": 0.5, "q_init": 30.0}),
        ("ucbvi", {"q_init": 30.0, "value_range": 30.0}),
    ],
)
def test_model_based_values_are_those_of_the_frequencies(name, settings):
    env = Tape(pair("RiverSwim-Full"))
    agent = agents.make_agent(name, env, **settings).learn(2000)
    moves, rewards = np.zeros((6, 2, 6)), np.zeros((6, 2))
    for state, action, reward, after, *_ in env.tape:
        moves[state, action, after] += 1
        rewards[state, action] += reward
    q, tried = np.zeros((6, 2)), moves.sum(axis=2)
    for _ in range(3000):
        q = (rewards + GAMMA * moves @ q.max(axis=1)) / tried
    assert tried.min() >= settings.get("known_after", 1)
    np.testing.assert_allclose(agent.q_values, q, rtol=1e-3)


def test_epsilon_falls_over_the_budget():
    env = Tape(pair("Coins-Ask", max_episode_steps=1))  # asking is worse, so only ε asks
    agents.make_agent("q-learning", env, budget=4000, q_init=0.0).learn(5000)
    asked = np.array([step[1] % 2 for step in env.tape]).reshape(5, 1000).mean(axis=1)
    assert asked == pytest.approx([7 / 16, 5 / 16, 3 / 16, 1 / 16, 0], abs=0.04)


def test_ties_break_evenly_and_reward_priors_spread():
    env = pair("Empty-Full")
    firsts = [
        agents.make_agent("optimism", env, seed).learn(1).visits[0].argmax() for seed in range(500)
    ]
    assert np.bincount(firsts) / 500 == pytest.approx(0.2, abs=0.06)
    prior = agents.make_agent("ucb", env, reward_init_spread=0.1)._arrays.core.reward_mean
    assert -0.1 <= prior.min() < -0.09 and 0.09 < prior.max() <= 0.1


@pytest.mark.filterwarnings("ignore:overflow")
def test_the_generator_is_splitmix64():
    assert uniform(np.zeros(1, np.uint64)) == (0xE220A8397B1DCDAF >> 11) / 2**53


@pytest.mark.parametrize(
    "imported", ["from agents.callee import inner\n", "from .callee import inner  # why\r\n"]
)
def test_the_cache_reloads_and_follows_an_edit_to_a_callee(tmp_path, imported):
    package = tmp_path / "agents"
    for name in ("tabular/compiling", "core"):
        shutil.copytree(
            ROOT / "agents" / name, package / name, ignore=shutil.ignore_patterns("__py*")
        )
    (package / "__init__.py").touch()
    header = "from agents.tabular.compiling.kernels import helper, kernel\n"
    (package / "caller.py").write_text(
        f"{header}{imported}@kernel\ndef outer():\n    return inner()\n"
    )
    probe = "from agents.caller import outer; print(outer(), sum(outer.stats.cache_hits.values()))"
    printed = []
    for value in (1, 1, 20):
        (package / "callee.py").write_text(f"{header}@helper\ndef inner():\n    return {value}\n")
        printed.append(python("-c", probe, cwd=tmp_path).stdout.split())
    assert printed == [["1", "0"], ["1", "1"], ["20", "0"]]


@by_reference
class Inner(NamedTuple):
    values: np.ndarray
    doubles: bool


@by_reference
class Outer(NamedTuple):
    inner: Inner
    sums: np.ndarray
    offset: float


@numba.njit
def _add_up(outer):
    copied = outer.inner.values[1:].copy()
    outer.sums[0] += copied.sum() * (1 + outer.inner.doubles) + outer.offset


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_tuples_passed_by_reference_are_read_and_written_and_leak_nothing(dtype):
    outer = Outer(Inner(np.arange(4, dtype=dtype), True), np.zeros(1), 0.5)
    _add_up(outer)
    held = sys.getrefcount(outer.inner.values), sys.getrefcount(outer.sums)
    _add_up(outer)
    _add_up(outer._replace(inner=outer.inner._replace(doubles=False)))
    assert outer.sums[0] == 12.5 + 12.5 + 6.5
    assert (sys.getrefcount(outer.inner.values), sys.getrefcount(outer.sums)) == held
