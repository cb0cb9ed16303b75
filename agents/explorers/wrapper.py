"""An explorer for any agent, on-policy ones included."""

import math
from typing import Any

import gymnasium as gym

from agents.core import checks
from agents.core.env_spec import EnvSpec
from agents.core.wrapper import PlugInWrapper
from agents.explorers.base import Explorer, no_reward_model_error
from agents.explorers.guided import as_explorer
from agents.reward_models.base import RewardModel, choose_reward_model
from agents.reward_models.wrapper import filled_in
from agents.smtw.bonus import SmtWBonus


class ExploreWrapper(PlugInWrapper):
    """Lets an explorer play the start of each episode, inside `reset`. No action is overridden.

    The explorer hands over on reaching its goal, when it has nothing left to explore, or after
    `max_steps`. In a monitored env the agent's reward is filled in, as by `RewardModelWrapper`.
    `info` holds `explorer_steps`, the total so far, and `beta`. While `frozen`, the explorer does
    not play and nothing is learned.

    Args:
        seed: Fixes the explorer, and the first reset if that is given no seed.
    """

    def __init__(
        self,
        env: gym.Env,
        explorer: Explorer | SmtWBonus,
        seed: int = 0,
        *,
        max_steps: int = 500,
        reward_model: RewardModel | None = None,
        frozen: bool = False,
    ) -> None:
        super().__init__(
            env,
            frozen,
            explorer=explorer,
            seed=seed,
            max_steps=max_steps,
            reward_model=reward_model,
        )
        self._spec = spec = EnvSpec.of(env)
        spec.require_discrete_actions("ExploreWrapper")
        self._max_steps = checks.whole("max_steps", max_steps)
        self.explorer = as_explorer(explorer)
        self.explorer.seed = checks.whole("seed", seed)
        (self._tracker,) = self.explorer.attach(spec)
        self._first_seed: int | None = int(seed) + self._tracker.slot
        self.plug_ins = [self.explorer]
        self.reward_model = None
        if spec.is_monitored or reward_model is not None:
            self.reward_model = choose_reward_model(reward_model, spec)
            self.reward_model.attach(spec)
            self.plug_ins.append(self.reward_model)
        self.explorer_steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        seed, self._first_seed = self._first_seed if seed is None else seed, None
        observation, info = self._reset(seed, options)
        for _ in range(0 if self.frozen else self._max_steps):
            (index,) = self.explorer.act([self._tracker])
            if index is None:
                break
            self.explorer_steps += 1
            (observation, _, terminated, truncated, info), has_arrived = self._step(
                index + self._spec.first_action
            )
            if terminated or truncated:
                observation, info = self._reset(None, options)
            if has_arrived:
                break
        return observation, self._with_progress(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        (observation, reward, terminated, truncated, info), _ = self._step(action)
        return observation, reward, terminated, truncated, self._with_progress(info)

    def _reset(
        self, seed: int | None, options: dict[str, Any] | None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._tracker.reset(observation, info)
        return observation, info

    def _step(self, action: Any) -> tuple[tuple[Any, float, bool, bool, dict[str, Any]], bool]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        step = self._tracker.step(action, observation, reward, terminated, truncated, info)
        has_arrived = not self.frozen and self.explorer.update([step])[0]
        if self.reward_model is not None:
            reward = filled_in(self.reward_model, step, reward, info, self.frozen)
        if math.isnan(reward):
            raise no_reward_model_error()
        return (observation, float(reward), terminated, truncated, info), has_arrived

    def _with_progress(self, info: dict[str, Any]) -> dict[str, Any]:
        return info | {"explorer_steps": self.explorer_steps, "beta": self.explorer.beta}
