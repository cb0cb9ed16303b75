"""Showing how a run is going: a progress bar, and logs for TensorBoard."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import numpy as np

from agents.analysis.exact import ExactScorer
from agents.core import checks
from agents.io import storage
from agents.tabular.env_tables import find_tables
from agents.tabular.tally import beta_of


class TensorBoardLog:
    def __init__(self, folder: storage.PathLike) -> None:
        self._writer = checks.import_extra("tensorboard.summary", "tensorboard").Writer(str(folder))

    def add(self, step: int, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            if math.isfinite(value):
                self._writer.add_scalar(name, float(value), int(step))

    def close(self) -> None:
        self._writer.close()


@contextmanager
def watching(
    agent: Any, steps: int, progress_bar: bool, folder: storage.PathLike | None
) -> Iterator[Callable[[Any], None]]:
    from rich.progress import Progress

    with ExitStack() as stack:
        bar, first = stack.enter_context(Progress(disable=not progress_bar)), agent.steps
        task = bar.add_task("Learning", total=steps)
        log = None if folder is None else stack.enter_context(closing(TensorBoardLog(folder)))
        scorer = (
            ExactScorer(agent.env, agent.settings["discount"])
            if log and find_tables(agent.env)
            else None
        )

        def report(agent: Any) -> None:
            bar.update(task, completed=agent.steps - first)
            if log is not None:
                visits = agent.visits
                values = {
                    "pairs_visited": np.count_nonzero(visits),
                    "beta": beta_of(visits, agent.steps),
                }
                log.add(
                    agent.steps,
                    values | ({"return": scorer.expected_return(agent.q_values)} if scorer else {}),
                )

        yield report
