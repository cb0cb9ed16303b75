"""Where a run went, and when, in any observation space."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from agents.analysis.plots.figures import ShownFigure


def visits_figure(visits: np.ndarray, axes: Sequence[int]) -> Figure:
    figure = ShownFigure(figsize=(4.5, 3.5), layout="constrained")
    figure.colorbar(draw_visits(figure.subplots(), visits, axes), label="step")
    return figure


def draw_visits(panel: Axes, visits: np.ndarray, axes: Sequence[int]) -> PathCollection:
    """Early steps are drawn last, so a late colour shows only where the place was new."""
    steps, *numbers = visits[::-1].T
    names = [f"number {axis} of the observation" for axis in axes]
    if len(axes) < 2:
        numbers, names = [steps, numbers[0]], ["step", "the observation"]
    panel.set(xlabel=names[0], ylabel=names[1])
    return panel.scatter(
        numbers[0], numbers[1], c=steps, s=8, linewidths=0, vmin=0, rasterized=True
    )
