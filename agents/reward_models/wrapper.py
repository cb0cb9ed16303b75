"""Filling in hidden rewards, so that any agent can learn in a monitored env."""

from typing import Any

import gymnasium as gym
import numpy as np

from agents.core.env_spec import EnvSpec
from agents.core.layers import ask_for_states
from agents.core.rewards import PARTS, no_parts
from agents.core.tracker import Tracker
from agents.core.transitions import Transitions
from agents.core.wrapper import PlugInWrapper, unrecorded
from agents.reward_models.base import RewardModel
from agents.reward_models.registry import as_reward_model


class RewardModelWrapper(PlugInWrapper):
    """Returns the model's estimate of the env's reward, plus the monitor's reward.

    Args:
        env: A monitored env.
        reward_model: A `RewardModel` or its name. By default a table where states are discrete,
            and otherwise a network.
        frozen: While this attribute is true, the model learns nothing from this env.

    Example:
        >>> env = agents.RewardModelWrapper(monitored_mdp.from_map("X", "Ask"))
        >>> _ = env.reset()
        >>> [env.step(asks)[1] for asks in (1, 0)]
        [-10.2, -10.0]
    """

    def __init__(
        self, env: gym.Env, reward_model: RewardModel | str | None = None, *, frozen: bool = False
    ) -> None:
        spec, reward_model = EnvSpec.of(env), unrecorded(reward_model)
        super().__init__(env, frozen, reward_model=reward_model)
        self.reward_model = as_reward_model(reward_model, spec)
        ask_for_states(env)
        self.plug_ins = [self.reward_model]
        (self._tracker,) = self.reward_model.attach(spec)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._find_outer_wrappers()
        observation, info = self.env.reset(seed=seed, options=options)
        self._tracker.reset(observation, info)
        return observation, info | no_parts()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        step = self._tracker.step(action, observation, reward, terminated, truncated, info)
        batch = Transitions([step])
        if not self.frozen:
            self.reward_model.update(batch)
        (parts,) = filled_parts(self.reward_model, batch, [self._tracker])
        return observation, float(parts.sum()), terminated, truncated, info | {PARTS: parts}


def filled_parts(model: RewardModel | None, batch: Transitions, trackers: list[Tracker]) -> Any:
    """For each env's latest step, the env's reward as filled in, the monitor's, and the bonus."""
    parts = np.array([(t.feedback.env_reward, *t.feedback[2:]) for t in trackers])
    if model is not None:
        parts[:, 0] = model.filled_in(batch)
    return parts
