"""Curves over training, a panel per env: worlds by monitors where the envs form such a grid."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from benchmarks.report.studies import Study
from benchmarks.report.style import line_style, panels

_CURVES = {
    "return": ("return", "The greedy policy's return. The dashed line is the optimal return."),
    "training_return": (
        "return while training",
        "The true return of the episodes played while training.",
    ),
    "rewards_seen": ("share seen", "The share of steps whose env reward was seen."),
    "beta": (
        "β",
        "β = ln t / the least visits of any pair, in states acted in; drawn once it is finite.",
    ),
    "bonus": ("bonus per step", "The bonus paid to a tabular agent."),
}
_DULL = {"rewards_seen": 1, "bonus": 0}  # a curve that stays at this value is not drawn
_MAX_PANELS = 80


def curve_figures(study: Study) -> Iterator[tuple[str, str, Figure]]:
    for name, (axis_label, caption) in _CURVES.items():
        means = np.concatenate([cell.curves[name][0] for cell in study.cells])
        if (np.isfinite(means) & (means != _DULL.get(name))).any():
            yield (
                name,
                f"{caption} Lines are means over seeds, and bands their quartiles.",
                _draw(study, name, axis_label),
            )


def _arrange(envs: list[str]) -> list[list[str | None]]:
    parts = [env.rpartition("-") for env in envs]
    worlds, monitors = (list(dict.fromkeys(part[i] for part in parts)) for i in (0, 2))
    if min(len(worlds), len(monitors)) > 1 and len(worlds) * len(monitors) == len(envs):
        return [[f"{world}-{monitor}" for monitor in monitors] for world in worlds]
    columns = len(envs) if len(envs) <= 4 else max(3, math.isqrt(len(envs) - 1) + 1)
    padded = [*envs, *[None] * (-len(envs) % columns)]
    return [padded[first : first + columns] for first in range(0, len(padded), columns)]


def _best_of_each_sweep(study: Study) -> list[str]:
    """With many agents, a grid of settings is drawn by its best point alone, as in the papers."""
    if len(study.agents) <= 10:
        return study.agents
    families: dict[str, list[str]] = {}
    for agent in study.agents:
        families.setdefault(study.where(agent=agent)[0].notes["family"], []).append(agent)

    def area(agent: str) -> float:
        return float(
            np.mean([cell.curves["return"][0].mean() for cell in study.where(agent=agent)])
        )

    return [max(members, key=area) for members in families.values()]


def _draw(study: Study, name: str, axis_label: str) -> Figure:
    grid, agents = _arrange(study.envs[:_MAX_PANELS]), _best_of_each_sweep(study)
    width = float(np.clip(9 / len(grid[0]) - 0.5, 1.5, 6))
    longest = max(map(len, agents))
    per_row = max(1, min(len(agents), int(len(grid[0]) * (width + 0.5) / (0.07 * longest + 0.6))))
    top = 0.4 + 0.19 * math.ceil(len(agents) / per_row)
    figure, axes = panels(
        len(grid), len(grid[0]), width, min(0.65 * width, 2.6), left=0.7, top=top, gap=0.55
    )
    for (row, column), panel in np.ndenumerate(axes):
        if (env := grid[row][column]) is None:
            panel.set_axis_off()
            continue
        _draw_panel(panel, study, env, agents, name)
        panel.set_ylabel(axis_label if column == 0 else "")
        panel.set_xlabel("env steps" if row == len(grid) - 1 else "")
    handles = [Line2D([], [], **line_style(number)) for number in range(len(agents))]
    figure.legend(handles, agents, loc="upper center", ncols=per_row)
    return figure


def _draw_panel(panel: Any, study: Study, env: str, agents: list[str], name: str) -> None:
    lowest = np.inf
    for number, agent in enumerate(agents):
        for cell in study.where(env=env, agent=agent):
            mean, low, high = (np.log10(c) if name == "beta" else c for c in cell.curves[name])
            shown, style = np.isfinite(mean), line_style(number)
            marker = "o" if shown.sum() == 1 else None
            panel.plot(
                cell.steps[shown],
                mean[shown],
                marker=marker,
                zorder=20 - number / len(agents),
                **style,
            )
            panel.fill_between(
                cell.steps[shown],
                low[shown],
                high[shown],
                color=style["color"],
                alpha=0.15,
                linewidth=0,
            )
            lowest = min(lowest, mean[shown].min(initial=np.inf))
    first = study.where(env=env)[0]
    best = first.column("optimal_return").mean()
    if name.endswith("return") and np.isfinite(best):
        panel.axhline(best, color="0.35", linestyle="--", linewidth=0.8)
    if name == "return" and np.isfinite(best):
        # A hazard can cost a hundred times the prize, which would flatten all that matters.
        span = max(abs(best), 1.0)
        panel.set_ylim(
            max(min(lowest, best - 0.2 * span), best - 2.2 * span) - 0.05 * span, best + 0.1 * span
        )
    panel.set(title=env, xlim=(0, first.task["steps"]))
    panel.xaxis.set(major_locator=MaxNLocator(4), major_formatter=EngFormatter(sep=""))
    panel.yaxis.set_major_locator(MaxNLocator(4))
    if name == "beta":
        panel.yaxis.set_major_formatter(lambda power, _: f"{10**power:.2g}")
