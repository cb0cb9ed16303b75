import json
import os
import signal
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import psutil
import pytest
import safetensors.numpy

import agents
import benchmarks
import monitored_mdp
from benchmarks.build.from_tables import from_tables
from benchmarks.run.scoring import holds_from
from benchmarks.store.results import ConflictError
from tests.helpers import ROOT, command

SMALL = {
    "envs": ["MonMDP/Loop-Ask-v0"],
    "agents": ["directed"],
    "seeds": 3,
    "steps": 1000,
    "checkpoints": 5,
}
SLOW_AGENT = """
import os, time, agents
from sarsa import Sarsa

class Slow(Sarsa):
    def learn(self, steps):
        time.sleep(0.1)
        super().learn(steps)

class Late(agents.Bonus):
    def compute(self, transitions):
        return transitions.next_states / 100

class Faulty(Sarsa):
    def __init__(self, env, seed, budget):
        super().__init__(env, seed, budget)
        if seed == 1:
            raise ZeroDivisionError("a slip of the user's")
        if seed == 2:
            os._exit(1)
"""
BONUSES = """
version = 2
envs = [{ map = "hall.txt", monitor = "Ask" }]
agents = [
  "mine:Slow",
  { name = "ucb", label = "theirs", args = { bonus = "mine:Late" } },
  { name = "ucb", label = "ours", args = { bonus = "count" } },
]
"""
SWEEP = ["run", "sweep.toml", "--allow-import", "mine", "--steps", 300, "--seeds", 16]


def run(out, experiment=SMALL, **options):
    return benchmarks.run_experiment(experiment, out, progress=False, **{"jobs": 1} | options)


def everything(folder):
    return benchmarks.load_results(folder), benchmarks.load_results(folder, per_checkpoint=True)


def files(folder):
    return sorted(folder.rglob("seed-*.safetensors"))


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def start(*arguments, cwd):
    arguments = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.Popen(
        arguments,
        cwd=cwd,
        start_new_session=True,
        # Run in the background, the tests would hand down a Ctrl-C that is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stdout=subprocess.DEVNULL,
    )


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A user's folder with a map, an agent and a bonus, and the results of an undisturbed sweep."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "hall.txt").write_text("cS..C")
    (folder / "sweep.toml").write_text(BONUSES)
    sarsa = (ROOT / "examples" / "own_agent.py").read_text()
    (folder / "mine.py").write_text(SLOW_AGENT.replace("from sarsa import Sarsa", sarsa))
    command(*SWEEP, "--jobs", 1, "--out", "calm", cwd=folder)
    return folder


def test_solved_means_from_then_on():
    steps = np.array([10, 20, 30, 40])
    assert holds_from(steps, np.array([True, False, True, True])) == 30
    assert holds_from(steps, np.array([True] * 4)) == 10
    assert holds_from(steps, np.array([True, True, True, False])) is None


@pytest.mark.slow
def test_ctrl_c_and_kill_9_change_nothing(project, tmp_path):
    for stop, after, status in ((signal.SIGINT, 2, 130), (signal.SIGKILL, 7, -9)):
        process = start("benchmarks", *SWEEP, "--jobs", 2, "--out", tmp_path, cwd=project)
        wait_for(lambda after=after: len(files(tmp_path)) >= after)
        workers = psutil.Process(process.pid).children(recursive=True)
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        assert process.wait(60) == status
        wait_for(lambda workers=workers: not any(map(is_alive, workers)))
    assert len(files(tmp_path)) < 48
    command(*SWEEP, "--jobs", 2, "--out", tmp_path, cwd=project)
    np.testing.assert_equal(everything(tmp_path), everything(project / "calm"))


@pytest.mark.slow
def test_dask_needs_no_shared_files_and_survives_a_killed_worker(project, tmp_path):
    loopback = ["--host", "127.0.0.1", "--no-dashboard"]
    contact = tmp_path / "scheduler.json"
    cluster = [
        start(
            "distributed.cli.dask_scheduler",
            *loopback,
            "--port",
            0,
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            contact,
            cwd=tmp_path,
        )
    ]
    try:
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        options = [*loopback, "--dashboard-address", "127.0.0.1:0", "--nthreads", 1, "--no-nanny"]
        cluster += [
            start("distributed.cli.dask_worker", address, *options, cwd=tmp_path) for _ in range(2)
        ]
        cluster.append(
            start(
                "benchmarks", *SWEEP, "--scheduler", address, "--out", tmp_path / "out", cwd=project
            )
        )
        wait_for(lambda: len(files(tmp_path)) >= 4 or cluster[-1].poll() is not None)
        cluster[1].kill()
        assert cluster[-1].wait(180) == 0
        faulty = ["--env", "hall.txt", "--agent", "mine:Faulty", "--steps", 100, "--seeds", 5]
        place = ["--scheduler", address, "--out", tmp_path / "faulty"]
        command("run", *faulty, *place, cwd=project, check=False)
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    np.testing.assert_equal(everything(tmp_path / "out"), everything(project / "calm"))
    with pytest.warns(UserWarning, match="failed"):
        assert [row["seed"] for row in benchmarks.load_results(tmp_path / "faulty")] == [0, 3, 4]


def test_a_failing_or_crashing_run_costs_only_itself(project, tmp_path):
    arguments = [
        "--env",
        "hall.txt",
        "--agent",
        "mine:Faulty",
        "--steps",
        100,
        "--seeds",
        5,
        "--jobs",
        1,
    ]
    done = command("run", *arguments, "--out", tmp_path, cwd=project, check=False)
    assert done.returncode == 1
    assert "a slip of the user's" in done.stderr and "seed 2: its process died" in done.stderr
    assert [row["seed"] for row in benchmarks.load_results(tmp_path)] == [0, 3, 4]


def test_a_folder_is_extended_mended_and_never_mixed(tmp_path):
    assert run(tmp_path).performed == 3
    first = {path: path.read_bytes() for path in files(tmp_path)}
    for change in (
        {"steps": 2000},
        {"agents": [{"name": "directed", "args": {"q_init": 0}}]},
        {"agents": ["ucb"], "steps": 5},
    ):
        with pytest.raises(
            ConflictError, match=r"other settings: (task.steps|agent.args.q_init) was"
        ):
            run(tmp_path, SMALL | change)
    assert first == {path: path.read_bytes() for path in files(tmp_path)}

    before, damaged = everything(tmp_path), files(tmp_path)[1]
    damaged.write_bytes(first[damaged][:-9])
    with pytest.warns(UserWarning, match="seed-1.safetensors: the file is truncated"):
        assert len(benchmarks.load_results(tmp_path)) == 2
    sweep = run(tmp_path, seeds=4, agents=["ucb"])
    assert (sweep.performed, sweep.kept, len(sweep.damaged), sweep.failures) == (6, 2, 1, [])
    np.testing.assert_equal(everything(tmp_path)[0][:3], before[0])


def test_a_full_disk_costs_only_that_run(tmp_path, monkeypatch):
    write, calls = safetensors.numpy.save_file, []

    def fills_once(arrays, path, metadata):
        calls.append(path)
        if len(calls) == 2:
            raise OSError(28, "No space left on device")
        return write(arrays, path, metadata)

    monkeypatch.setattr(safetensors.numpy, "save_file", fills_once)
    sweep = run(tmp_path)
    assert sweep.performed == len(files(tmp_path)) == 2
    assert "No space left on device" in sweep.failures[0]


def test_a_class_is_scored_like_ours_and_sees_no_hidden_reward(tmp_path):
    class Scripted:
        def __init__(self, env, seed, budget):
            self.env = env

        def learn(self, steps):
            self.env.reset()
            while True:
                *_, terminated, _, info = self.env.step(self.predict(self.env.unwrapped.state)[0])
                assert "env_reward" not in info
                if terminated:
                    self.env.reset()

        def predict(self, observation, deterministic=True):
            return (8 if observation == 8 else 4), None

    sweep = run(
        tmp_path,
        {"envs": ["MonMDP/Coins-Ask-v0"], "steps": 80, "checkpoints": 2, "seeds": 1},
        agents=[Scripted],
    )
    assert sweep.failures == []
    (row,), curve = everything(tmp_path)
    assert (
        row["steps_to_solve"],
        row["training_reward"],
        row["first_success"],
        row["rewards_seen"],
    ) == (40, 10, 8, 0)
    assert [point["training_return"] for point in curve] == pytest.approx([0.99**7] * 2)


@pytest.mark.slow
def test_an_explorers_steps_count_and_envs_without_tables_use_rollouts(tmp_path):
    ppo = {"name": "ppo", "args": {"n_steps": 64, "n_epochs": 1}}
    exploring = {"name": "ppo", "args": ppo["args"] | {"explorer": "directed"}}
    studies = [
        {"title": "a", "agents": [exploring]},
        {"title": "b", "envs": ["CartPole-v1"], "agents": [ppo]},
    ]
    assert run(tmp_path, SMALL | {"seeds": 1, "steps": 300, "studies": studies}).failures == []
    rows, curves = everything(tmp_path)
    assert [(row["scoring"], row["solved"] is None) for row in rows] == [
        ("exact", False),
        ("rollouts", True),
    ]
    assert [point["steps"] for point in curves] == [60, 120, 180, 240, 300] * 2
    assert "scored by rollouts" in benchmarks.write_report(tmp_path).read_text()


def test_regret_bsuites_rule_and_early_checkpoints(tmp_path):
    experiment = {
        "envs": [{"id": "MonMDP/DeepSea-Full-v0", "args": {"size": 14, "max_episode_steps": 14}}],
        "agents": ["planner", {"name": "q-learning", "args": {"q_init": 0.0}}],
        "seeds": 1,
        "steps": 14 * 1_000,
        "discount": 1.0,
        "checkpoints": 10,
        "early_checkpoints": 3,
    }
    benchmarks.run_experiment(experiment, tmp_path, jobs=1, progress=False)
    rows = {row["agent"]: row for row in benchmarks.load_results(tmp_path)}
    assert {agent: row["bsuite_solved"] for agent, row in rows.items()} == {
        "planner": True,
        "q-learning": False,
    }
    for row in rows.values():
        assert row["regret"] == pytest.approx(1_000 * 0.99 - row["training_reward"], rel=1e-5)
    steps = [row["steps"] for row in benchmarks.load_results(tmp_path, per_checkpoint=True)]
    assert steps[:5] == [140, 280, 420, 1_400, 2_800]


def test_an_env_from_its_tables_is_the_same_task_by_either_loop():
    def make():
        return from_tables(monitored_mdp.BatteryMonitor(gym.make("FrozenLake-v1"), 3))

    fused, stepped = (
        agents.make_agent("optimism", env).learn(999) for env in (make(), gym.Wrapper(make()))
    )
    assert (fused.visits == stepped.visits).all() and (fused.q_values == stepped.q_values).all()
    best = agents.optimal_return(gym.make("FrozenLake-v1"))
    assert agents.optimal_return(make()) == pytest.approx(best, rel=1e-14)  # sums in another order
