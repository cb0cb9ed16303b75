"""A bonus on a single env."""

from typing import Any

import gymnasium as gym

from agents.bonuses.base import Bonus
from agents.bonuses.shaping import Shaper
from agents.core.env_spec import EnvSpec
from agents.core.wrapper import PlugInWrapper, unrecorded


class BonusWrapper(PlugInWrapper):
    """Returns `extrinsic_weight * reward + scale * bonus`, which is always finite.

    `info` holds the parts, as `extrinsic_reward` and `bonus`. A later reset with a seed or options
    starts a new history.

    Args:
        env: Any env that the bonus suits.
        bonus: A `Bonus`, or its name. "smtw" picks the shipped weights for the env.
        scale: The factor on the bonus; by default its `usual_scale`.
        extrinsic_weight: The factor on the env's reward.
        frozen: While this attribute is true, the bonus learns nothing from this env.

    Example:
        >>> env = agents.BonusWrapper(gym.make("MonMDP/Empty-Full-v0"), "count", scale=0.1)
        >>> _ = env.reset()
        >>> env.step(0)[4]["bonus"]
        0.1
    """

    def __init__(
        self,
        env: gym.Env,
        bonus: Bonus | str,
        scale: float | None = None,
        *,
        extrinsic_weight: float = 1.0,
        frozen: bool = False,
    ) -> None:
        spec, bonus = EnvSpec.of(env), unrecorded(bonus)
        super().__init__(env, frozen, bonus=bonus, scale=scale, extrinsic_weight=extrinsic_weight)
        self._shaper = Shaper(bonus, spec, 1, scale, extrinsic_weight)
        self.bonus = self._shaper.bonus
        self.plug_ins = [self.bonus]
        if env.has_wrapper_attr("compute_reward"):
            self.compute_reward = self._reward_for_other_goals

    def _reward_for_other_goals(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        rewards = self.env.get_wrapper_attr("compute_reward")(achieved_goal, desired_goal, info)
        return self._shaper.relabelled(rewards, info, self.env.has_wrapper_attr("export_plug_ins"))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._find_outer_wrappers()
        observation, info = self.env.reset(seed=seed, options=options)
        info = dict(info)
        self._shaper.reset(0, observation, info, new_run=seed is not None or bool(options))
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        info = dict(info)
        step = self._shaper.trackers[0].step(
            action, observation, reward, terminated, truncated, info
        )
        (shaped,) = self._shaper.shape_each([step], [float(reward)], [info], self.frozen)
        return observation, shaped, terminated, truncated, info
