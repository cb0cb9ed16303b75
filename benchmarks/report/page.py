"""One self-contained HTML page, with each figure also as PDF and PNG."""

import base64
import io
import itertools
import json
import re
import warnings
from pathlib import Path
from typing import Any

import jinja2
import matplotlib

from agents.core import storage
from benchmarks.report import references
from benchmarks.report.curves import curve_figures
from benchmarks.report.histograms import histogram_figures
from benchmarks.report.maps import animations, map_figures
from benchmarks.report.studies import Study, read_studies
from benchmarks.report.style import RC
from benchmarks.report.tables import tables_of

_DPI = 130
_RULES = {
    "relative": "its return is within 5% of the optimal one",
    "published": "its return is within 5% of the optimal one, or within 0.05, as in the papers",
    "success": "it wins from every start",
}


def write_report(folder: str | Path, out: str | Path | None = None) -> Path:
    """Write report.html, and each figure as PDF and PNG in figures/.

    Args:
        folder: One that `run_experiment` filled.
        out: Where to write; by default that folder.

    Example:
        >>> experiment = {"envs": ["MonMDP/Loop-Ask-v0"], "agents": ["optimism"], "seeds": 1}
        >>> _ = benchmarks.run_experiment(experiment, "results", steps=100, jobs=1, progress=False)
        >>> benchmarks.write_report("results").name
        'report.html'
    """
    out = Path(folder if out is None else out)
    problems: list[str] = []
    studies = read_studies(Path(folder), problems)
    if not studies:
        raise ValueError(f"{folder} holds no result that can be read. {' '.join(problems[:1])}")
    with matplotlib.rc_context(RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        sections = [
            _section(number, study, out / "figures") for number, study in enumerate(studies, 1)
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
        runs=sum(len(cell.summaries) for cell in cells),
        minutes=sum(cell.seconds for cell in cells) / 60,
        versions=sorted({pair for cell in cells for pair in cell.versions}),
    )
    storage.write_atomically(out / "report.html", page.encode())
    return out / "report.html"


def _section(number: int, study: Study, figures_folder: Path) -> dict[str, Any]:
    drawn = (
        histogram_figures(study)
        if study.is_about_bonuses
        else itertools.chain(curve_figures(study), map_figures(study))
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
        width = round(figure.get_figwidth() * 110)
        figures.append(
            {
                "caption": caption,
                "source": _inline("png", data.getvalue()),
                "width": width,
                "stem": stem,
            }
        )
    by_rollouts = {
        c.labels["env"]: c for c in study.cells if c.summaries[0].get("scoring") == "rollouts"
    }
    return {
        "title": study.title,
        "description": study.first.notes["description"],
        "rule": _RULES.get(study.first.task.get("tolerance", study.first.task.get("solved"))),
        "reference": references.NAMES.get(study.first.notes["reference"]),
        "rollouts": {env: cell.task["rollouts"] for env, cell in by_rollouts.items()},
        "tables": tables_of(study),
        "figures": figures,
        "animations": [(caption, _inline("gif", gif)) for caption, gif in animations(study)],
        "settings": [
            (
                c.labels["env"],
                c.labels["agent"],
                json.dumps({"task": c.task, "agent": c.settings}, ensure_ascii=False),
            )
            for c in study.cells
        ],
    }


def _inline(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
