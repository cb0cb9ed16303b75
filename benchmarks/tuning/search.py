"""Which settings to try for one agent. The same scores always bring the same proposals."""

import math
from typing import Any, NamedTuple

import numpy as np

from agents.core import checks
from benchmarks.config.grids import grid_points, words_of
from benchmarks.config.specs import AgentEntry

USUAL_TRIALS = 20
TRIALS_PER_ROUND = 4  # that Optuna proposes before it hears how they went
_DIGITS = 3
_TIE_BREAK = 1e-9  # Optuna takes one number, and heeds only its rank
Point = dict[str, Any]


class Merit(NamedTuple):
    value: float  # of what is tuned by
    tie_break: float  # from the return, which tells apart trials that all score 0


DIVERGED = Merit(-math.inf, -math.inf)


def trials_for(entries: list[AgentEntry]) -> int:
    """As many as the smallest grid has points, so that every agent can have that many."""
    sizes = [
        math.prod(map(len, entry.grid.values()))
        for entry in entries
        if entry.grid and not entry.ranges
    ]
    return min((size for size in sizes if size > 1), default=USUAL_TRIALS)


class Search:
    def __init__(self, entry: AgentEntry, trials: int) -> None:
        self.entry, self._remaining = entry, trials
        self.points: dict[str, Point] = {}  # by their words
        self.merits: dict[str, Merit] = {}
        self._asked: list[tuple[Any, str]] = []
        self._study: Any = None
        if entry.ranges:
            optuna = checks.import_extra("optuna", "tune")
            optuna.logging.set_verbosity(optuna.logging.WARNING)
            sampler = optuna.samplers.TPESampler(
                seed=0, n_startup_trials=max(trials // 3, TRIALS_PER_ROUND)
            )
            self._study = optuna.create_study(direction="maximize", sampler=sampler)

    def propose(self) -> bool:
        """Add the next round's points, and say whether there were any."""
        for trial, words in self._asked:
            value, tie_break = self.merits[words]
            self._study.tell(trial, value + _TIE_BREAK * tie_break)
        self._asked = []
        if not self._remaining:
            return False
        if self._study is None:
            grid = [point for point, _ in grid_points(self.entry.grid)]
            chosen = np.sort(np.random.default_rng(0).permutation(len(grid))[: self._remaining])
            self.points, self._remaining = (
                {words_of(grid[index]): grid[index] for index in chosen},
                0,
            )
        for _ in range(min(self._remaining, TRIALS_PER_ROUND)):
            point = self._suggest(trial := self._study.ask())
            self.points[words_of(point)], self._remaining = point, self._remaining - 1
            self._asked.append((trial, words_of(point)))
        return True

    def _suggest(self, trial: Any) -> Point:
        point = {
            name: values[trial.suggest_categorical(name, range(len(values)))]
            for name, values in self.entry.grid.items()
        }
        for name, span in self.entry.ranges.items():
            if isinstance(span.low, int) and isinstance(span.high, int):
                point[name] = trial.suggest_int(name, span.low, span.high, log=span.log)
            else:
                value = float(
                    f"{trial.suggest_float(name, span.low, span.high, log=span.log):.{_DIGITS}g}"
                )
                point[name] = min(max(value, span.low), span.high)
        return point

    @property
    def best(self) -> str:
        return max(self.points, key=self.merits.__getitem__)
