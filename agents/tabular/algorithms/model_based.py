"""What the algorithms that count joint transitions have in common."""

from dataclasses import dataclass
from typing import Any

from agents.tabular.algorithm import Algorithm


@dataclass(frozen=True, kw_only=True)
class CountsTransitions(Algorithm):
    """For arrays with a field `outcomes`, the `Outcomes` of each joint pair."""

    bytes_per_pair = 96
    stored = {**Algorithm.stored, "outcomes": "outcomes"}

    def make_room(self, arrays: Any, steps: int) -> Any:
        return arrays._replace(outcomes=arrays.outcomes.with_room(steps))

    def after_loading(self, arrays: Any) -> None:
        arrays.outcomes.check(len(arrays.core.q))
