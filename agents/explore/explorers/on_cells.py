"""The explorer behind `DirectedExplorer`, where an env has no states to list."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.core import checks
from agents.core.cells import FIRST_FIT, Cells
from agents.core.env_spec import EnvSpec
from agents.core.indices import env_part, join
from agents.core.partition import MOST_AXES
from agents.core.reader import Situations
from agents.core.transitions import Transitions
from agents.explore.explorers import cell_graph as graph
from agents.explore.explorers.base import Explorer, best_choice
from agents.tabular.algorithm import require_range
from agents.tabular.compiling.kernels import call

SWEEPS = 2
PAIRS_PER_STEP = 1_000  # that its sweeps may update, on average
OUTWARD = 0.5  # the most by which a choice's direction changes its novelty, as a share
# What one env is doing: its choice, for how many more steps in this node, and whether that is new.
_COURSE = np.dtype(
    [("choice", np.int64), ("hold", np.int64), ("node", np.int64), ("is_goal", bool)]
)


class CellExplorer(Explorer):
    def adapt(self, spec: EnvSpec) -> EnvSpec:
        return spec.with_monitor_apart()

    def setup(self) -> None:
        self.layout.actions.require_numbers("DirectedExplorer")
        self.cells = Cells(self.layout)
        self._courses = np.zeros(0, _COURSE)
        self._absorbed = 0  # how many steps of the history are in the graph
        self._sweep_credit = 0
        self._is_playing = False
        self._effects = np.zeros((self.layout.actions.choices, MOST_AXES))  # each one's mean move
        self._start_graph([])
        self.reseed(self.seed)

    def reseed(self, seed: int) -> None:
        self.seed = seed
        self._rng = np.random.default_rng([seed, 5])

    def _start_graph(self, keys: list[int]) -> None:
        spec = self.layout
        self._cell_of = {key: cell for cell, key in enumerate(keys)}
        sizes = spec.monitor_states, spec.actions.env_choices, spec.actions.monitor_choices
        self._graph = graph.new_graph(len(keys) + 1, *sizes)

    def _nodes(self, features: np.ndarray, monitor_states: np.ndarray | int) -> np.ndarray:
        keys = self.cells.partition.keys(features).tolist()
        for row, key in enumerate(keys):
            if key not in self._cell_of:
                cell = self._cell_of[key] = len(self._cell_of)
                if cell == len(self._graph.rewards):
                    self._graph = graph.enlarged(self._graph)
                self._graph.remoteness[cell] = self.cells.partition.remoteness(features[row])
        return join(
            np.array([self._cell_of[key] for key in keys]),
            monitor_states,
            self.layout.monitor_states,
        )

    def act(self, situations: Situations) -> np.ndarray:
        self._catch_up()
        self._is_playing = True
        if (more := situations.slots.max() + 1 - len(self._courses)) > 0:
            self._courses = np.append(self._courses, np.zeros(more, _COURSE))
        seen = situations.observations, situations.states
        features = self.cells.of(*seen)
        nodes = self._nodes(features, self.layout.monitor_states_of(*seen))
        courses, allowed = self._courses[situations.slots], situations.allowed
        holds = (courses["hold"] > 0) & (courses["node"] == nodes) & ~situations.first
        if allowed is not None:
            holds &= allowed[np.arange(len(nodes)), courses["choice"]]
        if not holds.all():
            (free,) = np.nonzero(~holds)
            courses[free] = self._choose(
                features[free], nodes[free], None if allowed is None else allowed[free]
            )
        courses["hold"] -= 1
        self._courses[situations.slots] = courses
        return self.layout.actions.of_choices(courses["choice"].copy())

    def _choose(
        self, features: np.ndarray, nodes: np.ndarray, allowed: np.ndarray | None
    ) -> np.ndarray:
        n_nodes = len(self._cell_of) * self.layout.monitor_states
        if self._sweep_credit >= SWEEPS * n_nodes * len(self._effects):
            call(graph.sweep, self._graph, n_nodes, SWEEPS)
            self._sweep_credit = 0
        novelty, onward = scores = np.zeros((2, len(nodes), len(self._effects)))
        call(graph.rate, self._graph, nodes, scores)
        courses = np.zeros(len(nodes), _COURSE)
        courses["node"] = nodes
        courses["hold"] = graph.HOLD
        courses["is_goal"] = is_goal = novelty.max(axis=1) > onward.max(axis=1)
        values = np.where(is_goal[:, None], novelty * self._outwardness(features), onward)
        if self._absorbed < FIRST_FIT:  # there are no cells yet, so it holds random actions
            values = np.zeros_like(values)
            courses["hold"] = 1 + self._rng.integers(graph.HOLD // 2, size=len(nodes))
        courses["choice"] = best_choice(values, allowed, self._rng)
        # A masked action is noted as leading nowhere, so that it never becomes a goal.
        for row, choice in np.argwhere(~allowed).tolist() if allowed is not None else ():
            call(graph.absorb, self._graph, int(nodes[row]), choice, graph.ENDED, False, False)
        return courses

    def _outwardness(self, features: np.ndarray) -> np.ndarray:
        """A factor that favours the choices which have tended to lead away from the mean."""
        pushes = self.cells.partition.position(features) @ self._effects.T
        largest = np.abs(pushes).max(axis=1, keepdims=True)
        return 1 + OUTWARD * pushes / np.where(largest > 0, largest, 1)

    def update(self, transitions: Transitions) -> np.ndarray:
        self.cells.add(transitions)
        was_playing, self._is_playing = self._is_playing, False
        if not was_playing:  # the graph can wait until its next turn
            return np.zeros(len(transitions), bool)
        history = self.cells.history
        rows = history.indices_of(np.arange(history.added - len(transitions), history.added))
        is_stuck = self.cells.partition.is_same(history["before"][rows], history["after"][rows])
        self._courses["hold"][transitions.slots[is_stuck]] = 0
        self._sweep_credit += PAIRS_PER_STEP * len(transitions)
        return self._courses["is_goal"][transitions.slots]

    def _catch_up(self) -> None:
        history = self.cells.history
        if self.cells.is_due or history.added - self._absorbed > len(history):
            self._refit()
        elif self._absorbed < history.added:
            rows = history.indices_of(np.arange(self._absorbed, history.added))
            nodes = self._nodes(history["before"][rows], history["monitor_before"][rows])
            self._absorb(
                rows, nodes, self._nodes(history["after"][rows], history["monitor_after"][rows])
            )
        self._absorbed = history.added

    def _absorb(self, rows: np.ndarray | slice, nodes: np.ndarray, targets: np.ndarray) -> None:
        names = "before", "after", "choice", "terminated", "observed", "final"
        before, after, choices, terminated, *facts = (
            self.cells.history[name][rows] for name in names
        )
        targets[(targets == nodes) & self.cells.partition.is_same(before, after)] = graph.STUCK
        targets[terminated] = graph.ENDED
        call(graph.absorb_all, self._graph, np.column_stack([nodes, choices, targets, *facts]))

    def _refit(self) -> None:
        """Cut the cells afresh, and count every remembered step again."""
        self.cells.refit()
        history, partition = self.cells.history, self.cells.partition
        moves = partition.position(history["after"]) - partition.position(history["before"])
        each = self.layout.actions.monitor_choices
        of_env = env_part(history["choice"], each)
        for choice in np.unique(of_env):
            self._effects[choice * each : (choice + 1) * each] = moves[of_env == choice].mean(
                axis=0
            ) - moves.mean(axis=0)
        keys, examples, nodes, targets = self.cells.nodes()
        self._start_graph(keys.tolist())
        self._graph.remoteness[: len(keys)] = partition.remoteness(examples)
        self._absorb(slice(None), nodes, targets)
        call(graph.sweep, self._graph, len(keys) * self.layout.monitor_states, graph.HOLD)
        self._courses["hold"] = 0

    def view(self) -> dict[str, Any]:
        history = self.cells.history
        if not len(history):
            return {}
        self._catch_up()
        features, axes = history["after"], self.cells.partition.main_axes()
        nodes = self._nodes(features, history["monitor_after"])
        return {"places": features[:, axes], "axes": axes, "S": self._graph.values[nodes]}

    def state_dict(self) -> dict[str, Any]:
        return {
            "cells": self.cells.state_dict(),
            "keys": np.array(list(self._cell_of), np.int64),
            "graph": graph.learned_arrays(self._graph, len(self._cell_of)),
            "effects": self._effects,
            "absorbed": self._absorbed,
            "sweep credit": self._sweep_credit,
            "random": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.cells.load_state_dict(state["cells"])
        self._effects[:] = state["effects"]
        self._absorbed = checks.whole(
            "the steps absorbed", state["absorbed"], 0, self.cells.history.added
        )
        self._sweep_credit = int(state["sweep credit"])
        self._rng.bit_generator.state = state["random"]
        self._courses = np.zeros(0, _COURSE)
        self._start_graph(state["keys"].tolist())
        if len(self._cell_of) != len(state["keys"]):
            raise ValueError("the explorer lists a cell twice")
        for name, saved in state["graph"].items():
            own = getattr(self._graph, name)
            own[: len(saved)] = saved[: len(own)]
        # The kernels check no bounds.
        require_range("a link", self._graph.targets, graph.STUCK, len(self._graph.values))
        limits = {"choice": len(self._effects)}
        limits |= dict.fromkeys(["monitor_before", "monitor_after"], self.layout.monitor_states)
        for name, limit in limits.items() if len(self.cells.history) else ():
            require_range("a remembered step", self.cells.history[name], 0, limit)
