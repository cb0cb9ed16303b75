"""Turning the steps of a Gymnasium vector env into transitions, without a loop over its envs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from agents.core.batches import own_batch, put, snapshot, stack, take
from agents.core.env_spec import EnvSpec
from agents.core.layers import info_of
from agents.core.rewards import ROUNDING, Ledger, ended_by_monitor, is_success, stated_parts
from agents.core.transitions import Transitions


class VectorTracker:
    def __init__(self, spec: EnvSpec, slots: np.ndarray, mode: AutoresetMode) -> None:
        self._spec, self._slots, self._mode = spec, slots, mode
        self._ledger, self._has_differed = Ledger(), False
        self._observations: Any = None
        self._states: Any = None
        self._first = self._everyone = np.ones(len(slots), bool)
        self._ended = self._nobody = np.zeros(len(slots), bool)

    def reset(self, observations: Any, infos: Mapping[str, Any], chosen: np.ndarray) -> None:
        if self._observations is None or chosen.all():
            self._observations, self._states = self._read(observations, infos, chosen)
        else:
            fresh = self._read(observations, infos, chosen)
            # Copies, because the last batch holds the old ones.
            self._observations, self._states = own = snapshot((self._observations, self._states))
            put(own, chosen, take(fresh, chosen))
        self._first, self._ended = self._first | chosen, self._ended & ~chosen

    def step(
        self,
        actions: Any,
        observations: Any,
        rewards: np.ndarray,
        terminated: np.ndarray,
        truncated: np.ndarray,
        infos: Mapping[str, Any],
    ) -> tuple[Transitions, np.ndarray, np.ndarray]:
        """The steps really taken; which envs took them; and each reward's three parts."""
        spec, ended, finals = self._spec, terminated | truncated, self._nobody
        stepped = ~self._ended if self._mode is AutoresetMode.NEXT_STEP else self._everyone
        now = reached = self._read(observations, infos, self._everyone)
        if self._mode is AutoresetMode.SAME_STEP:  # last steps are in `final_obs` and `final_info`
            finals, reached = ended, snapshot(now)
        parts, observed, by_monitor = self._feedback(rewards, infos, stepped & ~finals)
        with_finals = finals.nonzero()[0].tolist()
        for env in with_finals:
            info, final = info_of(infos["final_info"], env), infos["final_obs"][env]
            state = spec.state(final, info)
            put(
                reached,
                env,
                (spec.picture(state or 0, info) if spec.shows_pictures else final, state),
            )
            last = self._ledger.read(rewards[env], info)
            parts[:, env], observed[env] = (last.env_reward, *last[2:]), last.observed
            by_monitor[env] = ended_by_monitor(info)

        seen, actions = parts[0] * observed, own_batch(spec.action_space, actions)
        if self._has_differed or with_finals:  # the ledger may have left a part untold, as NaN
            seen[~observed] = 0
        batch = Transitions.from_arrays(
            slots=self._slots,
            observations=self._observations,
            states=self._states,
            actions=actions - spec.first_action if spec.first_action else actions,
            rewards=seen,
            observed=observed,
            monitor_rewards=parts[1],
            next_observations=reached[0],
            next_states=reached[1],
            terminated=terminated.copy(),
            truncated=truncated.copy(),
            first=self._first,
            final=terminated & ~by_monitor,
            successes=is_success(terminated, seen, by_monitor),
        )
        self._observations, self._states = now
        self._first, self._ended = ~stepped | finals, ended
        return batch.where(stepped), stepped, parts

    def _feedback(
        self, rewards: np.ndarray, infos: Mapping[str, Any], wanted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        parts = np.empty((3, len(rewards)))
        parts[0], parts[1], parts[2] = stated_parts(infos) or (rewards, 0.0, 0.0)
        observed = np.array(infos.get("reward_observed", self._everyone), bool)
        # Rewards that are as stated need no bookkeeping, and are nearly always all of them.
        stated = parts[0] + parts[1] + parts[2]
        differing = (wanted & (rewards != stated)).nonzero()[0]
        if len(differing):
            paid = rewards[differing]
            differing = differing[~(np.abs(paid - stated[differing]) <= ROUNDING * np.abs(paid))]
        self._has_differed |= len(differing) > 0
        if self._has_differed:  # a clip leaves some rewards alone, which shows that it is no scale
            same = np.setdiff1d(wanted.nonzero()[0], differing)
            ends = same[[stated[same].argmin(), stated[same].argmax()]] if len(same) else same
            differing = np.append(differing, ends)
        for env in differing.tolist():
            read = self._ledger.read(rewards[env], info_of(infos, env))
            parts[:, env], observed[env] = (read.env_reward, *read[2:]), read.observed
        return parts, observed, np.array(ended_by_monitor(infos, self._nobody), bool)

    def _read(self, observations: Any, infos: Mapping[str, Any], wanted: np.ndarray) -> Any:
        """The observations and checked states. Those of envs not `wanted` mean nothing."""
        spec = self._spec
        if spec.states_from is None:
            return own_batch(spec.observation_space, observations), None
        is_shown = spec.states_from != "info"
        given = np.asarray(observations if is_shown else infos.get("state", -np.ones(len(wanted))))
        states = given - spec.first_state if is_shown else given.copy()
        is_whole = given.dtype.kind in "iu"
        if not is_whole or states.astype(np.uint64).max() >= spec.n_states:  # a negative is huge
            is_bad = wanted & ((states < 0) | (states >= spec.n_states) | (not is_whole))
            for env in np.flatnonzero(is_bad)[:1]:
                spec.state(given[env], {"state": given[env]})  # raises
        if not spec.shows_pictures:
            return own_batch(spec.observation_space, observations), states
        like = int(wanted.argmax())
        shown = (env if wanted[env] else like for env in range(len(wanted)))
        return stack([spec.picture(states[env], info_of(infos, env)) for env in shown]), states
