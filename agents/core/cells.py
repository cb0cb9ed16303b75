"""A state index for observations that never repeat: cells, cut afresh as the steps add up."""

import numpy as np

from agents.core.batches import Observations
from agents.core.env_spec import EnvSpec
from agents.core.features import Features
from agents.core.history import History
from agents.core.indices import env_part
from agents.core.noise import is_informative
from agents.core.partition import Partition
from agents.core.saving import Stateful
from agents.core.states import StateIndex
from agents.core.transitions import MOVES, Transitions, earlier_steps

MAX_STEPS = 200_000  # remembered; older ones are forgotten
STEPS_PER_CELL = 40  # so the cells shrink as the steps add up
REFIT_GROWTH = 1.25  # of the steps, between fits of the cells
_READ = (*MOVES, "states", "next_states", "observed", "terminated", "ended_by_monitor")
_FIRST_FIT = 100  # steps
_SAMPLE = 4_096  # the latest steps, in which noise is looked for
_MOST_WAITING = 1_024  # steps, that are turned into features at once


class Cells(StateIndex, Stateful):
    """It remembers each step's features, to cut the cells from and to count again in new ones.

    In the history, `before` and `after` are features, and `earlier` is the number of the previous
    step of the episode, or −1.
    """

    saved_fields = {
        "partition": "partition",
        "history": "history",
        "latest": "_latest",
        "next fit": "_fit_at",
    }

    def __init__(
        self,
        spec: EnvSpec,
        steps_per_cell: float = STEPS_PER_CELL,
        refit_growth: float = REFIT_GROWTH,
        ignores_noise: bool = True,
    ) -> None:
        super().__init__(spec.env_observation_space)
        self._spec = spec
        self._steps_per_cell = steps_per_cell
        self._refit_growth = refit_growth
        self._ignores_noise = ignores_noise
        self._features = Features(spec.env_observation_space)
        self.partition = Partition(self._features.size)
        self._history = History(MAX_STEPS)
        self._waiting: list[Transitions] = []
        self._waiting_steps = 0
        self._latest: dict[int, int] = {}  # the number of each env's last step
        self._fit_at = _FIRST_FIT

    def features(self, observations: Observations, states: np.ndarray | None) -> np.ndarray:
        """Of the env's part."""
        return self._features(self._spec.env_observation(observations, states))

    def keys(self, observations: Observations, states: np.ndarray | None = None) -> np.ndarray:
        return self.partition.keys(self.features(observations, states))

    def add(self, transitions: Transitions) -> None:
        self._waiting.append(transitions)
        self._waiting_steps += len(transitions)
        if self._waiting_steps >= _MOST_WAITING:
            self._remember()

    @property
    def steps(self) -> int:
        return self._history.added + self._waiting_steps

    @property
    def history(self) -> History:
        if self._waiting:
            self._remember()
        return self._history

    def _remember(self) -> None:
        batch, spec, first_number = (
            Transitions.joined(self._waiting, _READ),
            self._spec,
            self._history.added,
        )
        self._waiting, self._waiting_steps = [], 0
        before, after = (
            (batch.observations, batch.states),
            (batch.next_observations, batch.next_states),
        )
        earlier = earlier_steps(batch.slots, batch.first)
        (continued,) = np.nonzero((earlier < 0) & ~batch.first)
        earlier[earlier >= 0] += first_number
        earlier[continued] = [
            self._latest.get(slot, -1) for slot in batch.slots[continued].tolist()
        ]
        zeros = np.zeros(len(batch), np.int64)
        numbers = self._history.add(
            before=self.features(*before),
            after=self.features(*after),
            monitor_before=zeros + spec.monitor_states_of(*before),
            monitor_after=zeros + spec.monitor_states_of(*after),
            choice=spec.actions.nearest_choices(batch.actions),
            observed=batch.observed,
            final=batch.final,
            terminated=batch.terminated,
            earlier=earlier,
        )
        self._latest.update(zip(batch.slots.tolist(), numbers.tolist(), strict=True))

    @property
    def is_due(self) -> bool:
        return self.steps >= self._fit_at

    def refit(self) -> None:
        """Cut the cells afresh. Their keys and numbers then mean something else."""
        history = self.history
        self._fit_at = min(int(history.added * self._refit_growth), history.added + MAX_STEPS // 4)
        informative = np.ones(self._features.size, bool)
        if self._ignores_noise:
            sample = history.in_order()[-_SAMPLE:]
            earlier = np.maximum(history["earlier"][sample] - (history.added - len(sample)), -1)
            choices = env_part(history["choice"][sample], self._spec.actions.monitor_choices)
            taken = choices[:, None] == np.unique(choices)
            informative = is_informative(
                history["before"][sample], history["after"][sample], taken, earlier
            )
        self.partition.fit(
            history["after"], informative, self._features.is_category, self._steps_per_cell
        )
        self.known = np.zeros(0, np.int64)
