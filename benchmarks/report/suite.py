"""The tables of a study whose envs say whether they need exploring.

A hard task is solved when the mean final return reaches its target. On an easy one, an agent's
share of progress is its final return less the untrained policy's, over the same for the baseline.
A failed run counts as having learned nothing.
"""

import numpy as np

from benchmarks.report import statistics
from benchmarks.report.by_task import with_margin
from benchmarks.report.studies import Study
from benchmarks.report.table import NONE, Table, runs_in_words, table_of


def is_suite(study: Study) -> bool:
    return any("needs_exploring" in cell.task["env"] for cell in study.cells)


def _envs(study: Study, needs_exploring: bool) -> list[str]:
    kinds = {cell.labels["env"]: cell.task["env"].get("needs_exploring") for cell in study.cells}
    return [env for env in study.envs if kinds.get(env) is needs_exploring]


def _final_returns(study: Study, env: str, agent: str) -> np.ndarray | None:
    """None where the agent was not run."""
    cells = study.where(env=env)
    floor = "random_return" if cells[0].task["env"]["needs_exploring"] else "untrained_return"
    nothing = np.concatenate([cell.column(floor) for cell in cells]).mean()
    return study.with_failures(agent, lambda cell: cell.column("final_return"), nothing).get(env)


def _final_return(study: Study, env: str, agent: str) -> float | None:
    return None if (runs := _final_returns(study, env, agent)) is None else float(runs.mean())


def _is_solved(study: Study, env: str, agent: str) -> bool | None:
    mean = _final_return(study, env, agent)
    return None if mean is None else mean >= study.where(env=env)[0].task["env"]["target_return"]


def _progress(study: Study, env: str, agent: str) -> float | None:
    """None where the agent or the baseline was not run, or the baseline made no progress."""
    if (baseline := study.baselines.get(env)) is None:
        return None
    untrained = baseline.column("untrained_return").mean()
    gain = baseline.column("final_return").mean() - untrained
    mean = _final_return(study, env, agent)
    return None if mean is None or gain <= 0 else (mean - untrained) / gain


def headline(study: Study) -> Table:
    rows = []
    for agent in study.agents:
        solved = [_is_solved(study, env, agent) for env in _envs(study, True)]
        shares = {env: _progress(study, env, agent) for env in _envs(study, False)}
        kept = {env: share for env, share in shares.items() if share is not None}
        row = {"Agent": agent, "Hard tasks solved": NONE, "Progress kept": NONE, "Worst task": NONE}
        if tried := len(solved) - solved.count(None):
            row["Hard tasks solved"] = f"{solved.count(True)} of {tried}"
        if kept:
            worst = min(kept, key=kept.__getitem__)
            middle = statistics.trimmed_mean(np.array(list(kept.values())))
            row["Progress kept"] = f"{middle:z.0%} on {len(kept)}"
            row["Worst task"] = f"{kept[worst]:z.0%}, {worst}"
        runs, failed = study.count(agent=agent)
        rows.append(row | {"Runs": str(runs), "Failed": str(failed)})
    caption = (
        "The hard tasks solved, and the share of the baseline's progress that is kept on the easy "
        "ones, as an interquartile mean over tasks"
    )
    return table_of(caption, rows, study.agents)


def in_words(study: Study) -> str:
    """The headline, without the figures that an agent lacks."""
    sentences = []
    for agent, solved, kept, worst, *_ in headline(study).rows:
        parts = [f"hard tasks solved, {solved}"] * (solved != NONE)
        parts += [f"progress kept on easy tasks, {kept} (worst: {worst})"] * (kept != NONE)
        sentences += [f"{agent}: {'; '.join(parts)}."] * bool(parts)
    return " ".join(sentences) or "With no progress by the baseline, there is nothing to compare."


def by_task(study: Study) -> Table:
    def describe(env: str, agent: str, is_hard: bool) -> str:
        if (returns := _final_returns(study, env, agent)) is None:
            return NONE
        mean = with_margin(returns)
        runs = runs_in_words(*study.count(env=env, agent=agent)).removesuffix(", none failed")
        if is_hard:
            return f"{mean}{', solved' * bool(_is_solved(study, env, agent))} ({runs})"
        share = _progress(study, env, agent)
        return f"{mean}{'' if share is None else f', {share:z.0%}'} ({runs})"

    rows = [
        [env, *(describe(env, agent, is_hard) for agent in study.agents)]
        for is_hard in (True, False)
        for env in _envs(study, is_hard)
    ]
    return Table(
        "Mean final return, by task, with its 95% t-interval", ["Task", *study.agents], rows
    )
