"""The one reader, which turns the steps of n envs into a batch. A single env is n = 1."""

from collections.abc import Sequence
from itertools import chain
from types import NoneType

import numpy as np
from gymnasium.vector import AutoresetMode

from agents.core import success
from agents.core.batches import (
    Action,
    Info,
    Observation,
    Observations,
    StepResult,
    VectorStepResult,
    batch_of_one,
    is_finite,
    merged,
    own_batch,
    put,
    stack,
)
from agents.core.copies import OwnsArrays
from agents.core.env_spec import EnvSpec
from agents.core.layers import info_of_each
from agents.core.rewards import PARTS, ROUNDING, RewardParts, not_finite, stated_parts
from agents.core.transitions import Transitions

Infos = Sequence[Info] | Info  # one for each env, or Gymnasium's dict of arrays
_MONITOR_KEYS = "reward_observed", "proxy_reward", "monitor_reward", "ended_by_monitor"


class StepReader(OwnsArrays):
    """With `must_split`, a reward whose parts do not add up is an error."""

    def __init__(self, spec: EnvSpec, slots: np.ndarray, must_split: bool = False) -> None:
        self.spec = spec
        self.slots = slots
        self._must_split = must_split and spec.is_monitored
        if self._must_split:
            spec.reward_change.require_readable()
        self._keys = {PARTS, "reward_observed", *success.INFO_KEYS}
        self._keys |= {"action_mask"} if spec.n_actions else set()
        self._keys |= {"state"} if spec.states_from in ("info", "either") else set()
        self._keys |= set(_MONITOR_KEYS) if spec.reward_change.are_stated else set()
        self._keys |= {"lives"} if spec.has_lives else set()
        self._all = _constant(True, len(slots))
        self._none = _constant(False, len(slots))
        self._zeros = _constant(0.0, len(slots))
        self.observations: Observations = None
        self.states: np.ndarray | None = None
        self.first = self._all
        self.allowed: np.ndarray | None = None
        self.lost_lives = self._none  # the latest step's terminations that left the game running
        self.is_resetting = self._none  # in a vector env that resets on the next step

    def reset(
        self, observations: Observations, infos: Infos, mask: np.ndarray | None = None
    ) -> None:
        """With a mask, only those envs have been reset, and the other rows mean nothing."""
        columns = self._columns(infos)
        fresh = self._read(observations, infos, columns, mask)
        allowed = columns.get("action_mask")
        if mask is not None and self.observations is not None:
            fresh = merged((self.observations, self.states), fresh, mask)
            allowed = None if allowed is None else merged(self.allowed, allowed, mask)
        self.observations, self.states = fresh
        self.allowed = allowed
        self.first = self._all if mask is None else self.first | mask
        self.is_resetting = self._none if mask is None else self.is_resetting & ~mask

    def step(
        self,
        actions: np.ndarray,
        reached: Observations,
        rewards: np.ndarray,
        terminated: np.ndarray,
        truncated: np.ndarray,
        infos: Infos,
    ) -> tuple[Transitions, RewardParts]:
        """`reached` holds the last observation of each env whose episode has ended."""
        spec, columns = self.spec, self._columns(infos)
        reached, next_states = self._read(reached, infos, columns, None)
        parts, observed = self._split(np.asarray(rewards, float), columns)
        seen = parts.env if observed is self._all else parts.env * observed
        by_monitor = columns.get("ended_by_monitor", self._none)
        successes = self.lost_lives = self._none
        if np.count_nonzero(ended := terminated | truncated):
            final = terminated & ~by_monitor
            if spec.has_lives:
                is_over = np.asarray(columns.get("_episode", False)) | truncated
                self.lost_lives = terminated & ~is_over & (columns.get("lives", 1) > 0)
            # The env's word on success would tell of a reward that was hidden.
            successes = observed & success.is_success(
                columns, ended, final, seen, spec.success_threshold
            )
        batch = Transitions.from_arrays(
            slots=self.slots,
            observations=self.observations,
            states=self.states,
            actions=spec.actions.read(actions),
            rewards=seen,
            observed=observed,
            monitor_rewards=parts.monitor,
            next_observations=reached,
            next_states=next_states,
            terminated=terminated,
            truncated=truncated,
            first=self.first,
            ended_by_monitor=by_monitor,
            successes=successes,
        )
        self.observations = reached
        self.states = next_states
        self.first = self._none
        self.allowed = columns.get("action_mask")
        return batch, parts

    def reset_one(self, observation: Observation, info: Info) -> None:
        self.reset(batch_of_one(self.spec.shown_space, observation), [info])

    def step_one(self, action: Action, result: StepResult) -> tuple[Transitions, RewardParts]:
        observation, reward, terminated, truncated, info = result
        return self.step(
            np.array([action]),
            batch_of_one(self.spec.shown_space, observation),
            np.array([reward], float),
            self._all if terminated else self._none,
            self._all if truncated else self._none,
            [info],
        )

    def step_vector(
        self, actions: np.ndarray, result: VectorStepResult, mode: AutoresetMode
    ) -> tuple[Transitions, RewardParts, np.ndarray]:
        """Also which envs really took a step. The batch has a row for those that only reset too."""
        observations, rewards, terminated, truncated, infos = result
        ended, stepped = terminated | truncated, ~self.is_resetting
        reached, last_infos = observations, infos
        has_reset = mode is AutoresetMode.SAME_STEP and ended.any()
        if has_reset:
            reached = own_batch(self.spec.shown_space, observations)
            for env in np.flatnonzero(ended).tolist():
                put(reached, env, infos["final_obs"][env])
            last_infos = with_final_infos(infos, ended)
        batch, parts = self.step(
            actions, reached, rewards, terminated.copy(), truncated.copy(), last_infos
        )
        if has_reset:
            self.reset(observations, infos, ended)
        elif mode is AutoresetMode.NEXT_STEP:
            self.first = self.is_resetting
            self.is_resetting = ended
        return batch, parts, stepped

    def _columns(self, infos: Infos) -> Info:
        if isinstance(infos, dict):
            return infos
        columns = {}
        for key in self._keys.intersection(chain(*infos)):
            values = [info.get(key) for info in infos]
            if NoneType in map(type, values):
                blank = np.zeros_like(next((one for one in values if one is not None), False))
                values = [blank if value is None else value for value in values]
            columns[key] = np.array(values)
        if self.spec.has_lives:  # a recorder of episodes reports at the end of a game
            columns["_episode"] = np.array(["episode" in info for info in infos])
        return columns

    def _read(
        self, observations: Observations, infos: Infos, columns: Info, mask: np.ndarray | None
    ) -> tuple[Observations, np.ndarray | None]:
        spec = self.spec
        observations = own_batch(spec.shown_space, observations)
        states = spec.states(observations, columns, mask)
        if not spec.shows_pictures:
            return observations, states
        assert states is not None
        envs = (
            np.arange(len(states))
            if mask is None
            else np.where(mask, np.arange(len(mask)), mask.argmax())
        )
        each = info_of_each(infos, len(states)) if isinstance(infos, dict) else infos
        return stack([spec.picture(states.item(env), each[env]) for env in envs.tolist()]), states

    def _split(self, rewards: np.ndarray, columns: Info) -> tuple[RewardParts, np.ndarray]:
        change = self.spec.reward_change
        stated = stated_parts(columns)
        if "reward_observed" not in columns:
            if not is_finite(rewards):
                raise not_finite(rewards)
            if stated is None:
                return RewardParts(rewards, self._zeros, self._zeros), self._all
            bonus = change.scale * stated.bonus
            return RewardParts(rewards - bonus, self._zeros, bonus), self._all
        assert stated is not None
        if change[:2] != (1, 0):
            stated = RewardParts(
                change.scale * stated.env + change.shift, *(change.scale * np.array(stated[1:]))
            )
        observed = np.asarray(columns["reward_observed"], bool)
        if not is_finite(stated.env):
            raise not_finite(stated.env)
        if self._must_split:
            error = np.abs(rewards - stated.total)  # NaN where a hidden reward is paid as NaN
            if (
                error[~self.is_resetting]
                > ROUNDING * np.abs(stated).sum(axis=0)[~self.is_resetting]
            ).any():
                raise change.mismatch()
        return stated, observed


def _constant(value: float, size: int) -> np.ndarray:
    """Shared by many batches, so none may write to it."""
    array = np.full(size, value)
    array.flags.writeable = False
    return array


def with_final_infos(infos: Info, ended: np.ndarray) -> Info:
    """The infos of the steps themselves, where Gymnasium has put those of the resets."""
    combined = dict(infos)
    for key, values in infos["final_info"].items():
        if isinstance(values, np.ndarray):
            combined[key] = merged(infos[key], values, ended) if key in infos else values
    return combined
