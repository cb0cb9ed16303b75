"""Teaching a policy, between its own updates, what an explorer found.

Where a guide advises, the policy learns that advice on every observation met: by cross-entropy, as
in kickstarting (Schmitt et al., 2018), or for action values by the margin of DQfD (Hester et al.,
2018). Otherwise an on-policy algorithm, which cannot learn from another's steps, learns by
self-imitation (Oh et al., 2018) from those that did better than its critic expected.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from torch import Tensor

from agents.core.batches import put, snapshot, take
from agents.core.compiled import kernel
from agents.core.observations import key_of
from agents.core.transitions import Transitions
from agents.sb3.memory import Memory
from agents.sb3.policies import Heads
from agents.sb3.tap import TappedEnv

ROUND = 1024  # env steps between rounds of imitation
STEPS_PER_UPDATE = 16
BATCH_SIZE = 128
LEARNING_RATE = 1e-3
MARGIN = 0.1  # as a share of the spread of action values
VALUE_WEIGHT = 0.5
GRADIENT_CLIP = 0.5
_TINY = 1e-8


class Imitation:
    def __init__(self, model: Any) -> None:
        self._model, self._heads = model, Heads(model.policy)
        self._is_on_policy = isinstance(model, OnPolicyAlgorithm)
        self._optimiser = torch.optim.Adam(self._heads.parameters(), LEARNING_RATE, fused=True)
        self._rng = np.random.default_rng([model.explorer.seed, 4])
        self.forget()

    def forget(self) -> None:
        self._memory, self._unlearned = Memory(), 0

    def remember(self, env: TappedEnv, before: Any, result: Any) -> None:
        """Keep a step of every env, with the observations as the policy saw them."""
        tap, is_guided = env.tap, self._model.explorer.gives_advice
        if not (is_guided or self._is_on_policy):
            return
        steps, n_actions = tap.latest.steps, env.exploration.spec.n_actions
        row = {"observations": before, "ended": result[2], "masks": None}
        if self._heads.takes_masks:
            row["masks"] = np.array(
                [np.ones(n_actions, bool) if m is None else m for m in tap.masks]
            )
        if is_guided:
            row["advice"] = np.array(
                [np.zeros(n_actions, bool) if a is None else a == 0 for a in tap.advice]
            )
            row["keys"] = np.array(
                [key_of(s.observation if s.state is None else s.state) for s in steps]
            )
        else:
            row |= self._outcomes(env, result)
        self._memory.add(row)
        self._unlearned += env.num_envs

    def _outcomes(self, env: TappedEnv, result: Any) -> dict[str, Any]:
        (steps, parts, _), model = env.tap.latest, self._model.reward_model
        reached, _, dones, infos = result
        reached = snapshot(reached)
        for index in np.flatnonzero(dones):
            put(reached, index, infos[index]["terminal_observation"])
        row = {"reached": reached, "actions": steps.actions, "terminated": steps.terminated}
        if model is None:
            return row | {"known_rewards": env.tap.rewards}
        return row | {
            "known_rewards": parts[:, 1:].sum(axis=1),
            "to_fill": {
                "observations": steps.observations if model.reads_observations else None,
                "states": steps.states,
                "actions": steps.actions,
                "rewards": steps.rewards,
                "observed": steps.observed,
            },
        }

    def train(self) -> None:
        if self._unlearned < ROUND:
            return
        updates, self._unlearned = self._unlearned // STEPS_PER_UPDATE, 0
        rows = self._memory.rows()
        if "advice" in rows:
            updates = round(updates * self._model.explorer.advice_weight)
            weights, loss = _once_per_observation(rows), self._advice_loss
        else:
            rows["targets"], weights = self._lower_bounds(rows)
            loss = self._self_imitation_loss
        if not weights.any():
            return
        self._model.policy.set_training_mode(True)
        for at in self._heads.batches(weights, updates, BATCH_SIZE, self._rng):
            self._optimiser.zero_grad()
            loss(take(rows, at)).backward()
            torch.nn.utils.clip_grad_norm_(self._heads.parameters(), GRADIENT_CLIP)
            self._optimiser.step()

    def _advice_loss(self, batch: dict[str, Any]) -> Tensor:
        scores, advice = self._heads.action_scores(batch), self._heads.tensor(batch["advice"])
        scores, advice = scores[advice.any(-1)], advice[advice.any(-1)]
        advised = scores.masked_fill(~advice, -torch.inf)
        if self._is_on_policy:
            return -advised.logsumexp(-1).mean()
        margin = MARGIN * scores.detach().std()
        return ((scores + margin * ~advice).amax(-1) - advised.amax(-1)).mean()

    def _lower_bounds(self, rows: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """What each step is known to be worth, and by how much that beats the critic's value."""
        rewards = rows["known_rewards"].astype(float)
        if (to_fill := rows.pop("to_fill", None)) is not None:
            steps = Transitions.from_arrays(**take(to_fill, np.ones(rewards.shape, bool)))
            rewards += self._model.reward_model.filled_in(steps).reshape(rewards.shape)
        if (normaliser := self._model.get_vec_normalize_env()) is not None:
            rewards = normaliser.normalize_reward(rewards).astype(float)
        before, after = (
            self._heads.values(rows[name], rows["ended"]) for name in ("observations", "reached")
        )
        discounts = self._model.gamma * ~rows["terminated"]
        _best_returns(rewards, discounts, after, rows["ended"], targets := np.zeros(rewards.shape))
        return targets.astype(np.float32), np.maximum(targets - before, 0)

    def _self_imitation_loss(self, batch: dict[str, Any]) -> Tensor:
        values, log_probabilities = self._heads.evaluate(batch)
        gains = (self._heads.tensor(batch["targets"]) - values).relu()
        shares = gains.detach() / (gains.detach().mean() + _TINY)
        return (-log_probabilities * shares + VALUE_WEIGHT * gains**2).mean()

    def state_dict(self) -> dict[str, Any]:
        return {
            "memory": self._memory.rows(),
            "unlearned": self._unlearned,
            "optimiser": self._optimiser.state_dict(),
            "random": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._memory, self._unlearned = Memory(state["memory"]), state["unlearned"]
        self._optimiser.load_state_dict(state["optimiser"])
        self._rng.bit_generator.state = state["random"]

    def end_episodes(self) -> None:
        self._memory.end_episodes()


def _once_per_observation(rows: dict[str, Any]) -> np.ndarray:
    """Weights under which a rare observation is taught as often as one where the agent is stuck."""
    is_advised, weights = rows["advice"].any(axis=-1), np.zeros(rows["keys"].shape)
    _, places, counts = np.unique(rows["keys"][is_advised], return_inverse=True, return_counts=True)
    weights[is_advised] = 1 / counts[places]
    return weights


@kernel
def _best_returns(
    rewards: np.ndarray,
    discounts: np.ndarray,
    values: np.ndarray,
    ended: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each step's return if the episode is followed for as long as that beats the critic."""
    for step in range(len(rewards) - 1, -1, -1):
        for env in range(rewards.shape[1]):
            ahead = values[step, env]
            if step + 1 < len(rewards) and not ended[step, env]:
                ahead = max(ahead, out[step + 1, env])
            out[step, env] = rewards[step, env] + discounts[step, env] * ahead
