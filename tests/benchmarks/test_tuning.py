import json

import pytest
from distributed import LocalCluster

import benchmarks
from benchmarks.build.environments import make_env
from benchmarks.report.studies import read_studies
from benchmarks.report.tables import further_tables
from benchmarks.store.results import read_cells
from tests.helpers import command

SWEEP = """
version = 2
seeds = 2
steps = 1_500
checkpoints = 3
tuning = { seeds = 2 }
envs = [{ id = "KeysDoors-3-v0", first_instance = 40 }]
rules = [{ agents = ["q-learning"], args = { learning_rate = 0.9 } }]

[[agents]]
name = "q-learning"
grid = { q_init = [-5.0, 0.0, 50.0, 90.0, 99.0], epsilon = [0.1] }

[[agents]]
name = "optimism"
grid = { q_init = [-9.0, -5.0, 0.0, 1.0, 50.0, 90.0], learning_rate = [0.5, 1.0] }

[[agents]]
name = "r-max"
ranges = { q_init = { low = 0.1, high = 200.0, log = true }, known_after = { low = 1, high = 9 } }
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    (folder / "sweep.toml").write_text(SWEEP)
    assert (
        "36 runs done"
        in command("tune", folder / "sweep.toml", "--out", folder, "--jobs", 1).stdout
    )
    return folder


def runs_in(folder):
    return [run for runs in read_cells(folder, []) for run in runs]


def test_each_agent_has_as_many_trials_and_its_best_is_scored(folder):
    (study,) = read_studies(folder, [])
    trials = further_tables(study)[-1]
    assert "seeds 1,000,000 to 1,000,001" in trials.caption
    for cell in study.cells:
        own = [row for row in trials.rows if row[0] == cell.labels["agent"]]
        (chosen,) = [row for row in own if row[3] == "chosen"]
        assert len(own) == 5 and float(chosen[2]) == max(float(row[2]) for row in own) > 0
        assert f"q_init={cell.settings['q_init']}" in chosen[1]
    assert study.where(agent="q-learning")[0].settings["learning_rate"] == 0.9


def test_tuning_and_scoring_share_no_seed_and_no_instance(folder):
    def used(runs):
        return {run["seed"] for run in runs}, {
            make_env(r["task"]["env"], r["seed"]).spec.kwargs["instance"] for r in runs
        }

    assert used(runs_in(folder)) == ({0, 1}, {40, 41})
    assert used(runs_in(folder / "tuning")) == ({10**6, 10**6 + 1}, {10**6 + 40, 10**6 + 41})


@pytest.mark.parametrize(
    ("keys", "shared"),
    [
        ({"envs": ["KeysDoors-3-v0"]}, "instance 0 of KeysDoors-3-v0"),
        ({"envs": ["MonMDP/Loop-Ask-v0"], "tuning": {"first_seed": 9}}, "seed 9"),
        (
            {"envs": [{"id": "KeysDoors-3-v0", "first_instance": 0, "seeds_per_instance": 10**7}]},
            "instance 0",
        ),
    ],
)
def test_an_overlap_is_refused_before_any_run(keys, shared, tmp_path):
    with pytest.raises(ValueError, match=f"tuning and scoring would share {shared}"):
        benchmarks.tune({"agents": ["optimism"]} | keys, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_it_resumes_to_the_same_choice_also_on_dask(folder):
    before = json.dumps(benchmarks.load_results(folder))
    for path in sorted(folder.glob("tuning/runs/*/*/r-max*/*"))[-2:] + sorted(
        folder.glob("runs/*/*/r-max*/*")
    ):
        path.unlink()
    with LocalCluster(
        n_workers=1, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
    ) as cluster:
        sweep = benchmarks.tune(
            folder / "sweep.toml", folder, scheduler=cluster.scheduler_address, progress=False
        )
    assert (sweep.performed, sweep.kept) == (4, 32) and json.dumps(
        benchmarks.load_results(folder)
    ) == before


def test_run_sends_ranges_to_tune(folder):
    with pytest.raises(ValueError, match="only `explore-gym tune` takes ranges"):
        benchmarks.run_experiment(folder / "sweep.toml", folder / "other")
