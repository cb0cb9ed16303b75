"""Making and loading tabular agents by name."""

from typing import Any

import gymnasium as gym

from agents.bonuses.base import Bonus
from agents.core import checks, storage
from agents.core.env_spec import EnvSpec
from agents.tabular.agent import TabularAgent
from agents.tabular.algorithm import Algorithm
from agents.tabular.algorithms.directed import Directed
from agents.tabular.algorithms.intrinsic import Intrinsic
from agents.tabular.algorithms.mon_mbie_eb import MonMbieEb
from agents.tabular.algorithms.planner.algorithm import Planner
from agents.tabular.algorithms.q_counts import QCounts
from agents.tabular.algorithms.q_learning import Optimism, QLearning
from agents.tabular.algorithms.r_max import RMax
from agents.tabular.algorithms.ucb import Ucb

ALGORITHMS: dict[str, type[Algorithm]] = {
    algorithm.name: algorithm
    for algorithm in (
        QLearning,
        Optimism,
        Ucb,
        Intrinsic,
        QCounts,
        Directed,
        RMax,
        MonMbieEb,
        Planner,
    )
}


def make_agent(
    name: str,
    env: gym.Env,
    seed: int = 0,
    budget: int = 10_000,
    *,
    bonus: Bonus | None = None,
    guide: Bonus | None = None,
    **settings: Any,
) -> TabularAgent:
    """Make a tabular agent for an env with discrete states and actions.

    Args:
        name: One of the names that `explore-gym list` prints.
        seed: Fixes the agent and the env's first reset.
        budget: The steps over which ε and a falling learning rate fall.
        bonus: Added to the reward.
        guide: An `SmtWBonus`. The agent acts on its own values plus `guide_weight` times the
            guide's, until it has won `guide_successes` episodes.
        settings: The algorithm's own; docs/agents.md lists them.
    """
    checks.one_of("agent", name, ALGORITHMS)
    return TabularAgent(
        ALGORITHMS[name].with_settings(settings),
        env,
        seed=seed,
        budget=budget,
        bonus=bonus,
        guide=guide,
    )


def load_agent(
    path: storage.PathLike, env: gym.Env, *, bonus: Bonus | None = None, guide: Bonus | None = None
) -> TabularAgent:
    """Read what `agent.save` wrote.

    Its bonus and guide come with it. Where one was built from a function, which no file holds,
    pass a new one built the same way, and it takes up the saved state.
    """
    factors = EnvSpec.of(env).factors
    with storage.reading(path, "agent") as tree:
        if tuple(tree["factors"]) != factors:
            raise ValueError(
                f"the agent was saved for (env states, monitor states, env actions, monitor "
                f"actions) = {tuple(tree['factors'])}, but this env has {tuple(factors)}"
            )
        plug_ins: dict[str, Any] = {"bonus": bonus, "guide": guide}
        for role, given in plug_ins.items():
            if tree[role] and given is None:
                plug_ins[role] = Bonus.from_tree(path, tree[role])
            elif tree[role]:
                given.restore(path, tree[role])
        agent = make_agent(tree["name"], env, **plug_ins, **tree["settings"])
        agent._restore(tree)
        return agent
