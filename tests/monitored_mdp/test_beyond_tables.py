import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as sb3_check_env

import agents
from monitored_mdp import AskMonitor, ButtonMonitor, FullMonitor, JudgeMonitor, RoomMonitor
from monitored_mdp.beyond_tables import plants
from tests.helpers import pair, play

IDS = [
    name
    for name, spec in gym.registry.items()
    if name.startswith("MonMDP/") and "task" in spec.kwargs
]


class Echo(gym.Wrapper):
    def step(self, action):
        self.heard = action
        return self.env.step(action)


@pytest.mark.parametrize("env_id", IDS)
def test_every_id_is_a_sound_env_that_gives_no_states_away(env_id):
    env = gym.make(env_id, render_mode="rgb_array")
    check_env(gym.make(env_id).unwrapped, skip_render_check=True)
    sb3_check_env(env, warn=False)
    for copy in (gym.make(env.spec), pickle.loads(pickle.dumps(env))):
        first, action = copy.reset(seed=1), env.action_space.sample()
        np.testing.assert_equal(first, env.reset(seed=1))
        np.testing.assert_equal(step := copy.step(action), env.step(action))
    assert "state" not in step[4] and step[4].keys() == first[1].keys()
    assert env.render().shape[2] == 3


def test_box_actions_gain_an_entry_for_each_monitor_action():
    inner = Echo(gym.make("Pendulum-v1"))
    assert FullMonitor(inner).action_space == inner.action_space
    env = AskMonitor(AskMonitor(inner, cost=1), cost=10)
    assert env.action_space.high.tolist() == [2, 1, 1, 1, 1]
    steps = play(env, [[0.5, 0, 0.1, 0.3, -1], [0.5, 1, 0, 0, 1], [1.5, 0, 1, 0, 1]])
    assert [step[4]["monitor_reward"] for step in steps] == [-1, -10, -11]
    assert [step[4]["reward_observed"] for step in steps] == [False, False, True]
    assert inner.heard.tolist() == [1.5]
    with pytest.raises(ValueError, match=r"must be numbers of shape \(5,\)"):
        env.step([0.5])


def test_a_predicate_is_the_list_of_states_that_it_holds_for():
    listed = pair("Empty-Button", button_state=7, blind_states=[30])
    asked = pair("Empty-Button", button_state=lambda s: s == 7, blind_states=lambda s: s == 30)
    np.testing.assert_equal(tuple(asked.unwrapped.tables), tuple(listed.unwrapped.tables))
    pictures = RoomMonitor(gym.make("KeysDoors-3-v0"), lambda picture: picture[0, :, 0].any())
    by_state = RoomMonitor(gym.make("KeysDoors-3-v0"), [s for s in range(36) if s % 9 < 3])
    np.testing.assert_equal(pictures.tables.observed, by_state.tables.observed)


def test_predicates_read_the_observation_before_the_step():
    env = ButtonMonitor(
        gym.make("Pendulum-v1"),
        lambda seen: seen[1] > 0,
        starts_on=False,
        blind_states=lambda seen: seen[2] > 3,
    )
    before, flips = env.reset(seed=0)[0], 0
    for torque in np.random.default_rng(0).uniform(-2, 2, 150):
        after, _, _, _, info = env.step([torque])
        assert (after["monitor"] != before["monitor"]) == (before["env"][1] > 0 and torque > 0)
        assert info["reward_observed"] == (before["monitor"] and before["env"][2] <= 3)
        before, flips = after, flips + after["monitor"] - before["monitor"] == 1 or flips
    assert flips


@pytest.mark.parametrize(
    ("predicate", "cause"),
    [
        (lambda seen: seen > 0, "must return True or False"),
        (lambda seen: None, "must return True"),
        (lambda seen: seen[9], "raised IndexError"),
    ],
)
def test_a_bad_predicate_is_named(predicate, cause):
    with pytest.raises(ValueError, match=f"predicate <lambda>, given as blind_states, {cause}"):
        play(FullMonitor(gym.make("CartPole-v1"), blind_states=predicate), [0])


def test_a_judge_is_called_only_when_its_answer_is_seen():
    answers, calls = iter([3, None, "good"]), []
    env = JudgeMonitor(
        gym.make("CartPole-v1"), lambda *step: calls.append(step) or next(answers), cost=1
    )
    env = agents.RewardModelWrapper(FullMonitor(env))
    steps = play(env, [0, 3, 1, 0])
    assert [step[1] for step in steps] == [0, 2, -1, 0]
    assert [step[4]["env_reward"] for step in steps] == [1] * 4 and [call[1] for call in calls] == [
        1,
        0,
    ]
    np.testing.assert_equal(calls[0][::2], (steps[0][0]["env"], steps[1][0]["env"]))
    with pytest.raises(ValueError, match="judge must return a finite number or None, not 'good'"):
        env.step(1)


def test_the_maze_has_walls_and_two_coins():
    env = gym.make("MonMDP/Maze-v0")
    assert [step[1:3] for step in play(env, [(1, 0)] * 2)][-1] == (0.1, True)
    way = [(-1, 1)] * 12 + [(1, 0)] * 8 + [(0, -1)] * 10 + [(1, 0)] * 8 + [(0, 1)] * 9
    assert next(step[1] for step in play(env, way) if step[2]) == 1


def test_the_garden_and_its_rewards():
    env = gym.make("MonMDP/Plants-Room-v0", layout="garden")
    seen, _ = env.reset(seed=0)
    kinds = env.unwrapped._kinds.clip(max=plants.FIRST_UNKNOWN)
    assert [
        np.bincount(half.ravel(), minlength=4)[1:].tolist() for half in np.hsplit(kinds, 2)
    ] == [[4, 4, 0], [4, 4, 4]]
    assert seen["env"].shape == (11, 11, 6)
    met = set()
    for action in np.random.default_rng(0).integers(6, size=3000):
        _, red, green, blue, dryness, _ = seen["env"][5, 5]
        is_plant, is_left = (red, green) == (0.5, 0.5), bool(seen["env"][5, 0, 5])
        expected = (1 if dryness else -1) if is_plant else -1 if red + green + blue else -0.2
        assert seen["monitor"] == is_left
        seen, _, _, truncated, info = env.step(action)
        assert (info["env_reward"], info["reward_observed"]) == (expected * (action == 4), is_left)
        met.add(info["env_reward"])
        seen = env.reset()[0] if truncated else seen
    assert met == {1, -1, -0.2, 0}


def test_the_screen_shows_new_noise_in_its_cell_alone():
    steps = play(gym.make("MonMDP/NoisyScreen-v0"), [2, 2, 4, 0])
    dots = np.array([step[0][14:] for step in steps])
    assert not dots[[0, 3]].any() and (dots[1] != dots[2]).all()
    assert steps[1][0][:14].nonzero()[0].tolist() == [3, 7 + 5]
    assert [tuple(step[4]["events"].values()) for step in steps] == [(0, 1), (1, 1), (1, 0), (0, 0)]
