"""`with_explorer`: any Stable-Baselines3 algorithm, with an explorer."""

from typing import TypeVar

from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from agents.bonuses.guides import Guide
from agents.core import checks
from agents.explore.explorers.base import Explorer
from agents.explore.explorers.registry import as_explorer
from agents.explore.settings import GivenSettings, as_settings
from agents.rewards.base import RewardModel
from agents.sb3.exploring import Exploring, Supply
from agents.sb3.off_policy import OffPolicy
from agents.sb3.on_policy import OnPolicy

A = TypeVar("A")


def with_explorer(
    algorithm: type[A],
    explorer: Explorer | Guide | str = "auto",
    reward_model: RewardModel | str | None = None,
    *,
    imitation: bool = True,
    explorer_share: float | None = None,
    settings: GivenSettings = None,
) -> type[A]:
    """A subclass of an algorithm, which explores with `explorer`. Its policy then acts alone.

    Each episode has one actor: the learner, the explorer or a teacher. The others get few steps
    while the learner improves, and up to half while it does not. All steps are taken in the
    algorithm's own loop, and count as timesteps. An off-policy algorithm learns from all of them,
    and an on-policy one from its own. A teacher is imitated while its episodes beat the learner's.

    The class's first model gets the very plug-ins given here, and each later one a fresh copy.
    `model.save(path, exclude=["exploration"])` writes a plain file, without what they have learned.

    Args:
        algorithm: The class of an on-policy or off-policy algorithm, such as PPO or DQN.
        explorer: An `Explorer`, a `Guide`, or the name of either.
        reward_model: As for `RewardModelWrapper`. A monitored env gets one by default.
        imitation: False switches the teachers off.
        explorer_share: A fixed share of all steps for the explorer and the teachers.
        settings: An `ExplorationSettings`, or a dict of changes to the defaults.

    Example:
        >>> from stable_baselines3 import PPO
        >>> model = agents.sb3.with_explorer(PPO)("MlpPolicy", "MountainCar-v0", n_steps=64)
        >>> model.learn(256).explorer_steps > 0
        True
    """
    kinds = {OffPolicyAlgorithm: OffPolicy, OnPolicyAlgorithm: OnPolicy}
    is_class = isinstance(algorithm, type)
    mixins = [mixin for base, mixin in kinds.items() if is_class and issubclass(algorithm, base)]
    if not mixins or issubclass(algorithm, Exploring):
        raise TypeError(
            "with_explorer needs the class of an on-policy or off-policy algorithm that has no "
            f"explorer yet, such as PPO or DQN, not {algorithm!r}"
        )
    if any(base.__module__.partition(".")[0] == "sbx" for base in algorithm.__mro__):
        raise TypeError(
            f"with_explorer teaches torch policies, and sbx's {algorithm.__name__} is written in "
            "JAX. Put its env in ExploreWrapper instead."
        )
    members = {
        "supply": Supply(as_explorer(explorer), reward_model),
        "imitates": checks.flag("imitation", imitation),
        "exploration_settings": as_settings(settings, explorer_share),
        "__doc__": algorithm.__doc__,
    }
    return type(algorithm.__name__, (mixins[0], algorithm), members)
