"""A guide as an explorer, and as an adviser to put on trial."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.bonuses.guides import Guide, advice, as_guide
from agents.core import checks
from agents.core.batches import rows_of
from agents.core.env_spec import EnvSpec
from agents.core.reader import Situations, StepReader
from agents.core.transitions import Transitions
from agents.explore.advisers import Advice
from agents.explore.explorers.base import Explorer, best_choice
from agents.explore.explorers.on_cells import CellExplorer
from agents.smtw.histories import ends_a_search


class GuideExplorer(Explorer):
    """Follows a guide, and searches around and beyond it. Whichever is better is then taught.

    A guide with a memory searches undisturbed until its search is over, which a success or
    a rewarded ending tells it. Each later episode starts from its history at that point. Otherwise
    half the episodes have random actions, and directed exploration finishes the other half, from a
    random step on. So a wrong guide still leaves its turns some use.

    Args:
        guide: A `Guide`, or its name.
        epsilon: The chance of a random action, in those episodes.
        successes: It takes no more turns after so many successes of its own. None for never.

    Example:
        >>> env = agents.ExploreWrapper(gym.make("KeysDoors-5-v0"), agents.GuideExplorer("smtw"))
        >>> env.reset(seed=0)[1]["explorer_steps"] > 0
        True
    """

    def __init__(
        self, guide: Guide | str = "smtw", *, epsilon: float = 0.3, successes: int | None = None
    ) -> None:
        self._guide = self.settings["guide"] = as_guide(guide)
        self._epsilon = checks.number("epsilon", epsilon, 0, 1)
        self._wanted = None if successes is None else checks.whole("successes", successes, 1)
        self._successes = 0
        self._has_found = False
        self._searched = 0  # steps in each env
        self._beyond = CellExplorer()
        self._guide_slots = np.zeros(0, np.int64)  # by the explorer's own slot
        self._is_noisy = np.zeros(0, bool)
        self._steps_left = np.zeros(0)  # until directed exploration takes the episode over
        self._length = 1.0  # of its last episode
        self._steps = np.zeros(0, np.int64)
        self._was_asked = False

    def adapt(self, spec: EnvSpec) -> EnvSpec:
        return self._guide.adapt(spec)

    def setup(self) -> None:
        self.layout.actions.require_numbers("a guide")
        self._found_slot = int(self._guide.attach(self.layout).slots[0])
        self._beyond.attach(self.layout)
        self.reseed(self.seed)

    def attach(self, spec: EnvSpec, n_envs: int = 1) -> StepReader:
        reader = super().attach(spec, n_envs)
        self._guide_slots = np.append(
            self._guide_slots, self._guide.attach(self.layout, n_envs).slots
        )
        self._is_noisy = np.pad(self._is_noisy, (0, n_envs))
        self._steps_left = np.pad(self._steps_left, (0, n_envs), constant_values=np.inf)
        self._steps = np.pad(self._steps, (0, n_envs))
        return reader

    def reseed(self, seed: int) -> None:
        self.seed = seed
        self._rng = np.random.default_rng([seed, 3])
        self._beyond.reseed(seed)

    def restart(self, slot: int) -> None:
        """The task may have changed, so search afresh."""
        self._successes = 0
        self._has_found = False
        self._searched = 0  # steps in each env
        for guide_slot in self._guide_slots.tolist():
            self._guide.restart(guide_slot)

    @property
    def wants_to_play(self) -> bool:
        return self._wanted is None or self._successes < self._wanted

    @property
    def _has_memory(self) -> bool:
        return getattr(self._guide, "spans_episodes", False)

    @property
    def _is_searching(self) -> bool:
        patience = getattr(self._guide, "patience", None) or math.inf
        return self._has_memory and not self._has_found and self._searched < patience

    def advise(self, situations: Situations) -> Advice:
        self._was_asked = True
        slots = self._guide_slots[situations.slots].tolist()
        for row in np.flatnonzero(situations.first) if self._has_memory and self._has_found else ():
            self._guide.copy_history(self._found_slot, slots[row])
        each = list(zip(slots, rows_of(situations.observations), strict=True))
        if hasattr(self._guide, "proposals"):
            return Advice(self._guide.proposals(situations.observations), np.ones(len(slots), bool))
        propose = getattr(self._guide, "propose", None)
        proposals = (
            [None] if self.layout.n_actions or not propose else [propose(*one) for one in each]
        )
        if proposals[0] is not None:
            return Advice(np.array(proposals), np.ones(len(slots), bool))
        values = np.array([advice(self._guide, *one) for one in each])
        actions = self.layout.actions.of_choices(best_choice(values, situations.allowed, self._rng))
        return Advice(actions, np.ones(len(slots), bool))

    def act(self, situations: Situations) -> np.ndarray | None:
        if not self.wants_to_play:
            return None
        slots, rng = situations.slots, self._rng
        starting = slots[situations.first]
        self._is_noisy[starting] = (not self._is_searching) & (rng.random(len(starting)) < 0.5)
        hands_over = (not self._is_searching) & ~self._is_noisy[starting]
        self._steps_left[starting] = np.where(
            hands_over, rng.random(len(starting)) * self._length, np.inf
        )
        self._steps_left[slots] -= 1
        actions = self.advise(situations).actions
        if situations.allowed is not None:
            is_barred = ~situations.allowed[np.arange(len(actions)), actions]
            actions[is_barred] = self.layout.actions.sample(rng, len(slots), situations.allowed)[
                is_barred
            ]
        is_random = self._is_noisy[slots] & (rng.random(len(slots)) < self._epsilon)
        actions[is_random] = self.layout.actions.sample(rng, len(slots), situations.allowed)[
            is_random
        ]
        if (is_beyond := self._steps_left[slots] < 0).any():
            actions[is_beyond] = np.asarray(self._beyond.act(situations))[is_beyond]
        return actions

    def update(self, transitions: Transitions) -> np.ndarray:
        was_asked, self._was_asked = self._was_asked, False
        self._beyond.update(transitions)
        if was_asked:  # otherwise the search goes on from where the guide left off
            slots = self._guide_slots[transitions.slots]
            self._guide.follow(transitions.replace(slots=slots))
            self._steps[transitions.slots] = self._steps[transitions.slots] * ~transitions.first + 1
            self._length = max(
                self._steps[transitions.slots][transitions.ended], default=self._length
            )
            self._searched += 1
            self._successes += int(transitions.successes.sum())
            finders = slots[ends_a_search(transitions)]
            if len(finders) and self._has_memory and not self._has_found:
                self._guide.copy_history(int(finders[0]), self._found_slot)
                self._has_found = True
        return np.zeros(len(transitions), bool)

    def state_dict(self) -> dict[str, Any]:
        return {
            "guide": self._guide.state_dict(),
            "successes": self._successes,
            "has found": self._has_found,
            "length": float(self._length),
            "beyond": self._beyond.state_dict(),
            "random": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._guide.load_state_dict(state["guide"])
        self._successes = int(state["successes"])
        self._has_found = bool(state["has found"])
        self._length = float(state["length"])
        self._rng.bit_generator.state = state["random"]
        if state["beyond"]:
            self._beyond.load_state_dict(state["beyond"])
