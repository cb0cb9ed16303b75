"""The default explorer: directed exploration where it can work, and an episodic bonus."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agents.bonuses.base import Bonus, as_bonus
from agents.core.env_spec import EnvSpec
from agents.core.features import Features
from agents.core.observations import hash_rows
from agents.core.reader import StepReader
from agents.core.transitions import Transitions
from agents.explore.explorers.directed import MOST_NUMBERED_STATES, DirectedExplorer

FEW_NUMBERS = 32  # in an observation, for which cells are always worth trying
SAMPLE = 4_096  # steps, in which it looks for repeats
REPEATING = 0.98  # distinct state-action pairs for each distinct move, at least


class AutoExplorer(DirectedExplorer):
    """Directed exploration, and an episodic bonus for the learner until the task gives a signal.

    Directed exploration needs states that mean the same from one episode to the next. So it plays
    where states are numbered or are a few numbers, behind a monitor, and wherever moves are seen to
    repeat across episodes. Where each episode is a new level, the bonus works alone. It is left out
    where the states are real numbers or fit a table, since directed exploration covers those.

    Args:
        directed: False leaves the bonus alone.
        bonus: A `Bonus` or its name; or None for none. By default an episodic count where an
            observation is a few numbers, and otherwise ETD, which needs the [deep] extra.

    Example:
        >>> env = agents.ExploreWrapper(gym.make("MountainCar-v0"), agents.AutoExplorer(), seed=0)
        >>> env.reset()[1]["explorer_steps"] > 0
        True
    """

    def __init__(self, *, directed: bool = True, bonus: Bonus | str | None = "auto") -> None:
        super().__init__()
        self._is_directed = directed
        self._picks_a_bonus = bonus == "auto"
        self.bonus = None if bonus is None or self._picks_a_bonus else as_bonus(bonus)
        self._suits = False
        self._is_real = False
        self._sample: list[np.ndarray] = []
        self._steps = 0

    @property
    def _keeps_a_table(self) -> bool:
        """A table of S-functions grows as the square of the states, and cells do not."""
        return 0 < self.layout.n_states <= MOST_NUMBERED_STATES

    def setup(self) -> None:
        super().setup()
        spec = self.layout
        self._features = Features(spec.env_observation_space)
        self._suits = bool(spec.n_states or spec.is_monitored or self._features.size <= FEW_NUMBERS)

    def attach(self, spec: EnvSpec, n_envs: int = 1) -> StepReader:
        if self._picks_a_bonus and self.bonus is None:
            size = Features(spec.env_observation_space).size
            is_small = spec.n_states or size <= FEW_NUMBERS
            self.bonus = as_bonus("count-episodic" if is_small else "etd")
        if self.bonus is not None:
            self.bonus.attach(self.adapt(spec), n_envs)
        return super().attach(spec, n_envs)

    @property
    def wants_to_play(self) -> bool:
        return self._is_directed and self._suits and super().wants_to_play

    @property
    def wants_bonus(self) -> bool:
        """A table, or real-valued states that cells can cover, are left to directed exploration."""
        is_covered = self._suits and (self._is_real or self._keeps_a_table)
        return self.bonus is not None and not (self._is_directed and is_covered)

    def update(self, transitions: Transitions) -> ArrayLike:
        if self._is_directed and self._suits:
            if not (self._is_real or self.layout.n_states):
                features = self._features(
                    self.layout.env_observation(transitions.next_observations)
                )
                self._is_real = bool((features != features.round()).any())
            return super().update(transitions)
        if self._is_directed and self._steps < SAMPLE:
            self._look_for_repeats(transitions)
        return np.zeros(len(transitions), bool)

    def _look_for_repeats(self, batch: Transitions) -> None:
        before, after = (
            hash_rows(self._features(one)) for one in (batch.observations, batch.next_observations)
        )
        self._sample.append(
            np.column_stack([before, self.layout.actions.nearest_choices(batch.actions), after])
        )
        self._steps += len(batch)
        if self._steps >= SAMPLE:
            steps, self._sample = np.concatenate(self._sample), []
            moves = steps[steps[:, 0] != steps[:, 2]]
            pairs, outcomes = (len(np.unique(one, axis=0)) for one in (moves[:, :2], moves))
            self._suits = pairs < len(moves) / 2 and pairs >= REPEATING * outcomes

    def state_dict(self) -> dict[str, Any]:
        own = {
            "suits": self._suits,
            "real": self._is_real,
            "steps": self._steps * (self._steps >= SAMPLE),
            "bonus": self.bonus and self.bonus.as_tree(),
        }
        return super().state_dict() | own

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._suits = bool(state["suits"])
        self._is_real = bool(state["real"])
        self._steps = int(state["steps"])
        if self.bonus is not None:
            self.bonus.restore("the explorer's bonus", state["bonus"])
