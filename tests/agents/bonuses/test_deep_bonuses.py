"""Each rule against plain NumPy, and each bonus in every wrapper and space."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_util import make_vec_env

import agents
import monitored_mdp
from agents.bonuses.base import as_bonus
from agents.bonuses.registry import BONUSES
from agents.sb3 import VecBonus
from tests.helpers import play

DEEP = ["icm", "disagreement", "ride", "re3", "ngu", "ngu-episodic", "noveld", "e3b", "etd"]
SPECS = {name: {"name": name, "fit_every": 16} for name in DEEP}
SPECS |= {"rnd": {"name": "rnd", "encoder": "auto"}, "hash": {"name": "hash"}}
EPISODIC = ["ride", "ngu-episodic", "noveld", "e3b", "etd"]
every_bonus = pytest.mark.parametrize("name", SPECS)


class Tour(gym.Env):
    """Shows the rows that it is told to, in episodes of `length`."""

    def __init__(self, rows, length=10**9):
        self.rows, self.length = np.float32(rows), length
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, self.rows.shape[1:])
        self.action_space = gym.spaces.Discrete(len(rows))

    def reset(self, seed=None, options=None):
        self.steps = 0
        return self.rows[0], {}

    def step(self, action):
        self.steps += 1
        return self.rows[action], 0.0, self.steps == self.length, False, {}


ROWS = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)
WAY = [1, 2, 1, 3, 0, 4]


def toured(name, **settings):
    """The unscaled bonuses along WAY, on raw inputs and untrained; the networks; the steps."""
    env = agents.BonusWrapper(Tour(ROWS), {"name": name, "scaling": "none", **settings}, scale=1)
    env.bonus._inputs.is_active = False
    paid = [step[1] for step in play(env, WAY)]
    return paid, getattr(env.bonus, "networks", env.bonus), list(zip([0, *WAY], WAY, strict=False))


def run(network, *inputs):
    return (
        network(torch.tensor(np.concatenate(inputs, axis=-1), dtype=torch.float32))
        .detach()
        .numpy()
        .astype(float)
    )


def test_rnd_and_noveld():
    for encoder in (None, "auto"):
        paid, rnd, _ = toured("rnd", encoder=encoder, batch_size=1, learning_rate=0)
        errors = np.mean((rnd._predictor(ROWS) - rnd._target(ROWS))[WAY] ** 2, axis=1)
        before_the_first_fit = 1
        assert paid == pytest.approx([before_the_first_fit, *errors[1:]], rel=1e-4)
    paid, networks, steps = toured("noveld", alpha=0.9)
    e = np.linalg.norm(run(networks.gap.predictor, ROWS) - run(networks.gap.target, ROWS), axis=1)
    firsts = [1, 1, 0, 1, 0, 1]
    assert paid == pytest.approx(
        [max(e[t] - 0.9 * e[s], 0) * f for (s, t), f in zip(steps, firsts, strict=True)], abs=1e-6
    )


def test_icm_ride_and_disagreement():
    paid, networks, steps = toured("icm")
    phi, one_hot = run(networks.dynamics.phi, ROWS), np.eye(6)
    assert paid == pytest.approx(
        [np.mean((run(networks.ahead, phi[[s]], one_hot[[t]]) - phi[t]) ** 2) for s, t in steps],
        rel=1e-4,
    )
    paid, networks, steps = toured("ride")
    phi, counts = run(networks.dynamics.phi, ROWS), [1, 1, 2, 1, 2, 1]
    assert paid == pytest.approx(
        [np.linalg.norm(phi[t] - phi[s]) / n**0.5 for (s, t), n in zip(steps, counts, strict=True)],
        rel=1e-4,
    )
    paid, networks, steps = toured("disagreement")
    phi = run(networks.phi, ROWS)
    assert paid == pytest.approx(
        [run(networks.ahead, phi[[s]], one_hot[[t]]).var(axis=0, ddof=1).mean() for s, t in steps],
        rel=1e-4,
    )


def test_re3():
    paid, networks, _ = toured("re3", k=2, average=False)
    phi = run(networks.phi, ROWS)[WAY]
    second = [np.sort(np.linalg.norm(phi[:n] - phi[n], axis=1))[1] for n in range(2, 6)]
    assert paid[2:] == pytest.approx(np.log1p(second), rel=1e-3)
    paid, networks, _ = toured("re3", k=2)
    start = np.linalg.norm(run(networks.phi, ROWS)[0] - phi[0])
    means = [
        start,
        *(np.sort(np.linalg.norm(phi[:n] - phi[n], axis=1))[:2].mean() for n in range(1, 6)),
    ]
    assert paid[-1] == pytest.approx(np.log1p(means[-1] / np.std(means)), rel=1e-3)


def test_e3b_and_etd():
    paid, networks, _ = toured("e3b")
    phi = run(networks.dynamics.phi, ROWS)[[0, *WAY]]
    direct = [
        phi[n] @ np.linalg.solve(phi[:n].T @ phi[:n] + 0.1 * np.eye(32), phi[n])
        for n in range(1, 7)
    ]
    assert paid == pytest.approx(direct, rel=1e-4)
    paid, networks, _ = toured("etd")
    phi = run(networks.phi, ROWS)[[0, *WAY]]
    least = [
        min(max(0, *(x - phi[n])[:32]) + np.linalg.norm((x - phi[n])[32:]) for x in phi[:n])
        for n in range(1, 7)
    ]
    assert paid == pytest.approx(least, abs=1e-5)


def test_ngu():
    paid, networks, _ = toured("ngu")
    phi, errors = (
        run(networks.dynamics.phi, ROWS)[[0, *WAY]],
        np.mean(run(networks.gap, ROWS)[WAY] ** 2, axis=1),
    )
    seen = []
    for n in range(1, 7):
        squares = np.square(phi[:n] - phi[n]).sum(axis=1)
        kernels = 1e-4 / (np.maximum(squares / np.mean(seen or squares) - 0.008, 0) + 1e-4)
        seen += list(squares)
        if n > 2:
            factor = np.clip(
                1 + (errors[n - 1] - errors[: n - 1].mean()) / errors[: n - 1].std(), 1, 5
            )
            assert paid[n - 1] == pytest.approx(factor / (kernels.sum() ** 0.5 + 1e-3), rel=1e-3)


def test_simhash_counts_codes_through_its_warm_up():
    paid = [
        step[1] for step in play(agents.BonusWrapper(Tour(ROWS), "hash", 1), [1, 2] * 600 + [3])
    ]
    # While the units settle, a code may change. Then all that was seen is counted again.
    assert paid[1024:] == pytest.approx([*np.repeat(np.arange(513, 601), 2) ** -0.5, 1])
    assert max(paid[100:1024]) < 0.2


@every_bonus
def test_it_falls_on_what_it_has_seen_often_and_rises_on_what_is_new(name):
    env = agents.BonusWrapper(Tour(np.eye(6)[:, None], 80), SPECS[name], 1)
    play(env, [1, 2, 3, 0, 1, 2, 3, 0] * 200)
    env.frozen = True
    # Disagreement is about where the step starts, so each way goes on for one more step.
    usual, new = (
        sum(step[1] for step in play(env, [1, 2, 3, 0] * 15 + way)[-2:]) for way in ([1, 2], [4, 5])
    )
    assert new > 1.2 * usual


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make("Pendulum-v1", max_episode_steps=9),
        lambda: gym.make("MonMDP/Pictures-v0", max_episode_steps=9),
        lambda: monitored_mdp.AskMonitor(gym.make("KeysDoors-3-v0", time_limit=9)),
    ],
    ids=["flat, Box actions", "picture", "Dict"],
)
@every_bonus
def test_the_three_wrappers_agree_and_leave_torchs_stream_alone(name, make):
    space, stream = make().action_space, torch.get_rng_state()
    space.seed(0)
    actions = [space.sample() for _ in range(24)]
    single = [
        step[4]["bonus"] for step in play(agents.BonusWrapper(make(), SPECS[name], 1), actions)
    ]
    vector = gym.vector.SyncVectorEnv([make], autoreset_mode=AutoresetMode.SAME_STEP)
    vector, venv = (
        agents.VectorBonusWrapper(vector, SPECS[name], 1),
        VecBonus(make_vec_env(make, seed=0), SPECS[name], 1),
    )
    vector.reset(seed=0), venv.reset()
    assert [vector.step(np.array([a]))[4]["bonus"][0] for a in actions] == pytest.approx(single)
    assert [venv.step(np.array([a]))[3][0]["bonus"] for a in actions] == pytest.approx(single)
    assert np.ptp(single) > 0 and torch.equal(stream, torch.get_rng_state())


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("name", EPISODIC)
def test_episodic_memory_is_per_env_in_every_autoreset_mode(name, mode):
    spec, lengths = {"name": name, "scaling": "none"}, (3, 5)
    envs = gym.vector.SyncVectorEnv(
        [lambda n=n: Tour(ROWS, n) for n in lengths], autoreset_mode=mode
    )
    envs, paid = agents.VectorBonusWrapper(envs, spec, 1, frozen=True), [[], []]
    envs.reset()
    for _ in range(14):
        steps = [env.steps for env in envs.unwrapped.envs]
        _, rewards, ended, _, _ = envs.step(np.take(WAY, steps))
        for env in np.flatnonzero(np.less(steps, lengths)):
            paid[env].append(rewards[env])
        if mode is AutoresetMode.DISABLED and ended.any():
            envs.reset(options={"reset_mask": ended})
    alone = [step[1] for step in play(agents.BonusWrapper(Tour(ROWS), spec, 1, frozen=True), WAY)]
    # NGU's first distances set its unit, so only where it pays nothing much can be compared.
    shape = (lambda values: np.less(values, 2)) if name == "ngu-episodic" else np.array
    for own, length in zip(paid, lengths, strict=True):
        np.testing.assert_allclose(
            shape(own), shape((alone[:length] * 5)[: len(own)]), atol=1e-5, rtol=1e-4
        )


@every_bonus
def test_it_resumes_exactly_and_learns_nothing_while_frozen(name, tmp_path):
    env = agents.BonusWrapper(Tour(ROWS, 5), SPECS[name])
    play(env, WAY * 7)
    env.bonus.save(tmp_path / "bonus")
    others = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    others.append(agents.BonusWrapper(Tour(ROWS, 5), agents.Bonus.load(tmp_path / "bonus")))
    others[0].frozen = True
    play(others[0], WAY * 5)
    others[0].frozen = False
    expected = [step[1] for step in play(env, WAY * 7)]
    assert [[step[1] for step in play(other, WAY * 7)] for other in others] == [expected] * 3


class Listed(agents.Bonus):
    def compute(self, transitions):
        return transitions.actions**2


@pytest.mark.parametrize("scaling", ["std", "return", "min-max"])
def test_scaling(scaling):
    actions = np.random.default_rng(0).integers(1, 6, size=200)
    raw, returns = actions**2.0, np.convolve(actions**2.0, 0.99 ** np.arange(200))[:200]
    expected = {
        "std": raw[-1] / raw.std(),
        "return": raw[-1] / returns.std(),
        "min-max": (raw[-1] - 1) / 24,
    }
    paid = [
        step[1]
        for step in play(agents.BonusWrapper(Tour(ROWS, 7), Listed(scaling=scaling), 1), actions)
    ]
    assert paid[-1] == pytest.approx(expected[scaling]) and max(paid) < 4


def test_sums_and_products(tmp_path):
    bonus = (agents.CountBonus(state_fn=None, per="state") + agents.ConstantBonus(1)) * Listed()
    env = agents.BonusWrapper(gym.make("MonMDP/Empty-Full-v0"), bonus, 1)
    assert [step[1] for step in play(env, [3] * 4)] == pytest.approx(
        9 * (1 + np.arange(1, 5) ** -0.5)
    )
    bonus.save(tmp_path / "bonus")
    env = agents.BonusWrapper(
        gym.make("MonMDP/Empty-Full-v0"), agents.Bonus.load(tmp_path / "bonus"), 1, frozen=True
    )
    assert [step[1] for step in play(env, [3] * 2)] == pytest.approx([9 * (1 + 5**-0.5)] * 2)


def test_every_name_makes_a_bonus():
    assert all(isinstance(as_bonus(name), agents.Bonus) for name in BONUSES)


def test_e3b_adds_every_step_of_a_batch_from_one_env():
    steps = [
        agents.Transition(0, ROWS[0], None, a, 0, True, 0, ROWS[a], None, False, False, False)
        for a in WAY
    ]
    at_once, singly = (
        agents.BonusWrapper(Tour(ROWS), agents.E3BBonus(scaling="none")).bonus for _ in range(2)
    )
    at_once._inputs.is_active = singly._inputs.is_active = False
    at_once(agents.Transitions(steps[:-1]))
    one_by_one = [singly(agents.Transitions([step])) for step in steps]
    assert at_once(agents.Transitions(steps[-1:])) == pytest.approx(one_by_one[-1], rel=1e-4)


@pytest.mark.parametrize("name", [name for name in SPECS if name != "hash"])
def test_hidden_and_features_size_the_networks(name):
    bonus = agents.BonusWrapper(Tour(ROWS), SPECS[name] | {"hidden": 11, "features": 10}).bonus
    networks = bonus._predictor._network if name == "rnd" else bonus.networks
    sizes = {size for weight in networks.parameters() for size in weight.shape}
    assert {10, 11} <= sizes and not {32, 64} & sizes


@every_bonus
def test_the_timed_work_runs_the_bonus_on_all_of_each_observation(name):
    from benchmarks.speed.bonuses import paying

    bonus = as_bonus(name)
    assert paying(bonus)() == bonus.steps
    assert bonus.paid != 0 and not bonus.noise_gate.hides


def test_rlexplore_is_compared_with_networks_of_its_own_sizes():
    from benchmarks.speed.bonuses import like_rlexplores

    bonus = agents.BonusWrapper(Tour(np.zeros((7, 147))), like_rlexplores("ICM")).bonus
    layers = [(147, 256), (256, 128), (256, 256), (256, 7), (135, 256), (256, 128)]
    assert [w.shape for w in bonus.networks.parameters() if w.ndim == 2] == layers


@pytest.mark.parametrize(
    "make",
    [
        agents.CountBonus,
        agents.HashBonus,
        agents.NGUBonus,
        lambda: agents.CountBonus() + agents.HashBonus(),
    ],
)
def test_each_way_in_pays_a_given_scale_or_else_sizes_the_bonus_alike(make):
    way = [*WAY, 4, 4]

    def paid(*scale):
        room, named = "MonMDP/Empty-Full-v0", dict(zip(["bonus_scale"], scale, strict=False))
        vector = agents.VectorBonusWrapper(gym.make_vec(room), make(), *scale)
        venv = VecBonus(make_vec_env(lambda: gym.make(room)), make(), *scale)
        built = agents.make_agent("ppo", gym.make(room), bonus=make(), **named).env
        vector.reset(seed=0)
        venv.seed(0)
        for envs in (venv, built):
            envs.reset()
        single = [
            step[1] for step in play(agents.BonusWrapper(gym.make(room), make(), *scale), way)
        ]
        for envs in (vector, venv, built):
            assert [envs.step(np.array([a]))[1][0] for a in way] == pytest.approx(single, abs=1e-6)
        return np.array(single)

    assert paid(2) == pytest.approx(2 * paid(1)) and 0 < np.abs(paid()).max() < 0.03
