"""The `explore-gym` command. Each command imports what it needs only when it runs."""

import importlib.util
import io
import os
import sys
from pathlib import Path

import typer

from benchmarks.cli import demonstrations, experiments

app = typer.Typer(
    help="Exploration beyond novelty: Monitored MDPs, KeysDoors, their agents and benchmarks.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(experiments.demo)
app.command("list")(experiments.list_names)
app.command()(experiments.run)
app.command()(experiments.tune)
app.command()(experiments.report)
app.command()(experiments.speed)
app.command()(demonstrations.play)
app.add_typer(demonstrations.demos, name="demos")
app.command()(demonstrations.train_bonus)


@app.callback()
def _require_our_agents() -> None:
    found = importlib.util.find_spec("agents")
    ours = Path(__file__).resolve().parents[2] / "agents"
    places = [found.origin or "", *(found.submodule_search_locations or [])] if found else []
    is_ours = ours in (Path(place).resolve() for place in places)
    if not (is_ours and "agents.sb3" in (ours / "__init__.py").read_text(encoding="utf-8")):
        raise ImportError(
            f"`import agents` finds {next(filter(None, places), 'nothing')}, which is not ours. "
            "The openai-agents package, or a folder or file named agents, has the same name: use "
            "another virtual environment, or rename the folder."
        )


def main() -> None:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every locale has β or ≥
    try:
        app(prog_name="explore-gym")
    except (ValueError, TypeError, OSError, ImportError) as error:
        if os.environ.get("EXPLORE_GYM_TRACEBACK"):
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
