"""Tables and figures for a paper."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from pylatexenc.latexencode import unicode_to_latex

from agents.core import checks
from benchmarks.report.by_task import measure_by_task
from benchmarks.report.curves import CURVES, PROFILE, curve_figures
from benchmarks.report.leaderboard import IN_TASK_UNITS, MEANS, leaderboard
from benchmarks.report.scores import Scores
from benchmarks.report.studies import Study, read_studies
from benchmarks.report.style import RC
from benchmarks.report.suite import is_suite
from benchmarks.report.table import Table
from benchmarks.report.tables import main_tables

COLUMNS = MEANS | {
    "solved": "Solved",
    "steps_to_solve": "Steps to solve",
    "score": "Score",
    "first_success": "First success",
}
MEASURES = list(COLUMNS | CURVES | {PROFILE: ""})
_USUAL_COLUMNS = ("solved", "steps_to_solve", "score")


def chosen_studies(
    folder: str | Path,
    agents: Sequence[str],
    envs: Sequence[str],
    measures: Sequence[str],
    problems: list[str],
) -> list[Study]:
    for measure in measures:
        checks.one_of("measure", measure, MEASURES)
    studies = read_studies(Path(folder), problems, agents, envs)
    if not studies:
        raise ValueError(
            f"{folder} holds no such result that can be read. {' '.join(problems[:1])}"
        )
    return studies


def _with_warnings(
    folder: str | Path, agents: Sequence[str], envs: Sequence[str], measures: Sequence[str]
) -> list[Study]:
    problems: list[str] = []
    studies = chosen_studies(folder, agents, envs, measures, problems)
    for problem in problems:
        warnings.warn(f"left out: {problem}", stacklevel=3)
    return studies


def make_tables(
    folder: str | Path,
    markup: str = "latex",
    *,
    agents: Sequence[str] = (),
    envs: Sequence[str] = (),
    measures: Sequence[str] = (),
) -> str:
    """Each study's leaderboard, with its runs, failures and 95% intervals. Labels stay text.

    Where a study has several tasks, returns come in a table of their own, with a row for each.

    Args:
        folder: One that `run_experiment` or `tune` filled.
        markup: "latex", which needs the booktabs package, or "markdown".
        agents: The labels of those to show, in which `*` matches anything. By default, all.
        envs: Likewise.
        measures: The columns, such as "final_return". By default "solved", "steps_to_solve" and
            "score".

    Example:
        >>> experiment = {"envs": ["MonMDP/Loop-Ask-v0"], "agents": ["optimism"], "seeds": 2}
        >>> _ = benchmarks.run_experiment(experiment, "results", steps=100, jobs=1, progress=False)
        >>> benchmarks.make_tables("results", "markdown", measures=["score"]).splitlines()[2]
        '| Agent | Runs | Failed | Score |'
    """
    checks.one_of("markup", markup, _WRITERS)
    asked = [COLUMNS[name] for name in measures if name in COLUMNS]
    wanted = ["Agent", "Runs", "Failed", *(asked or (COLUMNS[name] for name in _USUAL_COLUMNS))]
    parts: list[str] = []
    for study in _with_warnings(folder, agents, envs, measures):
        if study.is_about_bonuses or (is_suite(study) and not asked):
            tables = [t._replace(caption=f"{study.title}. {t.caption}") for t in main_tables(study)]
        else:
            table = leaderboard(study, Scores(study))
            kept = [table.head.index(name) for name in wanted if name in table.head]
            head, *rows = ([row[column] for column in kept] for row in [table.head, *table.rows])
            tables = [Table(study.title, head, rows)]
            by_task = (
                [name for name in measures if name in IN_TASK_UNITS] if asked else ["final_return"]
            )
            for name in by_task if len(study.envs) > 1 else ():
                tables.append(measure_by_task(study, name, f"{study.title}. {MEANS[name]}"))
        parts += map(_WRITERS[markup], tables)
    return "\n".join(parts)


def make_figures(
    folder: str | Path,
    *,
    agents: Sequence[str] = (),
    envs: Sequence[str] = (),
    measures: Sequence[str] = (),
    width: float | None = None,
) -> dict[tuple[str, str], Figure]:
    """Matplotlib figures of the curves, by the study's title and the measure.

    Args:
        folder: One that `run_experiment` or `tune` filled.
        agents: The labels of those to show, in which `*` matches anything. By default, all.
        envs: Likewise.
        measures: Such as "return", "regret" or "profile". By default, all that vary.
        width: In inches, such as 3.3 for one column. The text keeps its size.

    Example:
        >>> experiment = {"envs": ["MonMDP/Loop-Ask-v0"], "agents": ["optimism"], "seeds": 2}
        >>> _ = benchmarks.run_experiment(experiment, "results", steps=100, jobs=1, progress=False)
        >>> figures = benchmarks.make_figures("results", measures=["return"], width=3.3)
        >>> float(figures["Results", "return"].get_figwidth())
        3.3
    """
    figures = {}
    with matplotlib.rc_context(RC):
        for study in _with_warnings(folder, agents, envs, measures):
            for name, _, figure in (
                () if study.is_about_bonuses else curve_figures(study, measures, width)
            ):
                figure.draw_without_rendering()  # so that its ticks are made in this style
                figures[study.title, name] = figure
    return figures


def _as_latex(table: Table) -> str:
    def text(value: str) -> str:
        plain = unicode_to_latex(
            " ".join(value.split()), unknown_char_policy="unihex", unknown_char_warning=False
        )
        # In braces, a [ or * cannot join the line break before it.
        return (
            "{"
            + re.sub(r"(?<![\w\\])-(?=\d)", "$-$", plain)
            .replace("--", "-{}-")
            .replace("|", r"\textbar{}")
            + "}"
        )

    head, *rows = (" & ".join(map(text, row)) + r" \\" for row in [table.head, *table.rows])
    columns = "l" + "r" * (len(table.head) - 1)
    body = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        head,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{text(table.caption)}",
            *body,
            r"\end{table}",
            "",
        ]
    )


def _as_markdown(table: Table) -> str:
    def text(value: str) -> str:
        return re.sub(r"[\\`*_<>|&$~#!]|\](?=\()", r"\\\g<0>", " ".join(value.split()))

    head, *rows = ("| " + " | ".join(map(text, row)) + " |" for row in [table.head, *table.rows])
    return "\n".join(
        [
            f"### {text(table.caption)}",
            "",
            head,
            "|---|" + "--:|" * (len(table.head) - 1),
            *rows,
            "",
        ]
    )


_WRITERS = {"latex": _as_latex, "markdown": _as_markdown}
