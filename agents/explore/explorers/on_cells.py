"""The explorer behind `DirectedExplorer`, where an env has no states to list."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from agents.core import checks
from agents.core.cells import Cells
from agents.core.env_spec import EnvSpec
from agents.core.indices import env_part, join
from agents.core.partition import MOST_AXES
from agents.core.transitions import Transitions
from agents.explore.explorers import cell_graph as graph
from agents.explore.explorers.base import Explorer
from agents.explore.policy import Situations
from agents.tabular.algorithm import require_range
from agents.tabular.compiling.kernels import call

_PAIRS_PER_STEP = 1_000  # that value iteration may update for each of the explorer's steps
_ACTS_PER_CATCH_UP = 8  # between readings of the latest steps into the graph
_SWEEPS = 2  # at a time: one in each direction


class _Course(NamedTuple):
    """What one env is doing."""

    choice: int
    node: int
    steps_left: int  # for which the choice is held in that node
    seen: bytes  # the last observation, without its noise


class CellExplorer(Explorer):
    saved_fields = {
        "cells": "cells",
        "keys": "cells.known",
        "graph": "_learned_graph",
        "effects": "_effects",
        "absorbed": "_absorbed",
        "acts": "_acts",
        "sweep credit": "_sweep_credit",
        "random": "_rng",
    }
    resizable_fields = ("keys",)

    def adapt(self, spec: EnvSpec) -> EnvSpec:
        return spec.with_monitor_apart()

    def setup(self) -> None:
        codec, method = self.layout.actions, self.method
        codec.require_few_choices("DirectedExplorer")
        self.cells = Cells(
            self.layout, method.steps_per_cell, method.cell_growth, method.ignore_noise
        )
        self._courses: dict[int, _Course] = {}  # by slot
        self._acts = 0
        self._absorbed = 0  # how many of the remembered steps are in the graph
        self._sweep_credit = 0
        self._all_allowed = np.ones(codec.choices, bool)
        self._effects = np.zeros((codec.choices, MOST_AXES))  # each one's mean move
        self._start_graph()
        self.reseed(self.seed)

    def reseed(self, seed: int) -> None:
        self.seed = seed
        self._rng = np.random.default_rng([seed, 5])

    def _start_graph(self) -> None:
        spec = self.layout
        sizes = spec.monitor_states, spec.actions.env_choices, spec.actions.monitor_choices
        self._graph = graph.new_graph(self.method, len(self.cells) + 1, *sizes)

    def _nodes(self, features: np.ndarray, monitor_states: np.ndarray | int) -> np.ndarray:
        partition, known = self.cells.partition, len(self.cells)
        cells = self.cells.numbers(partition.keys(features))
        if len(self.cells) > known:
            while len(self.cells) > len(self._graph.rewards):
                self._graph = graph.enlarged(self._graph)
            # Novelty grows with the distance from the mean observation, to push the edges out.
            examples = np.zeros(len(self.cells), np.int64)
            examples[cells] = np.arange(len(cells))
            centres = np.floor(partition.position(features[examples[known:]])) + 0.5
            distances = np.linalg.norm(centres, axis=1)
            self._graph.remoteness[known : len(self.cells)] = distances**self.method.remoteness
        return join(cells, monitor_states, self.layout.monitor_states)

    def act(self, situations: Situations) -> np.ndarray:
        if self.cells.is_due:
            self._refit()
        elif self._acts % _ACTS_PER_CATCH_UP == 0:
            self._catch_up()
        self._acts += 1
        where = situations.observations, situations.states
        features = self.cells.features(*where)
        nodes = self._nodes(features, self.layout.monitor_states_of(*where)).tolist()
        informative = self.cells.partition.without_noise(features)
        self._sweep_credit += _PAIRS_PER_STEP * len(nodes)
        choices = []
        for row, (slot, node) in enumerate(zip(situations.slots.tolist(), nodes, strict=True)):
            allowed = self._all_allowed if situations.allowed is None else situations.allowed[row]
            seen, course = informative[row].tobytes(), self._courses.get(slot)
            if (
                course is None
                or situations.first[row]
                or node != course.node
                or seen == course.seen
                or not (course.steps_left and allowed[course.choice])
            ):
                pushes = self._effects @ self.cells.partition.position(features[row])
                given = np.ascontiguousarray(allowed), pushes, self._rng.random(len(allowed))
                choice = call(graph.choose, self._graph, node, *given)
                course = _Course(choice, node, self.method.hold, seen)
            self._courses[slot] = _Course(course.choice, node, course.steps_left - 1, seen)
            choices.append(course.choice)
        return self.layout.actions.of_choices(np.array(choices))

    def update(self, transitions: Transitions) -> None:
        self.cells.add(transitions)

    def _catch_up(self) -> None:
        history = self.cells.history
        if numbers := range(max(self._absorbed, history.added - len(history)), history.added):
            steps = history.rows(history.indices_of(np.arange(numbers.start, numbers.stop)))
            nodes = self._nodes(steps["before"], steps["monitor_before"])
            targets = self._nodes(steps["after"], steps["monitor_after"])
            before, after = map(
                self.cells.partition.without_noise, (steps["before"], steps["after"])
            )
            targets[(targets == nodes) & (before == after).all(axis=1)] = graph.STUCK
            targets[steps["terminated"]] = graph.ENDED
            facts = nodes, steps["choice"], targets, steps["observed"], steps["final"]
            call(graph.absorb_all, self._graph, np.column_stack(facts))
        self._absorbed = history.added
        if self._sweep_credit >= _SWEEPS * self._n_nodes * len(self._effects):
            call(graph.sweep, self._graph, self._n_nodes, _SWEEPS)
            self._sweep_credit = 0

    @property
    def _n_nodes(self) -> int:
        return len(self.cells) * self.layout.monitor_states

    def _refit(self) -> None:
        """Cut the cells afresh, and count every remembered step again."""
        self.cells.refit()
        history, partition = self.cells.history, self.cells.partition
        moves = partition.position(history["after"]) - partition.position(history["before"])
        each = self.layout.actions.monitor_choices
        of_env = env_part(history["choice"], each)
        for choice in np.unique(of_env):
            effect = moves[of_env == choice].mean(axis=0) - moves.mean(axis=0)
            self._effects[choice * each : (choice + 1) * each] = effect
        self._start_graph()
        self._absorbed, self._courses = 0, {}
        self._catch_up()
        call(graph.sweep, self._graph, self._n_nodes, self.method.hold)

    def view(self) -> dict[str, Any]:
        history = self.cells.history
        if not len(history):
            return {}
        self._catch_up()
        features, axes = history["after"], self.cells.partition.main_axes()
        nodes = self._nodes(features, history["monitor_after"])
        return {"places": features[:, axes], "axes": axes, "S": self._graph.values[nodes]}

    @property
    def _learned_graph(self) -> dict[str, np.ndarray]:
        return graph.learned_arrays(self._graph, len(self.cells))

    @_learned_graph.setter
    def _learned_graph(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._start_graph()
        for name, saved in arrays.items():
            own = getattr(self._graph, name)
            own[: len(saved)] = saved[: len(own)]

    def after_loading(self) -> None:
        """The kernels check no bounds, so all that reaches them is checked here."""
        self._courses = {}
        history = self.cells.history
        checks.whole("the steps in the graph", self._absorbed, 0, history.added)
        require_range("a link", self._graph.targets, graph.STUCK, len(self._graph.values))
        limits = {"choice": len(self._effects)}
        limits |= dict.fromkeys(["monitor_before", "monitor_after"], self.layout.monitor_states)
        for name, limit in limits.items() if len(history) else ():
            require_range("a remembered step", history[name], 0, limit)
