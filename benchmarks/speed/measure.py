"""Timing one piece of work beside another."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

Work = Callable[[], int]  # does some steps, and returns how many
ROUNDS = 5


class Row(NamedTuple):
    what: str
    measured: str
    ratio: float
    to: str
    target: str = ""


def _rate(work: Work) -> float:
    began = time.process_time()
    return work() / (time.process_time() - began)


def compare(work: Work, reference: Work, rounds: int = ROUNDS) -> tuple[float, float]:
    """The median rate, and the median ratio to `reference`, which runs beside it in each round."""
    pairs = [(_rate(work), _rate(reference)) for _ in range(rounds)]
    return statistics.median(own for own, _ in pairs), statistics.median(a / b for a, b in pairs)
