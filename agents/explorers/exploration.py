"""An explorer and a reward model at work on some envs: what the wrapper and SB3 glue share."""

from typing import Any, NamedTuple

import numpy as np

from agents.core.env_spec import EnvSpec
from agents.core.rewards import nan_reward_error
from agents.core.tracker import Tracker
from agents.core.transitions import Transition, Transitions
from agents.explorers.base import Explorer
from agents.reward_models.base import RewardModel
from agents.reward_models.registry import as_reward_model
from agents.reward_models.wrapper import filled_parts


class Observed(NamedTuple):
    steps: Transitions
    parts: np.ndarray  # of each reward: the env's as filled in, the monitor's, and any bonus
    arrived: Any  # whether each step reached the explorer's goal


class Exploration:
    def __init__(self, explorer: Explorer, reward_model: Any, spec: EnvSpec, n_envs: int) -> None:
        self.explorer = explorer
        self.reward_model: RewardModel | None = None
        if spec.is_monitored or reward_model is not None:
            self.reward_model = as_reward_model(reward_model, spec)
            spec = explorer.adapt(self.reward_model.adapt(spec))
            self.reward_model.attach(spec)
        self.trackers = [
            Tracker(given.spec, given.slot, must_split=self.reward_model is not None)
            for given in explorer.attach(spec, n_envs)
        ]
        self.is_led = [False] * n_envs  # by the explorer, at the latest choice
        self.spec = self.trackers[0].spec

    @property
    def plug_ins(self) -> list[Any]:
        return [self.explorer] if self.reward_model is None else [self.explorer, self.reward_model]

    def choose(self, asked: Any = None) -> list[Any]:
        """For each env, an action as the env takes it; or None, as for any that is not `asked`."""
        envs = range(len(self.trackers)) if asked is None else np.flatnonzero(asked).tolist()
        answers = list(self.explorer.act([self.trackers[env] for env in envs])) if envs else []
        if len(answers) != len(envs):
            raise ValueError(
                f"{type(self.explorer).__name__}.act must return an action or None for each of "
                f"{len(envs)} envs, not {answers}"
            )
        chosen, first = [None] * len(self.trackers), self.spec.first_action
        for env, answer in zip(envs, answers, strict=True):
            chosen[env] = answer + first if answer is not None and first else answer
        self.is_led = [action is not None for action in chosen]
        return chosen

    def observe(self, steps: list[Transition], rewards: Any, frozen: bool = False) -> Observed:
        """Take in a step of every env, which its tracker has read."""
        if self.reward_model is None and np.isnan(rewards).any():
            raise nan_reward_error()
        batch, arrived = Transitions(steps), [False] * len(steps)
        if not frozen:
            arrived = list(self.explorer.update(batch))
            self.explorer.gather(batch)
            if self.reward_model is not None:
                self.reward_model.update(batch)
        return Observed(batch, filled_parts(self.reward_model, batch, self.trackers), arrived)
