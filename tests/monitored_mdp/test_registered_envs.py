import csv
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as sb3_check_env

import agents
from tests.helpers import DATA, pair, play, random_actions

IDS = [
    name
    for name, spec in gym.registry.items()
    if name.startswith("MonMDP/") and "world" in spec.kwargs
]
REFERENCE = list(csv.DictReader((DATA / "optimal-returns.csv").read_text().splitlines()))


def test_every_world_has_every_monitor():
    assert len(IDS) == 12 * 7


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("env_id", IDS)
def test_env_checkers(env_id):
    # The checker opens a window for each id, which takes a frame's time, so one world does that.
    check_env(gym.make(env_id).unwrapped, skip_render_check="Hazard" not in env_id)
    sb3_check_env(env := gym.make(env_id))
    assert env.reset()[1].keys() == env.step(0)[4].keys()  # Minari needs that
    for mode in ("ansi", "rgb_array"):
        env = gym.make(env_id, render_mode=mode)
        env.reset()
        assert len(env.render())


@pytest.mark.parametrize("row", REFERENCE, ids=lambda row: f"{row['world']}-{row['monitor']}")
def test_optimal_return_equals_the_reference(row):
    env = pair(f"{row['world']}-{row['monitor']}")
    assert (env.observation_space.n, env.action_space.n) == (
        int(row["states"]),
        int(row["actions"]),
    )
    assert agents.optimal_return(env) == pytest.approx(float(row["optimal_return"]), abs=1e-5)


def test_the_button_by_hand():
    steps = play(pair("Coins-Button"), [1, 0, 4])  # push, go left, stay on the small coin
    assert [step[0] for step in steps] == [1 * 2 + 1, 0 * 2 + 1, 0 * 2 + 1]
    assert [step[1] for step in steps] == pytest.approx([0, -0.2, 0.1 - 0.2 - 2])
    assert [step[4]["reward_observed"] for step in steps] == [False, True, True]
    assert steps[-1][2]


@pytest.mark.parametrize(("unobserved", "expected"), [("zero", 0.0), ("nan", np.nan)])
def test_a_hidden_reward_is_only_in_env_reward(unobserved, expected):
    _, reward, terminated, _, info = play(pair("Coins-Button", unobserved=unobserved), [0, 4])[-1]
    np.testing.assert_equal(reward, expected)
    assert terminated
    assert info == {
        "reward_observed": False,
        "proxy_reward": 0.0,
        "monitor_reward": 0.0,
        "env_reward": 0.1,
    }


def test_noise_and_slips():
    steps = play(pair("Loop-Full", reward_noise_std=0.5), [0] * 2000)
    assert np.std([step[1] for step in steps]) == pytest.approx(0.5, rel=0.1)
    rows = pair("Empty-Full", random_action_prob=0.5).unwrapped.tables.rows(0, 2)
    assert {row.next_state: row.probability for row in rows} == pytest.approx(
        {0: 0.3, 6: 0.1, 1: 0.6}
    )


def test_a_noisy_reward_is_never_the_zero_that_the_random_monitor_shows():
    steps = play(pair("Loop-Random", reward_noise_std=0.01), [0] * 1000)
    assert np.mean([step[4]["reward_observed"] for step in steps]) == pytest.approx(0.5, abs=0.06)


def test_arguments_do_not_leak_through_shared_tables():
    assert play(pair("Loop-Ask", cost=0.7), [1])[0][1] == -0.7
    assert play(pair("Loop-Ask"), [1])[0][1] == -0.2


def test_pickling_and_respecifying_keep_the_env():
    env = pair("Hazard-Experts", experts=3)
    actions = random_actions(env, 100)
    assert play(pickle.loads(pickle.dumps(env)), actions) == play(env, actions)
    assert play(
        gym.make(gym.envs.registration.EnvSpec.from_json(env.spec.to_json())), actions
    ) == play(env, actions)


def test_rendering_shows_the_button_the_monitor_and_the_last_reward():
    text, picture = (
        pair("Coins-Button", render_mode="ansi"),
        pair("Coins-Button", render_mode="rgb_array"),
    )
    play(text, [2])
    assert text.render().startswith("cbA.....C\nButton monitor: off")
    assert "last reward: hidden" in text.render()
    play(text, [1, 2])
    assert text.render().startswith("cBA.....C\nButton monitor: on")
    assert "last reward: seen" in text.render()
    frames = set()
    for actions in ([], [4], [1], [1, 4]):  # the same cell, in four conditions
        play(picture, actions)
        frames.add(picture.render().tobytes())
    assert len(frames) == 4


@pytest.mark.parametrize("action", [-1, 5, 1.0, "left", None, np.array([1, 2])])
def test_a_bad_action_is_named(action):
    with pytest.raises(ValueError, match="the action must be an integer from 0 to 4"):
        play(pair("Empty-Full", disable_env_checker=True), [action])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"observability": 1.5}, "observability must be"),
        ({"observabilty": 0.5}, "Did you mean 'observability'"),
        ({"reward_noise_std": float("nan")}, "reward_noise_std must be"),
        ({"blind_states": [36]}, "each of blind_states must be an integer from 0 to 35"),
        ({"unobserved": "none"}, "unknown value of unobserved"),
        ({"push_action": 9}, "push_action must be"),
        ({"world": "Emty"}, "Did you mean 'Empty'"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        pair("Empty-Button", **arguments)
