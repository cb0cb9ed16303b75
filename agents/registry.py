"""Making and loading agents by name."""

from typing import Any

import gymnasium as gym

from agents.bonuses.base import Bonus, as_bonus, scale_of
from agents.core import storage
from agents.core.registry import Registry
from agents.guides.base import Guide, as_guide
from agents.tabular.agent import TabularAgent, spec_for_tables
from agents.tabular.algorithm import Algorithm
from agents.tabular.files import FORMAT

_HOME = "agents.tabular.algorithms"
AGENTS = Registry(
    "agent",
    {
        "q-learning": f"{_HOME}.q_learning:QLearning",
        "optimism": f"{_HOME}.q_learning:Optimism",
        "ucb": f"{_HOME}.ucb:Ucb",
        "intrinsic": f"{_HOME}.intrinsic:Intrinsic",
        "q-counts": f"{_HOME}.q_counts:QCounts",
        "directed": f"{_HOME}.directed:Directed",
        "r-max": f"{_HOME}.r_max:RMax",
        "mon-mbie-eb": f"{_HOME}.mon_mbie_eb:MonMbieEb",
        "psrl": f"{_HOME}.psrl:Psrl",
        "mbie-eb": f"{_HOME}.mbie_eb:MbieEb",
        "ucbvi": f"{_HOME}.ucbvi:Ucbvi",
        "planner": f"{_HOME}.planner.algorithm:Planner",
        "plain-q": "agents.tabular.plain:PlainQLearner",
        "explorer": "agents.explorers.alone:ExplorerAlone",
        "a2c": "stable_baselines3:A2C",
        "ddpg": "stable_baselines3:DDPG",
        "dqn": "stable_baselines3:DQN",
        "ppo": "stable_baselines3:PPO",
        "sac": "stable_baselines3:SAC",
        "td3": "stable_baselines3:TD3",
        "ars": "sb3_contrib:ARS",
        "crossq": "sb3_contrib:CrossQ",
        "maskable-ppo": "sb3_contrib:MaskablePPO",
        "qr-dqn": "sb3_contrib:QRDQN",
        "recurrent-ppo": "sb3_contrib:RecurrentPPO",
        "tqc": "sb3_contrib:TQC",
        "trpo": "sb3_contrib:TRPO",
    },
)


def is_tabular(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Algorithm)


def is_deep(kind: Any) -> bool:
    """Whether it is a Stable-Baselines3 algorithm, without importing that to find out."""
    return any(base.__name__ == "BaseAlgorithm" for base in getattr(kind, "__mro__", ()))


def make_agent(
    name: str | type,
    env: gym.Env,
    seed: int = 0,
    budget: int = 10_000,
    *,
    bonus: Bonus | str | None = None,
    bonus_scale: float | None = None,
    guide: Guide | str | None = None,
    **settings: Any,
) -> Any:
    """Make an agent: one of our tabular ones, a Stable-Baselines3 model, or your own.

    Args:
        name: One that `explore-gym list` prints; or your own agent's class or `module:Class`.
        env: For a tabular agent, its observations are made of `Discrete`s, or it gives `n_states`
            and `info["state"]`.
        seed: Fixes the agent and the env's first reset.
        budget: The steps over which ε and a falling learning rate fall.
        bonus: A `Bonus` or its name, to add to the reward.
        bonus_scale: The factor on that bonus; by default its `usual_scale`.
        guide: A `Guide` or its name. A tabular agent acts on its own values plus `guide_weight`
            times the guide's, while that brings something new, until `guide_successes` wins.
        settings: The algorithm's own; docs/agents.md lists them, with their papers.

    Example:
        >>> env = gym.make("MonMDP/Coins-Button-v0")
        >>> agent = agents.make_agent("directed", env, seed=0).learn(10_000)
        >>> round(agents.policy_return(env, agent.q_values), 3)
        0.932
    """
    kind: Any = AGENTS.find(name) if isinstance(name, str) else name
    if is_deep(kind):
        from agents.sb3.building import make_model

        settings.setdefault("explorer", guide)
        return make_model(kind, [env], seed, bonus=bonus, bonus_scale=bonus_scale, **settings)
    if not is_tabular(kind):
        plug_ins = {"bonus": bonus and as_bonus(bonus), "guide": guide and as_guide(guide)}
        settings |= {role: given for role, given in plug_ins.items() if given is not None}
        if bonus_scale not in (None, scale_of(settings.get("bonus"), None)):
            settings["bonus_scale"] = bonus_scale
        return kind(env, seed=seed, budget=budget, **settings)
    return TabularAgent(
        kind.with_settings(settings),
        env,
        seed=seed,
        budget=budget,
        bonus=None if bonus is None else as_bonus(bonus),
        bonus_scale=bonus_scale,
        guide=None if guide is None else as_guide(guide),
    )


def load_agent(
    path: storage.PathLike, env: gym.Env, *, bonus: Bonus | None = None, guide: Guide | None = None
) -> TabularAgent:
    """Read what `agent.save` wrote. Its bonus and guide come with it.

    Args:
        path: The file to read.
        env: An env like the one that it learned in.
        bonus: Needed only if the saved one was built from a function, which no file holds. Pass a
            new one built the same way, and it is given the saved state.
        guide: Likewise.

    Example:
        >>> env = gym.make("MonMDP/Loop-Ask-v0")
        >>> agents.make_agent("optimism", env).learn(100).save("agent.safetensors")
        >>> agents.load_agent("agent.safetensors", env).learn(50).steps
        150
    """
    factors = spec_for_tables(env).factors
    with storage.reading(path, FORMAT) as tree:
        if tuple(tree["factors"]) != factors:
            raise ValueError(
                f"the agent was saved for (env states, monitor states, env actions, monitor "
                f"actions) = {tuple(tree['factors'])}, but this env has {tuple(factors)}"
            )
        plug_ins: dict[str, Any] = {"bonus": bonus, "guide": guide and as_guide(guide)}
        for role, given in plug_ins.items():
            if tree[role] and given is None:
                plug_ins[role] = Bonus.from_tree(path, tree[role])
            elif tree[role]:
                given.restore(path, tree[role])
        agent = make_agent(_saved_class(tree["name"]), env, **plug_ins, **tree["settings"])
        agent._restore(tree)
        return agent


def _saved_class(name: str) -> Any:
    """A file never makes us import a user's module."""
    if AGENTS.entries.get(name, "").startswith(_HOME):
        return AGENTS.find(name)
    if name not in Algorithm.imported:
        raise ValueError(f"it holds an agent named {name!r}; import its algorithm first")
    return Algorithm.imported[name]
