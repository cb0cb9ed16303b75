"""Explorers that are a tabular algorithm's own kernels."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from agents.core import checks
from agents.core.compiled import call
from agents.core.env_spec import EnvSpec
from agents.core.observations import key_of
from agents.core.tracker import Tracker
from agents.core.transitions import Transitions
from agents.explorers.base import Explorer
from agents.explorers.menu import Menu
from agents.tabular.agent import as_step
from agents.tabular.algorithm import Algorithm
from agents.tabular.core import Step, random_state, uniform
from agents.tabular.files import export_tables, import_tables


class TabularExplorer(Explorer):
    def __init__(
        self,
        algorithm: Algorithm,
        budget: int,
        state_fn: Callable[[Any], Any] | None,
        max_states: int,
    ) -> None:
        self._algorithm, self._budget = algorithm, checks.whole("budget", budget, 1)
        self._state_fn, self._max_states = state_fn, checks.whole("max_states", max_states, 1)
        self._indices: dict[int, int] = {}

    def adapt(self, spec: EnvSpec) -> EnvSpec:
        return spec if self._state_fn else spec.numbered()

    def reseed(self, seed: int) -> None:
        self.seed, self._arrays.core.random[:] = seed, random_state(seed)

    def setup(self) -> None:
        name, factors = type(self).__name__, self.layout.factors
        self._menu = menu = Menu(self.layout, name)
        factors = factors._replace(env_actions=menu.env_items, monitor_actions=menu.monitor_items)
        if self._state_fn is not None:
            factors = factors._replace(env_states=self._max_states, monitor_states=1)
        elif not self.layout.n_states:
            raise TypeError(
                f"{name} needs discrete states, but the env has {self.layout.observation_space}. "
                "Pass state_fn= to discretise or hash the observations."
            )
        self._arrays = self._algorithm.start(factors, self.seed, self._budget)

    def _index(self, observation: Any, state: Any) -> int:
        if self._state_fn is None:
            return int(state)
        key = key_of(self._state_fn(observation))
        if key not in self._indices and len(self._indices) == self._max_states:
            raise ValueError(
                f"state_fn has given more than max_states = {self._max_states:,} different "
                "values; raise max_states, or make state_fn coarser"
            )
        return self._indices.setdefault(key, len(self._indices))

    def act(self, situations: Sequence[Tracker]) -> list[Any]:
        items = map(self._choose_allowed, situations)
        return [None if item is None else self._menu.action(item) for item in items]

    def _choose_allowed(self, now: Tracker) -> int | None:
        state, allowed = self._index(now.observation, now.state), now.allowed
        for _ in range(self._menu.size):
            action = self._choose(state)
            if action is None or allowed is None or allowed[action]:
                return action
            # Tell the algorithm that it leads nowhere, or it would stay a goal for ever.
            self._arrays = self._algorithm.make_room(self._arrays, 1)
            nowhere = Step(state, action, 0.0, True, 0.0, state, False, False, False)
            call(self._algorithm.kernels.update, self._arrays, nowhere)
        options = np.flatnonzero(allowed)  # type: ignore[arg-type]
        with np.errstate(over="ignore"):
            return int(options[int(uniform(self._arrays.core.random) * len(options))])

    def update(self, transitions: Transitions) -> list[bool]:
        self._arrays = self._algorithm.make_room(self._arrays, len(transitions))
        reached = []
        for step in transitions:
            state = self._index(step.observation, step.state)
            next_state = self._index(step.next_observation, step.next_state)
            step = step._replace(action=self._menu.nearest(step.action))
            reached.append(self._is_goal(state, step.action))
            call(self._algorithm.kernels.update, self._arrays, as_step(step, state, next_state))
        return reached

    @abstractmethod
    def _choose(self, state: int) -> int | None: ...

    @abstractmethod
    def _is_goal(self, state: int, action: int) -> bool: ...

    def view(self) -> dict[str, Any]:
        return {} if self._state_fn else self._algorithm.view(self._arrays)

    def state_dict(self) -> dict[str, Any]:
        tables = export_tables(self._algorithm, self._arrays)
        return {"tables": tables, "keys": np.array(list(self._indices), np.int64)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._arrays = import_tables(self._algorithm, self._arrays, state["tables"])
        keys = dict.fromkeys(state["keys"].tolist())
        checks.whole("the number of states", len(keys), 0, self._max_states)
        self._indices = {key: index for index, key in enumerate(keys)}
