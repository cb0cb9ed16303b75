"""A measure for each task and agent. Raw returns have no common unit, so none are averaged."""

import numpy as np
import scipy

from agents.core.text import rounded
from benchmarks.report.statistics import TAILS, mean_and_deviation
from benchmarks.report.studies import Study
from benchmarks.report.table import NONE, Table


def with_margin(runs: np.ndarray) -> str:
    """The mean, and half its 95% t-interval where there are two runs or more."""
    mean, deviation = mean_and_deviation([runs])
    if len(runs) < 2:
        return rounded(mean)
    margin = scipy.special.stdtrit(len(runs) - 1, TAILS[1]) * deviation / len(runs) ** 0.5
    return f"{rounded(mean)} ± {rounded(margin)}"


def measure_by_task(study: Study, measure: str, label: str) -> Table:
    def describe(env: str, agent: str) -> str:
        cells = study.where(env=env, agent=agent)
        if not cells or not np.isfinite(values := cells[0].column(measure)).all():
            return NONE
        failed = study.count(env=env, agent=agent)[1]
        return f"{with_margin(values)} (n = {len(values)}{f', {failed} failed' * bool(failed)})"

    rows = [[env, *(describe(env, agent) for agent in study.agents)] for env in study.envs]
    caption = f"{label}, by task: the mean of n finished runs, with its 95% t-interval"
    return Table(caption, ["Task", *study.agents], rows)
