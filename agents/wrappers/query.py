"""Deciding which rewards to query, on a single env or a vector env."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from agents.core import seeds
from agents.core.batches import (
    Action,
    Info,
    Observation,
    Observations,
    StepResult,
    VectorStepResult,
    rows_of,
)
from agents.core.env_spec import EnvSpec
from agents.core.layers import attribute, autoreset_mode, vector_attribute, with_entries
from agents.core.rewards import PARTS
from agents.io.storage import PathLike
from agents.plugin import SignatureOfInit
from agents.rewards.base import RewardModel
from agents.rewards.labels.asking import Asking
from agents.rewards.labels.buyer import Buyer, Judge
from agents.wrappers.base import PlugInWrapper, unrecorded

_ENV_PART = np.array([1.0, 0, 0])


class QueryWrapper(PlugInWrapper):
    """Queries the rewards of a few steps, and estimates the rest.

    The agent sees the env's own spaces and a reward at every step, and is not charged for a query.
    Repeated labels of a step are averaged, and a judge that proves deterministic is not asked
    twice. `info` holds `labelled`, which says whether this step was labelled just now; `labels`,
    the total so far; and `env_reward`, the true reward, for scoring alone.

    Args:
        env: An `AskMonitor`, which is asked before the step; or with a judge, any env. It may be a
            Gymnasium vector env of those.
        share: The most of its steps so far that are ever queried. With no budget either, 0.02.
        budget: The most queries in all, by every wrapper, process and run that shares `path` or
            the reward model. With no share, half are made within 20 times as many steps, and the
            rest ever more slowly.
        judge: Called as `judge(observation, action, next_observation)` after the step, in place of
            the env's reward.
        reward_model: As for `RewardModelWrapper`; by default a `NetworkRewardModel` whose
            `unseen_value` is 0.
        path: A file that records each query and label at once. All the labels in it are used.
        task_name: What the file calls the task; by default the env's id and arguments. A file of
            another task is refused.
        judge_name: Likewise for the judge; by default its function's or class's name.
        choice: "worth"; or for comparison, "random" or "even".
        seed: Fixes its choices, and its model if that has none. By default, the run's.
        frozen: While this attribute is true, it makes no query and learns nothing.

    Example:
        >>> env = agents.QueryWrapper(monitored_mdp.AskMonitor(gym.make("Pendulum-v1")), share=0.1)
        >>> _ = env.reset(seed=0)
        >>> 0 < [env.step([0.0])[4]["labels"] for _ in range(100)][-1] <= 10
        True
    """

    __signature__ = SignatureOfInit()
    replaces_monitored_reward = True
    # What the monitor declares is not true of this env.
    factors = action_parts = n_states = tables = None

    def __new__(cls, env: gym.Env | VectorEnv | None = None, *arguments: Any, **named: Any) -> Any:
        return (
            VectorQueryWrapper(env, *arguments, **named)
            if isinstance(env, VectorEnv)
            else super().__new__(cls)
        )

    def __init__(
        self,
        env: gym.Env,
        share: float | None = None,
        *,
        budget: int | None = None,
        judge: Judge | None = None,
        reward_model: RewardModel | str | None = None,
        path: PathLike | None = None,
        task_name: str | None = None,
        judge_name: str | None = None,
        choice: str = "worth",
        seed: int | None = None,
        frozen: bool = False,
    ) -> None:
        self._asking = Asking(EnvSpec.of(env), partial(attribute, env), judge is not None)
        settings = {
            "share": share,
            "budget": budget,
            "judge": judge,
            "reward_model": unrecorded(reward_model),
            "path": path,
            "task_name": task_name,
            "judge_name": judge_name,
            "choice": choice,
            "seed": seed,
        }
        super().__init__(env, frozen, **settings)
        self._buyer = Buyer(env, self._asking.own_spec, **settings)
        self.observation_space = self._asking.own_spec.observation_space
        self.action_space = self._asking.own_spec.action_space
        self.reward_model = self._buyer.reward_model
        self.run_log = self._buyer.log
        self.plug_ins = [self.reward_model, self._buyer.book]
        if env.has_wrapper_attr("action_masks") and judge is None:
            self.action_masks = self._own_action_masks

    def _own_action_masks(self) -> np.ndarray:
        return self._asking.own_mask(attribute(self.env, "action_masks")())

    @property
    def labels(self) -> int:
        """How many its reward model has been given."""
        return self._buyer.book.labels

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        observation, info = self._asking.own_observation(observation), self._asking.own_info(info)
        self._buyer.begin(seed, self.frozen)
        self._buyer.reader.reset_one(observation, info)
        return observation, info | {
            "labelled": False,
            "labels": self.labels,
            "env_reward": 0.0,
            PARTS: np.zeros(3),
        }

    def step(self, action: Action) -> StepResult:
        stepped, asked, given = np.ones(1, bool), np.zeros(1, bool), action
        if self._asking.has_monitor:
            asked = asked if self.frozen else self._buyer.asks(np.array([action]), stepped)
            given = rows_of(self._asking.with_asks(np.array([action]), asked))[0]
        observation, reward, terminated, truncated, info = self.env.step(given)
        observation, own = self._asking.own_observation(observation), self._asking.own_info(info)
        batch, _ = self._buyer.reader.step_one(
            action, (observation, 0.0, terminated, truncated, own)
        )
        batch = self._asking.with_shown_rewards(batch, info, asked).replace(frozen=self.frozen)
        (paid,), (labelled,) = (one.tolist() for one in self._buyer.rewards(batch, asked, stepped))
        own |= {"labelled": labelled, "labels": self.labels, PARTS: np.array([paid, 0, 0])}
        return (
            observation,
            paid,
            terminated,
            truncated,
            own if self._asking.has_monitor else own | {"env_reward": float(reward)},
        )


class VectorQueryWrapper(VectorWrapper):
    """What `QueryWrapper` makes of a vector env, in any autoreset mode."""

    states_reward_parts = replaces_monitored_reward = True
    factors = action_parts = n_states = None

    def __init__(
        self, env: VectorEnv, share: float | None = None, *, frozen: bool = False, **settings: Any
    ) -> None:
        super().__init__(env)
        self._asking = Asking(
            EnvSpec.of_vector(env),
            partial(vector_attribute, env),
            settings.get("judge") is not None,
        )
        self._buyer = Buyer(env, spec := self._asking.own_spec, share, **settings)
        self.single_observation_space = spec.observation_space
        self.single_action_space = spec.action_space
        self.observation_space = batch_space(spec.observation_space, env.num_envs)
        self.action_space = batch_space(spec.action_space, env.num_envs)
        self.reward_model = self._buyer.reward_model
        self.run_log = self._buyer.log
        self.plug_ins = [self.reward_model, self._buyer.book]
        self.frozen = frozen
        self._mode = autoreset_mode(env)

    @property
    def labels(self) -> int:
        return self._buyer.book.labels

    def reset(
        self, *, seed: int | list[int] | None = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        mask = np.array((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        self._buyer.begin(seeds.of_reset(seed), self.frozen)
        return self.after_reset(*self.env.reset(seed=seed, options=options), mask)  # type: ignore[arg-type]

    def after_reset(
        self, observations: Observations, infos: Info, mask: np.ndarray
    ) -> tuple[Observations, Info]:
        observations, infos = (
            self._asking.own_observation(observations),
            self._asking.own_info(infos),
        )
        self._buyer.reader.reset(observations, infos, mask)
        return observations, infos

    def step(self, actions: np.ndarray) -> VectorStepResult:
        asked, given = np.zeros(self.num_envs, bool), actions
        if self._asking.has_monitor:
            asked = (
                asked
                if self.frozen
                else self._buyer.asks(actions, ~self._buyer.reader.is_resetting)
            )
            given = self._asking.with_asks(actions, asked)
        observations, rewards, terminated, truncated, infos = self.env.step(given)
        observations, own = self._asking.own_observation(observations), self._asking.own_info(infos)
        result = observations, np.zeros(self.num_envs), terminated, truncated, own
        batch, _, stepped = self._buyer.reader.step_vector(actions, result, self._mode)
        batch = self._asking.with_shown_rewards(batch, infos, asked).replace(frozen=self.frozen)
        paid, labelled = self._buyer.rewards(batch, asked, stepped)
        entries = {
            "labelled": labelled,
            "labels": np.full(self.num_envs, self.labels),
            PARTS: paid[:, None] * _ENV_PART,
        }
        entries |= {} if self._asking.has_monitor else {"env_reward": rewards}
        return (
            observations,
            paid,
            terminated,
            truncated,
            with_entries(own, entries, terminated | truncated),
        )
