"""One training of `ModelExplorer`: fit the model, then improve two policies in imagination."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from agents.core.env_spec import EnvSpec
from agents.core.saving import Stateful
from agents.explore.world.actor_critic import ActorCritic
from agents.explore.world.model import Data, WorldModel, drawn, units_of
from agents.explore.world.recipe import Recipe
from agents.explore.world.replay import Replay, Windows
from agents.networks.devices import seeded

_ROLLOUTS = 64  # of each member, in a batch
_LANDMARKS = 512  # visited states, from the nearest of which novelty is measured
_EFFECT = 0.25  # units, by which a repeated action should move the state
_MOST_REPEAT = 8
_LEAST_DECISIONS = 50  # in an episode
_TRIAL_UPDATES = 300  # of the one-step model that measures an action's effect
_FRESH_UPDATES = 500, 3_000  # of a fresh model: one for each 8 steps, within these bounds
_FRESH_ROLLOUTS = 5  # times the usual number, for the policies to adapt to a fresh model
_OUTGROWN = 4  # times its unit, that a number's spread may grow to before the model starts afresh


class Trainer(Stateful):
    saved_fields = {
        "model": "model",
        "optimiser": "_optimiser",
        "explorer": "explorer",
        "teacher": "teacher",
        "restarted at": "_restarted_at",
        "random": "_rng",
    }

    def __init__(self, spec: EnvSpec, recipe: Recipe, device: torch.device, seed: int) -> None:
        self._spec, self._recipe, self._device = spec, recipe, device
        self._rng = np.random.default_rng([seed, 7])
        self._restarted_at = 0  # steps
        self._data: Data | None = None
        with self._own_randomness():
            self._new_model()
            size = spaces.flatdim(spec.observation_space)
            # Novelty grows beyond the states seen, where sines would turn back.
            self.explorer = ActorCritic(size, spec.actions, replace(recipe, sine=False), device)
            self.teacher = ActorCritic(size, spec.actions, recipe, device)

    @contextmanager
    def _own_randomness(self) -> Iterator[None]:
        """With gradients on too, as the learner may step its envs with them off."""
        seed = int(self._rng.integers(2**62))
        with seeded(seed, self._device), torch.inference_mode(False), torch.enable_grad():
            yield

    def _new_model(self) -> None:
        self.model = WorldModel(self._spec, self._recipe).to(self._device, torch.float32)
        self._optimiser = self.model.new_optimiser()

    def train(self, replay: Replay) -> None:
        recipe = self._recipe
        windows = replay.windows(int(self.model.repeat))
        with self._own_randomness():
            updates, times = recipe.model_updates, 1
            if not len(windows.first) or self._is_outgrown(windows, replay.steps):
                windows, times = self._restart(replay), _FRESH_ROLLOUTS
                updates = int(np.clip(replay.steps // 8, *_FRESH_UPDATES))
            data = self._data = self.model.read(windows)
            self.model.fit(data, self._optimiser, updates)
            to_explore, to_teach = recipe.explorer_rollouts, recipe.teacher_rollouts
            if not self.model.has_a_task:
                to_explore, to_teach = to_teach * bool(to_explore), 0
            for _ in range(times * to_explore):
                self._improve_the_explorer(data)
            for _ in range(times * to_teach):
                self.teacher.improve(self.model, self._teachers_starts(data), self.model.rewards)

    def _restart(self, replay: Replay) -> Windows:
        """Make a fresh model, with new units and a new action repeat. The policies carry over."""
        old = self.model
        repeat = self._recipe.action_repeat or self._best_repeat(replay.windows(1))
        if not len((windows := replay.windows(repeat)).first):
            raise ValueError(f"no episode has lasted for the action_repeat of {repeat} steps")
        self._new_model()
        self.model.set_units(windows, repeat)
        if self._restarted_at:
            # A number that had hardly moved would otherwise be read with huge weights.
            factor = (self.model.unit / old.unit).clamp(0.5, 2)
            for policy in (self.explorer, self.teacher):
                policy.change_units(factor, (self.model.centre - old.centre) / old.unit)
        self._restarted_at = replay.steps
        return windows

    def _is_outgrown(self, windows: Windows, steps: int) -> bool:
        """A network that has long been fitted to a few states is slow to take up new ones."""
        if not (self._restarted_at and self._recipe.restarts):
            return not self._restarted_at
        has_spread = (self.model.tensor(units_of(windows)) > _OUTGROWN * self.model.unit).any()
        return steps >= 2 * self._restarted_at or bool(has_spread)

    def _best_repeat(self, steps: Windows) -> int:
        """The steps over which a change of action moves some number by a quarter of its unit."""
        self._new_model()
        model = self.model
        model.set_units(steps, 1)
        data = model.read(steps)
        model.fit(data, self._optimiser, _TRIAL_UPDATES)
        states = data.states[drawn(data.weights, self._batch_size)]
        codec = self._spec.actions
        with torch.no_grad():
            one, other = (
                model.step(
                    states, model.tensor(codec.features(codec.sample(self._rng, len(states))))
                )
                for _ in range(2)
            )
        effect = float((one - other).square().mean(0).sqrt().max())
        episode = len(steps.first) / max(int(steps.first.sum()), 1)
        most = min(_MOST_REPEAT, episode // _LEAST_DECISIONS)
        return max(round(min(_EFFECT / max(effect, 1e-9), most)), 1)

    @property
    def _batch_size(self) -> int:
        return _ROLLOUTS * self._recipe.members

    def _improve_the_explorer(self, data: Data) -> None:
        landmarks = data.next_states[drawn(torch.ones_like(data.weights), _LANDMARKS)]
        halved_squares = landmarks.square().sum(1) / 2

        def novelty(transitions: Tensor, _: Tensor) -> tuple[Tensor, float]:
            reached = transitions[:, -landmarks.shape[1] :]
            scores = torch.addmm(halved_squares, reached.detach(), landmarks.T, alpha=-1)
            nearest = scores.min(1).indices
            distances = ((reached - landmarks[nearest]).square().sum(1) + 1e-6).sqrt()
            return distances / distances.mean().detach(), 1.0

        starts = data.states[drawn(data.weights, self._batch_size)]
        self.explorer.improve(self.model, starts, novelty)

    def _teachers_starts(self, data: Data) -> Tensor:
        """Near visited states, so that the teacher also knows goals and starts that never came up.

        A quarter lie just before a reward above the usual one.
        """
        recipe, count = self._recipe, self._batch_size
        evenly = torch.ones_like(data.weights)
        gains = data.gains * data.weights
        chances = 3 * evenly / len(evenly) + gains / gains.sum().clamp(min=1e-12)
        starts, others = (data.states[drawn(one, count)] for one in (chances, evenly))
        moved = torch.where(torch.rand_like(starts) < recipe.crossover, others, starts)
        moved += recipe.jitter * torch.randn_like(starts)
        return self.model.held(torch.where(self.model.is_whole, starts, moved))

    def imagined_vectors(self, replay: Replay, count: int) -> np.ndarray:
        """Observations that the teacher meets in imagination."""
        with self._own_randomness(), torch.no_grad():
            if self._data is None:  # it was loaded, and has not been trained since
                self._data = self.model.read(replay.windows(int(self.model.repeat)))
            batches = -(-count // (self._batch_size * self._recipe.horizon))
            starts = torch.cat([self._teachers_starts(self._data) for _ in range(batches)])
            states = self.teacher.rollouts(self.model, starts)[0][:-1].flatten(0, 1)
            return self.model.vectors(states[:count]).cpu().numpy()

    def outputs(self, of: ActorCritic, vectors: np.ndarray) -> np.ndarray:
        return of.policy(self.model.states(vectors)).cpu().numpy()
