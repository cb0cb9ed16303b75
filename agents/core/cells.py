"""The latest steps, and cells that are cut afresh from them as they add up."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.core.batches import Observations
from agents.core.env_spec import EnvSpec
from agents.core.features import Features
from agents.core.history import History
from agents.core.indices import env_part, join
from agents.core.noise import is_informative
from agents.core.partition import Partition
from agents.core.transitions import Transitions

MAX_STEPS = 200_000  # remembered; older ones are forgotten
FIRST_FIT = 100  # steps
REFIT_GROWTH = 1.25  # of the steps, between fits of the cells
_SAMPLE = 20_000  # the latest steps, in which noise is looked for


class Cells:
    """A node is `cell * monitor states + monitor state`. In the history, `before` and `after` are
    features, and `earlier` is the number of the previous step of the episode, or −1.
    """

    def __init__(self, spec: EnvSpec) -> None:
        self._spec = spec
        self.features = Features(spec.env_observation_space)
        self.partition = Partition(self.features.size)
        self.history = History(MAX_STEPS)
        self._latest: dict[int, int] = {}  # the number of each env's last step
        self._fit_at = FIRST_FIT

    def of(self, observations: Observations, states: np.ndarray | None) -> np.ndarray:
        """The features of the env's part."""
        return self.features(self._spec.env_observation(observations, states))

    def add(self, transitions: Transitions, **more: np.ndarray) -> None:
        slots, spec = transitions.slots.tolist(), self._spec
        before = transitions.observations, transitions.states
        after = transitions.next_observations, transitions.next_states
        zeros = np.zeros(len(slots), np.int64)
        numbers = self.history.add(
            before=self.of(*before),
            after=self.of(*after),
            monitor_before=zeros + spec.monitor_states_of(*before),
            monitor_after=zeros + spec.monitor_states_of(*after),
            choice=spec.actions.nearest_choices(transitions.actions),
            observed=transitions.observed,
            final=transitions.final,
            terminated=transitions.terminated,
            earlier=np.where(transitions.first, -1, [self._latest.get(slot, -1) for slot in slots]),
            **more,
        )
        self._latest.update(zip(slots, numbers.tolist(), strict=True))

    def nodes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each cell's key and an example of it; and the node before and after each step."""
        history = self.history
        both = np.concatenate([history["before"], history["after"]])
        keys, firsts, cells = np.unique(
            self.partition.keys(both), return_index=True, return_inverse=True
        )
        monitor_states = np.array([history["monitor_before"], history["monitor_after"]])
        before, after = join(cells.reshape(2, -1), monitor_states, self._spec.monitor_states)
        return keys, both[firsts], before, after

    @property
    def is_due(self) -> bool:
        return self.history.added >= self._fit_at

    def refit(self) -> None:
        history, codec = self.history, self._spec.actions
        self._fit_at = min(int(history.added * REFIT_GROWTH), history.added + MAX_STEPS // 4)
        sample = history.in_order()[-_SAMPLE:]
        earlier = np.maximum(history["earlier"][sample] - (history.added - len(sample)), -1)
        choices = env_part(history["choice"][sample], codec.monitor_choices)
        taken = choices[:, None] == np.unique(choices)
        informative = is_informative(
            history["before"][sample], history["after"][sample], taken, earlier
        )
        self.partition.fit(history["after"], informative, self.features.is_category)

    def state_dict(self) -> dict[str, Any]:
        parts = {"partition": self.partition.state_dict(), "history": self.history.state_dict()}
        return parts | {"latest": self._latest, "next fit": self._fit_at}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.partition.load_state_dict(state["partition"])
        self.history.load_state_dict(state["history"])
        self._latest = dict(state["latest"])
        self._fit_at = int(state["next fit"])
