"""The look of the figures."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from agents.analysis.plots.figures import ShownFigure
from benchmarks.report.table import runs_in_words

# Okabe and Ito's colours stay apart under colour blindness. Dashes tell further agents apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
RC: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "explore-gym",  # so that equal results give equal pages
    "text.parse_math": False,  # a user's label is text, dollar signs included
}


def line_style(number: int) -> dict[str, Any]:
    cycle, colour = divmod(number, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": _DASHES[cycle % len(_DASHES)], "linewidth": 1.2}


def of_agent(artist: Any, number: int) -> None:
    """Mark what the page's switch for that agent hides."""
    artist.set_gid(f"agent-{number}")


def note_runs(figure: Figure, count: tuple[int, int]) -> None:
    figure.text(0.995, 0.995, runs_in_words(*count), size=6, ha="right", va="top")


def panels(
    rows: int,
    columns: int,
    width: float,
    height: float,
    left: float = 0.6,
    top: float = 0.3,
    gap: float = 0.5,
    right: float = 0.2,
) -> tuple[Figure, np.ndarray]:
    """A grid with margins in inches, which draws far faster than an automatic layout."""
    size = left + columns * (width + gap) - gap + right, top + rows * (height + gap)
    figure = ShownFigure(figsize=size)
    spacing = {
        "left": left / size[0],
        "right": 1 - right / size[0],
        "top": 1 - top / size[1],
        "bottom": gap / size[1],
    }
    spacing |= {"wspace": gap / width, "hspace": gap / height}
    return figure, figure.subplots(rows, columns, squeeze=False, gridspec_kw=spacing)
