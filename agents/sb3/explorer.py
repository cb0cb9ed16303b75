"""Any Stable-Baselines3 algorithm with an explorer."""

from typing import TypeVar

from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from agents.explorers.base import Explorer
from agents.explorers.registry import as_explorer
from agents.guides.base import Guide
from agents.reward_models.base import RewardModel
from agents.sb3.exploring import Exploring, Supply
from agents.sb3.off_policy import OffPolicyExploring
from agents.sb3.on_policy import OnPolicyExploring

A = TypeVar("A")
_MIXINS = {OffPolicyAlgorithm: OffPolicyExploring, OnPolicyAlgorithm: OnPolicyExploring}


def with_explorer(
    algorithm: type[A],
    explorer: Explorer | Guide | str,
    reward_model: RewardModel | str | None = None,
) -> type[A]:
    """A subclass of an algorithm, which explores with `explorer`. Its policy then acts alone.

    Off-policy, the explorer picks the actions that fill the buffer. On-policy, it plays the start
    of episodes, and the algorithm's updates leave those steps out. The policy also imitates a
    guide's advice, or else the best wins played. The explorer's steps count as timesteps.
    The class's first model gets the very plug-ins given here, and each later one a fresh copy.

    Args:
        algorithm: The class of an on-policy or off-policy algorithm, such as PPO or DQN.
        explorer: An `Explorer`, a `Guide`, or the name of either.
        reward_model: As for `RewardModelWrapper`. A monitored env gets one by default.

    Example:
        >>> from stable_baselines3 import PPO
        >>> Guided = agents.sb3.with_explorer(PPO, "smtw")
        >>> model = Guided("MlpPolicy", gym.make("KeysDoors-3-v0"), n_steps=64)
        >>> model.learn(256).explorer_steps > 0
        True
    """
    is_class = isinstance(algorithm, type)
    mixins = [mixin for base, mixin in _MIXINS.items() if is_class and issubclass(algorithm, base)]
    if not mixins or issubclass(algorithm, Exploring):
        raise TypeError(
            "with_explorer needs the class of an on-policy or off-policy algorithm that has no "
            f"explorer yet, such as PPO or DQN, not {algorithm!r}"
        )
    members = {"supply": Supply(as_explorer(explorer), reward_model), "__doc__": algorithm.__doc__}
    return type(algorithm.__name__, (mixins[0], algorithm), members)
