"""What is said of each task: its own return, its success, and the truth of a diagnosis."""

import math

import numpy as np
import pytest
import scipy

import benchmarks
from benchmarks.report.by_task import with_margin
from benchmarks.report.diagnoses import confusion_tables
from benchmarks.report.studies import read_studies
from tests.helpers import play_at_random


class AtRandom:
    def __init__(self, env, seed, budget):
        self.env = env

    def learn(self, steps):
        play_at_random(self.env, steps)

    def predict(self, observation, deterministic=True):
        return self.env.action_space.sample()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    experiment = {
        "envs": [
            {"id": "CartPole-v1", "success": "terminated", "target_return": 475},
            {"id": "Pendulum-v1", "target_return": -200},
        ],
        "agents": [{"name": AtRandom, "args": {"wrap": {"bonus": "count"}}}],
    }
    experiment |= {"seeds": 3, "steps": 1_100, "checkpoints": 1, "rollouts": 4, "discount": 1.0}
    out = tmp_path_factory.mktemp("results")
    assert not benchmarks.run_experiment(experiment, out, jobs=1, progress=False).failures
    return out


def test_the_margin_is_half_a_t_interval():
    runs = np.array([1.0, 2, 4, 9])
    low, high = scipy.stats.ttest_1samp(runs, 0).confidence_interval()
    assert with_margin(runs) == f"4 ± {(high - low) / 2:.3g}" and with_margin(runs[:1]) == "1"


@pytest.mark.parametrize("measures", [[], ["final_return"]])
def test_tables_give_each_tasks_return_and_no_mean_of_both(folder, measures):
    leaderboard, by_task = benchmarks.make_tables(folder, "markdown", measures=measures).split(
        "### "
    )[1:]
    assert "return" not in leaderboard.lower()
    for env in ("CartPole-v1", "Pendulum-v1"):
        runs = [row["final_return"] for row in benchmarks.load_results(folder) if row["env"] == env]
        assert f"| {env} | {with_margin(np.array(runs))} (n = 3) |" in by_task


def test_success_is_unknown_where_nothing_defines_it(folder):
    rows = benchmarks.load_results(folder, per_checkpoint=True)
    assert [math.isnan(row["success"]) for row in rows] == [False] * 3 + [True] * 3


def test_diagnoses_are_set_against_the_final_policy(folder):
    (table,) = confusion_tables(read_studies(folder, [])[0])
    assert [row[1:] for row in table.rows] == [["0", "0", "0"]] * 2 + [["0", "6", "0"]]
