"""Programs written against a release still work. The files beside this one are never edited."""

import json
import runpy
import sys
from pathlib import Path

import pytest

import agents
import benchmarks
from tests.helpers import pair
from tests.release import surface

RELEASE = Path(__file__).parent / "9f3883c"
PROMISED = json.loads((RELEASE / "surface.json").read_text())
VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")
# None now stands for what these did, except where that was wrong. CHANGELOG.md says how.
CORRECTED_DEFAULTS = [("agents.ExploreWrapper", "seed"), ("agents.SmtWBonus", "episodic")]
# None stands for the bonus's usual scale, which for every released bonus is the 1.0 that was there.
CORRECTED_DEFAULTS += [
    ("agents.BonusWrapper", "scale"),
    ("agents.VectorBonusWrapper", "scale"),
    ("agents.sb3.VecBonus", "scale"),
    ("agents.make_agent", "bonus_scale"),
]


def test_released_bonuses_and_a_users_own_are_still_paid_in_full():
    released = agents.Bonus, agents.CountBonus, agents.RNDBonus, agents.SmtWBonus
    assert [kind.usual_scale for kind in released] == [1.0] * 4


def test_every_name_takes_the_arguments_that_it_took():
    today = surface.signatures()
    for name, promised in PROMISED["signatures"].items():
        now = {argument: (kind, default) for argument, kind, default in today[name]}
        by_position = [argument for argument, kind, _ in promised if kind.startswith("POSITIONAL")]
        assert list(now)[: len(by_position)] == by_position, name
        for argument, kind, default in promised:
            if kind not in VARIADIC:
                assert now[argument][0] in (kind, "POSITIONAL_OR_KEYWORD"), (name, argument)
                default = "None" if (name, argument) in CORRECTED_DEFAULTS else default
                assert default is None or now[argument][1] == default, (name, argument)
        for argument in now.keys() - {argument for argument, _, _ in promised} - {"self"}:
            assert now[argument][0] in VARIADIC or now[argument][1] is not None, (name, argument)


def test_every_env_id_and_flag_is_still_there():
    assert set(PROMISED["env ids"]) <= set(surface.env_ids())
    today = surface.flags()
    for command, flags in PROMISED["flags"].items():
        assert set(flags) <= set(today[command])


@pytest.mark.parametrize("name", PROMISED["agents"])
def test_a_seed_gives_the_tables_that_it_gave(name):
    promised = PROMISED["agents"][name]
    if name != "planner":  # which was rebuilt; tests/agents/test_files.py opens its old files
        assert surface.learned(name)["tables"] == pytest.approx(promised["tables"], rel=1e-9)
    assert set(promised["settings"]) <= set(agents.make_agent(name, pair("Loop-Ask")).settings)


@pytest.mark.parametrize("name", PROMISED["bonuses"])
def test_a_bonus_pays_what_it_paid(name):
    tolerance = 1e-3 if name.startswith("smtw") else 1e-12  # processors round float32 sums apart
    assert surface.paid(name) == pytest.approx(PROMISED["bonuses"][name], abs=tolerance)


@pytest.mark.parametrize("program", sorted(RELEASE.glob("*/*.py")), ids=lambda path: path.name)
def test_its_examples_and_snippets_run(program, tmp_path, monkeypatch):
    arguments = {
        "minigrid_guide": ["10", "1"],
        "dqn_with_explorer": ["300"],
        "ppo_with_bonus": ["9"],
    }
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.setattr(sys, "argv", [program.name, *arguments.get(program.stem, [])])
    runpy.run_path(str(program), run_name="__main__")


def test_its_experiment_file_runs(tmp_path):
    sweep = benchmarks.run_experiment(
        RELEASE / "manual" / "benchmarks.toml", tmp_path, seeds=1, steps=200, jobs=1, progress=False
    )
    assert (sweep.performed, sweep.failures) == (25, [])
