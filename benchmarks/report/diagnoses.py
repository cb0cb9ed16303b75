"""What `agents.diagnose` said of each run, and where the first of them went."""

from collections import Counter
from collections.abc import Iterator

from matplotlib.figure import Figure

from agents.analysis.plots.visits import draw_visits
from benchmarks.report.studies import Study
from benchmarks.report.style import note_runs, of_agent, panels
from benchmarks.report.table import Table

_MAX_ENVS, _COLUMNS = 4, 3
SOLVED, FAILED = 0.9, 0.25  # of the way from a random policy's return to the target
_TRUTHS = "Solved", "In between", "Failed"
_CALLS = {"healthy": "Healthy", "cannot_tell": "Cannot tell", "too_early": "Cannot tell"}
_A_FAULT = "Names a fault"


def confusion_tables(study: Study) -> list[Table]:
    """What was said of each run, against its final policy. None without a `target_return`."""
    counts: Counter[tuple[str, str]] = Counter()
    for cell in study.cells:
        if "target_return" in cell.task["env"] and len(cell.diagnoses) == len(cell.summaries):
            floor = cell.column("random_return")
            shares = (cell.column("final_return") - floor) / (
                cell.task["env"]["target_return"] - floor
            )
            for share, run in zip(shares.tolist(), cell.diagnoses, strict=True):
                truth = _TRUTHS[(share < SOLVED) + (share < FAILED)]
                counts[truth, _CALLS.get(run["findings"][0]["kind"], _A_FAULT)] += 1
    calls = [*dict.fromkeys(_CALLS.values()), _A_FAULT]
    caption = (
        f"Diagnosis against the final policy, which has solved its task from {SOLVED:.0%} of the "
        f"way from a random policy to the target, and has failed below {FAILED:.0%}"
    )
    rows = [[truth, *(str(counts[truth, call]) for call in calls)] for truth in _TRUTHS]
    return [Table(caption, ["Final policy", *calls], rows)] if counts else []


def diagnoses(study: Study) -> Iterator[tuple[dict[str, str], str]]:
    """For each cell, each verdict with its number of runs and the first one's evidence."""
    for cell in study.cells:
        found = [finding for run in cell.diagnoses for finding in run["findings"]]
        for verdict, count in Counter(one["verdict"] for one in found).most_common():
            first = next(one for one in found if one["verdict"] == verdict)
            runs = f"{count} of {len(cell.diagnoses)} runs"
            yield (
                cell.labels,
                f"{verdict} ({runs}.) In the first: {first['evidence']} {first['advice']}",
            )


def visit_figures(study: Study) -> Iterator[tuple[str, str, Figure]]:
    """A grid world has its maps instead."""
    drawable = [
        c for c in study.cells if c.diagnoses and len(c.diagnoses[0]["visits"]) and not c.maps
    ]
    envs = list(dict.fromkeys(cell.labels["env"] for cell in drawable))
    for env in envs[:_MAX_ENVS]:
        cells = [cell for cell in drawable if cell.labels["env"] == env]
        columns = min(len(cells), _COLUMNS)
        figure, axes = panels(-(-len(cells) // columns), columns, 2.6, 2.0, gap=0.75)
        for panel in axes.flat[len(cells) :]:
            panel.set_axis_off()
        for panel, cell in zip(axes.flat, cells, strict=False):
            dots = draw_visits(panel, cell.diagnoses[0]["visits"], cell.diagnoses[0]["axes"])
            panel.set_title(cell.labels["agent"])
            of_agent(panel, study.numbers[cell.labels["agent"]])
        figure.colorbar(dots, ax=axes, label="step")
        caption = (
            f"Where the first seed went on {env}: a sample of its steps, with early ones on top."
        )
        if len(envs) > _MAX_ENVS:
            caption += f" It is drawn for {_MAX_ENVS} of {len(envs)} envs; choose with --env."
        note_runs(figure, study.count(env=env))
        yield f"visits-{env}", caption, figure
