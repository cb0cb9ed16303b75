"""An env's `wrappers`, and the tasks and tools that it opens up."""

import re

import numpy as np
import pytest

import benchmarks
from benchmarks.build.cells import load_cells
from benchmarks.build.environments import make_env
from benchmarks.config.specs import ExperimentError
from tests.helpers import ROOT, blocks, play, python


def cell_of(folder, wrappers, env='id = "CartPole-v1"', **options):
    path = folder / "sweep.toml"
    path.write_text(f'agents = ["ppo"]\nenvs = [{{ {env}, wrappers = [{wrappers}] }}]\n')
    return load_cells(path, **options)[0]


def test_they_go_on_in_order_with_their_arguments(tmp_path):
    stacked = '{ "gymnasium.wrappers.FrameStackObservation" = { stack_size = 3 } }'
    flat = '"gymnasium.wrappers.FlattenObservation"'
    for wrappers, shape in ((f"{stacked}, {flat}", (12,)), (f"{flat}, {stacked}", (3, 4))):
        cell = cell_of(tmp_path, wrappers)
        assert play(make_env(cell.task["env"], 0, cell.attachments), [0])[0][0].shape == shape


@pytest.mark.parametrize(
    ("wrappers", "cause"),
    [
        ('"os.system"', "--allow-import os"),
        ('"gymnasium.wrappers.vector"', "not a Gymnasium wrapper"),
        ('"gymnasium.wrappers.FlatenObservation"', "FlattenObservation"),
        ('"ClipReward"', "needs its module"),
        ("{ gymnasium = 1, wrappers = 2 }", "a wrapper is a path"),
        ('{ "gymnasium.wrappers.ClipReward" = { most = 1 } }', "most"),
    ],
)
def test_a_bad_one_is_named_before_any_run(tmp_path, wrappers, cause):
    with pytest.raises(ExperimentError, match=cause):
        cell_of(tmp_path, wrappers)


def test_a_users_own_needs_leave_to_be_imported(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_doubling.py").write_text(
        "import gymnasium\n\n"
        "def doubled(env):\n"
        "    return gymnasium.wrappers.TransformReward(env, lambda r: 2 * r)\n"
    )
    cell = cell_of(tmp_path, '"my_doubling.doubled"', allow_imports=["my_doubling"])
    assert play(make_env(cell.task["env"], 0, cell.attachments), [0])[0][1] == 2


@pytest.mark.slow
@pytest.mark.parametrize("plug_in", ['bonus = "rnd"', 'explorer = "auto"'])
def test_the_manuals_atari_experiment_trains(tmp_path, plug_in):
    pytest.importorskip("ale_py")
    (text,) = (one for one in blocks(ROOT / "docs/benchmarks.md", "toml") if "ALE/" in one)
    text = text.replace('bonus = "rnd"', plug_in)
    (tmp_path / "atari.toml").write_text(text)
    sweep = benchmarks.run_experiment(tmp_path / "atari.toml", tmp_path / "out", steps=600)
    (row,) = benchmarks.load_results(tmp_path / "out")
    assert not sweep.failures and np.isfinite(row["final_return"])


@pytest.mark.slow
def test_the_zoo_trains_with_an_explorer_and_with_a_bonus(tmp_path):
    pytest.importorskip("rl_zoo3")
    usual = "--algo", "ppo", "--env", "MountainCar-v0", "-n", 1_000, "--eval-freq", -1
    done = python(ROOT / "examples/train_with_zoo.py", *usual, cwd=tmp_path)
    assert re.search(r"explorer_steps +\| [1-9]", done.stdout)

    def value_loss(scale):
        wrapper = {"agents.sb3.VecBonus": {"bonus": "rnd", "scale": scale}}
        settings = "--hyperparams", f"vec_env_wrapper:[{wrapper}]", "normalize:False"
        done = python("-m", "rl_zoo3.train", *usual, *settings, cwd=tmp_path)
        return float(re.search(r"value_loss +\| (\S+)", done.stdout)[1])

    assert value_loss(100) > 100 * value_loss(0)
