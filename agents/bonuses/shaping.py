"""Adding a bonus to the rewards of some envs: the rule that all three wrappers share."""

from collections.abc import Sequence
from typing import Any

from agents.bonuses.base import Bonus, require_bonus
from agents.core import checks
from agents.core.env_spec import EnvSpec
from agents.core.plugin import Transition


class Shaper:
    def __init__(
        self, bonus: Bonus, spec: EnvSpec, n_envs: int, scale: float, extrinsic_weight: float
    ) -> None:
        self.bonus = require_bonus(bonus)
        self._scale = checks.number("scale", scale)
        self._extrinsic_weight = checks.number("extrinsic_weight", extrinsic_weight)
        self.trackers = bonus.attach(spec, n_envs)
        self._has_started = [False] * n_envs

    def reset(
        self, env: int, observation: Any, info: dict[str, Any], new_run: bool = False
    ) -> None:
        # The first reset keeps the history, which may have been loaded in order to resume.
        if new_run and self._has_started[env]:
            self.bonus.restart(self.trackers[env].slot)
        self._has_started[env] = True
        self.trackers[env].reset(observation, info)
        info.setdefault("extrinsic_reward", 0.0)
        info.setdefault("bonus", 0.0)

    def shape(
        self,
        transitions: Sequence[Transition],
        rewards: Sequence[float],
        infos: Sequence[dict[str, Any]],
        frozen: bool,
    ) -> list[float]:
        """The shaped rewards. Each info gains `extrinsic_reward` and `bonus`."""
        shaped = []
        bonuses = self.bonus(transitions, frozen)
        for step, reward, info, bonus in zip(transitions, rewards, infos, bonuses, strict=True):
            inner_bonus = info["bonus"] if "extrinsic_reward" in info else 0.0
            if reward != reward:  # hidden, under unobserved="nan"
                reward = step.monitor_reward + inner_bonus
            extrinsic = float(reward) - inner_bonus
            info["extrinsic_reward"] = extrinsic
            info["bonus"] = inner_bonus + self._scale * bonus
            shaped.append(self._extrinsic_weight * extrinsic + info["bonus"])
        return shaped
