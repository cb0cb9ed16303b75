"""Programs written against a release still run. Those beside this are never edited."""

from pathlib import Path

import pytest

from tests.helpers import ROOT, run_example, run_snippets

RELEASES = Path(__file__).parent  # each holds what differs from the one before
ARGUMENTS = {
    "minigrid_guide": ["10", "1"],
    "dqn_with_explorer": ["300"],
    "ppo_with_bonus": ["9"],
    "cleanrl_ppo": ["--steps", "1024"],
}


def is_still_shown(program):
    """Then the manual's own tests run it."""
    today = "".join(
        path.read_text()
        for path in [*ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.py"), ROOT / "README.md"]
    )
    return all(piece in today for piece in program.read_text().split("```\n\n"))


PROGRAMS = [
    pytest.param(
        one,
        marks=[pytest.mark.slow] * (is_still_shown(one) or one.name == "README.md"),
        id=f"{one.parts[-3]}-{one.name}",
    )
    for one in sorted(RELEASES.glob("e*/*/*.*"))
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_its_examples_and_snippets_run(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    if program.suffix == ".md":
        run_snippets(program)
    else:
        run_example(program, ARGUMENTS.get(program.stem, []))


def test_a_loop_that_does_not_call_select_actions_is_told_how_to_upgrade():
    with pytest.raises(RuntimeError, match="select_actions"):
        run_example(RELEASES / "e93fa16" / "examples" / "cleanrl_ppo.py", ["--explore"])
