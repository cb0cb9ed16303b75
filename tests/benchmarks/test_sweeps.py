"""A sweep neither mixes, loses nor hides results, and takes a user's own things."""

import shlex
import shutil

import gymnasium as gym
import numpy as np
import pytest
import torch

import agents
import benchmarks
import monitored_mdp
from agents.analysis.recorder import Recorder
from benchmarks.build.cells import load_cells
from benchmarks.build.contenders import make_contender
from benchmarks.build.environments import make_env
from benchmarks.run import progress
from benchmarks.store import results
from tests.helpers import DATA, ROOT, command, python

SMALL = {"envs": ["MonMDP/Loop-Ask-v0"], "agents": ["optimism"], "seeds": 1, "steps": 100}


def run(out, experiment=SMALL, **options):
    return benchmarks.run_experiment(experiment, out, progress=False, **{"jobs": 1} | options)


@pytest.mark.slow
def test_edited_code_is_not_pooled_with_the_old(tmp_path):
    shutil.copy(ROOT / "examples" / "own_agent.py", tmp_path / "helper.py")
    (tmp_path / "mine.py").write_text("import helper\nclass Mine(helper.Sarsa): pass")
    words = shlex.split("run --env MonMDP/Loop-Ask-v0 --agent mine:Mine --steps 50 --out out")
    words += ["--jobs", 1, "--seeds"]
    command(*words, 1, cwd=tmp_path)
    with (tmp_path / "helper.py").open("a") as file:
        file.write("Sarsa.choose = lambda self, state: 0\n")
    refused = command(*words, 2, cwd=tmp_path, check=False)
    assert refused.returncode == 2 and "your code for this agent was changed" in refused.stderr


SCRIPT = """
import sys, gymnasium as gym, agents, benchmarks
from gymnasium.envs.toy_text import FrozenLakeEnv
VALUE = {value}
class Mine(agents.Bonus):
    def compute(self, steps):
        return [VALUE] * len(steps)
class Lake(FrozenLakeEnv): pass
gym.register("MyLake-v0", Lake, max_episode_steps=20)
agent = dict(name="optimism", args=dict(bonus=Mine))
experiment = dict(envs=["MyLake-v0"], agents=[agent], steps=50, seeds={seeds})
sweep = benchmarks.run_experiment(experiment, "out", jobs=1)
print(sweep.performed, sweep.kept, sweep.failures)
"""


@pytest.mark.slow
def test_a_scripts_own_env_and_bonus_reach_the_worker_and_are_digested(tmp_path):
    def script(**values):
        (tmp_path / "script.py").write_text(SCRIPT.format(**values))
        return python("script.py", cwd=tmp_path, check=False)

    assert script(value=1, seeds=1).stdout == "1 0 []\n"
    assert script(value=1, seeds=2).stdout == "1 1 []\n"
    assert "your code for this agent was changed" in script(value=2, seeds=3).stderr


def test_a_folder_is_locked_while_a_sweep_writes_it(tmp_path):
    with results.locked(tmp_path), pytest.raises(results.ConflictError, match="another sweep"):
        run(tmp_path)
    assert run(tmp_path).performed == 1


@pytest.mark.slow
def test_unequal_budgets_never_share_a_table(tmp_path):
    run(tmp_path / "a")
    run(tmp_path / "b", SMALL | {"agents": ["ucb"], "steps": 200})
    shutil.copytree(tmp_path / "b", tmp_path / "a", dirs_exist_ok=True)
    with pytest.warns(UserWarning, match="other settings or code than those beside it"):
        assert len(benchmarks.load_results(tmp_path / "a")) == 1


class Moody:
    def __init__(self, env, seed, budget):
        self.env, self.seed, self.q_values = env, seed, np.zeros((9, 10))

    def learn(self, steps):
        while self.seed == 1:
            pass
        self.env.step(0 // (2 - self.seed))


@pytest.mark.slow
def test_a_hang_is_named_and_stopped_and_the_report_says_what_failed(tmp_path, monkeypatch, capsys):
    run(tmp_path / "warm")
    monkeypatch.setattr(progress, "FIRST_NOTICE", 2.0)
    sweep = run(tmp_path, SMALL | {"agents": [Moody], "seeds": 3}, time_limit=10)
    assert sweep.performed == 1 and "seed 1: it was stopped at its time limit" in sweep.failures[0]
    assert "Moody, seed 1. A time limit" in capsys.readouterr().err
    page = benchmarks.write_report(tmp_path).read_text()
    assert "seed 1 failed: it was stopped" in page and "seed 2 failed: ZeroDivisionError" in page


def test_a_sweep_that_was_cut_short_says_so(tmp_path):
    run(tmp_path, seeds=3)
    next(tmp_path.rglob("seed-1.*")).unlink()
    with pytest.warns(UserWarning, match="1 of 3 runs are not done"):
        benchmarks.load_results(tmp_path)


@pytest.mark.parametrize("side", [16, 80])
def test_a_large_inline_map(side):
    (cell,) = load_cells(SMALL | {"envs": [{"map": ("." * side + "\n") * side}]})
    assert make_env(cell.task["env"], 0).observation_space.n == side**2


def built(name, env="MonMDP/Loop-Ask-v0", **args):
    (cell,) = load_cells({"envs": [env], "agents": [{"name": name, "args": args}]})
    made = Recorder(make_env(cell.task["env"], 0, cell.attachments))
    return make_contender(cell.agent, cell.task, [made], 0, cell.attachments).agent


def test_any_algorithm_takes_any_of_its_arguments():
    of_policy = {"optimizer_kwargs": {"weight_decay": 0.1}, "activation_fn": "ELU"}
    policy = built("ppo", policy_kwargs=of_policy).policy
    assert policy.optimizer.defaults["weight_decay"] == 0.1 and policy.activation_fn is torch.nn.ELU
    assert (
        built("td3", "Pendulum-v1", action_noise=0.1, train_freq=[1, "episode"]).action_noise() != 0
    )
    assert built("sb3_contrib:RecurrentPPO", policy="MlpLstmPolicy").policy.lstm_actor
    assert (
        built("a2c", policy_kwargs={"activation_fn": torch.nn.ELU}).policy.activation_fn
        is torch.nn.ELU
    )
    with pytest.raises(ValueError, match="Did you mean 'learning_rate'"):
        built("qr-dqn", learnin_rate=1)


def test_a_name_a_class_or_an_object_works_for_each_kind():
    bonus = agents.ConstantBonus(2.0)
    for given in ("constant", "agents:ConstantBonus", agents.ConstantBonus, bonus):
        paid = built("optimism", bonus=given).learn(3).bonus_paid
        assert paid == (6 if given is bonus else 3) and bonus.steps == 0
    model = built("dqn", explorer=agents.PlannerExplorer, reward_model="agents:NetworkRewardModel")
    assert [type(one) for one in model.plug_ins] == [
        agents.PlannerExplorer,
        agents.NetworkRewardModel,
    ]
    lake = "gymnasium.envs.toy_text:FrozenLakeEnv"
    for env in (lake, gym.make("FrozenLake-v1"), lambda: gym.make("FrozenLake-v1")):
        assert built("ucb", {"id": env, "monitor": monitored_mdp.AskMonitor}).q_values.shape == (
            16,
            8,
        )


def test_a_folder_of_the_first_release_is_extended_under_its_own_rule(tmp_path):
    shutil.copytree(DATA / "formats" / "1" / "results", tmp_path, dirs_exist_ok=True)
    task = results.read_result(next(tmp_path.rglob("seed-0.*")))["task"]
    experiment = SMALL | {"agents": ["directed"], "seeds": 3, "tolerance": "published"}
    sweep = run(tmp_path, experiment | {key: task[key] for key in ("steps", "checkpoint_every")})
    assert (sweep.performed, sweep.kept, len(benchmarks.load_results(tmp_path))) == (1, 2, 3)


def test_an_experiment_of_version_1_means_what_it_meant():
    agent = {"name": "ppo", "args": {"explorer": "smtw"}}
    old, new = (
        load_cells({"version": v, "envs": ["KeysDoors-5-v0"], "agents": [agent]})[0] for v in (1, 2)
    )
    assert old.agent["args"]["wrap"]["explorer"]["weights"] == "keysdoors-5"
    assert new.agent["args"] == {"explorer": {"name": "smtw"}}
