"""Directed exploration as an explorer: on a table of states, or on cells of its own finding."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from agents.core.compiled import call
from agents.core.env_spec import EnvSpec
from agents.core.indices import join
from agents.core.tracker import Tracker
from agents.core.transitions import Transitions
from agents.explorers.base import Explorer
from agents.explorers.cells.explorer import CellExplorer
from agents.explorers.tabular import TabularExplorer
from agents.tabular.algorithms import directed

_MOST_NUMBERED_STATES = 2_000  # of observations made of Discretes; more are left to cells


class _OnStates(TabularExplorer):
    @property
    def beta(self) -> float:
        return call(directed.beta, self._arrays)

    def _choose(self, state: int) -> int | None:
        call(directed.admit, self._arrays, state)
        is_behind = self.beta > self._arrays.beta_threshold
        return call(directed.act, self._arrays, state) if is_behind else None

    def _is_goal(self, state: int, action: int) -> bool:
        return bool(join(state, action, self._menu.size) == self._arrays.goal[0])


class DirectedExplorer(Explorer):
    """Heads for the least visited state-action pair, by its S-function.

    From Parisi, Kazemipour and Bowling, "Beyond Optimism" (NeurIPS 2024). Where the env has no
    discrete states and there is no `state_fn`, it finds cells of its own, and no setting applies.

    Args:
        beta_threshold: It explores while β = ln t / the goal's visits exceeds this.
        epsilon: The chance of a random action.
        learning_rate: Of the S-functions.
        budget: The steps over which a (first, last) `epsilon` or `learning_rate` falls.
        state_fn: Maps an observation to the numbers, array or text that stand for its state.
        max_states: The most different values that `state_fn` may give.

    Example:
        >>> env = agents.ExploreWrapper(gym.make("MonMDP/Loop-Ask-v0"), agents.DirectedExplorer())
        >>> env.reset(seed=0)[1]["beta"]
        inf
    """

    def __init__(
        self,
        *,
        beta_threshold: float = 0.01,
        epsilon: float | tuple[float, float] = 0.1,
        learning_rate: float | tuple[float, float] = 0.5,
        budget: int = 10_000,
        state_fn: Callable[[Any], Any] | None = None,
        max_states: int = 1_000,
    ) -> None:
        algorithm = directed.Directed(
            beta_threshold=beta_threshold, epsilon=epsilon, learning_rate=learning_rate
        )
        self._state_fn = state_fn
        self._inner: Explorer = _OnStates(algorithm, budget, state_fn, max_states)

    def adapt(self, spec: EnvSpec) -> EnvSpec:
        if self._state_fn or spec.n_states:
            return spec
        numbered = spec.numbered()
        return (
            numbered
            if 0 < numbered.n_states <= _MOST_NUMBERED_STATES
            else spec.with_monitor_apart()
        )

    def setup(self) -> None:
        if not (self._state_fn or self.layout.n_states):
            self._inner = CellExplorer()
        self._inner.seed, self._inner.layout, self.share = self.seed, self.layout, self._inner.share
        self._inner.setup()

    def reseed(self, seed: int) -> None:
        self.seed = seed
        self._inner.reseed(seed)

    @property
    def beta(self) -> float:
        return self._inner.beta

    def act(self, situations: Sequence[Tracker]) -> Sequence[Any]:
        return self._inner.act(situations)

    def update(self, transitions: Transitions) -> Sequence[bool]:
        return self._inner.update(transitions)

    def view(self) -> dict[str, Any]:
        return self._inner.view()

    def state_dict(self) -> dict[str, Any]:
        return self._inner.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._inner.load_state_dict(state)
