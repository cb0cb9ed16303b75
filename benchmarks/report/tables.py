"""A study's tables, as text for both the terminal and the page."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from benchmarks.report import references, statistics
from benchmarks.report.scores import SIGNIFICANT, Scores
from benchmarks.report.statistics import Estimate
from benchmarks.report.studies import CellResults, Study

_NONE = "n/a"
_LARGE = 100  # from which a figure needs no decimals
MEANS = {
    "final_return": "Final return",
    "training_reward": "Training reward",
    "regret": "Regret",
    "coverage": "Coverage",
    "entropy": "Entropy",
}
_NEARLY_ALL = 0.98  # above which a share needs a decimal


class Table(NamedTuple):
    caption: str
    head: list[str]
    rows: list[list[str]]
    row_agents: Sequence[str] = ()  # whose each row is, where the rows are agents'


def tables_of(study: Study) -> list[Table]:
    """The main table first."""
    if study.is_about_bonuses:
        return [_behaviours(study)]
    scores = Scores(study)
    tables = [_leaderboard(study, scores)]
    if len(study.agents) > 1:
        tables.append(_comparisons(scores))
    if len(study.envs) > 1:
        tables += [
            _steps_by_env(study),
            _mean_by_env(study, "training_reward", "True reward earned while training, by env"),
        ]
    tuned = {
        cell.labels["agent"]: cell.notes["tuning"] for cell in study.cells if "tuning" in cell.notes
    }
    return tables + ([_trials(tuned)] if tuned else [])


def main_table(study: Study) -> Table:
    return _behaviours(study) if study.is_about_bonuses else _leaderboard(study, Scores(study))


def finding(study: Study) -> str:
    """What a study found, in a sentence or two."""
    if study.is_about_bonuses:
        return "It compares bonuses along scripted behaviours, and ranks no agents."
    scores = Scores(study)
    leader, *others = scores.ranked()
    score = _with_interval(statistics.interquartile_mean(scores.samples(leader)), ".2f")
    if not others:
        return f"{leader} scores {score}."
    close = [
        agent for agent in others if scores.p_values[frozenset((leader, agent))] >= SIGNIFICANT
    ]
    verdict = (
        f"These runs cannot tell it from {', '.join(close)}."
        if close
        else "It differs from every other agent by more than chance."
    )
    return f"{leader} scores highest, at {score}. {verdict}"


def print_tables(title: str, tables: list[Table]) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 250
    for table in tables:
        table = _narrowed(table, console.width)
        shown = RichTable(
            title=Text(title + table.caption), title_justify="left", box=box.SIMPLE_HEAD
        )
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
    more = f" ({len(table.head) - kept} more columns are in the report)" * (kept < len(table.head))
    return Table(more, table.head[:kept], [row[:kept] for row in table.rows])


def _with_interval(estimate: Estimate, form: str) -> str:
    if np.isnan(estimate.low):
        return f"{estimate.value:{form}}"
    return f"{estimate.value:{form}} [{estimate.low:{form}}, {estimate.high:{form}}]"


def _steps(cells: list[CellResults], name: str) -> tuple[str, float]:
    budgets = [cell.task["steps"] for cell in cells]
    estimate, is_bound = statistics.typical_steps([cell.column(name) for cell in cells], budgets)
    return "≥ " * is_bound + _with_interval(estimate, ",.0f"), estimate.value


def _means(cells: list[CellResults]) -> Iterator[tuple[str, str]]:
    """Each measure that all the runs have, as a mean."""
    more = [name for name in cells[0].summaries[0] if name.startswith("events: ")]
    for name, label in (
        MEANS | {name: name.removeprefix("events: ").capitalize() for name in more}
    ).items():
        if np.isfinite(np.concatenate(columns := [cell.column(name) for cell in cells])).all():
            estimate = statistics.mean(columns)
            yield (
                label,
                _with_interval(estimate, ",.0f" if abs(estimate.value) >= _LARGE else ".3g"),
            )


def _references(study: Study, cells: list[CellResults]) -> dict[str, str]:
    known = references.read_reference(study.first.notes["reference"])
    keys = [(cell.labels["env"], cell.labels["agent"]) for cell in cells]
    if not all(key in known for key in keys):
        return {}
    medians = [np.array([known[key].median_steps]) for key in keys]
    typical, is_bound = statistics.typical_steps(medians, [cell.task["steps"] for cell in cells])
    return {
        "Reference: solved": f"{np.mean([known[key].share_solved for key in keys]):.0%}",
        "Reference: steps": "≥ " * is_bound + f"{typical.value:,.0f}",
    }


def _leaderboard(study: Study, scores: Scores) -> Table:
    ranked = []
    for agent in study.agents:
        cells = study.where(agent=agent)
        judged = [cell for cell in cells if cell.summaries[0]["solved"] is not None]
        score = statistics.interquartile_mean(scores.samples(agent))
        row = {"Agent": agent, "Runs": str(sum(len(cell.summaries) for cell in cells))}
        rank = 0.0, 0.0, -score.value
        if judged:
            solved = statistics.share([cell.column("solved") for cell in judged])
            row["Solved"] = _with_interval(solved, ".1%" if solved.low > _NEARLY_ALL else ".0%")
            row["Steps to solve"], steps = _steps(judged, "steps_to_solve")
            late = sum((c.column("steps_to_solve") == c.task["steps"]).sum() for c in judged)
            row["Only at the end"] = str(late)
            rank = -round(solved.value, 2), steps, -score.value
        row |= {"Score": _with_interval(score, ".2f")} | _references(study, cells)
        if study.first.task["solved"] == "success":
            row["Steps to optimal"] = _steps(cells, "steps_to_optimal")[0]
            row["First success"] = _steps(cells, "first_success")[0]
        if all("first_ending" in cell.summaries[0] for cell in cells):
            row["First ending"] = _steps(cells, "first_ending")[0]
        if all("bsuite_solved" in cell.summaries[0] for cell in cells):
            solved = statistics.share([cell.column("bsuite_solved") for cell in cells])
            row["bsuite's score"] = _with_interval(solved, ".2f")
        row |= dict(_means(cells))
        if len(cells) < len(study.envs):
            row["Agent"] += f" (on {len(cells)} of {len(study.envs)} envs)"
        ranked.append((rank, agent, row))
    _, agents, rows = zip(*sorted(ranked, key=lambda entry: entry[0]), strict=True)
    head = list(max(rows, key=len) | {name: "" for row in rows for name in row})
    return Table(
        "Leaderboard", head, [[row.get(name, _NONE) for name in head] for row in rows], agents
    )


def _comparisons(scores: Scores) -> Table:
    leader, *others = scores.ranked()
    rows = []
    for agent in others:
        ours, theirs = scores.samples(leader, agent), scores.samples(agent, leader)
        chance = (
            _with_interval(statistics.probability_of_improvement(ours, theirs), ".2f")
            if ours
            else _NONE
        )
        p_value = scores.p_values[frozenset((leader, agent))]
        rows.append([agent, chance, f"{p_value:.2g}", "yes" if p_value < SIGNIFICANT else "no"])
    caption = (
        f"The chance that a run of {leader} outscores one of each other agent. The p-values are of "
        f"runs paired by seed, and allow for all {len(scores.p_values)} pairs of agents"
    )
    return Table(caption, ["Agent", "Chance", "p", "Differs"], rows, others)


def _trials(tuned: dict[str, Any]) -> Table:
    trials = [(agent, *trial) for agent, record in tuned.items() for trial in record["trials"]]
    rows = [
        [
            agent,
            settings or "as given",
            f"{value:.4g}",
            "chosen" * (settings == tuned[agent]["chosen"]),
        ]
        for agent, settings, value in trials
    ]
    record = next(iter(tuned.values()))
    caption = f"What tuning tried, on seeds {record['seeds'][0]:,} to {record['seeds'][1] - 1:,}"
    return Table(
        caption, ["Agent", "Settings", record["by"], ""], rows, [trial[0] for trial in trials]
    )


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
    return Table("Median steps to solve, and runs solved, by env", ["Env", *study.agents], rows)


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
