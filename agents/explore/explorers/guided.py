"""A guide as an explorer, and as a teacher."""

import math

import numpy as np

from agents.bonuses.guides import Guide, advice, as_guide
from agents.core import checks
from agents.core.batches import rows_of, take
from agents.core.env_spec import EnvSpec
from agents.core.reader import StepReader
from agents.core.transitions import Transitions
from agents.explore.explorers.base import Explorer
from agents.explore.explorers.on_cells import CellExplorer
from agents.explore.policy import Policy, Situations, best_choice
from agents.smtw.histories import ends_a_search


class GuideExplorer(Explorer):
    """Follows a guide, and searches around and beyond it. Whichever is better is then imitated.

    A guide with a memory searches undisturbed until a success or a rewarded termination. Each
    later episode starts from its history at that point. Then half the episodes have random actions,
    and directed exploration finishes the other half, from a random step on. So the episodes of a
    wrong guide are still of use.

    Args:
        guide: A `Guide`, or its name.
        epsilon: The chance of a random action, in those episodes.
        successes: It acts no more after so many successes of its own. None for never.

    Example:
        >>> env = agents.ExploreWrapper(gym.make("KeysDoors-5-v0"), agents.GuideExplorer("smtw"))
        >>> env.reset(seed=0)[1]["explorer_steps"] > 0
        True
    """

    follows_a_guide = True
    saved_fields = {
        "guide": "_guide",
        "successes": "_successes",
        "has found": "_has_found",
        "length": "_length",
        "beyond": "_beyond",
        "random": "_rng",
    }

    def __init__(
        self, guide: Guide | str = "smtw", *, epsilon: float = 0.3, successes: int | None = None
    ) -> None:
        self._guide = self.settings["guide"] = as_guide(guide)
        self._epsilon = checks.number("epsilon", epsilon, 0, 1)
        self._wanted = None if successes is None else checks.whole("successes", successes, 1)
        self._successes = 0
        self._has_found = False
        self._beyond = CellExplorer()
        self._length = 1.0  # of its last episode
        self._acted_in = np.zeros(0, np.int64)  # the slots, on the latest step
        # By the explorer's own slot:
        self._guide_slots = np.zeros(0, np.int64)
        self._searched = np.zeros(0, np.int64)  # steps
        self._steps = np.zeros(0, np.int64)  # of the episode
        self._guided_steps = np.zeros(0)  # after which directed exploration takes it over

    def adapt(self, spec: EnvSpec) -> EnvSpec:
        return self._guide.adapt(spec)

    def setup(self) -> None:
        self.layout.actions.require_numbers("a guide")
        self._found_slot = int(self._guide.attach(self.layout).slots[0])
        self._beyond.method = self.method
        self._beyond.attach(self.layout)
        self.reseed(self.seed)

    def attach(self, spec: EnvSpec, n_envs: int = 1) -> StepReader:
        reader = super().attach(spec, n_envs)
        slots = self._guide.attach(self.layout, n_envs).slots
        self._guide_slots = np.append(self._guide_slots, slots)
        self._searched, self._steps = (
            np.pad(one, (0, n_envs)) for one in (self._searched, self._steps)
        )
        self._guided_steps = np.pad(self._guided_steps, (0, n_envs), constant_values=np.inf)
        return reader

    def reseed(self, seed: int) -> None:
        self.seed = seed
        self._rng = np.random.default_rng([seed, 3])
        self._beyond.reseed(seed)

    def restart(self, slot: int) -> None:
        """The task may have changed, so search afresh."""
        self._successes = self._searched[:] = 0
        self._has_found = False
        for guide_slot in self._guide_slots.tolist():
            self._guide.restart(guide_slot)

    @property
    def wants_to_play(self) -> bool:
        return self._wanted is None or self._successes < self._wanted

    @property
    def teacher(self) -> Policy | None:
        return None if self._is_searching or not self.method.guide_teaches else _GuideTeacher(self)

    @property
    def _has_memory(self) -> bool:
        return getattr(self._guide, "spans_episodes", False)

    @property
    def _is_searching(self) -> bool:
        patience = getattr(self._guide, "patience", None) or math.inf
        return self._has_memory and not self._has_found and self._searched.max() < patience

    def advised(self, situations: Situations, slots: list[int] | None = None) -> np.ndarray:
        """The guide's actions, under the histories in its `slots` or else at its search's end."""
        if hasattr(self._guide, "proposals"):
            return self._guide.proposals(situations.observations)
        slots = slots or [self._found_slot] * len(situations)
        each = list(zip(slots, rows_of(situations.observations), strict=True))
        if not self.layout.n_actions and hasattr(self._guide, "propose"):
            proposals = [self._guide.propose(*one) for one in each]
            if proposals[0] is not None:
                return np.array(proposals)
        values = np.array([advice(self._guide, *one) for one in each])
        return self.layout.actions.of_choices(best_choice(values, situations.allowed, self._rng))

    def act(self, situations: Situations) -> np.ndarray | None:
        if not self.wants_to_play:
            return None
        slots, rng, is_searching = situations.slots, self._rng, self._is_searching
        self._acted_in = slots
        for slot in slots[situations.first].tolist():
            hands_over = not is_searching and rng.random() < self.method.guide_handover
            self._guided_steps[slot] = int(rng.random() * self._length) if hands_over else np.inf
            self._steps[slot] = 0
            if self._has_memory and self._has_found:
                self._guide.copy_history(self._found_slot, int(self._guide_slots[slot]))
        actions = self.advised(situations, self._guide_slots[slots].tolist())
        is_noisy = np.isinf(self._guided_steps[slots]) & (not is_searching)
        is_random = is_noisy & (rng.random(len(slots)) < self._epsilon)
        actions[is_random] = self.layout.actions.sample(rng, len(slots))[is_random]
        if (is_beyond := self._steps[slots] >= self._guided_steps[slots]).any():
            actions[is_beyond] = self._beyond.act(Situations(**take(vars(situations), is_beyond)))
        return actions

    def update(self, transitions: Transitions) -> None:
        self._beyond.update(transitions)
        if not len(self._acted_in):
            return
        # The guide follows its own steps alone, so a search goes on from where it left off.
        own = transitions.where(np.isin(transitions.slots, self._acted_in))
        self._acted_in = self._acted_in[:0]
        slots = self._guide_slots[own.slots]
        self._guide.follow(own.replace(slots=slots))
        self._steps[own.slots] += 1
        self._searched[own.slots] += 1
        self._length = float(max(self._steps[own.slots][own.ended], default=self._length))
        self._successes += int(own.successes.sum())
        finders = slots[ends_a_search(own)]
        if len(finders) and self._has_memory and not self._has_found:
            self._guide.copy_history(int(finders[0]), self._found_slot)
            self._has_found = True


class _GuideTeacher:
    """The guide with its memory held still, which a learner with no memory can imitate."""

    def __init__(self, explorer: GuideExplorer) -> None:
        self.act = explorer.advised
