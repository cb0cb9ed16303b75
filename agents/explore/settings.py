"""Every constant of the exploration method, in one record."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from agents.core import cells, checks


def _setting(default: Any, low: float = 0, high: float = 2**62) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True, kw_only=True)
class ExplorationSettings:
    """DOC"""

    least_share: float = _setting(0.02, 0, 1)
    most_share: float = _setting(0.5, 0, 1)
    teacher_share: float = _setting(1 / 3, 0, 1)
    least_gain: float = _setting(0.1, 0, 1)
    longest_episode: int = _setting(2_000, 1)

    window: float = _setting(0.25, 0, 1)
    fewest_episodes: int = _setting(8, 1)
    most_episodes: int = _setting(100, 1)
    significance: float = _setting(0.02, 0, 1)

    memory: int = _setting(200_000, 1)
    refit_growth: float = _setting(1.05, 1)
    repeating: float = _setting(0.25, 0, 1)
    discount: float = _setting(0.99, 0, 1)
    best_episodes: int = _setting(8, 0)
    neighbours: int = _setting(5, 1)

    steps_per_update: int = _setting(32, 1)
    most_updates: int = _setting(200, 1)
    batch_size: int = _setting(128, 2)
    learning_rate: float = _setting(1e-3)
    tolerance: float = _setting(0.01)
    learner_states: float = _setting(0.5, 0, 1)
    standardise: bool = True
    confidence: float = _setting(0.9, 1e-9, 1)
    margin: float = _setting(0.1, 1e-9)

    few_dimensions: int = _setting(32)
    probe_steps: int = _setting(4_096)
    guide_handover: float = _setting(0.5, 0, 1)
    guide_teaches: bool = True

    steps_per_cell: int = _setting(cells.STEPS_PER_CELL, 1)
    cell_growth: float = _setting(2.0, 1)
    ignore_noise: bool = True
    hold: int = _setting(20, 1)
    cell_discount: float = _setting(0.97, 0, 1)
    remoteness: float = _setting(2.0)
    outward: float = _setting(0.5, 0, 1)
    hidden_weight: float = _setting(0.1, 0, 1)
    hidden_patience: float = _setting(8.0, 1)

    def __post_init__(self) -> None:
        for one in fields(self):
            check: Any = {bool: checks.flag, int: checks.whole, float: checks.number}[one.type]  # type: ignore[index]
            check(one.name, getattr(self, one.name), *one.metadata.get("range", ()))
        checks.number("most_share", self.most_share, self.least_share)
        checks.whole("most_episodes", self.most_episodes, self.fewest_episodes)


GivenSettings = ExplorationSettings | Mapping[str, Any] | None


def as_settings(given: GivenSettings, explorer_share: float | None = None) -> ExplorationSettings:
    """From the record or a dict of changes to it. A fixed share replaces the schedule's range."""
    if not isinstance(given, ExplorationSettings | Mapping | None):
        raise TypeError(f"settings must be an ExplorationSettings or a dict, not {given!r}")
    if not isinstance(given, ExplorationSettings):
        for name in given or ():
            checks.one_of("exploration setting", name, ExplorationSettings.__dataclass_fields__)
        given = ExplorationSettings(**given or {})
    if explorer_share is None:
        return given
    share = checks.number("explorer_share", explorer_share, 0, 0.99)
    return replace(given, least_share=share, most_share=share)
