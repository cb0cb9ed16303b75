"""The reward models by name."""

from agents.core.env_spec import EnvSpec
from agents.core.registry import Registry
from agents.rewards.base import RewardModel

REWARD_MODELS = Registry(
    "reward model",
    {
        "ensemble": "agents.rewards.ensemble:EnsembleRewardModel",
        "network": "agents.rewards.network:NetworkRewardModel",
        "table": "agents.rewards.table:TableRewardModel",
    },
)


def as_reward_model(given: object, spec: EnvSpec) -> RewardModel:
    """None, or "auto", picks the one that suits the env."""
    if given is None or given in ("auto", {"name": "auto"}):
        given = "table" if spec.with_monitor_apart().n_states and spec.n_actions else "network"
    model = REWARD_MODELS.make(given)
    if not isinstance(model, RewardModel):
        raise TypeError(f"expected a RewardModel, such as TableRewardModel(), not {model!r}")
    return model
