"""Telling the user how a sweep is going, and which run it is waiting for."""

from typing import Any

from rich import progress as bars
from rich.console import Console

from benchmarks.run.pools import Run

FIRST_NOTICE = 60.0  # seconds after which a run is named; each later notice waits twice as long
_SECONDS_TO_ESTIMATE_FROM = 600


def name_of_run(run: Run) -> str:
    cell, seed = run
    return f"{' / '.join(cell.labels.values())}, seed {seed}"


class SweepProgress:
    def __init__(self, total: int, shows_bar: bool) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bar = bars.Progress(
            "Runs",
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
            "remaining",
            bars.TimeRemainingColumn(),
            console=self._console,
            disable=not (shows_bar and total),
            speed_estimate_period=_SECONDS_TO_ESTIMATE_FROM,
        )
        self._task = self._bar.add_task("", total=total)
        self._next_notice, self._oldest = FIRST_NOTICE, ""

    def advance(self, total: int) -> None:
        self._bar.update(self._task, advance=1, total=total)

    def waiting(self, run: Run, seconds: float) -> None:
        self._oldest = name_of_run(run)
        if seconds >= self._next_notice:
            self._next_notice = 2 * seconds
            self._console.print(
                f"Still waiting, after {seconds:.0f} s, for {self._oldest}. A time limit would "
                "stop a run that hangs."
            )

    def __enter__(self) -> None:
        self._bar.start()

    def __exit__(self, kind: Any, *rest: Any) -> None:
        self._bar.stop()
        if kind is KeyboardInterrupt and self._oldest:
            self._console.print(f"The oldest run under way was {self._oldest}.")
