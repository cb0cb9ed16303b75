"""Teaching a policy what an explorer found, between the algorithm's own updates.

A guide's advice is taught by kickstarting's cross-entropy (Schmitt et al., 2018), or for action
values by the margin of DQfD (Hester et al., 2018). With any other explorer, a policy network
imitates the best wins played, as in self-imitation (Oh et al., 2018). Nothing is planned.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agents.core.batches import take
from agents.core.indices import env_part
from agents.core.observations import is_continuous, key_of
from agents.core.rewards import is_success
from agents.core.transitions import Transitions
from agents.sb3 import lessons
from agents.sb3.memory import Memory
from agents.sb3.policies import Head
from agents.sb3.tap import TappedEnv

ROUND = 256  # the fewest env steps between rounds of imitation
STEPS_PER_UPDATE = 16
SHARE_FOR_EPISODES = 0.5  # of those updates, where a few whole episodes are all there is to learn
BATCH_SIZE = 128
LEARNING_RATE = 1e-3
ENOUGH_FLAWLESS = 5  # batches in a row, after which a round ends early
GRADIENT_CLIP = 0.5
MARGIN = 0.1  # as a share of the spread of action values
LEAST_CHANCE = (
    0.6  # that a policy must give the advice of a faded guide; it may explore with the rest
)


class Imitation:
    def __init__(self, model: Any) -> None:
        self._model, self._head = model, Head(model.policy)
        self._optimiser = torch.optim.Adam(self._head.parameters(), LEARNING_RATE, fused=True)
        self._rng = np.random.default_rng([model.explorer.seed, 4])
        self.forget()

    def forget(self) -> None:
        self._memory, self._unlearned = Memory(), 0

    def end_episodes(self) -> None:
        self._memory.end_episodes()

    def remember(self, env: TappedEnv, before: Any, result: Any) -> None:
        """Keep a step of every env, with the observations as the policy saw them."""
        tap, (steps, parts, _), spec = env.tap, env.tap.latest, env.exploration.spec
        is_guided = self._model.explorer.gives_advice
        if self._head.gives_values and not is_guided:
            return
        is_taken, anything = steps.actions, np.ones(spec.n_actions, bool)
        row = {
            "observations": before,
            "masks": np.array([anything if mask is None else mask for mask in tap.masks]),
            "parts": parts[:, :2],
            "ended": result[2],
            "is_final": steps.final,
        }
        if spec.n_actions:
            is_taken = steps.actions[:, None] == np.arange(spec.n_actions)
        repeats = spec.n_actions and (spec.n_states or not is_continuous(spec.observation_space))
        if is_guided or repeats:
            row["keys"] = _keys(steps, "observations", "states")
        if (model := self._model.reward_model) is not None:
            row["to_fill"] = model.needed_to_fill(steps)
        if is_guided:
            row["advice"] = np.array(
                [~anything if given is None else given == 0 for given in tap.advice]
            )
            row["heeded"] = (row["advice"] & is_taken).any(axis=1)
        elif not repeats:
            row["advice"] = is_taken
        else:  # where the monitor goes next is no matter of luck that a policy could exploit
            reached = _keys(steps, "next_observations", "next_states")
            row |= {"advice": is_taken, "outcomes": env_part(reached, spec.factors.monitor_states)}
        self._memory.add(row)
        self._unlearned += env.num_envs

    def train(self) -> None:
        if self._unlearned < ROUND:
            return
        updates, self._unlearned = self._unlearned // STEPS_PER_UPDATE, 0
        rows = self._memory.rows()
        weights = self._weights(rows)
        updates = updates if "keys" in rows else math.ceil(updates * SHARE_FOR_EPISODES)
        if weights.any():
            needed = {name: rows[name] for name in ("observations", "masks", "advice", "ended")}
            self._fit(
                take(needed, at)
                for at in self._head.batches(weights, updates, BATCH_SIZE, self._rng)
            )

    def _weights(self, rows: dict[str, Any]) -> np.ndarray:
        model, of_env = self._model, rows["parts"][..., 0]
        if "to_fill" in rows:  # a reward that was hidden then may be known by now
            # Only the ends of episodes are worth a network's time.
            is_due = rows["is_final"] | (not model.reward_model.reads_observations)
            of_env, steps = of_env.copy(), Transitions.from_arrays(**take(rows["to_fill"], is_due))
            of_env[is_due] = model.reward_model.filled_in(steps)
        rows["won"], rewards = is_success(rows["is_final"], of_env), of_env + rows["parts"][..., 1]
        if model.explorer.gives_advice:
            return lessons.of_advice(rows, rewards, model.gamma, model.explorer.advice_weight)
        choose = lessons.of_best_wins if "keys" in rows else lessons.of_best_episodes
        return choose(rows, rewards, model.gamma)

    def _fit(self, batches: Iterator[dict[str, Any]]) -> None:
        self._model.policy.set_training_mode(True)
        flawless = 0
        for batch in batches:
            loss = self._loss(batch)
            flawless = flawless + 1 if loss == 0 else 0
            if flawless == ENOUGH_FLAWLESS:
                return
            self._optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self._head.parameters(), GRADIENT_CLIP)
            self._optimiser.step()

    def _loss(self, batch: dict[str, Any]) -> Tensor:
        if batch["advice"].dtype != bool:
            return self._head.action_errors(batch).square().mean()
        scores, advice = self._head.action_scores(batch), self._head.tensor(batch["advice"])
        scores, advice = scores[advice.any(-1)], advice[advice.any(-1)]
        advised = scores.masked_fill(~advice, -torch.inf)
        if self._head.gives_values:
            margin = MARGIN * scores.detach().std()
            return ((scores + margin * ~advice).amax(-1) - advised.amax(-1)).mean()
        wanted = LEAST_CHANCE + (1 - LEAST_CHANCE) * self._model.explorer.advice_weight
        return (math.log(wanted) - advised.logsumexp(-1)).relu().mean()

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


def _keys(steps: Transitions, observations: str, states: str) -> np.ndarray:
    indices = getattr(steps, states)
    return np.array(list(map(key_of, steps.listed(observations)))) if indices is None else indices
