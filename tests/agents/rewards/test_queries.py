"""`QueryWrapper` keeps to its share and its budget, and loses no label."""

import contextlib
import sqlite3
from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import agents
from agents import QueryWrapper
from monitored_mdp import AskMonitor
from tests.helpers import Drawn, play, play_at_random, python


def pendulum():
    return gym.make("Pendulum-v1", max_episode_steps=50)


class Judge:
    """It rates the swing's height, and remembers what it was asked."""

    def __init__(self):
        self.asked = []

    def __call__(self, observation, action, next_observation):
        self.asked.append(np.hstack([observation, action, next_observation]).tobytes())
        return next_observation[0]


@pytest.mark.parametrize("choice", ["worth", "random", "even"])
def test_the_share_is_spent_and_never_exceeded(choice):
    env = QueryWrapper(AskMonitor(pendulum()), 0.05, choice=choice)
    labels = np.array([step[4]["labels"] for step in play_at_random(env, 1_000)])
    assert (labels <= 0.05 * np.arange(1, 1_001)).all() and labels[-1] > 40
    assert (
        env.observation_space == pendulum().observation_space
        and env.action_space == pendulum().action_space
    )


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("has_judge", [False, True])
def test_a_vector_env_keeps_to_its_budget(mode, has_judge):
    envs = SyncVectorEnv(
        [pendulum if has_judge else lambda: AskMonitor(pendulum())] * 8, autoreset_mode=mode
    )
    envs = QueryWrapper(envs, 0.5, budget=30, judge=Judge() if has_judge else None)
    envs.reset(seed=0)
    bought = 0
    for _ in range(60):
        _, rewards, _, truncated, infos = envs.step(np.zeros((8, 1), np.float32))
        bought += infos["labelled"].sum()
        if mode is AutoresetMode.DISABLED and truncated.any():
            envs.reset(options={"reset_mask": truncated})
    assert bought == envs.labels == 30 and np.isfinite(rewards).all()


def test_no_reward_that_was_not_bought_reaches_the_agent():
    def paid(spoiled):
        inner = gym.wrappers.TransformReward(pendulum(), lambda r: r + 1e3 * next(spoils))
        spoils = iter(spoiled)
        return play_at_random(QueryWrapper(AskMonitor(inner), 0.1), 300)

    steps = paid([False] * 300)
    others = paid([not step[4]["labelled"] for step in steps])
    assert [step[1] for step in others] == [step[1] for step in steps]


def test_a_few_labels_give_good_estimates_of_what_follows_the_step():
    steps = play_at_random(QueryWrapper(pendulum(), 0.05, judge=Judge()), 3_000)[2_000:]
    assert np.mean([abs(reward - seen[0]) for seen, reward, *_ in steps]) < 0.1


def test_labels_go_to_rare_endings():
    def share_of_endings(choice):
        env = QueryWrapper(
            gym.make("CartPole-v1"),
            0.02,
            judge=lambda *step: 100.0 * (abs(step[2][2]) > 0.2094),
            choice=choice,
        )
        return np.mean([step[2] for step in play_at_random(env, 2_000) if step[4]["labelled"]])

    assert share_of_endings("worth") > 0.3 > share_of_endings("random")


def test_an_unrated_action_is_not_charged_a_crash():
    env = QueryWrapper(
        gym.make("CartPole-v1"), 1, budget=12, judge=lambda *step: -100.0 * (step[2][2] < -0.2094)
    )
    assert -100 in [step[1] for step in play(env, [1] * 12)]
    env.reset(seed=1)
    assert env.step(0)[1] == 0


def test_endings_that_are_hard_to_predict_do_not_take_every_label():
    env = Drawn(Box(-1, 1, (12,)), Discrete(2))
    env = QueryWrapper(env, 0.02, judge=lambda observation, *_: observation[0], seed=100)
    steps = play_at_random(env, 4_200, 100)[4_000:]
    errors = [step[1] - last[0][0] for last, step in pairwise(steps) if not (last[2] or step[2])]
    assert np.abs(errors).mean() < 0.25  # a constant is out by 0.5


def test_no_step_is_bought_twice_in_a_run_or_in_the_next(tmp_path):
    judge = Judge()
    for _ in range(2):
        env = QueryWrapper(
            gym.make("FrozenLake-v1"),
            1.0,
            judge=lambda *step: judge(*np.array(step)[:, None]),
            path=tmp_path / "labels",
        )
        play_at_random(env, 300)
    assert len(judge.asked) == len(set(judge.asked)) == env.labels > 30


def test_a_killed_run_keeps_each_label_and_they_count_against_the_budget(tmp_path):
    program = """
import os, agents, gymnasium
def rate(*step):
    return os._exit(9) if env.labels == 12 else 1.0
env = agents.QueryWrapper(gymnasium.make("Pendulum-v1"), 1.0, judge=rate, path="labels")
env.reset(seed=0)
while True:
    env.step([0.5])
"""
    assert python("-c", program, cwd=tmp_path, check=False).returncode == 9
    env = QueryWrapper(
        pendulum(), 1.0, budget=15, judge=(judge := Judge()), path=tmp_path / "labels"
    )
    assert env.labels == 12
    play_at_random(env, 100)
    assert len(judge.asked) == 3


@pytest.mark.parametrize("answer", [np.nan, "good", None, [1, 2], ZeroDivisionError])
def test_a_bad_judge_is_named_and_the_labels_are_kept(answer, tmp_path):
    def my_rating(*step):
        return 1.0 if env.labels < 5 else 1 / 0 if answer is ZeroDivisionError else answer

    env = QueryWrapper(pendulum(), 1.0, judge=my_rating, path=tmp_path / "labels")
    with pytest.raises((ValueError, RuntimeError), match=r"judge my_rating.* 5 labels"):
        play_at_random(env, 50)
    assert QueryWrapper(pendulum(), judge=my_rating, path=tmp_path / "labels").labels == 5


def test_a_file_of_other_things_is_refused_and_left_alone(tmp_path):
    play_at_random(QueryWrapper(pendulum(), 1.0, judge=Judge(), path=tmp_path / "pendulum"), 9)
    (tmp_path / "notes").write_text("my notes\n" * 50)
    with contextlib.closing(sqlite3.connect(tmp_path / "database")) as database:
        database.execute("CREATE TABLE mine (x)")
    for name in ("pendulum", "notes", "database"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(agents.FileFormatError, match=name):
            QueryWrapper(gym.make("CartPole-v1"), judge=Judge(), path=tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_wrappers_that_share_a_model_share_its_budget():
    model, judge = agents.NetworkRewardModel(), Judge()
    envs = [QueryWrapper(pendulum(), 1.0, budget=20, judge=judge, reward_model=model) for _ in "ab"]
    for seed, env in enumerate(envs):
        play_at_random(env, 60, seed)
    assert len(judge.asked) == 20


def test_frozen_it_buys_nothing_and_is_a_valid_env():
    env = QueryWrapper(AskMonitor(gym.make("CartPole-v1")), 1.0, frozen=True)
    check_env(env, skip_render_check=True)
    assert play(env, [0] * 5)[-1][4]["labels"] == 0


def test_an_env_that_cannot_be_asked_is_refused():
    with pytest.raises(TypeError, match="needs a judge"):
        QueryWrapper(pendulum())
