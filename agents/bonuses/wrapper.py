"""A bonus on a single env."""

from typing import Any

import gymnasium as gym

from agents.bonuses.base import Bonus
from agents.bonuses.shaping import Shaper
from agents.core.env_spec import EnvSpec
from agents.core.wrapper import PlugInWrapper


class BonusWrapper(PlugInWrapper):
    """Returns `extrinsic_weight * reward + scale * bonus`, which is always finite.

    `info` holds the parts, as `extrinsic_reward` and `bonus`. While `frozen`, the bonus learns
    nothing from this env. A later reset with a seed or options starts a new history.
    """

    def __init__(
        self,
        env: gym.Env,
        bonus: Bonus,
        scale: float = 1.0,
        *,
        extrinsic_weight: float = 1.0,
        frozen: bool = False,
    ) -> None:
        super().__init__(env, frozen, bonus=bonus, scale=scale, extrinsic_weight=extrinsic_weight)
        self._shaper = Shaper(bonus, EnvSpec.of(env), 1, scale, extrinsic_weight)
        self.bonus, self.plug_ins = bonus, [bonus]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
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
        (shaped,) = self._shaper.shape([step], [float(reward)], [info], self.frozen)
        return observation, shaped, terminated, truncated, info
