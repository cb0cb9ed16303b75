"""Adding a bonus to the rewards of some envs: the rule that all three wrappers share."""

from typing import Any

import numpy as np

from agents.bonuses.base import as_bonus, scale_of
from agents.core import checks
from agents.core.env_spec import EnvSpec
from agents.core.rewards import PARTS, no_parts
from agents.core.transitions import Transition


class Shaper:
    def __init__(
        self, bonus: Any, spec: EnvSpec, n_envs: int, scale: float | None, extrinsic_weight: float
    ) -> None:
        self.bonus = as_bonus(bonus)
        self._scale = scale_of(self.bonus, scale)
        self._weight = checks.number("extrinsic_weight", extrinsic_weight)
        self.trackers = self.bonus.attach(spec, n_envs)
        self._has_started = [False] * n_envs

    def begin(self, env: int, new_run: bool) -> None:
        # The first reset keeps the history, which may have been loaded in order to resume.
        if new_run and self._has_started[env]:
            self.bonus.restart(self.trackers[env].slot)
        self._has_started[env] = True

    def reset(
        self, env: int, observation: Any, info: dict[str, Any], new_run: bool = False
    ) -> None:
        self.begin(env, new_run)
        self.trackers[env].reset(observation, info)
        info |= {"extrinsic_reward": 0.0, "bonus": 0.0} | no_parts()

    def shape(self, reward: Any, parts: Any, bonus: Any) -> tuple[Any, dict[str, Any]]:
        """The shaped reward and its entries for `info`, of one step or of arrays of steps.

        `parts` are those of `reward`, which must not be NaN.
        """
        of_env, of_monitor, inner_bonus = parts[0], parts[1], parts[2]  # unpacking an array is slow
        extrinsic, bonus = reward - inner_bonus, inner_bonus + self._scale * bonus
        restated = np.array([self._weight * of_env, self._weight * of_monitor, bonus]).T
        entries = {"extrinsic_reward": extrinsic, "bonus": bonus, PARTS: restated}
        return self._weight * extrinsic + bonus, entries

    def shape_each(
        self, steps: list[Transition], rewards: list[float], infos: Any, frozen: bool
    ) -> list[float]:
        """For a step of every env, which its tracker has read. Each info gains its entries."""
        shaped = []
        bonuses = self.bonus(steps, frozen).tolist()
        for tracker, reward, info, bonus in zip(
            self.trackers, rewards, infos, bonuses, strict=True
        ):
            of_env, _, of_monitor, inner_bonus = tracker.feedback
            if reward != reward:  # hidden, under unobserved="nan"
                reward = of_env + of_monitor + inner_bonus
            reward, entries = self.shape(reward, (of_env, of_monitor, inner_bonus), bonus)
            info |= entries
            shaped.append(reward)
        return shaped

    def relabelled(self, rewards: Any, infos: Any, is_stacked: bool) -> Any:
        """What a goal env's `compute_reward` returned, with the bonus that each step was paid."""
        if is_stacked:  # the inner one's share of the bonus is no longer known
            raise ValueError("rewards for other goals can hold one bonus, but here are two")
        each = [infos] if isinstance(infos, dict) else list(infos)
        if not all(PARTS in info for info in each):
            raise ValueError(
                "rewards for other goals would lack the bonus, because the steps' infos were not "
                'kept. For HerReplayBuffer, pass replay_buffer_kwargs={"copy_info_dict": True}.'
            )
        return self._weight * rewards + np.reshape(
            [info[PARTS][2] for info in each], np.shape(rewards)
        )
