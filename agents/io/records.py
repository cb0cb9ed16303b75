"""Many small dicts, such as the infos of a replay buffer, as a few arrays."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from agents.core.batches import rows_of, stack
from agents.io import trees


def as_columns(records: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """For each key, the rows that have it and their values, stacked if they are alike."""
    found: dict[str, dict[int, Any]] = defaultdict(dict)
    for row, record in enumerate(records):
        for key, value in record.items():
            found[key][row] = value
    return {
        key: (np.array(list(by_row)), _packed(list(by_row.values())))
        for key, by_row in found.items()
    }


def _packed(values: list[Any]) -> Any:
    if len(set(map(type, values))) == 1 and not isinstance(values[0], list | None):
        with suppress(ValueError, KeyError):  # they differ in shape
            if trees.can_encode(stacked := stack(values)):
                return stacked
    return values


def from_columns(columns: Mapping[str, Any], size: int) -> np.ndarray:
    """An array of the dicts that `as_columns` was given."""
    records: list[dict[str, Any]] = [{} for _ in range(size)]
    for key, (rows, values) in columns.items():
        for row, value in zip(
            rows.tolist(), values if isinstance(values, list) else rows_of(values), strict=True
        ):
            records[row][key] = value
    return np.array(records, object)
