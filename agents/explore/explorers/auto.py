"""The default explorer: directed exploration or an episodic bonus, and then a world model."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agents.bonuses.base import Bonus, as_bonus
from agents.core.env_spec import EnvSpec
from agents.core.features import Features
from agents.core.observations import is_continuous
from agents.core.reader import StepReader
from agents.core.run_log import RunLog
from agents.core.states import StateIndex
from agents.core.transitions import Transitions
from agents.explore.explorers.directed import MOST_NUMBERED_STATES, DirectedExplorer
from agents.explore.explorers.model import ModelExplorer, unsuited
from agents.explore.policy import Policy, Situations
from agents.explore.progress import states_vary_smoothly

_DETERMINISTIC = 0.98  # distinct state-action pairs for each distinct transition, at least


class AutoExplorer(DirectedExplorer):
    """Directed exploration where it can work, and otherwise an episodic bonus for the learner.

    Directed exploration needs states that mean the same from one episode to the next. So it acts
    where states are discrete or have few dimensions, and behind a monitor. Elsewhere each episode
    may be a new level, so the learner gets a bonus, and directed exploration joins it only if the
    first transitions repeat. The logger `agents` says which it chose, as does SB3's.

    Where states are continuous and the learner gets stuck, a `ModelExplorer` takes over. That needs
    the [deep] extra, and `ExplorationSettings(model_share=0)` rules it out.

    Args:
        directed: False leaves the bonus alone.
        bonus: A `Bonus` or its name, to add in any case; or None for none. By default, where one is
            needed, it is an episodic count for few dimensions, and otherwise ETD, which needs the
            [deep] extra.

    Example:
        >>> env = agents.ExploreWrapper(gym.make("MountainCar-v0"), agents.AutoExplorer(), seed=0)
        >>> env.reset()[1]["explorer_steps"] > 0
        True
    """

    saved_fields = {"suits": "_directs", "steps": "_probed_steps", "bonus": "_stored_bonus"}

    def __init__(self, *, directed: bool = True, bonus: Bonus | str | None = "auto") -> None:
        super().__init__()
        self._may_direct = directed
        self._picks_a_bonus = bonus == "auto"
        self.bonus = None if bonus is None or self._picks_a_bonus else as_bonus(bonus)
        self._directs = False
        self._model: ModelExplorer | None = None  # it only records, until the learner is stuck
        self._probe: list[np.ndarray] = []
        self._probed_steps = 0  # once the probe is over

    @property
    def _keeps_a_table(self) -> bool:
        """A table of S-functions grows as the square of the states, and cells do not."""
        return 0 < self.layout.n_states <= MOST_NUMBERED_STATES

    def setup(self) -> None:
        super().setup()
        spec = self.layout
        self._index = StateIndex(spec.env_observation_space)
        size = Features(spec.env_observation_space).size
        is_small = bool(spec.n_states) or size <= self.method.few_dimensions
        if self.bonus is not None and not self.may_add_bonus:
            raise ValueError("HerReplayBuffer's relabelled rewards would lack the explorer's bonus")
        self._directs = self._may_direct and (
            is_small or spec.is_monitored or not self.may_add_bonus
        )
        if self._picks_a_bonus and self.may_add_bonus and not self._directs:
            self.bonus = as_bonus("count-episodic" if is_small else "etd")
        if not self._may_direct:
            self._why = "directed=False was given"
        elif spec.n_states:
            self._why = f"the env has {spec.n_states:,} discrete states"
        elif is_small:
            self._why = f"an observation has only {size} dimensions"
        elif self._directs:
            self._why = "a monitor hides rewards" if spec.is_monitored else "HER can keep no bonus"
        else:
            self._why = f"an observation has over {self.method.few_dimensions} dimensions"
        self._model = None
        may_act = self._may_direct and self.method.most_share and self.method.model_share
        is_suited = is_continuous(spec.env_observation_space) and not spec.n_states
        if may_act and is_suited and not unsuited(spec) and find_spec("torch"):
            model = self._model = ModelExplorer()
            model.seed, model.method, model.layout = self.seed, self.method, spec
            model.setup()
            model.is_training = False

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        if self._model:
            self._model.reseed(seed)

    @property
    def _started_model(self) -> ModelExplorer | None:
        return self._model if self._model and self._model.has_started else None

    def attach(self, spec: EnvSpec, n_envs: int = 1) -> StepReader:
        reader = super().attach(spec, n_envs)
        if self.bonus is not None:
            self.bonus.attach(reader.spec, n_envs)
        return reader

    @property
    def reason(self) -> str:  # type: ignore[override]
        if model := self._started_model:
            if model.is_training:
                return 'The explorer "auto" trains a world model, because the learner is stuck.'
            return 'The explorer "auto" rests its world model, because the learner has caught up.'
        over = "a table" if self._keeps_a_table else "cells"
        parts = [f"directed exploration over {over}"] if self._directs else []
        parts += [f"a bonus, {type(self.bonus).__name__}"] if self.bonus else []
        why = (
            "the first transitions repeated" if self._directs and self._probed_steps else self._why
        )
        return f'The explorer "auto" chose {" and ".join(parts) or "to do nothing"}, because {why}.'

    @property
    def wants_to_play(self) -> bool:
        if self._started_model:
            return self.is_training
        return self._directs and super().wants_to_play

    @property
    def has_a_model(self) -> bool:
        return self._model is not None

    @property
    def is_training(self) -> bool:
        return self._model is not None and self._model.is_training

    @property
    def teacher(self) -> Policy | None:
        return self._model.teacher if self._model else None

    def review(self, log: RunLog) -> None:
        if self._model and not self._started_model and not states_vary_smoothly(log, self.method):
            self._model = None
        if self._model:
            self._model.review(log)

    def act(self, situations: Situations) -> ArrayLike | None:
        return (self._started_model or self._inner).act(situations)

    def view(self) -> dict[str, Any]:
        return (self._started_model or self._inner).view()

    def update(self, transitions: Transitions) -> None:
        if self._model:
            self._model.update(transitions)
        if self._started_model:
            return
        if self._directs:
            super().update(transitions)
        elif self._may_direct and not self._probed_steps:
            self._look_for_repeats(transitions)

    def _look_for_repeats(self, batch: Transitions) -> None:
        before, after = map(self._index.keys, (batch.observations, batch.next_observations))
        choices = self.layout.actions.nearest_choices(batch.actions)
        self._probe.append(np.column_stack([before, choices, after]))
        if len(self._probe) * len(batch) >= self.method.probe_steps:
            steps, self._probe = np.concatenate(self._probe), []
            moves = steps[steps[:, 0] != steps[:, 2]]
            pairs, outcomes = (len(np.unique(one, axis=0)) for one in (moves[:, :2], moves))
            self._directs = _DETERMINISTIC * outcomes <= pairs < len(moves) / 2
            self._probed_steps = len(steps)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | ({"model": self._model.state_dict()} if self._model else {})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        if self._model and "model" in state:
            self._model.load_state_dict(state["model"])

    @property
    def _stored_bonus(self) -> dict[str, Any]:
        return self.bonus.as_tree() if self.bonus else {}

    @_stored_bonus.setter
    def _stored_bonus(self, tree: dict[str, Any]) -> None:
        if tree and self.bonus is None:  # it keeps the choice that it made when it was saved
            self.bonus = Bonus.from_tree("the explorer's bonus", tree)
            if self.n_slots:
                self.bonus.attach(self.layout, self.n_slots)
        elif tree and self.bonus is not None:
            self.bonus.restore("the explorer's bonus", tree)
