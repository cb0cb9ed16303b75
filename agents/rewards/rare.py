"""Rewards that are too large and too rare to share a network with the rest."""

import numpy as np

from agents.core.batches import largest
from agents.core.saving import Stateful

MOST_KEPT = 1_000  # beyond it, each new one is merged with its nearest
GAP = 10  # times the range of the ordinary rewards, by which a rare one lies beyond them
MOST_RARE = 0.1  # of the rewards, at each end
REACH = 0.5  # of the way to the nearest ordinary step


def ordinary_range(rewards: np.ndarray) -> tuple[float, float]:
    """From the bulk outwards, up to the first gap that would dwarf all the differences within."""
    values = np.unique(rewards)
    bulk = (
        np.quantile(rewards, MOST_RARE, method="lower"),
        np.quantile(rewards, 1 - MOST_RARE, method="higher"),
    )
    low, high = values.searchsorted(bulk)
    while True:
        limit = GAP * (values[high] - values[low])
        below = values[low] - values[low - 1] if low else np.inf
        above = values[high + 1] - values[high] if high + 1 < len(values) else np.inf
        if limit == 0:  # the bulk is one value, so the next nearest sets the scale
            limit = min(below, above, np.finfo(float).max)
        wider = (
            values.searchsorted(values[low] - limit),
            values.searchsorted(values[high] + limit, "right") - 1,
        )
        wider = min(wider[0], low - (below <= limit)), max(wider[1], high + (above <= limit))
        if wider == (low, high):
            return float(values[low]), float(values[high])
        low, high = wider


class RareRewards(Stateful):
    """Each holds for the steps of its `kind` that are near it, and for no others.

    Its `rival` is the nearest ordinary step of that kind. Until there is one, all count as near.
    """

    saved_fields = {
        name: f"_rows.{name}" for name in ("places", "kinds", "sums", "rivals", "has rival")
    } | {"bounds": "_bounds"}
    resizable_fields = tuple(saved_fields)

    def __init__(self, size: int) -> None:
        self._rows = {
            "places": np.zeros((0, size)),
            "kinds": np.zeros(0, np.int64),
            "sums": np.zeros((0, 2)),  # of the rewards, and of 1
            "rivals": np.zeros((0, size)),
            "has rival": np.zeros(0, bool),
        }
        self._bounds = np.zeros((0, size))  # the lowest and highest of all places met

    def __len__(self) -> int:
        return len(self._rows["kinds"])

    def _distances(self, places: np.ndarray, others: np.ndarray) -> np.ndarray:
        spans = self._bounds[1] - self._bounds[0]
        return np.sqrt(np.add.reduce(np.square((places - others) / (spans + (spans == 0))), -1))

    def _widen(self, places: np.ndarray) -> None:
        both = np.vstack([self._bounds, places])
        self._bounds = np.array([both.min(axis=0), both.max(axis=0)])

    def add(self, place: np.ndarray, kind: int, reward: float, ordinary: np.ndarray) -> None:
        """`ordinary` has the places of that kind whose rewards were ordinary."""
        self._widen(place)
        row, distance = self._nearest(place, kind)
        if distance == 0 or (len(self) >= MOST_KEPT and distance < np.inf):
            self._rows["sums"][row] += reward, 1
            return
        rival = ordinary[self._distances(ordinary, place).argmin()] if len(ordinary) else place
        new = place, kind, (reward, 1), rival, len(ordinary) > 0
        self._rows = {
            name: np.concatenate([rows, [one]])
            for (name, rows), one in zip(self._rows.items(), new, strict=True)
        }

    def meet(self, places: np.ndarray, kinds: np.ndarray) -> None:
        """Hear of steps whose rewards were ordinary."""
        self._widen(places)
        own, own_kinds, _, rivals, has_rival = self._rows.values()
        for place, kind in zip(places, kinds, strict=True):
            if len(rows := np.flatnonzero(own_kinds == kind)):
                is_nearer = self._distances(own[rows], place) < self._distances(
                    own[rows], rivals[rows]
                )
                rows = rows[is_nearer | ~has_rival[rows]]
                rivals[rows], has_rival[rows] = place, True

    def forget_within(self, low: float, high: float, kinds: np.ndarray) -> None:
        """Rewards of those kinds and that size have become ordinary."""
        means = np.divide(*self._rows["sums"].T)
        stays = (means < low) | (means > high) | ~np.isin(self._rows["kinds"], kinds)
        self._rows = {name: rows[stays] for name, rows in self._rows.items()}

    def _nearest(self, place: np.ndarray, kind: int) -> tuple[int, float]:
        if not len(rows := (self._rows["kinds"] == kind).nonzero()[0]):
            return -1, np.inf
        distances = self._distances(self._rows["places"][rows], place)
        return rows.item(nearest := distances.argmin()), distances.item(nearest)

    def overrule(self, estimates: np.ndarray, places: np.ndarray, kinds: np.ndarray) -> None:
        own, own_kinds, sums, rivals, has_rival = self._rows.values()
        held = np.bincount(own_kinds, minlength=int(largest(kinds)) + 1)
        for step in held[kinds].nonzero()[0].tolist():
            row, distance = self._nearest(places[step], kinds[step])
            if not has_rival[row] or distance < REACH * self._distances(own[row], rivals[row]):
                estimates[step] = sums[row, 0] / sums[row, 1]
