import os
import pty
import select
import subprocess
import sys
import termios

import pytest
from typer.testing import CliRunner

import agents
from benchmarks.cli import app, main
from benchmarks.demos import keyboard
from benchmarks.speed import measure, rates
from tests.helpers import AGENTS, command


def invoke(*arguments, **options):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return result.output


def test_list():
    listed = invoke("list")
    assert all(
        name in listed for name in [*AGENTS, "neurips", "smtw-learning", "KeysDoors", "LevelUp"]
    )


def test_from_demonstrations_to_a_bonus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    invoke("demos", "record", "KeysDoors-3-v0", "--instances", 5, "--repeats", 2, "--out", "shown")
    invoke("demos", "export", "shown", "search-v0")
    assert "10 demonstrations" in invoke("demos", "import", "search-v0", "--out", "back")
    assert "clone validation accuracy" in invoke(
        "train-bonus", "back", "--out", "bonus", "--clone-epochs", 2
    )
    assert agents.SmtWBonus.load("bonus").model["transform"] == "egocentric_view"


def test_play_adds_each_sitting_to_the_file(tmp_path):
    path = tmp_path / "played"
    invoke("play", "KeysDoors-3-v0", "--record", path, input="dzs tq")
    invoke("play", "KeysDoors-3-v0", "--record", path, "--instance", 4, input="5")
    played = agents.Demonstrations.load(path)
    assert [(item.instance, item.episodes[0].actions.tolist()) for item in played] == [
        (0, [1, 3, 6, 4]),
        (4, [5]),
    ]
    with pytest.raises(agents.FileFormatError, match="another env"):
        invoke("play", "MonMDP/Loop-Ask-v0", "--record", path, input="d")


def test_play_in_a_real_terminal(tmp_path):
    ours, theirs = pty.openpty()
    arguments = [
        sys.executable,
        "-m",
        "benchmarks",
        "play",
        "MonMDP/Coins-Ask-v0",
        "--record",
        tmp_path / "played",
    ]
    process = subprocess.Popen(arguments, stdin=theirs, stdout=theirs, stderr=theirs)
    for key in (b"\x1b[C", b"m", b"\x1b[D", b"q"):
        screen = b""
        while b"q quit" not in screen:
            assert process.poll() is None, screen
            screen += os.read(ours, 4096) if select.select([ours], [], [], 1)[0] else b""
        # A key typed before raw mode is dropped.
        while termios.tcgetattr(theirs)[3] & termios.ICANON:
            assert process.poll() is None
        os.write(ours, key)
    assert process.wait(60) == 0
    assert agents.Demonstrations.load(tmp_path / "played").items[0].episodes[
        0
    ].actions.tolist() == [4, 1]


def test_play_in_a_window(tmp_path):
    import pygame

    pygame.display.init()
    for key in (pygame.K_RIGHT, pygame.K_SPACE, pygame.K_o, pygame.K_ESCAPE):
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))
    keyboard.play("KeysDoors-3-v0", tmp_path / "played", True, None, None, 1, 0)
    assert agents.Demonstrations.load(tmp_path / "played").items[0].episodes[
        0
    ].actions.tolist() == [1, 6, 5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run nurips --out x", "Did you mean 'neurips'"),
        ("run --env MonMDP/Loop-Ask-v0 --out x", "give both --env and --agent"),
        ("run --env MonMDP/Loop-Ask-v0 --agent nowhere:Agent --out x", "No module named 'nowhere'"),
        ("run --env MonMDP/Loop-Ask-v0 --agent agents.mine:Agent --out x", "rename your folder"),
        ("run --env CartPole-v1 --agent ucb --out x", "needs Discrete observations"),
        ("run coins --seeds 0 --out x", "seeds must be at least 1"),
        ("report x", "holds no results"),
        ("train-bonus taken --out y", "taken: the file is empty"),
        ("demos record KeysDoors-3-v0 --out taken", "--force"),
        ("demos record KeysDoors-3-v0 --behaviour lazy --out y", "unknown behaviour"),
        ("demos import nothing-v0 --out y", "no such Minari dataset"),
        ("play KeysDors-5-v0", "Did you mean 'KeysDoors-5-v0'"),
    ],
)
def test_a_mistake_is_one_clear_line(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["explore-gym", *arguments.split()])
    (tmp_path / "taken").touch()
    with pytest.raises(SystemExit, match="2"):
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ") and message in line
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_another_package_named_agents_is_named(tmp_path):
    (tmp_path / "agents").mkdir()
    (tmp_path / "agents" / "__init__.py").touch()
    done = command("list", cwd=tmp_path, check=False)
    assert done.returncode == 2 and "openai-agents" in done.stderr and str(tmp_path) in done.stderr


def test_a_locale_without_greek():
    listed = command("list", env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout
    assert "?-greedy" in listed


@pytest.mark.slow
def test_speed_reports_each_env_rate(monkeypatch):
    monkeypatch.setattr(rates, "compare", lambda work, other, _: measure.compare(work, other, 1))
    assert invoke("speed", "--only", "envs").count("the yardstick") == 4


def test_a_ratio_is_of_rates_in_the_same_round(monkeypatch):
    clock = iter(range(100))
    monkeypatch.setattr(measure.time, "process_time", lambda: next(clock))
    assert measure.compare(lambda: 30, lambda: 10) == (30, 3)
