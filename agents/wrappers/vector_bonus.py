"""A bonus on a Gymnasium vector env."""

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from agents.bonuses.base import Bonus
from agents.bonuses.shaping import Shaper, no_entries
from agents.core import seeds
from agents.core.batches import Info, Observations, VectorStepResult
from agents.core.env_spec import EnvSpec
from agents.core.layers import autoreset_mode, with_entries, with_masks


class VectorBonusWrapper(VectorWrapper):
    """`BonusWrapper` for a vector env in any autoreset mode. All the envs share one bonus.

    Args:
        env: What `gym.make_vec` returns.
        bonus: A `Bonus`, or its name.
        scale: The factor on the bonus; by default it is automatic.
        extrinsic_weight: The factor on the env's reward.
        frozen: While this attribute is true, the bonus learns nothing from these envs.

    Example:
        >>> envs = agents.VectorBonusWrapper(gym.make_vec("MonMDP/Empty-Full-v0", 4), "count", 1)
        >>> _ = envs.reset()
        >>> envs.step(np.array([0, 0, 0, 1]))[1].round(2)
        array([1.  , 0.71, 0.58, 1.  ])
    """

    states_reward_parts = True

    def __init__(
        self,
        env: VectorEnv,
        bonus: Bonus | str,
        scale: float | None = None,
        *,
        extrinsic_weight: float = 1.0,
        frozen: bool = False,
    ) -> None:
        spec = EnvSpec.of_vector(env)
        super().__init__(env)
        self._shaper = Shaper(bonus, spec, env.num_envs, scale, extrinsic_weight)
        self.bonus = self._shaper.bonus
        self.run_log = self._shaper.log
        self.plug_ins = [self.bonus]
        self.frozen = frozen
        self._mode = autoreset_mode(env)

    def reset(
        self, *, seed: int | list[int] | None = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        others = dict(options or {})
        mask = np.array(others.pop("reset_mask", np.ones(self.num_envs, bool)))
        observations, infos = self.env.reset(seed=seed, options=options)  # type: ignore[arg-type]
        is_new_run = np.not_equal(seed, None) | bool(others)  # type: ignore[call-overload]
        self._shaper.begin(mask, is_new_run)
        if not self.frozen:
            self.bonus.follow_seed(seeds.of_reset(seed))
        return self.after_reset(observations, infos, mask)

    def after_reset(
        self, observations: Observations, infos: Info, mask: np.ndarray
    ) -> tuple[Observations, Info]:
        self._shaper.reader.reset(observations, infos, mask)
        nothing = {key: np.array([value] * self.num_envs) for key, value in no_entries().items()}
        return observations, infos | with_masks(nothing, mask)

    def step(self, actions: np.ndarray) -> VectorStepResult:
        observations, rewards, terminated, truncated, infos = result = self.env.step(actions)
        transitions, parts, stepped = self._shaper.reader.step_vector(actions, result, self._mode)
        shaped, entries = self._shaper.shape(transitions, parts, rewards, self.frozen, stepped)
        return (
            observations,
            shaped,
            terminated,
            truncated,
            with_entries(infos, entries, terminated | truncated),
        )
