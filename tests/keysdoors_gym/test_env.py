import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from keysdoors_gym import egocentric_view
from keysdoors_gym.instance import make_instance
from keysdoors_gym.rules import LEFT, OPEN, RIGHT, TAKE, UP, WAIT
from tests.helpers import assert_vector_env_matches_single, play, random_actions

KEYS, DOORS, CORRECT_KEY, CORRECT_DOOR = make_instance(5, 0)


def at(row, column, held=0, **arguments):
    env = gym.make("KeysDoors-5-v0", **arguments)
    env.reset()
    env.unwrapped.place(held * 25 + row * 5 + column)
    return env


@pytest.mark.filterwarnings("ignore:.*(image|CnnPolicy).*:UserWarning")
@pytest.mark.parametrize("obs_type", ["pixels", "state"])
@pytest.mark.parametrize("size", range(3, 11))
def test_env_checkers(size, obs_type):
    env = gym.make(f"KeysDoors-{size}-v0", obs_type=obs_type)
    check_env(env.unwrapped, skip_render_check=size > 3)
    sb3_check_env(env)
    assert env.spec.max_episode_steps == 8 * size**3


def test_the_time_limit_follows_the_size():
    assert gym.make("KeysDoors-5-v0", size=12).spec.max_episode_steps == 8 * 12**3
    assert [step[3] for step in play(gym.make("KeysDoors-5-v0", size=2), [WAIT] * 64)].index(
        True
    ) == 63
    assert gym.make("KeysDoors-5-v0", time_limit=5000).spec.max_episode_steps == 5000


def test_instances_never_change():
    assert make_instance(5, 0) == ((1, 4, 2, 0, 0), (4, 2, 0, 4, 3), 1, 1)


def test_instances_are_uniform_with_keys_and_doors_apart():
    instances = [make_instance(5, number) for number in range(3000)]
    assert all(
        k != d for one in instances for k, d in zip(one.key_rows, one.door_rows, strict=True)
    )
    for values in zip(*((i.key_rows[2], i.door_rows[4], *i[2:]) for i in instances), strict=True):
        assert np.bincount(values) / 3000 == pytest.approx(0.2, abs=0.03)


def test_the_instance_is_fixed_until_switched():
    env = gym.make("KeysDoors-5-v0", instance=7)

    def board(**arguments):
        return env.reset(**arguments)[0][..., 1:].tobytes()

    assert board(seed=1) == board(seed=2) != board(options={"instance": 8}) == board()
    assert board(options={"instance": None}) != board()
    assert env.unwrapped.tables is None


def test_moving_waiting_and_the_border():
    env = at(0, 0)
    steps = [env.step(action) for action in (LEFT, UP, RIGHT, WAIT)]
    assert [(step[4], step[1]) for step in steps] == [
        ({"state": s}, r) for s, r in ((0, -1), (0, -1), (1, -1), (1, 0))
    ]


def test_a_key_is_taken_carried_and_returned():
    env = at(KEYS[2], 2)
    picture, *_, info = env.step(TAKE)
    assert info["state"] // 25 == 3
    assert picture[KEYS[2], 2].tolist() == [1, 0.5, 0]
    assert env.step(LEFT)[0][KEYS[2], 2, 1] == 0
    picture, *_, info = env.step(OPEN)
    assert (info["state"] // 25, picture[KEYS[2], 2, 1]) == (0, 1)
    assert at(KEYS[1], 1, held=3).step(WAIT)[0][KEYS[1], 1, 1] == 1  # under the key lying there
    assert at(KEYS[1], 1, held=3).step(TAKE)[4]["state"] // 25 == 2
    assert at(DOORS[1], 1, held=3).step(TAKE)[4]["state"] // 25 == 0


def test_only_the_correct_pair_wins():
    for key, door in np.ndindex(5, 5):
        is_correct = (key, door) == (CORRECT_KEY, CORRECT_DOOR)
        assert at(DOORS[door], door, held=key + 1).step(OPEN)[1:3] == (
            (100, True) if is_correct else (-1, False)
        )


def test_the_view_is_centred_on_the_agent():
    picture = at(1, 3).step(WAIT)[0]
    view = egocentric_view(picture)
    assert view.shape == (9, 9, 3)
    assert view[3:8, 1:6, 0].all() and view[..., 0].sum() == 25
    np.testing.assert_equal(view[3:8, 1:6, 1:], picture[..., 1:])


def test_rendering_shows_the_held_key():
    assert "holding the key of column 2" in at(0, 0, held=3, render_mode="ansi").render()
    frames = [at(0, 0, held=held, render_mode="rgb_array").render() for held in (0, 3)]
    assert frames[0].shape == (240, 240, 3) and not np.array_equal(*frames)


def test_pickling_keeps_the_env():
    env = at(2, 2)
    np.testing.assert_equal(pickle.loads(pickle.dumps(env)).step(UP), env.step(UP))


@pytest.mark.parametrize("mode", gym.vector.AutoresetMode)
@pytest.mark.parametrize("arguments", [{}, {"obs_type": "state"}, {"instance": None}])
def test_the_vector_env_is_the_single_env(mode, arguments):
    single = gym.make("KeysDoors-3-v0", size=2, **arguments)
    vector = gym.make_vec("KeysDoors-3-v0", 1, size=2, autoreset_mode=mode, **arguments)
    assert_vector_env_matches_single(single, vector, random_actions(single, 600))


def test_each_copy_shows_its_own_state():
    envs, single = (
        gym.make_vec("KeysDoors-3-v0", 16, instance=4),
        gym.make("KeysDoors-3-v0", instance=4),
    )
    envs.reset(seed=0)
    for actions in np.random.default_rng(0).integers(7, size=(60, 16)):
        pictures, *_, infos = envs.step(actions)
        np.testing.assert_equal(
            list(pictures), [single.unwrapped.observation_of(s) for s in infos["state"].tolist()]
        )


@pytest.mark.parametrize(
    "arguments",
    [{"size": 1}, {"size": 65}, {"instance": -1}, {"instance": "a"}, {"obs_type": "rgb"}],
)
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(ValueError, match=f"{next(iter(arguments))} must be"):
        gym.make("KeysDoors-5-v0", **arguments)


@pytest.mark.parametrize("action", [7, -1, 0.5])
def test_a_bad_action_is_named(action):
    with pytest.raises(ValueError, match="the action must be"):
        at(0, 0).unwrapped.step(action)
    envs = gym.make_vec("KeysDoors-5-v0", 2)
    envs.reset()
    with pytest.raises(ValueError, match="action"):
        envs.step([0, action])


@pytest.mark.parametrize(("size", "limit"), [(3, 216), (7, 2744)])
def test_a_remade_keysdoors_never_has_another_sizes_time_limit(size, limit):
    env = gym.make(gym.make("KeysDoors-5-v0", size=size).spec)
    assert (
        [step[3] for step in play(env, [6] * limit)].index(True) + 1
        == limit
        == env.spec.max_episode_steps
    )
    assert (
        gym.make(gym.make("KeysDoors-5-v0", max_episode_steps=9).spec).spec.max_episode_steps == 9
    )
    with pytest.raises(ValueError, match=f"limit of 1,000 steps.* needs {limit:,}"):
        gym.make(gym.make("KeysDoors-5-v0").spec, size=size)
