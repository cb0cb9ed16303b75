"""The reward models by name."""

from typing import Any

from agents.core.env_spec import EnvSpec
from agents.core.registry import Registry
from agents.reward_models.base import RewardModel

REWARD_MODELS = Registry(
    "reward model",
    {
        "ensemble": "agents.reward_models.ensemble:EnsembleRewardModel",
        "network": "agents.reward_models.network:NetworkRewardModel",
        "table": "agents.reward_models.table:TableRewardModel",
    },
)


def as_reward_model(given: Any, spec: EnvSpec) -> RewardModel:
    """None picks the one that suits the env."""
    if given is None:
        given = "table" if spec.with_monitor_apart().n_states and spec.n_actions else "network"
    model = REWARD_MODELS.make(given)
    if not isinstance(model, RewardModel):
        raise TypeError(f"expected a RewardModel, such as TableRewardModel(), not {model!r}")
    return model
