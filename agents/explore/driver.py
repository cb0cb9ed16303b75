"""The one driver, for every learner: it picks each episode's actor, and learns from every step.

An adapter calls `select_actions` before each step of the learner's own loop, and `observe` after
it. The driver never steps or resets an env.
"""

import logging
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from agents.core.batches import take
from agents.core.env_spec import EnvSpec
from agents.core.reader import StepReader
from agents.core.rewards import RewardParts
from agents.core.run_log import LEARNER, Entry, RunLog
from agents.core.saving import Stateful
from agents.core.transitions import Transitions
from agents.explore.explorers.base import Explorer
from agents.explore.policy import Policy, Situations
from agents.explore.schedule import EXPLORER, N_ACTORS, Schedule
from agents.explore.settings import ExplorationSettings
from agents.explore.teaching import Teaching
from agents.plugin import PlugIn
from agents.rewards.base import RewardModel
from agents.rewards.registry import as_reward_model

# It reads the log after so many steps of each env, within these bounds on the steps of all.
_REVIEW_BATCHES, _REVIEW_STEPS = 64, (256, 1_024)
# How the learner takes up a teacher's actions, if it does. One that is "held" goes on imitating.
Taught = Literal["by imitation", "held", "by reward"] | None


class Driver(Stateful):
    """`masks` returns the envs' `action_masks()`, where they have that method."""

    saved_fields = {
        "log": "log",
        "teaching": "teaching",
        "explorer steps": "explorer_steps",
        "steps": "steps",
        "random": "_rng",
    }

    def __init__(
        self,
        explorer: Explorer,
        reward_model: RewardModel | str | None,
        spec: EnvSpec,
        n_envs: int,
        settings: ExplorationSettings,
        taught: Taught = "by imitation",
        masks: Callable[[], ArrayLike] | None = None,
    ) -> None:
        self.explorer, self.settings = explorer, settings
        self.reward_model: RewardModel | None = None
        if not explorer.n_slots:
            explorer.method = settings
        if spec.is_monitored or reward_model is not None:
            self.reward_model = as_reward_model(reward_model, spec)
            spec = explorer.adapt(self.reward_model.adapt(spec))
            self.reward_model.attach(spec)
        reader = explorer.attach(spec, n_envs)
        self.spec = reader.spec
        self.reader = StepReader(self.spec, reader.slots, must_split=self.reward_model is not None)
        uses = {
            "explorer": True,
            "guide": explorer.follows_a_guide,
            "imitation": taught not in (None, "by reward"),
        }
        self.log = RunLog(self.spec, explorer.bonus, filter(uses.get, uses))
        self.schedule = Schedule(settings, n_envs)
        self.teaching = Teaching(self.log, settings, holds=taught == "held")
        self.steps = 0
        self.explorer_steps = 0  # all that the learner did not choose
        self.announce: Callable[[str], None] = logging.getLogger("agents").info
        # The log holds these two arrays, so they are replaced and never written to.
        self.actors = np.zeros(n_envs, np.int8)
        self._begins = np.ones(n_envs, bool)  # whether each env's next step begins an episode
        self.is_shared = np.zeros(n_envs, bool)  # whether another has acted in the episode
        self._policies: dict[int, Policy] = {EXPLORER: explorer}  # kept, to finish their episodes
        self._has_ended = np.zeros(n_envs, bool)
        self._clock = 0  # steps of each env
        self._episode_began = [0] * n_envs
        self._actor_began = np.zeros(n_envs, np.int64)
        self._longest = settings.longest_episode
        self._handover_at = self._longest
        self._review_at = self._review_an_end_at = 0
        self._taught, self._env_masks = taught, masks
        self._announced: str | None = None
        self._rng = np.random.default_rng([explorer.seed, 4])

    @property
    def plug_ins(self) -> list[PlugIn]:
        return [self.explorer] if self.reward_model is None else [self.explorer, self.reward_model]

    @property
    def changes_rewards(self) -> bool:
        return self.reward_model is not None or self.explorer.bonus is not None

    def reseed(self, seed: int) -> None:
        """Before the first step, where the seed was not known sooner."""
        self.explorer.reseed(seed)
        self._rng = np.random.default_rng([seed, 4])

    def begin(self, mask: np.ndarray | bool = True) -> None:
        """The caller resets these envs. Those whose episodes had ended have their actors."""
        for plug_in in (self.explorer.bonus, self.reward_model):
            if plug_in is not None:
                plug_in.follow_seed(self.explorer.seed)
        if self._clock >= self._review_at:
            self._review()
        needs_actor = mask & ~self._has_ended
        self._begins = self._begins | needs_actor
        for env in needs_actor.nonzero()[0].tolist():
            self._episode_began[env], self.is_shared[env] = self._clock, False
            self._assign(env)

    def _assign(self, env: int) -> None:
        self._actor_began[env], before = self._clock, self.actors.item(env)
        if (chosen := self.schedule.next_actor(before)) != before:
            self._set_actor(env, chosen)

    def _set_actor(self, envs: int | np.ndarray, actor: int) -> None:
        self.actors = self.actors.copy()
        self.actors[envs] = actor

    def hand_over(self, envs: np.ndarray) -> None:
        """The learner takes these envs from where they stand."""
        for actor in self.actors[envs].tolist():
            self.schedule.hand_over(actor)
        self.is_shared[envs] |= self._actor_began[envs] < self._clock
        self._set_actor(envs, LEARNER)

    def select_actions(self, actions: np.ndarray) -> np.ndarray:
        """The learner's actions, as the envs take them, with the other actors' in their rows."""
        if self.schedule.running[LEARNER] == len(self.actors):
            return actions
        codec, masks = self.spec.actions, self._masks()
        actions = actions.astype(np.result_type(actions, codec.space.dtype))
        actors = np.where(self.reader.is_resetting, LEARNER, self.actors)
        for actor in sorted(set(actors.tolist()) - {LEARNER}):
            (envs,) = (actors == actor).nonzero()
            if (chosen := self._actions_of(self._policies[actor], envs, masks)) is None:
                self.hand_over(envs)
            else:
                actions[envs] = codec.write(chosen).reshape(len(envs), *actions.shape[1:])
        return actions

    def teachers_actions(self) -> np.ndarray | None:
        """What the teacher that is being imitated would do in every env, if there is one."""
        if self.teaching.imitated is None:
            return None
        teacher = self.teaching.teachers[self.teaching.imitated]
        return self._actions_of(teacher, np.arange(len(self.actors)), self._masks())

    def _masks(self) -> ArrayLike | None:
        return self._env_masks() if self._env_masks else self.reader.allowed

    def _actions_of(
        self, policy: Policy, envs: np.ndarray, given: ArrayLike | None
    ) -> np.ndarray | None:
        reader, codec = self.reader, self.spec.actions
        seen = take(reader.observations, envs), take(reader.states, envs), reader.first[envs]
        masks = None if given is None else codec.read_masks(np.asarray(given)[envs])
        allowed = None if masks is None else codec.allowed_choices(masks)
        if (chosen := policy.act(Situations(reader.slots[envs], *seen, allowed))) is None:
            return None
        actions, shape = np.asarray(chosen), (len(envs), *(codec.space.shape or ()))
        if actions.shape != shape or actions.dtype == object:
            raise ValueError(
                f"{type(policy).__name__}.act must return an array of shape {shape}, with an "
                f"action for each env, or None; not {chosen!r}"
            )
        return actions if masks is None else codec.within_masks(actions, masks, self._rng)

    def observe(
        self, batch: Transitions, parts: RewardParts, stepped: np.ndarray | None = None
    ) -> RewardParts:
        """Returns the parts of the learner's rewards: filled in, and with any bonus.

        `stepped` is false for an env that only reset, whose row means nothing.
        """
        rows: Any = slice(None) if stepped is None else stepped
        steps = batch if stepped is None else batch.where(stepped)
        if self.reward_model is not None:
            parts = parts._replace(env=np.zeros(len(batch)))
            if len(steps):
                self.reward_model.update(steps)
                parts.env[rows] = self.reward_model.filled_in(steps)
        if batch.frozen or not len(steps):
            return parts
        self.explorer.update(steps)
        self.explorer.gather(steps)
        bonuses = None
        if (bonus := self.explorer.bonus) is not None:
            own = self.actors == LEARNER
            bonuses = bonus(batch, bonus.usual_scale, own if stepped is None else own & stepped)
            parts = parts._replace(bonus=parts.bonus + bonuses)
        self._advance(batch, parts.env + parts.monitor, bonuses, stepped)
        return parts

    def _advance(
        self,
        batch: Transitions,
        rewards: np.ndarray,
        bonuses: np.ndarray | None,
        stepped: np.ndarray | None,
    ) -> None:
        """Log a step, and give an actor to each episode that follows it."""
        by_actor = self.schedule.running
        if stepped is not None:
            by_actor = np.bincount(self.actors[stepped], minlength=N_ACTORS).tolist()
        self.schedule.count(by_actor)
        self.steps += sum(by_actor)
        if others := sum(by_actor[LEARNER + 1 :]):
            self.explorer_steps += others
            if self._taught and not self.log.keeps_steps:
                self.log.catch_up()
                self.log.keep_steps(self.settings.memory)
        self._clock += 1
        self._has_ended = batch.ended
        is_over = (
            self._has_ended & ~self.reader.lost_lives if self.spec.has_lives else self._has_ended
        )
        ends = is_over
        if self._clock >= self._handover_at:  # so that others get to act in an endless episode
            ends = is_over | (self._clock - self._actor_began >= self._longest)
            self._handover_at = self._actor_began[~ends].min(initial=self._clock) + self._longest
        self.log.add(Entry(batch, rewards, bonuses, stepped, self.actors, self._begins, ends))
        self._begins = ends if stepped is None else ends | (self._begins & ~stepped)
        if self._clock >= self._review_at:
            self._review()
        for env in ends.nonzero()[0].tolist():
            # Long episodes often end together, and their successors' actors should depend on them.
            if self._clock >= self._review_an_end_at:
                self._review()
                self._review_an_end_at = self._review_at
            if is_over[env]:
                self._longest = max(self._longest, 2 * (self._clock - self._episode_began[env]))
                self._episode_began[env], self.is_shared[env] = self._clock, False
            elif self.actors[env] != LEARNER:
                self.is_shared[env] = True
            self._assign(env)

    def _review(self) -> None:
        n_envs = len(self.actors)
        self._review_at = (
            self._clock + int(np.clip(_REVIEW_BATCHES * n_envs, *_REVIEW_STEPS)) // n_envs
        )
        self.log.catch_up()
        self.explorer.review(self.log)
        if (reason := self.explorer.reason) != self._announced and reason:
            self.announce(reason)
            self._announced = reason
        if self._taught and len(self.log.history):
            self.teaching.review(self.explorer, self._rng)
            self._policies |= self.teaching.teachers
        # Such a learner is taught only in its own steps, and nothing is left to try a first time.
        needs_steps = self._taught == "by reward" and self.teaching.imitated is not None
        yields = needs_steps and self.settings.yields_steps and self.explorer.beta < np.inf
        teachers = list(self.teaching.teachers)
        plays, trains = self.explorer.wants_to_play, self.explorer.is_training
        self.schedule.review(self.log, plays, teachers, yields, trains)

    def logs(self) -> dict[str, float]:
        """The steps that the learner did not choose, what was found, and what is imitated."""
        self.log.catch_up()
        logs = {
            "explorer_share": self.explorer_steps / max(self.steps, 1),
            "explorer_steps": self.explorer_steps,
            "beta": self.explorer.beta,
            "best_return": self.log.best_return,
            "teaching": self.teaching.imitated is not None,
            "teacher_return": self.teaching.best_return,
        }
        return {name: float(value) for name, value in logs.items() if value > -np.inf}

    def state_dict(self) -> dict[str, Any]:
        self.log.catch_up()
        return super().state_dict()
