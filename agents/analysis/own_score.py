"""An env's own score, beneath the wrappers that only help a learner.

Those clip or normalise the reward, or end an episode at each lost life. An episode recorder, such
as SB3's Monitor, also marks where the env's own score is, as it does for SB3's `evaluate_policy`.
"""

from typing import Any

import gymnasium as gym

from agents.core.batches import Action, StepResult
from agents.core.layers import layers

# By name, as those of Stable-Baselines3 are also copied into other libraries.
_MARKERS = {
    "ClipReward",
    "ClipRewardEnv",
    "EpisodicLifeEnv",
    "NormalizeReward",
    "RecordEpisodeStatistics",
    "Monitor",
}


class OwnScore(gym.Wrapper):
    """Sums the rewards that pass through it, and notes when the env really starts again."""

    keeps_task = True

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.resets = 0
        self.has_ended = False
        self._reward = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self.resets += 1
        self.has_ended = False
        self._reward = 0.0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Action) -> StepResult:
        result = self.env.step(action)
        self._reward += float(result[1])
        self.has_ended = bool(result[2] or result[3])
        return result

    def take_reward(self) -> float:
        """The rewards since the last call, which a wrapper that skips frames makes several."""
        reward, self._reward = self._reward, 0.0
        return reward


def insert_own_score(env: gym.Env) -> OwnScore | None:
    """Put an `OwnScore` beneath the innermost marker, in an env that is ours to change."""
    markers = [layer for layer in layers(env) if type(layer).__name__ in _MARKERS]
    if not markers:
        return None
    markers[-1].env = OwnScore(markers[-1].env)
    return markers[-1].env
