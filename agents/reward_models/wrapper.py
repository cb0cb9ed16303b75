"""Filling in hidden rewards, so that any agent can learn in a monitored env."""

from typing import Any

import gymnasium as gym

from agents.core.env_spec import EnvSpec, read_feedback
from agents.core.wrapper import PlugInWrapper
from agents.reward_models.base import RewardModel, choose_reward_model


class RewardModelWrapper(PlugInWrapper):
    """Returns the model's estimate of the env's reward, plus the monitor's reward.

    The default model is a table where states are discrete, and a network otherwise. While
    `frozen`, the model learns nothing from this env.
    """

    def __init__(
        self, env: gym.Env, reward_model: RewardModel | None = None, *, frozen: bool = False
    ) -> None:
        super().__init__(env, frozen, reward_model=reward_model)
        spec = EnvSpec.of(env)
        self.reward_model = choose_reward_model(reward_model, spec)
        self.plug_ins = [self.reward_model]
        (self._tracker,) = self.reward_model.attach(spec)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._tracker.reset(observation, info)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        step = self._tracker.step(action, observation, reward, terminated, truncated, info)
        reward = filled_in(self.reward_model, step, reward, info, self.frozen)
        return observation, reward, terminated, truncated, info


def filled_in(
    model: RewardModel, step: Any, reward: Any, info: dict[str, Any], frozen: bool
) -> float:
    """Let the model learn from a step, and return the reward for the agent."""
    if not frozen:
        model.update([step])
    return model.reward_for(step) + step.monitor_reward + read_feedback(reward, info).bonus
