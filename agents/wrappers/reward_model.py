"""Filling in hidden rewards, so that any agent can learn in a monitored env."""

import gymnasium as gym

from agents.core.batches import Action, Info, Observation, StepResult
from agents.core.env_spec import EnvSpec
from agents.core.layers import ask_for_states
from agents.core.rewards import PARTS, no_parts
from agents.core.run_log import Entry, RunLog
from agents.rewards.base import RewardModel
from agents.rewards.registry import as_reward_model
from agents.wrappers.base import PlugInWrapper, unrecorded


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
        self._reader = self.reward_model.attach(spec)
        self.run_log = RunLog(self._reader.spec)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        if not self.frozen:
            self.reward_model.follow_seed(seed)
        self._reader.reset_one(observation, info)
        return observation, info | no_parts()

    def step(self, action: Action) -> StepResult:
        observation, _, terminated, truncated, info = result = self.env.step(action)
        batch, parts = self._reader.step_one(action, result)
        batch.frozen = self.frozen
        self.reward_model.update(batch)
        (own,) = parts._replace(env=self.reward_model.filled_in(batch)).as_info()
        if not self.frozen:
            self.run_log.add(Entry(batch, own[:1] + own[1], None, None))
        return observation, float(own.sum()), terminated, truncated, info | {PARTS: own}
