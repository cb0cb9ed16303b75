"""The planner as an explorer."""

from agents.core.states import StateFn
from agents.explore.explorers.tabular import TabularExplorer
from agents.tabular.algorithms.planner import algorithm as planner
from agents.tabular.compiling.kernels import call
from agents.tabular.tally import beta_of


class PlannerExplorer(TabularExplorer):
    """Goes where the planner would go to learn, and leaves the env to the agent otherwise.

    Args:
        state_fn: Maps an observation to the numbers, array or text that stand for its state.
        max_states: The most different values that `state_fn` may give.

    Example:
        >>> env = agents.ExploreWrapper(gym.make("MonMDP/Loop-Ask-v0"), agents.PlannerExplorer())
        >>> env.reset(seed=0)[1]["explorer_steps"] > 0
        True
    """

    def __init__(self, *, state_fn: StateFn = None, max_states: int = 10_000) -> None:
        super().__init__(planner.Planner(), 1, state_fn, max_states)

    @property
    def beta(self) -> float:
        return beta_of(self._arrays.core.visits, self._arrays.core.steps[0])

    def _choose(self, state: int) -> int | None:
        action = call(planner.explore, self._arrays, state)
        return None if action == planner.NO_ACTION else action
