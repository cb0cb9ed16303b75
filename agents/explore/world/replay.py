"""The steps that a world model learns from, read as windows of one repeated action."""

from typing import NamedTuple

import numpy as np

from agents.core.env_spec import EnvSpec
from agents.core.history import History
from agents.core.observations import as_vectors
from agents.core.saving import Stateful
from agents.core.transitions import MOVES, Transitions, earlier_steps

_READ = (*MOVES, "rewards", "observed", "monitor_rewards", "terminated")
_MOST_WAITING = 1_024  # steps, that are turned into vectors at once
_MOST_BYTES = 2**27


class Windows(NamedTuple):
    """A row for each run of some steps. Actions and rewards are means over those."""

    before: np.ndarray
    actions: np.ndarray
    after: np.ndarray
    rewards: np.ndarray  # the env's, or NaN if one was hidden
    monitor_rewards: np.ndarray
    terminated: np.ndarray
    first: np.ndarray


class Replay(Stateful):
    saved_fields = {"history": "history"}

    def __init__(self, spec: EnvSpec, limit: int) -> None:
        self.steps = 0
        self._spec = spec
        self._history = History(limit, _MOST_BYTES)
        self._waiting: list[Transitions] = []

    def add(self, transitions: Transitions) -> None:
        self._waiting.append(transitions)
        self.steps += len(transitions)
        if self.steps - self._history.added >= _MOST_WAITING:
            self._remember()

    @property
    def history(self) -> History:
        if self._waiting:
            self._remember()
        return self._history

    def after_loading(self) -> None:
        self.steps = self._history.added

    def _remember(self) -> None:
        batch, self._waiting = Transitions.joined(self._waiting, _READ), []
        space = self._spec.observation_space
        numbers = {
            "before": as_vectors(space, batch.observations),
            "action": self._spec.actions.features(batch.actions),
            "after": as_vectors(space, batch.next_observations),
            "reward": np.where(batch.observed, batch.rewards, np.nan),
            "monitor_reward": batch.monitor_rewards,
        }
        self._history.add(
            **{name: column.astype(np.float32) for name, column in numbers.items()},
            terminated=batch.terminated,
            first=batch.first,
            slot=batch.slots.astype(np.int32),
        )

    def windows(self, length: int) -> Windows:
        """From every step that has so many more. One that terminates sooner earns 0 thereafter."""
        steps = self.history.rows(self.history.in_order())
        earlier = earlier_steps(steps["slot"], steps["first"])
        # Steps go unseen while a wrapper is frozen, and no window may span such a gap.
        (follows,) = np.nonzero(
            (earlier >= 0) & (steps["after"][earlier] == steps["before"]).all(1)
        )
        later = np.full(len(earlier), -1)
        later[earlier[follows]] = follows
        last, count = np.arange(len(later)), np.ones(len(later), np.float32)
        sums = {name: steps[name].copy() for name in ("action", "reward", "monitor_reward")}
        for _ in range(length - 1):
            (goes_on,) = np.nonzero(later[last] >= 0)
            last[goes_on] = later[last[goes_on]]
            count[goes_on] += 1
            for name, total in sums.items():
                total[goes_on] += steps[name][last[goes_on]]
        terminated = steps["terminated"][last]
        windows = Windows(
            steps["before"],
            sums["action"] / count[:, None],
            steps["after"][last],
            sums["reward"] / length,
            sums["monitor_reward"] / length,
            terminated.astype(np.float32),
            steps["first"],
        )
        return Windows(*(column[terminated | (count == length)] for column in windows))
