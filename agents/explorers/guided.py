"""A Show me the Way bonus as an explorer."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from agents.core import checks
from agents.core.plugin import Tracker, Transition
from agents.explorers.base import Explorer
from agents.smtw.bonus import SmtWBonus
from agents.tabular.guidance import require_guide


class GuideExplorer(Explorer):
    """Takes the guide's best action until the first success, then repeats what worked.

    Each later episode starts from the history as it was at that success, so that no detour derails
    the guide for long. In those episodes it takes a random action with probability `epsilon`, and
    in `ExploreWrapper` it hands over at a random point of the way. It retires after `successes`
    won episodes (None for never).
    """

    def __init__(
        self, guide: SmtWBonus, *, epsilon: float = 0.3, successes: int | None = None
    ) -> None:
        require_guide(guide)
        self._guide, self._epsilon = guide, checks.number("epsilon", epsilon, 0, 1)
        self._wanted = None if successes is None else checks.whole("successes", successes, 1)
        self._successes, self._shortest_win = 0, 0
        self._lengths: dict[int, int] = {}
        self._chosen: set[int] = set()
        self._guide_slots: dict[int, int] = {}

    def setup(self) -> None:
        self._rng = np.random.default_rng([self.seed, 3])
        self._winning_slot = self._guide.attach(self.layout)[0].slot

    def act(self, situations: Sequence[Tracker]) -> list[int | None]:
        if self._wanted is not None and self._successes >= self._wanted:
            return [None] * len(situations)
        return [self._choose(now) for now in situations]

    def _choose(self, now: Tracker) -> int:
        if now.slot not in self._guide_slots:
            self._guide_slots[now.slot] = self._guide.attach(self.layout)[0].slot
        slot = self._guide_slots[now.slot]
        if now.first and self._successes:
            self._guide.copy_history(self._winning_slot, slot)
        values = self._guide.action_values(slot, now.observation)
        self._chosen.add(now.slot)
        is_random = self._successes and self._rng.random() < self._epsilon
        options = np.flatnonzero((values == values.max()) | bool(is_random))
        return int(options[self._rng.integers(len(options))])

    def update(self, transitions: Sequence[Transition]) -> list[bool]:
        return [step.slot in self._chosen and self._follow(step) for step in transitions]

    def _follow(self, step: Transition) -> bool:
        self._chosen.remove(step.slot)
        slot = self._guide_slots[step.slot]
        self._guide.follow([step.in_slot(slot)])
        length = self._lengths[step.slot] = 1 if step.first else self._lengths.get(step.slot, 0) + 1
        if step.success:
            if self._successes == 0:
                self._guide.copy_history(slot, self._winning_slot)
            self._successes += 1
            self._shortest_win = min(self._shortest_win or length, length)
        return bool(self._successes and self._rng.random() * self._shortest_win < 1)

    def state_dict(self) -> dict[str, Any]:
        return {
            "guide": self._guide.state_dict(),
            "counts": [self._successes, self._shortest_win],
            "lengths": list(self._lengths.items()),
            "random": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._guide.load_state_dict(state["guide"])
        self._successes, self._shortest_win = map(int, state["counts"])
        self._lengths = dict(state["lengths"])
        self._rng.bit_generator.state = state["random"]


def as_explorer(explorer: Any) -> Explorer:
    if isinstance(explorer, SmtWBonus):
        return GuideExplorer(explorer)
    if not isinstance(explorer, Explorer):
        raise TypeError(
            f"expected an explorer, such as DirectedExplorer(), or an SmtWBonus, not {explorer!r}"
        )
    return explorer
