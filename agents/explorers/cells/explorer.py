"""The explorer behind `DirectedExplorer`, where an env has no states to list."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from agents.core import checks
from agents.core.compiled import call
from agents.core.history import History
from agents.core.indices import env_part, join
from agents.core.tracker import Tracker
from agents.core.transitions import Transition, Transitions
from agents.explorers.cells import graph
from agents.explorers.cells.noise import is_informative
from agents.explorers.cells.partition import MOST_AXES, Partition
from agents.explorers.features import Features
from agents.explorers.sharing import SharingExplorer
from agents.tabular.algorithm import require_range

MAX_STEPS = 200_000  # remembered; older ones are forgotten
FIRST_FIT = 100  # steps, before which it holds random actions
REFIT_GROWTH = 1.25  # of the steps, between fits of the cells
SWEEPS = 2
PAIRS_PER_STEP = 1_000  # that its sweeps may update, on average
OUTWARD = 0.5  # the most by which an item's direction changes its novelty, as a share
_SAMPLE = 20_000  # the latest steps, in which noise is looked for


@dataclass
class _Course:
    """What one env is doing."""

    latest: int = -1  # the number of its last step, within this episode
    item: int = 0
    held_for: int = 0  # more steps, unless the node changes
    is_goal: bool = False
    is_own: bool = False  # whether the explorer chose the step under way


class CellExplorer(SharingExplorer):
    def setup(self) -> None:
        super().setup()
        self._monitor_states = self.layout.monitor_states
        self._features = Features(self.layout.env_observation_space)
        self._partition, self._history = Partition(self._features.size), History(MAX_STEPS)
        self._courses: dict[int, _Course] = {}
        self._fit_at, self._sweep_credit = FIRST_FIT, 0
        self._scores = np.zeros((2, self._menu.size))
        self._effects = np.zeros((self._menu.size, MOST_AXES))  # each item's mean move in the grid
        self._start_graph([])

    def _start_graph(self, keys: list[int]) -> None:
        self._cells = {key: cell for cell, key in enumerate(keys)}
        self._located: dict[int, tuple[Any, np.ndarray, int, int]] = {}  # each env's latest
        sizes = self._monitor_states, self._menu.env_items, self._menu.monitor_items
        self._graph = graph.new_graph(len(keys) + 1, *sizes)

    def _locate(self, slot: int, observation: Any, state: Any) -> tuple[np.ndarray, int, int]:
        """The features, the monitor's state and the node."""
        if slot in self._located and self._located[slot][0] is observation:
            return self._located[slot][1:]
        features = self._features(self.layout.env_observation(observation, state))
        if (key := int(self._partition.keys(features))) not in self._cells:
            self._add_cell(key, features)
        cell = self._cells[key]
        of_monitor = self.layout.monitor_state(observation, state)
        self._located[slot] = (
            observation,
            features,
            of_monitor,
            join(cell, of_monitor, self._monitor_states),
        )
        return self._located[slot][1:]

    def _add_cell(self, key: int, features: np.ndarray) -> None:
        cell = self._cells[key] = len(self._cells)
        if cell == len(self._graph.rewards):
            size = 2 * (self._graph.targets.nbytes + self._graph.counts.nbytes)
            checks.fits_in_memory("the explorer's cells", size, "Use NeuralExplorer.")
            self._graph = graph.enlarged(self._graph)
        self._graph.remoteness[cell] = self._partition.remoteness(features)

    def act(self, situations: Sequence[Tracker]) -> list[Any]:
        return [self._menu.action(self._choose(now)) for now in situations]

    def _choose(self, now: Tracker) -> int:
        course = self._courses.setdefault(now.slot, _Course())
        course.is_own = True
        if course.held_for and not now.first and (now.allowed is None or now.allowed[course.item]):
            return course.item
        features, _, node = self._locate(now.slot, now.observation, now.state)
        nodes = len(self._cells) * self._monitor_states
        if self._sweep_credit >= SWEEPS * nodes * self._menu.size:
            call(graph.sweep, self._graph, nodes, SWEEPS)
            self._sweep_credit = 0
        call(graph.rate, self._graph, node, self._scores)
        novelty, onward = self._scores
        is_blind, course.is_goal = self._steps < FIRST_FIT, bool(novelty.max() > onward.max())
        scores = novelty * self._outwardness(features) if course.is_goal else onward
        course.item = self._best(scores, now, epsilon=is_blind)
        course.held_for = int(self._rng.integers(graph.HOLD // 2)) + 1 if is_blind else graph.HOLD
        for item in np.flatnonzero(~now.allowed) if now.allowed is not None else ():
            call(graph.absorb, self._graph, node, int(item), graph.ENDED, False, False)  # no goal
        return course.item

    def _outwardness(self, features: np.ndarray) -> Any:
        """A factor that favours the items which have tended to lead away from the mean."""
        pushes = self._effects @ self._partition.position(features)
        return 1 + OUTWARD * pushes / (np.abs(pushes).max() or 1)

    def update(self, transitions: Transitions) -> list[bool]:
        arrived = [self._follow(step) for step in transitions]
        if self._steps >= self._fit_at:
            self._fit_at = min(int(self._steps * REFIT_GROWTH), self._steps + MAX_STEPS // 4)
            self._refit()
        return arrived

    def _follow(self, step: Transition) -> bool:
        course = self._courses.setdefault(step.slot, _Course())
        before, monitor_before, node = self._locate(step.slot, step.observation, step.state)
        after, monitor_after, target = self._locate(
            step.slot, step.next_observation, step.next_state
        )
        item = course.item if course.is_own else self._menu.nearest(step.action)
        target = (
            graph.STUCK if target == node and self._partition.is_same(before, after) else target
        )
        target = graph.ENDED if step.terminated else target
        call(graph.absorb, self._graph, node, item, target, step.observed, step.final)
        facts = monitor_before, item, monitor_after, step.observed, step.final, step.terminated
        course.latest = self._history.add(
            before=before, after=after, facts=facts, earlier=-1 if step.first else course.latest
        )
        was_own, course.is_own = course.is_own, False
        self._steps, self._own_steps = self._steps + 1, self._own_steps + was_own
        self._sweep_credit += PAIRS_PER_STEP
        course.held_for = max(course.held_for - 1, 0) if was_own and target == node else 0
        return was_own and course.is_goal and not course.held_for and self._has_had_its_share

    def _refit(self) -> None:
        """Cut the cells afresh, and count every remembered step again."""
        history, items = self._history, self._menu.monitor_items
        before, after = history["before"], history["after"]
        monitor_before, item, monitor_after, observed, final, terminated = history["facts"].T
        skipped = max(len(history) - _SAMPLE, 0)
        earlier = np.maximum(history.rows_of(history["earlier"][skipped:]) - skipped, -1)
        informative = is_informative(
            before[skipped:], after[skipped:], env_part(item[skipped:], items), earlier
        )
        self._partition.fit(after, informative, self._features.is_category)

        moves, of_env = (
            self._partition.position(after) - self._partition.position(before),
            env_part(item, items),
        )
        for env_item in np.unique(of_env):
            effect = moves[of_env == env_item].mean(axis=0) - moves.mean(axis=0)
            self._effects[env_item * items : (env_item + 1) * items] = effect

        both = np.concatenate([before, after])
        keys, firsts, cells = np.unique(
            self._partition.keys(both), return_index=True, return_inverse=True
        )
        self._start_graph(keys.tolist())
        self._graph.remoteness[: len(keys)] = self._partition.remoteness(both[firsts])
        nodes, targets = join(
            cells.reshape(2, -1), np.array([monitor_before, monitor_after]), self._monitor_states
        )
        targets[(targets == nodes) & self._partition.is_same(before, after)] = graph.STUCK
        targets[terminated > 0] = graph.ENDED
        call(
            graph.absorb_all, self._graph, np.column_stack([nodes, item, targets, observed, final])
        )
        call(graph.sweep, self._graph, len(keys) * self._monitor_states, graph.HOLD)

    def view(self) -> dict[str, Any]:
        if not self._steps:
            return {}
        features, axes = self._history["after"], self._partition.main_axes()
        cells = np.array([self._cells[key] for key in self._partition.keys(features).tolist()])
        nodes = join(cells, self._history["facts"][:, 2], self._monitor_states)
        return {"places": features[:, axes], "axes": axes, "S": self._graph.values[nodes]}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "partition": self._partition.state_dict(),
            "history": self._history.state_dict(),
            "cells": np.array(list(self._cells), np.int64),
            "graph": graph.learned_arrays(self._graph, len(self._cells)),
            "effects": self._effects,
            "courses": {slot: asdict(course) for slot, course in self._courses.items()},
            "schedule": [self._fit_at, self._sweep_credit],
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._partition.load_state_dict(state["partition"])
        self._effects[:] = state["effects"]
        self._history.load_state_dict(state["history"])
        self._courses = {slot: _Course(**course) for slot, course in state["courses"].items()}
        self._fit_at, self._sweep_credit = map(int, state["schedule"])
        self._start_graph(state["cells"].tolist())
        if len(self._cells) != len(state["cells"]):
            raise ValueError("the explorer lists a cell twice")
        for name, saved in state["graph"].items():
            own = getattr(self._graph, name)
            own[: len(saved)] = saved[: len(own)]
        # The kernels check no bounds.
        require_range("a link", self._graph.targets, graph.STUCK, len(self._graph.values))
        items = np.array([course.item for course in self._courses.values()])
        require_range("an action", items, 0, self._menu.size)
        limits = self._monitor_states, self._menu.size, self._monitor_states
        for column, limit in zip(
            self._history["facts"].T if self._steps else (), limits, strict=False
        ):
            require_range("a remembered step", column, 0, limit)
