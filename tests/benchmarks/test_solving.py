"""The score says solved only when something was."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv

import agents
import benchmarks
import monitored_mdp
from benchmarks.build.cells import load_cells
from benchmarks.report import statistics
from benchmarks.report.studies import read_studies
from benchmarks.report.tables import main_tables
from benchmarks.run.scoring import solving_return
from benchmarks.run.worker import perform


class Idle:
    def __init__(self, env, seed, budget, wakes_at=None):
        self.env, self.steps, self.wakes_at = env, 0, wakes_at

    def learn(self, steps):
        self.env.reset()
        while True:
            self.steps += 1
            if any(self.env.step(0)[2:4]):
                self.env.reset()

    def predict(self, observation, deterministic=True):
        is_awake = self.wakes_at is not None and self.steps >= self.wakes_at
        return (4 if observation == self.env.observation_space.n - 1 else 2) * is_awake


def corridor(cells, **args):
    return {"map": "S" + "." * (cells - 2) + "C", "args": args}


def summary(env, agent=Idle, **keys):
    (cell,) = load_cells({"envs": [env], "agents": [agent], "steps": 20, "checkpoints": 2} | keys)
    return perform(cell, 0)["summary"]


def test_a_coin_beyond_the_time_limit_is_refused_with_the_limit_that_would_do():
    with pytest.raises(ValueError, match=r"takes 120 steps.* after 100.* max_episode_steps to 120"):
        summary(corridor(120))
    assert summary(corridor(120, max_episode_steps=120))["solved"] is False
    with pytest.raises(ValueError, match="no way leads from the start"):
        summary({"map": "S#C"})
    assert summary({"map": "S..", "monitor": "Ask"})["solved"] is None


def test_doing_nothing_does_not_solve_a_far_coin():
    far = corridor(321, max_episode_steps=1000)
    assert summary(far)["optimal_return"] == pytest.approx(0.04, abs=1e-3)
    assert summary(far)["solved"] is False
    assert summary(far, tolerance="published")["solved"] is True


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_rule_is_free_of_scale_and_of_a_shift(unit):
    assert solving_return(unit, 0, "relative") == pytest.approx(0.95 * unit)
    assert solving_return(101 * unit, 100 * unit, "relative") == pytest.approx(100.95 * unit)


def test_a_run_that_is_good_only_at_the_end_is_shown_apart(tmp_path):
    late = {"name": Idle, "grid": {"wakes_at": [0, 20]}}
    experiment = {
        "envs": [corridor(3)],
        "agents": [late],
        "steps": 20,
        "checkpoints": 2,
        "seeds": 1,
    }
    benchmarks.run_experiment(experiment, tmp_path, jobs=1, progress=False)
    rows = benchmarks.load_results(tmp_path)
    assert sorted((row["solved"], row["stayed_solved"]) for row in rows) == [
        (True, False),
        (True, True),
    ]
    table = main_tables(read_studies(tmp_path, [])[0])[0]
    assert [row[table.head.index("Only at the end")] for row in table.rows] == ["0", "1"]


class Repriced(FrozenLakeEnv):
    def step(self, action):
        state, reward, terminated, *rest = super().step(action)
        return state, 20 if reward else -10 if terminated else -1, terminated, *rest


@pytest.mark.parametrize("wrap", [lambda env: env, monitored_mdp.AskMonitor])
def test_inherited_tables_are_not_believed(wrap):
    with pytest.raises(ValueError, match="replaces the step that its tables describe"):
        agents.optimal_return(wrap(Repriced(is_slippery=False)))
    vouched = type("Logged", (FrozenLakeEnv,), {"step": FrozenLakeEnv.step, "keeps_task": True})
    assert agents.optimal_return(wrap(vouched(is_slippery=False))) == pytest.approx(0.99**5)


def test_such_an_env_is_scored_by_rollouts():
    env = gym.wrappers.TimeLimit(Repriced(is_slippery=False), 100)
    scored = summary(env, {"name": "r-max"}, steps=2000)
    assert (scored["scoring"], scored["final_return"]) == (
        "rollouts",
        pytest.approx(14.119, abs=1e-3),
    )


def test_a_perfect_share_allows_for_a_rare_failure():
    assert statistics.share([np.ones(50), np.ones(50)]) == pytest.approx((1, 0.963, 1), abs=1e-3)
