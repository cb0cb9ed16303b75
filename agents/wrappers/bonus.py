"""A bonus on a single env."""

import gymnasium as gym
import numpy as np

from agents.bonuses.base import Bonus
from agents.bonuses.shaping import Shaper, add_entries, no_entries
from agents.core.batches import Action, Info, Observation, StepResult
from agents.core.env_spec import EnvSpec
from agents.wrappers.base import PlugInWrapper, unrecorded


class BonusWrapper(PlugInWrapper):
    """Returns `extrinsic_weight * reward + scale * bonus`, which is always finite.

    `info` holds the parts, as `extrinsic_reward` and `bonus`. A later reset with a seed or options
    starts a new history.

    Args:
        env: Any env that the bonus suits.
        bonus: A `Bonus`, or its name. "smtw" picks the shipped weights for the env.
        scale: The factor on the bonus; by default it is automatic.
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
        spec = EnvSpec.of(env)
        bonus = unrecorded(bonus)
        super().__init__(env, frozen, bonus=bonus, scale=scale, extrinsic_weight=extrinsic_weight)
        self._shaper = Shaper(bonus, spec, 1, scale, extrinsic_weight)
        self.bonus = self._shaper.bonus
        self.run_log = self._shaper.log
        self.plug_ins = [self.bonus]
        if env.has_wrapper_attr("compute_reward"):
            self.compute_reward = self._reward_for_other_goals

    def _reward_for_other_goals(
        self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Info
    ) -> np.ndarray:
        rewards = self.env.get_wrapper_attr("compute_reward")(achieved_goal, desired_goal, info)
        return self._shaper.relabelled(rewards, info, self.env.has_wrapper_attr("export_plug_ins"))

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._shaper.begin(np.ones(1, bool), is_new_run=seed is not None or bool(options))
        if not self.frozen:
            self.bonus.follow_seed(seed)
        self._shaper.reader.reset_one(observation, info)
        return observation, info | no_entries()

    def step(self, action: Action) -> StepResult:
        observation, reward, terminated, truncated, info = result = self.env.step(action)
        transitions, parts = self._shaper.reader.step_one(action, result)
        shaped, entries = self._shaper.shape(
            transitions, parts, np.array([reward], float), self.frozen
        )
        add_entries([info := dict(info)], entries)
        return observation, shaped.item(), terminated, truncated, info
