"""A study's tables, as text for both the terminal and the page."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from benchmarks.report import references, statistics
from benchmarks.report.statistics import Estimate
from benchmarks.report.studies import CellResults, Study

_NONE = "n/a"
_NEARLY_ALL = 0.98  # above which a share needs a decimal


class Table(NamedTuple):
    caption: str
    head: list[str]
    rows: list[list[str]]


def tables_of(study: Study) -> list[Table]:
    """The main table first."""
    if study.is_about_bonuses:
        return [_behaviours(study)]
    tables = [_leaderboard(study)]
    if len(study.envs) > 1:
        tables += [
            _steps_by_env(study),
            _mean_by_env(study, "training_reward", "True reward earned while training"),
        ]
    return tables


def print_tables(title: str, tables: list[Table]) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 250
    for table in tables:
        table = _narrowed(table, console.width)
        shown = RichTable(title=Text(title), title_justify="left", box=box.SIMPLE_HEAD)
        for number, name in enumerate(table.head):
            shown.add_column(Text(name), justify="right" if number else "left", overflow="fold")
        for row in table.rows:
            shown.add_row(*map(Text, row))
        console.print(shown)


def _narrowed(table: Table, width: int) -> Table:
    """Without the columns, from the right, that a terminal has no room for. The page has all."""
    widths = [
        max(len(row[i]) for row in [*table.rows, table.head]) + 3 for i in range(len(table.head))
    ]
    kept = max(int((np.cumsum(widths) < width).sum()), 4)
    return Table(table.caption, table.head[:kept], [row[:kept] for row in table.rows])


def _with_interval(estimate: Estimate, form: str) -> str:
    if np.isnan(estimate.low):
        return f"{estimate.value:{form}}"
    return f"{estimate.value:{form}} [{estimate.low:{form}}, {estimate.high:{form}}]"


def _steps(cells: list[CellResults], name: str, interval: bool = False) -> tuple[str, float]:
    budgets = [cell.task["steps"] for cell in cells]
    estimate, is_bound = statistics.typical_steps([cell.column(name) for cell in cells], budgets)
    text = _with_interval(estimate, ",.0f") if interval else f"{estimate.value:,.0f}"
    return "≥ " * is_bound + text, estimate.value


def _leaderboard(study: Study) -> Table:
    known = references.read_reference(study.first.notes["reference"])
    counts_wins = study.first.task["solved"] == "success"
    ranked = []
    for agent in study.agents:
        cells = study.where(agent=agent)
        judged = [cell for cell in cells if cell.summaries[0]["solved"] is not None]
        final = statistics.mean([cell.column("final_return") for cell in cells])
        row = {"Agent": agent, "Runs": str(sum(len(cell.summaries) for cell in cells))}
        rank = 0.0, 0.0, -final.value
        if judged:
            solved = statistics.share([cell.column("solved") for cell in judged])
            row["Solved"] = _with_interval(solved, ".1%" if solved.low > _NEARLY_ALL else ".0%")
            row["Steps to solve"], steps = _steps(judged, "steps_to_solve", interval=True)
            late = sum((c.column("steps_to_solve") == c.task["steps"]).sum() for c in judged)
            row["Only at the end"] = str(late)
            rank = -round(solved.value, 2), steps, -final.value
        if counts_wins:
            row["Steps to optimal"] = _steps(cells, "steps_to_optimal")[0]
            row["First success"] = _steps(cells, "first_success")[0]
            if np.isfinite(
                firsts := np.concatenate([c.column("first_success") for c in cells])
            ).all():
                row["First success"] += f" (mean {firsts.mean():,.1f})"
        row["Final return"] = f"{final.value:.3f}" if judged else _with_interval(final, ".3f")
        row["Training reward"] = (
            f"{np.mean([cell.column('training_reward').mean() for cell in cells]):,.0f}"
        )
        keys = [(cell.labels["env"], agent) for cell in cells]
        if all(key in known for key in keys):
            row["Reference: solved"] = f"{np.mean([known[key].share_solved for key in keys]):.0%}"
            medians = [np.array([known[key].median_steps]) for key in keys]
            typical, is_bound = statistics.typical_steps(
                medians, [cell.task["steps"] for cell in cells]
            )
            row["Reference: steps"] = "≥ " * is_bound + f"{typical.value:,.0f}"
        if len(cells) < len(study.envs):
            row["Agent"] += f" (on {len(cells)} of {len(study.envs)} envs)"
        ranked.append((rank, row))
    rows = [row for _, row in sorted(ranked, key=lambda pair: pair[0])]
    head = list(max(rows, key=len) | {name: "" for row in rows for name in row})
    return Table("Leaderboard", head, [[row.get(name, _NONE) for name in head] for row in rows])


def _by_env(study: Study) -> Iterator[tuple[str, list[CellResults | None]]]:
    for env in study.envs:
        yield env, [next(iter(study.where(env=env, agent=agent)), None) for agent in study.agents]


def _steps_by_env(study: Study) -> Table:
    known = references.read_reference(study.first.notes["reference"])

    def median(steps: float) -> str:
        return f"{steps:,.0f}" if np.isfinite(steps) else "never"

    def describe(cell: CellResults | None) -> str:
        if cell is None or cell.summaries[0]["solved"] is None:
            return _NONE
        steps = cell.column("steps_to_solve")
        text = f"{median(float(np.median(steps)))} ({np.isfinite(steps).sum()}/{len(steps)})"
        reference = known.get((cell.labels["env"], cell.labels["agent"]))
        return text + (f"; ref. {median(reference.median_steps)}" if reference else "")

    rows = [[env, *map(describe, cells)] for env, cells in _by_env(study)]
    return Table("Median steps to solve (runs solved)", ["Env", *study.agents], rows)


def _mean_by_env(study: Study, name: str, caption: str) -> Table:
    rows = [
        [env, *(f"{cell.column(name).mean():,.0f}" if cell else _NONE for cell in cells)]
        for env, cells in _by_env(study)
    ]
    return Table(caption, ["Env", *study.agents], rows)


def _behaviours(study: Study) -> Table:
    rows = []
    for cell in study.cells:
        firsts = cell.column("first_success")
        name = cell.labels["agent"] + (f" on {cell.labels['env']}" if len(study.envs) > 1 else "")
        row = {
            "Behaviour": name,
            "Mean first success": f"{firsts.mean():,.1f}" if np.isfinite(firsts).all() else _NONE,
        }
        shown = study.where(env=cell.labels["env"], agent="demonstrator")
        for label in cell.bonuses:
            means = cell.column(f"mean bonus: {label}")
            row[label] = f"{means.mean():.2f}"
            if shown and shown[0] is not cell and len(shown[0].summaries) == len(means):
                row[label] += (
                    f" ({(shown[0].column(f'mean bonus: {label}') > means).sum()}/{len(means)})"
                )
            if f"best action taken: {label}" in cell.summaries[0]:
                agreement = np.average(
                    cell.column(f"best action taken: {label}"), weights=cell.column("steps")
                )
                row[label] += f", {agreement:.2%}"
        rows.append(row)
    caption = (
        "Mean bonus per step. In brackets, the runs in which the demonstrator earned more; "
        "then, for SmtW, how often the action taken was the bonus's best"
    )
    head = list({name: "" for row in rows for name in row})
    return Table(caption, head, [[row.get(name, _NONE) for name in head] for row in rows])
