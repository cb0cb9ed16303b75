"""A table as text, for the terminal, the page and a paper alike."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from benchmarks.report.statistics import Estimate

NONE = "n/a"


class Table(NamedTuple):
    caption: str
    head: list[str]
    rows: list[list[str]]
    row_agents: Sequence[str] = ()  # whose each row is, where the rows are agents'


def table_of(caption: str, rows: Sequence[Mapping[str, str]], agents: Sequence[str] = ()) -> Table:
    """From rows by column name, which need not all have every column."""
    head = list(dict.fromkeys(name for row in [max(rows, key=len), *rows] for name in row))
    return Table(caption, head, [[row.get(name, NONE) for name in head] for row in rows], agents)


def with_interval(estimate: Estimate, form: str) -> str:
    if math.isnan(estimate.low):
        return f"{estimate.value:{form}}"
    return f"{estimate.value:{form}} [{estimate.low:{form}}, {estimate.high:{form}}]"


def runs_in_words(runs: int, failed: int) -> str:
    return f"{runs} run{'s' * (runs != 1)}, {failed or 'none'} failed"
