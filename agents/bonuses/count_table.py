"""Counts of numbered states in an array, from which compiled code can pay a bonus."""

import math
from typing import NamedTuple

import numpy as np

from agents.core.compiled import helper, kernel


class CountTable(NamedTuple):
    counts: np.ndarray  # (states, actions), or else one column
    by_action: bool  # whether it counts the pair acted on, or the state reached


def no_counts() -> CountTable:
    return CountTable(np.zeros((0, 0), np.int64), False)


@helper
def bonus_of(visits: int) -> float:
    return 1 / math.sqrt(visits)


@helper
def visit(counts: np.ndarray, row: int, column: int) -> float:
    """Counts a visit, and returns its bonus."""
    counts[row, column] += 1
    return bonus_of(counts[row, column])


@kernel
def add_visits(counts: np.ndarray, rows: np.ndarray, columns: np.ndarray, visits: int) -> None:
    for index in range(len(rows)):
        if not (0 <= rows[index] < counts.shape[0] and 0 <= columns[index] < counts.shape[1]):
            raise ValueError("a transition's state or action is not one of the env's")
        counts[rows[index], columns[index]] += visits


@kernel
def pay_in_turn(
    counts: np.ndarray, rows: np.ndarray, columns: np.ndarray, bonuses: np.ndarray
) -> None:
    """Fills in `bonuses`, and leaves the counts as they were."""
    add_visits(counts, rows, columns, 0)  # raises before anything has changed
    for index in range(len(rows)):
        bonuses[index] = visit(counts, rows[index], columns[index])
    add_visits(counts, rows, columns, -1)
