"""Explorers that are a tabular algorithm's own kernels."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from agents.core import checks
from agents.core.compiled import call
from agents.core.env_spec import EnvSpec
from agents.core.indices import join
from agents.core.observations import key_of
from agents.core.tracker import Tracker
from agents.core.transitions import Transitions
from agents.evaluation.recorder import beta_of
from agents.explorers.base import Explorer
from agents.tabular.agent import as_step
from agents.tabular.algorithm import Algorithm
from agents.tabular.algorithms import directed
from agents.tabular.algorithms.planner import algorithm as planner
from agents.tabular.core import Step, greedy, random_state, uniform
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
        self.layout.require_discrete_actions(name)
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

    def act(self, situations: Sequence[Tracker]) -> list[int | None]:
        return [self._choose_allowed(now) for now in situations]

    def _choose_allowed(self, now: Tracker) -> int | None:
        state, allowed = self._index(now.observation, now.state), now.allowed
        for _ in range(self.layout.n_actions):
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
            reached.append(self._is_goal(state, step.action))
            call(self._algorithm.kernels.update, self._arrays, as_step(step, state, next_state))
        return reached

    @abstractmethod
    def _choose(self, state: int) -> int | None: ...

    @abstractmethod
    def _is_goal(self, state: int, action: int) -> bool: ...

    def state_dict(self) -> dict[str, Any]:
        tables = export_tables(self._algorithm, self._arrays)
        return {"tables": tables, "keys": np.array(list(self._indices), np.int64)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._arrays = import_tables(self._algorithm, self._arrays, state["tables"])
        keys = dict.fromkeys(state["keys"].tolist())
        checks.whole("the number of states", len(keys), 0, self._max_states)
        self._indices = {key: index for index, key in enumerate(keys)}


class DirectedExplorer(TabularExplorer):
    """Heads for the least visited state-action pair, by its S-function.

    From Parisi, Kazemipour and Bowling, "Beyond Optimism" (NeurIPS 2024).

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
        super().__init__(algorithm, budget, state_fn, max_states)

    @property
    def beta(self) -> float:
        return call(directed.beta, self._arrays)

    def _choose(self, state: int) -> int | None:
        call(directed.admit, self._arrays, state)
        is_behind = self.beta > self._arrays.beta_threshold
        return call(directed.act, self._arrays, state) if is_behind else None

    def _is_goal(self, state: int, action: int) -> bool:
        return bool(join(state, action, self.layout.n_actions) == self._arrays.goal[0])


class PlannerExplorer(TabularExplorer):
    """The planner's search for novelty. It leaves the env to the agent when none is in reach.

    In `ExploreWrapper` it plays on through its discoveries, and hands over at each later check.

    Args:
        state_fn: Maps an observation to the numbers, array or text that stand for its state.
        max_states: The most different values that `state_fn` may give.

    Example:
        >>> env = agents.ExploreWrapper(gym.make("MonMDP/Loop-Ask-v0"), agents.PlannerExplorer())
        >>> env.reset(seed=0)[1]["explorer_steps"] >= 45  # it has tried every env pair
        True
    """

    def __init__(
        self, *, state_fn: Callable[[Any], Any] | None = None, max_states: int = 10_000
    ) -> None:
        super().__init__(planner.Planner(), 1, state_fn, max_states)

    @property
    def beta(self) -> float:
        return beta_of(self._arrays.core.visits, self._arrays.core.steps[0])

    def _choose(self, state: int) -> int | None:
        core = self._arrays.core
        return call(greedy, core, core.scores) if call(planner.seek, self._arrays, state) else None

    def _is_goal(self, state: int, action: int) -> bool:
        return bool(call(planner.is_the_check_sought, self._arrays, state, action))
