"""Explorers that are a tabular algorithm's own kernels."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.core import checks
from agents.core.batches import Observations, rows_of
from agents.core.env_spec import EnvSpec
from agents.core.states import StateFn, StateIndex
from agents.core.transitions import Transitions
from agents.explore.explorers.base import Explorer
from agents.explore.policy import Situations
from agents.tabular.algorithm import Algorithm
from agents.tabular.compiling.kernels import call
from agents.tabular.core import Step, random_state, steps_of, uniform
from agents.tabular.files import export_tables, import_tables


class TabularExplorer(Explorer):
    saved_fields = {"tables": "_tables", "keys": "_index.known", "names keys": "_index.names_keys"}
    resizable_fields = ("keys",)

    def __init__(
        self,
        algorithm: Algorithm,
        budget: int,
        state_fn: StateFn,
        max_states: int,
    ) -> None:
        self._algorithm = algorithm
        self._budget = checks.whole("budget", budget, 1)
        self._state_fn = state_fn
        self._max_states = checks.whole("max_states", max_states, 1)

    def adapt(self, spec: EnvSpec) -> EnvSpec:
        return spec if self._state_fn else spec.numbered()

    def reseed(self, seed: int) -> None:
        self.seed = seed
        self._arrays.core.random[:] = random_state(seed)

    def setup(self) -> None:
        name, codec = type(self).__name__, self.layout.actions
        codec.require_few_choices(name)
        factors = self.layout.factors._replace(
            env_actions=codec.env_choices, monitor_actions=codec.monitor_choices
        )
        if self._state_fn is not None:
            factors = factors._replace(env_states=self._max_states, monitor_states=1)
        elif not self.layout.n_states:
            raise TypeError(
                f"{name} needs discrete states, but the env has {self.layout.observation_space}. "
                "Pass state_fn= to discretise or hash the observations."
            )
        self._index = StateIndex(self.layout.observation_space, self._state_fn)
        self._arrays = self._algorithm.start(factors, self.seed, self._budget)

    def _states(self, observations: Observations, states: np.ndarray | None) -> list[int]:
        if self._state_fn is None:
            return rows_of(states)
        numbers = self._index.numbers(self._index.keys(observations))
        if len(self._index) > self._max_states:
            self._index.known = self._index.known[: self._max_states]
            raise ValueError(
                f"state_fn has given more than max_states = {self._max_states:,} different "
                "values; raise max_states, or make state_fn coarser"
            )
        return numbers.tolist()

    def act(self, situations: Situations) -> np.ndarray | None:
        states = self._states(situations.observations, situations.states)
        masks = rows_of(situations.allowed, len(states))
        choices = list(map(self._choose_allowed, states, masks))
        if all(choice is None for choice in choices):
            return None
        each = zip(choices, masks, strict=True)
        return self.layout.actions.of_choices(
            np.array([self._any(m) if c is None else c for c, m in each])
        )

    def _choose_allowed(self, state: int, allowed: np.ndarray | None) -> int | None:
        for _ in range(self.layout.actions.choices):
            choice = self._choose(state)
            if choice is None or allowed is None or allowed[choice]:
                return choice
            # Tell the algorithm that it leads nowhere, or it would stay a goal for ever.
            self._arrays = self._algorithm.make_room(self._arrays, 1)
            self._learn(Step(state, choice, 0.0, True, 0.0, state, False, False, False))
        return self._any(allowed)

    def _any(self, allowed: np.ndarray | None) -> int:
        options = (
            np.arange(self.layout.actions.choices) if allowed is None else np.flatnonzero(allowed)
        )
        with np.errstate(over="ignore"):
            return int(options[int(uniform(self._arrays.core.random) * len(options))])

    def update(self, transitions: Transitions) -> None:
        self._arrays = self._algorithm.make_room(self._arrays, len(transitions))
        states = self._states(transitions.observations, transitions.states)
        next_states = self._states(transitions.next_observations, transitions.next_states)
        choices = self.layout.actions.nearest_choices(transitions.actions).tolist()
        for step in steps_of(transitions, states, choices, next_states):
            self._learn(step)

    def _learn(self, step: Step) -> None:
        call(self._algorithm.kernels.update, self._arrays, step)

    @abstractmethod
    def _choose(self, state: int) -> int | None: ...

    def view(self) -> dict[str, Any]:
        return {} if self._state_fn else self._algorithm.view(self._arrays)

    @property
    def _tables(self) -> dict[str, Any]:
        return export_tables(self._algorithm, self._arrays)

    @_tables.setter
    def _tables(self, tables: Mapping[str, Any]) -> None:
        self._arrays = import_tables(self._algorithm, self._arrays, tables)

    def after_loading(self) -> None:
        checks.whole("the number of states", len(self._index), 0, self._max_states)
