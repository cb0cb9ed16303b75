"""A label file holds one budget for all who share it, and every label in it is used."""

import contextlib
import json
import shutil
import sqlite3
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from stable_baselines3.common.vec_env import DummyVecEnv

import agents
from agents import QueryWrapper
from agents.rewards.labels.averages import FEWEST_REPEATS
from agents.sb3 import load_checkpoint, save_checkpoint
from monitored_mdp import AskMonitor
from tests.agents.rewards.test_queries import Judge, pendulum
from tests.data.formats import write_label_samples
from tests.helpers import DATA, Drawn, play_at_random, python

STILL = np.zeros((3, 1), np.float32)


def test_worker_processes_share_one_budget_and_each_others_labels(tmp_path):
    def rate(observation, action, next_observation):
        with (tmp_path / "calls").open("a") as calls:
            calls.write("x")
        return next_observation[0]

    def make():
        return QueryWrapper(pendulum(), 1.0, budget=20, judge=rate, path=tmp_path / "labels")

    with contextlib.closing(AsyncVectorEnv([make] * 3, context="fork")) as envs:
        envs.reset(seed=0)
        infos = [envs.step(STILL)[4] for _ in range(270)][-1]
    assert len((tmp_path / "calls").read_text()) == 20 and infos["labels"].tolist() == [20] * 3


@pytest.mark.parametrize("vector", [DummyVecEnv, SyncVectorEnv])
def test_a_budget_that_envs_cannot_share_is_refused(vector):
    make = partial(QueryWrapper, budget=5, judge=Judge())
    with pytest.raises(ValueError, match="its own budget of 5"):
        vector([lambda: make(pendulum())] * 3).reset()
    vector([lambda: make(pendulum())]).reset()
    model = agents.NetworkRewardModel()
    vector([lambda: make(pendulum(), reward_model=model)] * 3).reset()


@pytest.mark.filterwarnings("ignore:.*ERROR")
def test_so_is_one_in_a_worker_process():
    model = agents.NetworkRewardModel()

    def make():
        return QueryWrapper(pendulum(), budget=5, judge=Judge(), reward_model=model)

    envs = AsyncVectorEnv([make] * 2, context="fork")
    with pytest.raises(ValueError, match="worker process"):
        envs.reset()
    envs.close(terminate=True)


def test_a_killed_run_keeps_each_label_and_its_last_query_is_spent(tmp_path):
    program = """
import os, agents, gymnasium
def Judge(*step):
    return os._exit(9) if env.labels == 12 else 1.0
env = agents.QueryWrapper(gymnasium.make("Pendulum-v1"), 1.0, judge=Judge, path="labels")
env.reset(seed=0)
while True:
    env.step([0.5])
"""
    assert python("-c", program, cwd=tmp_path, check=False).returncode == 9
    judge = Judge()
    env = QueryWrapper(pendulum(), 1.0, budget=15, judge=judge, path=tmp_path / "labels")
    assert env.labels == 12
    play_at_random(env, 100)
    assert len(judge.asked) == 2


def test_a_monitor_that_shows_nothing_is_still_paid_from_the_budget(tmp_path):
    costs = 0
    for seed in range(2):
        inner = gym.wrappers.TransformReward(pendulum(), lambda _: 0)
        inner = gym.wrappers.RecordEpisodeStatistics(AskMonitor(inner, 1, observability=0.5))
        env = QueryWrapper(inner, 1.0, budget=30, path=tmp_path / "labels")
        costs -= play_at_random(env, 50, seed)[-1][4]["episode"]["r"]
    assert costs == 30 and 5 < env.labels < 25


def test_what_proved_a_judge_deterministic_holds_in_the_next_run(tmp_path):
    judge = Judge()
    for seed in range(3):
        env = QueryWrapper(
            gym.make("FrozenLake-v1"),
            1.0,
            judge=lambda *step: judge(*np.array(step)[:, None]),
            path=tmp_path / "labels",
        )
        play_at_random(env, 200, seed)
    assert len(judge.asked) == len(set(judge.asked)) + FEWEST_REPEATS == env.labels > 50


def test_a_new_run_estimates_as_well_from_the_file(tmp_path):
    def error(env):
        env.frozen = True
        return np.mean([abs(step[1] - step[0][0]) for step in play_at_random(env, 300, 7)])

    make = partial(QueryWrapper, share=0.02, judge=Judge(), path=tmp_path / "labels")
    play_at_random(env := make(pendulum()), 3_000)
    assert error(env) < 0.1 and error(make(pendulum())) < 0.1


@pytest.mark.parametrize("is_new_wrapper", [False, True])
def test_a_checkpoint_is_brought_up_to_its_file(tmp_path, is_new_wrapper):
    env, model = write_label_samples.model(tmp_path / "labels")
    save_checkpoint(model.learn(128), tmp_path / "checkpoint")
    saved = env.labels
    model.learn(128)
    labels, learned = env.labels, env.reward_model._history.added
    if is_new_wrapper:
        env, model = write_label_samples.model(tmp_path / "labels")
    load_checkpoint(model, tmp_path / "checkpoint")
    assert saved < labels == env.labels and env.reward_model._history.added == learned


def test_with_no_file_a_checkpoint_gives_no_budget_back(tmp_path):
    env = QueryWrapper(pendulum(), 1.0, budget=10, judge=(judge := Judge()))
    env.trees_to_import = env.export_plug_ins()
    play_at_random(env, 20)
    assert env.import_plug_ins() is None
    play_at_random(env, 20, 1)
    assert len(judge.asked) == 10


@pytest.mark.parametrize(
    "folder", sorted(DATA.glob("formats/*/labels")), ids=lambda f: f.parent.name
)
def test_stored_labels_open_whole(folder, tmp_path):
    expected = json.loads((folder / "expected.json").read_text())
    env, model = write_label_samples.model()
    load_checkpoint(model, folder / "checkpoint.safetensors")
    assert env.labels == expected["saved"]
    assert write_label_samples.estimates(env) == pytest.approx(expected["estimates"], abs=1e-6)

    path = shutil.copy(folder / "labels.db", tmp_path)
    with pytest.raises(agents.FileFormatError, match="its labels are for"):
        QueryWrapper(pendulum(), judge=write_label_samples.rate, path=path)
    env, model = write_label_samples.model(path)
    load_checkpoint(model, folder / "checkpoint.safetensors")
    assert env.labels == expected["labels"]
    model.learn(128)
    assert write_label_samples.model(path)[0].labels == env.labels > expected["labels"]


def scaled(factor, *step):
    return factor * 1.0


def wide(middle):
    high = np.ones(2_000, np.float32)
    high[1_000] = middle  # where the space's text has an ellipsis
    return Drawn(Box(-high, high), Discrete(2))


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ({"env": partial(wide, 2)}, {"env": partial(wide, 3)}, "spaces"),
        ({}, {"env": partial(gym.make, "FrozenLake-v1", desc=["SFFG", *["FFFF"] * 3])}, "task"),
        ({}, {"env": partial(Drawn, Discrete(16), Discrete(4))}, "task"),
        ({}, {"judge": partial(scaled, 2)}, "judge"),
        ({"judge": lambda *step: step[1]}, {"judge": lambda *step: -step[1]}, "judge"),
        ({}, {"judge": None, "env": lambda: AskMonitor(gym.make("FrozenLake-v1"))}, "judge"),
    ],
)
def test_labels_of_something_else_are_refused(tmp_path, first, second, cause):
    def make(env=lambda: gym.make("FrozenLake-v1"), **settings):
        settings = {"judge": partial(scaled, 1), "path": tmp_path / "labels"} | settings
        return QueryWrapper(env(), 1.0, **settings)

    play_at_random(make(**first), 3)
    with pytest.raises(agents.FileFormatError, match=f"the {cause}"):
        make(**second)
    with np.printoptions(precision=1, threshold=2):
        assert make(**first).labels == 3


def test_the_same_task_opens_however_it_is_made_or_under_its_stored_name(tmp_path):
    make = partial(QueryWrapper, share=1.0, judge=Judge(), path=tmp_path / "labels")
    play_at_random(make(gym.make("CartPole-v1")), 3)
    for env in (
        gym.make("CartPole-v1", render_mode="rgb_array", max_episode_steps=9),
        gym.make_vec("CartPole-v1", 2),
        gym.make_vec("CartPole-v1", 2, "sync"),
        SyncVectorEnv([partial(gym.make, "CartPole-v1")]),
    ):
        assert make(env).labels == 3
    other = gym.make("CartPole-v1", sutton_barto_reward=True)
    assert make(other, judge=scaled, task_name="CartPole-v1", judge_name="Judge").labels == 3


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
