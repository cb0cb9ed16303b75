"""Directed exploration as an explorer: on a table of states, or on cells of its own finding."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agents.core import checks
from agents.core.env_spec import EnvSpec
from agents.core.states import StateFn
from agents.core.transitions import Transitions
from agents.explore.explorers import s_replay
from agents.explore.explorers.base import Explorer
from agents.explore.explorers.on_cells import CellExplorer
from agents.explore.explorers.tabular import TabularExplorer
from agents.explore.policy import Situations
from agents.tabular.algorithm import require_range
from agents.tabular.algorithms import directed
from agents.tabular.compiling.kernels import call
from agents.tabular.core import Step

MOST_NUMBERED_STATES = 2_000  # of observations made of Discretes; more are left to cells
_MOST_REPLAYS = 10_000


class _OnStates(TabularExplorer):
    saved_fields = {"outcomes": "_outcomes"}

    def __init__(self, replays: int, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._replays = checks.whole("replays", replays, 0, _MOST_REPLAYS)

    def setup(self) -> None:
        super().setup()
        shape = *self._arrays.core.visits.shape, s_replay.KEPT
        self._outcomes = np.full(shape, s_replay.UNTRIED, np.int64)

    def after_loading(self) -> None:
        super().after_loading()
        require_range("an outcome", self._outcomes, s_replay.UNTRIED, len(self._outcomes))

    def _learn(self, step: Step) -> None:
        super()._learn(step)
        visits = self._arrays.core.visits.item(step.state, step.action)
        s_replay.remember(self._outcomes, step, visits)

    @property
    def beta(self) -> float:
        return call(directed.beta, self._arrays)

    @property
    def wants_to_play(self) -> bool:
        return bool(self.beta > self._arrays.beta_threshold or not self._arrays.core.steps[0])

    def _choose(self, state: int) -> int | None:
        call(directed.admit, self._arrays, state)
        if not self.wants_to_play:
            return None
        call(s_replay.replay, self._arrays, self._outcomes, self._replays)
        return call(directed.act, self._arrays, state)


class DirectedExplorer(Explorer):
    """Heads for the least visited state-action pair, by its S-function.

    From Parisi, Kazemipour and Bowling, "Beyond Optimism" (NeurIPS 2024). Where the env has no
    discrete states and there is no `state_fn`, it finds cells of its own, and takes no settings.

    Args:
        beta_threshold: It explores while β = ln t / the goal's visits exceeds this.
        epsilon: The chance of a random action.
        learning_rate: Of the S-functions.
        replays: The remembered state-action pairs from which they are updated again, before each
            of its own steps. The paper's tabular algorithm has 0.
        budget: The steps over which a (first, last) `epsilon` or `learning_rate` falls.
        state_fn: Maps an observation to the numbers, array or text that stand for its state.
        max_states: The most different values that `state_fn` may give.

    Example:
        >>> env = agents.ExploreWrapper(gym.make("MonMDP/Loop-Ask-v0"), agents.DirectedExplorer())
        >>> env.reset(seed=0)[1]["explorer_steps"] > 0
        True
    """

    def __init__(
        self,
        *,
        beta_threshold: float = 0.01,
        epsilon: float | tuple[float, float] = 0.1,
        learning_rate: float | tuple[float, float] = 0.5,
        replays: int = 32,
        budget: int = 10_000,
        state_fn: StateFn = None,
        max_states: int = 1_000,
    ) -> None:
        algorithm = directed.Directed(
            beta_threshold=beta_threshold, epsilon=epsilon, learning_rate=learning_rate
        )
        self._state_fn = state_fn
        self._inner: Explorer = _OnStates(replays, algorithm, budget, state_fn, max_states)

    def adapt(self, spec: EnvSpec) -> EnvSpec:
        if self._state_fn or spec.n_states:
            return spec
        numbered = spec.numbered()
        is_small = 0 < numbered.n_states <= MOST_NUMBERED_STATES
        return numbered if is_small else spec.with_monitor_apart()

    @property
    def _keeps_a_table(self) -> bool:
        return bool(self._state_fn or self.layout.n_states)

    def setup(self) -> None:
        if not self._keeps_a_table:
            self._refuse_settings()
            self._inner = CellExplorer()
        self._inner.seed, self._inner.method = self.seed, self.method
        self._inner.layout = self.layout
        self._inner.setup()

    def _refuse_settings(self) -> None:
        defaults = inspect.signature(DirectedExplorer).parameters
        changed = [
            name
            for name, one in defaults.items()
            if self.settings.get(name, one.default) != one.default
        ]
        if changed and not self._pending:  # a stored one was given them before they were refused
            raise ValueError(
                f"{changed[0]} applies to discrete states, and for {self.layout.observation_space} "
                "DirectedExplorer finds cells, which take no settings. Leave it out, or pass "
                "state_fn."
            )

    def reseed(self, seed: int) -> None:
        self.seed = seed
        self._inner.reseed(seed)

    @property
    def beta(self) -> float:
        return self._inner.beta

    @property
    def wants_to_play(self) -> bool:
        return self._inner.wants_to_play

    def act(self, situations: Situations) -> ArrayLike | None:
        return self._inner.act(situations)

    def update(self, transitions: Transitions) -> None:
        self._inner.update(transitions)

    def view(self) -> dict[str, Any]:
        return self._inner.view()

    def state_dict(self) -> dict[str, Any]:
        return self._inner.state_dict() | super().state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._inner.load_state_dict(state)
        super().load_state_dict(state)
