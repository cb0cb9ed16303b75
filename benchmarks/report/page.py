"""One self-contained HTML page, with each figure also as PDF and PNG."""

import base64
import io
import itertools
import json
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from agents.io import storage
from benchmarks.config import references
from benchmarks.report.curves import curve_figures
from benchmarks.report.diagnoses import diagnoses, visit_figures
from benchmarks.report.histograms import histogram_figures
from benchmarks.report.maps import animations, map_figures
from benchmarks.report.paper import chosen_studies
from benchmarks.report.scores import MEANING
from benchmarks.report.spending import spending_figures
from benchmarks.report.studies import Study
from benchmarks.report.style import RC, line_style
from benchmarks.report.tables import finding, further_tables, main_tables

_DPI = 130
_RULES = {
    "relative": "its return is within 5% of the optimal one",
    "published": "its return is within 5% of the optimal one, or within 0.05, as in the papers",
    "success": "it succeeds from every start",
}


def write_report(
    folder: str | Path,
    out: str | Path | None = None,
    *,
    agents: Sequence[str] = (),
    envs: Sequence[str] = (),
    measures: Sequence[str] = (),
    width: float | None = None,
) -> Path:
    """Write report.html, and each figure as PDF and PNG in figures/.

    Args:
        folder: One that `run_experiment` or `tune` filled.
        out: Where to write; by default that folder.
        agents: The labels of those to show, in which `*` matches anything. By default, all.
        envs: Likewise.
        measures: The curves to draw, as for `make_figures`.
        width: Of those figures, in inches.

    Example:
        >>> experiment = {"envs": ["MonMDP/Loop-Ask-v0"], "agents": ["optimism"], "seeds": 1}
        >>> _ = benchmarks.run_experiment(experiment, "results", steps=100, jobs=1, progress=False)
        >>> benchmarks.write_report("results").name
        'report.html'
    """
    out = Path(folder if out is None else out)
    problems: list[str] = []
    studies = chosen_studies(folder, agents, envs, measures, problems)
    with matplotlib.rc_context(RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        sections = [
            _section(number, study, out / "figures", measures, width)
            for number, study in enumerate(studies, 1)
        ]
    cells = [cell for study in studies for cell in study.cells]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("benchmarks.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = templates.get_template("page.html.j2").render(
        title=" · ".join(dict.fromkeys(cell.notes["experiment"] for cell in cells)),
        about=studies[0].first.notes["about"],
        sections=sections,
        problems=problems,
        choices=[*agents, *envs, *measures],
        score=MEANING,
        runs=sum(len(cell.summaries) for cell in cells),
        minutes=sum(cell.seconds for cell in cells) / 60,
        versions=sorted({pair for cell in cells for pair in cell.versions}),
    )
    storage.write_atomically(out / "report.html", page.encode())
    return out / "report.html"


def _section(
    number: int, study: Study, figures_folder: Path, measures: Sequence[str], width: float | None
) -> dict[str, Any]:
    drawn = (
        histogram_figures(study)
        if study.is_about_bonuses
        else itertools.chain(
            curve_figures(study, measures, width),
            spending_figures(study),
            map_figures(study),
            visit_figures(study),
        )
    )
    figures: list[dict[str, Any]] = []
    for name, caption, figure in drawn:
        stem = re.sub(
            r"[^a-z0-9]+",
            "-",
            f"{number}-{len(figures) + 1}-{study.title[:40]}-{name[:40]}".lower(),
        )
        for kind, metadata in (("pdf", {"CreationDate": None}), ("png", {})):
            data = io.BytesIO()
            figure.savefig(data, format=kind, dpi=_DPI, metadata=metadata)
            storage.write_atomically(figures_folder / f"{stem}.{kind}", data.getvalue())
        figures.append({"caption": caption, "svg": _svg(figure), "stem": stem})
    by_rollouts = {
        c.labels["env"]: c for c in study.cells if c.summaries[0].get("scoring") == "rollouts"
    }
    return {
        "title": study.title,
        "description": study.first.notes["description"],
        "rule": _rule(study),
        "reference": references.NAMES.get(study.first.notes["reference"]),
        "by_rollouts": list(by_rollouts),
        "rollouts": study.first.task.get("rollouts"),
        "evaluation": study.first.task.get("evaluation", "greedy"),
        "finding": finding(study),
        "agents": {}
        if study.is_about_bonuses
        else {a: (n, line_style(n)) for a, n in study.numbers.items() if a in study.agents},
        "tables": main_tables(study),
        "further_tables": further_tables(study),
        "diagnoses": list(diagnoses(study)),
        "figures": figures,
        "animations": [
            (cell.labels, base64.b64encode(gif).decode()) for cell, gif in animations(study)
        ],
        "settings": [
            (
                c.labels["env"],
                c.labels["agent"],
                json.dumps({"task": c.task, "agent": c.settings}, ensure_ascii=False),
            )
            for c in study.cells
        ],
    }


def _rule(study: Study) -> str:
    """When a policy counts as good, on each kind of env that the study has."""
    rules = []
    for cell in study.cells if not study.is_about_bonuses else ():
        if cell.task["solved"] == "success":
            rules.append(_RULES["success"])
        elif "target_return" in cell.task["env"]:
            rules.append("its return reaches the env's target")
        elif cell.is_judged:
            rules.append(_RULES[cell.task["tolerance"]])
    return ", or ".join(dict.fromkeys(rules))


def _svg(figure: Figure) -> Markup:
    """Matplotlib has escaped its text. Ids must be unique in a page, so an agent's is a class."""
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    svg = text.getvalue()[text.getvalue().index("<svg") :]
    svg = re.sub(r'<g id="(agent-\d+)"', r'<g class="\1"', svg)
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg))
