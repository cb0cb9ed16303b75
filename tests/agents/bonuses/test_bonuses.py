import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from minigrid.wrappers import ImgObsWrapper

import agents
import monitored_mdp
from agents import (
    BonusWrapper,
    ConstantBonus,
    CountBonus,
    RNDBonus,
    SmtWBonus,
)
from agents.networks.mlp import Mlp
from benchmarks.build.cells import load_cells
from benchmarks.run.worker import perform
from tests.helpers import pair, play, play_at_random, random_actions

BONUSES = {
    "count": CountBonus,
    "episodic": lambda: CountBonus("state", episodic=True),
    "rnd": lambda: RNDBonus(batch_size=4),
    "constant": lambda: ConstantBonus(-2.0, decay=agents.InverseSqrtDecay()),
    "smtw": lambda: SmtWBonus.pretrained("keysdoors-5"),
}


every_bonus = pytest.mark.parametrize("make", BONUSES.values(), ids=BONUSES)


def short_keysdoors():
    return gym.make("KeysDoors-5-v0", time_limit=7)


def bonuses(env, actions):
    return [step[4]["bonus"] for step in play(env, actions)]


@pytest.mark.parametrize(
    ("settings", "counts"),
    [
        ({}, [1, 1, 2, 1, 3, 2]),
        ({"per": "state"}, [1, 1, 2, 3, 4, 2]),
        ({"episodic": True}, [1, 1, 2, 1, 1, 1]),
        ({"state_fn": lambda state: "anywhere"}, [1, 1, 2, 1, 3, 2]),
        ({"state_fn": lambda state: "anywhere", "per": "state"}, [1, 2, 3, 4, 5, 6]),
    ],
)
def test_counts_by_hand(settings, counts):
    env = BonusWrapper(pair("Coins-Full", max_episode_steps=4), CountBonus(**settings), scale=2)
    # Cells 1 > 2 < 1 > 2, stay; then a new episode, 1 > 2 < 1.
    assert bonuses(env, [2, 0, 2, 4, 2, 0]) == pytest.approx(2 / np.sqrt(counts))


@pytest.mark.parametrize(
    ("decay", "expected"),
    [
        (agents.InverseSqrtDecay(), [1, 2**-0.5, 3**-0.5, 0.5]),
        (agents.LinearDecay(2), [1, 0.5, 0, 0]),
        (agents.ExponentialDecay(1), [1, 0.5, 0.25, 0.125]),
    ],
)
def test_decay(decay, expected):
    assert bonuses(
        BonusWrapper(pair("Loop-Full"), ConstantBonus(decay=decay)), [0] * 4
    ) == pytest.approx(expected)


def test_the_bonus_alone_is_finite_on_hidden_steps():
    env = BonusWrapper(
        pair("Loop-Ask", unobserved="nan", disable_env_checker=True),
        ConstantBonus(3.0),
        extrinsic_weight=0,
    )
    assert [(step[1], step[4]["extrinsic_reward"]) for step in play(env, [0, 1])] == [
        (3, 0),
        (3, -0.2),
    ]


def test_stacked_bonuses_add_up():
    env = BonusWrapper(BonusWrapper(pair("Loop-Ask"), ConstantBonus(1.0)), ConstantBonus(2.0))
    _, reward, _, _, info = play(env, [1])[0]
    assert (reward, info["bonus"], info["extrinsic_reward"]) == pytest.approx((2.8, 3, -0.2))


def test_rnd_pays_less_for_what_is_familiar():
    env = BonusWrapper(pair("Corridor-Full"), RNDBonus())
    familiar = bonuses(env, [2, 0] * 1500)[-1]
    assert bonuses(env, [2] * 5)[-1] > 10 * familiar


def test_the_networks_gradients_are_right():
    rng = np.random.default_rng(0)
    network, inputs, targets = Mlp(3, 8, 2, rng), rng.normal(size=(5, 3)), rng.normal(size=(5, 2))
    for weight, gradient in zip(
        network.weights, network.gradients(inputs, targets)[0], strict=True
    ):
        losses = []
        for change in (1e-3, -2e-3):
            weight.flat[1] += change
            losses.append(np.square(network(inputs) - targets).sum() / 10)
        weight.flat[1] += 1e-3
        assert gradient.flat[1] == pytest.approx((losses[0] - losses[1]) / 2e-3, abs=1e-3)


@pytest.mark.parametrize("make", [lambda: CountBonus(state_fn=repr), RNDBonus, ConstantBonus])
@pytest.mark.parametrize(
    "make_env",
    [
        lambda: gym.make("FrozenLake-v1"),
        lambda: gym.make("CartPole-v1"),
        lambda: gym.make("Blackjack-v1"),
        lambda: ImgObsWrapper(gym.make("MiniGrid-Empty-5x5-v0")),
        lambda: monitored_mdp.AskMonitor(gym.make("CartPole-v1")),
    ],
    ids=["Discrete", "Box", "Tuple", "image", "Dict"],
)
def test_bonuses_on_each_kind_of_observation(make, make_env):
    env = BonusWrapper(make_env(), make(), 1)
    assert min(bonuses(env, random_actions(env, 40))) > 0


@pytest.mark.parametrize(
    ("env_id", "make", "message"),
    [
        ("Pendulum-v1", agents.SmtWBonus, "needs Discrete actions"),
        ("MiniGrid-Empty-5x5-v0", RNDBonus, "MissionSpace"),
        (
            "KeysDoors-7-v0",
            BONUSES["smtw"],
            r"keysdoors-5.safetensors was trained for .*\(5, 5, 3\)",
        ),
        ("CartPole-v1", lambda: 3, "must be a Bonus"),
    ],
)
def test_a_bonus_that_cannot_work_says_so_when_constructed(env_id, make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        BonusWrapper(gym.make(env_id), make())


@pytest.mark.parametrize("make", [RNDBonus, BONUSES["smtw"]])
def test_a_nan_observation_is_announced(make):
    env = gym.wrappers.TransformObservation(
        short_keysdoors(), lambda picture: picture * np.nan, None
    )
    with pytest.raises(ValueError, match="nan_to_num"):
        play(BonusWrapper(env, make()), [0])


def test_a_nan_bonus_is_announced():
    broken = type("Broken", (agents.Bonus,), {"compute": lambda self, steps: [np.nan]})
    with pytest.raises(ValueError, match=r"Broken\.compute must return a finite number"):
        play(BonusWrapper(short_keysdoors(), broken()), [0])


@every_bonus
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_frozen_bonus_passes_the_checker_and_learns_nothing(make):
    bonus, control = make(), make()
    training, evaluation = (
        BonusWrapper(short_keysdoors(), bonus),
        BonusWrapper(short_keysdoors(), bonus, frozen=True),
    )
    check_env(evaluation, skip_render_check=True)
    actions = random_actions(training, 30)
    assert bonuses(training, actions) == bonuses(BonusWrapper(short_keysdoors(), control), actions)


@every_bonus
def test_a_resumed_bonus_gives_the_same_bonuses(make, tmp_path):
    env = BonusWrapper(short_keysdoors(), make())
    actions = random_actions(env, 21)
    play(env, actions)
    env.bonus.save(tmp_path / "bonus")
    resumed = BonusWrapper(short_keysdoors(), agents.Bonus.load(tmp_path / "bonus"))
    resumed.np_random = np.random.default_rng(5)
    env.np_random = np.random.default_rng(5)
    later = [[one.reset(), *(one.step(action) for action in actions[:7])] for one in (env, resumed)]
    np.testing.assert_equal(*later)


def test_a_function_must_be_given_again(tmp_path):
    CountBonus(state_fn=round).save(tmp_path / "bonus")
    with pytest.raises(agents.FileFormatError, match="pass state_fn= again"):
        CountBonus.load(tmp_path / "bonus")
    assert CountBonus.load(tmp_path / "bonus", state_fn=round).settings == {
        "per": "state-action",
        "episodic": False,
        "noise_gate": True,
        "state_fn": round,
        "decay": None,
        "scaling": "none",
    }


@every_bonus
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("how", ["sync", "vector_entry_point"])
def test_the_same_transitions_give_the_same_bonuses_in_every_autoreset_mode(make, mode, how):
    options = (
        {"vector_kwargs": {"autoreset_mode": mode}} if how == "sync" else {"autoreset_mode": mode}
    )
    envs = agents.VectorBonusWrapper(
        gym.make_vec("KeysDoors-5-v0", 1, how, time_limit=7, **options), make()
    )
    single = BonusWrapper(short_keysdoors(), make())
    actions, rewards = random_actions(single, 30), []
    envs.reset(seed=0)
    for action in actions:
        _, reward, _, truncated, infos = envs.step(np.array([action]))
        rewards.append(reward[0])
        assert reward[0] == infos["extrinsic_reward"][0] + infos["bonus"][0]
        if truncated[0] and mode is AutoresetMode.NEXT_STEP:
            assert envs.step(np.array([0]))[1][0] == 0
        if truncated[0] and mode is AutoresetMode.DISABLED:
            envs.reset(options={"reset_mask": truncated})
    assert rewards == [step[1] for step in play(single, actions)]


def test_async_workers_share_counts_and_keep_their_own_histories():
    envs = gym.make_vec("KeysDoors-5-v0", 2, "async")
    counts = CountBonus()
    wrapped = agents.VectorBonusWrapper(
        agents.VectorBonusWrapper(envs, counts, scale=0), "smtw", scale=1
    )
    actions = np.random.default_rng(0).integers(7, size=(20, 2))
    wrapped.reset(seed=0)
    rewards = np.array([wrapped.step(batch)[1] for batch in actions])
    wrapped.close()
    assert sum(counts.counts.values()) == 40
    for env in (0, 1):
        alone = play(
            BonusWrapper(gym.make("KeysDoors-5-v0"), "smtw", scale=1), actions[:, env], seed=env
        )
        assert rewards[:, env] == pytest.approx([step[1] for step in alone])


def test_a_tabular_agent_takes_a_bonus_either_way(tmp_path):
    direct = agents.make_agent("q-learning", pair("Loop-Ask"), bonus=CountBonus()).learn(200)
    direct.save(tmp_path / "agent")
    resumed = agents.load_agent(tmp_path / "agent", pair("Loop-Ask")).learn(200)
    wrapped = agents.make_agent(
        "q-learning", BonusWrapper(pair("Loop-Ask"), CountBonus(), 1)
    ).learn(400)
    np.testing.assert_array_equal(resumed.q_values, wrapped.q_values)
    assert wrapped.q_values.max() > 2


@pytest.mark.parametrize("per", ["state-action", "state"])
@pytest.mark.parametrize("name", ["q-learning", "directed", "r-max", "planner"])
def test_counts_in_the_fused_loop_pay_as_they_do_step_by_step(name, per):
    def learn(wrap):
        env, bonus = wrap(gym.make("MonMDP/RiverSwim-Button-v0")), CountBonus(per)
        agent = agents.make_agent(name, env, bonus=bonus, bonus_scale=0.3).learn(700).learn(300)
        return agent.q_values.tolist(), agent.bonus_paid, bonus.counts, bonus.steps

    assert learn(lambda env: env) == learn(gym.Wrapper)


def test_counts_in_an_array_are_those_in_a_table():
    def pay(**settings):
        bonus = CountBonus(**settings)
        envs = agents.VectorBonusWrapper(gym.make_vec("MonMDP/Loop-Ask-v0", 64), bonus)
        envs.reset(seed=0)
        moves = np.random.default_rng(0).integers(10, size=(100, 64))
        return [envs.step(actions)[1].tolist() for actions in moves], sorted(bonus.counts.values())

    assert pay() == pay(state_fn=int)


def test_a_count_of_an_unknown_state_is_refused_and_changes_nothing():
    bonus = agents.BonusWrapper(gym.make("MonMDP/Loop-Full-v0"), "count").bonus
    step = agents.Transition(0, 7, 7, 4, 1.0, True, 0.0, 7, 7, True, False, False)
    with pytest.raises(IndexError):
        bonus(agents.Transitions([step, step._replace(state=9)]))
    assert not bonus.counts


def test_rnd_pays_next_to_nothing_for_standing_still():
    experiment = {
        "extends": "smtw-behaviours",
        "envs": [{"id": "KeysDoors-5-v0", "first_instance": 10_000}],
        "agents": ["standing-still"],
        "bonuses": [{"name": "rnd"}],
    }
    (cell,) = load_cells(experiment)
    assert max(perform(cell, seed)["summary"]["mean bonus: rnd"] for seed in range(20)) < 0.1


def test_the_network_learns_alike_on_torchs_tensors_and_after_being_restored():
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(5, 3)), rng.normal(size=(5, 2))
    # Any device but "cpu" itself takes the path of a GPU.
    first, *others = (Mlp(3, 8, 2, rng, device) for device in ("cpu", "cpu", "cpu:0"))
    for _ in range(5):
        first.fit(inputs, targets, 0.01)
    for network in others:
        network.load_state_dict(first.state_dict())
    for network in (first, *others):
        for _ in range(5):
            network.fit(inputs, targets, 0.01)
        np.testing.assert_allclose(network(inputs), first(inputs), atol=1e-5)


def test_another_wrappers_frozen_does_not_freeze_ours():
    env = gym.Wrapper(inner := agents.BonusWrapper(pair("Empty-Full"), "count", scale=1))
    env.frozen = True
    assert [step[1] for step in play(env, [4] * 4)] == pytest.approx(np.arange(1, 5) ** -0.5)
    assert inner.bonus.steps == 4


def test_rnd_is_one_algorithm_on_any_device():
    paid = [
        [
            step[1]
            for step in play_at_random(agents.BonusWrapper(gym.make("CartPole-v1"), bonus, 1), 80)
        ]
        for bonus in (agents.RNDBonus(), agents.RNDBonus(device="auto"))
    ]
    assert paid[0] == pytest.approx(paid[1], rel=1e-3)


@pytest.mark.parametrize("bonus", ["count", "hash"])
def test_envs_that_reach_one_state_together_count_one_after_another(bonus):
    envs = agents.VectorBonusWrapper(gym.make_vec("MonMDP/Empty-Full-v0", 4), bonus, scale=1)
    envs.reset()
    assert envs.step(np.full(4, 2))[1] == pytest.approx(np.arange(1, 5) ** -0.5)


def test_counts_learn_from_the_batch_that_they_are_given():
    bonus = BonusWrapper(pair("Loop-Full"), CountBonus()).bonus
    step = agents.Transition(0, 1, 1, 2, 0.0, True, 0.0, 2, 2, False, False, False)
    bonus.compute(agents.Transitions([step]))
    bonus.update(agents.Transitions([step._replace(state=5)] * 2))
    assert bonus.counts == {(5, 2): 2}
