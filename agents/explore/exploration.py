"""An explorer, a schedule and a teacher at work on some envs, for a learner of any kind.

An adapter asks `begin_turn` wherever its learner can pause. If there is a turn, it resets the envs,
steps them with `act` until that gives None, and resets them again. It passes every step, whoever
chose it, to `observe`. So a learner is never shown an action that it did not choose as its own.
"""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from agents.analysis.diagnosis.evidence import Evidence
from agents.core import checks
from agents.core.batches import Action, put
from agents.core.copies import OwnsArrays
from agents.core.env_spec import EnvSpec
from agents.core.episodes import EpisodeLog
from agents.core.reader import Situations, StepReader
from agents.core.rewards import RewardParts
from agents.core.transitions import Transitions
from agents.explore.advisers import Advice, Adviser
from agents.explore.explorers.base import Explorer
from agents.explore.schedule import Schedule
from agents.explore.teaching import Teacher
from agents.plugin import PlugIn
from agents.rewards.base import RewardModel
from agents.rewards.registry import as_reward_model

# Of two equal returns, the quicker counts as better. A learner's own discount would make a slow
# success look worse than doing nothing.
IMPATIENCE = 0.999
Player = Literal["learner", "explorer", "trial", "adviser"]


class Exploration(OwnsArrays):
    def __init__(
        self,
        explorer: Explorer,
        reward_model: RewardModel | str | None,
        spec: EnvSpec,
        n_envs: int,
        imitation: bool = True,
        explorer_share: float | None = None,
    ) -> None:
        self.explorer = explorer
        self.reward_model: RewardModel | None = None
        if spec.is_monitored or reward_model is not None:
            self.reward_model = as_reward_model(reward_model, spec)
            spec = explorer.adapt(self.reward_model.adapt(spec))
            self.reward_model.attach(spec)
        reader = explorer.attach(spec, n_envs)
        self.spec = reader.spec
        self.reader = StepReader(self.spec, reader.slots, must_split=self.reward_model is not None)
        self.evidence = Evidence(self.spec, explorer.bonus)
        self.schedule = Schedule(explorer_share)
        self._imitates = checks.flag("imitation", imitation)
        self.explorer_steps = 0
        self.began_episodes = self.reader.first  # for each env, whether its latest step did
        self.start_afresh()

    def start_afresh(self) -> None:
        """The task may have changed, so what was earned in it says nothing."""
        self.player: Player = "learner"
        self.schedule.restart()
        self.learner = EpisodeLog(IMPATIENCE)  # its whole episodes, from the true start
        self.everyone = EpisodeLog(IMPATIENCE)
        self.teacher = None
        if self._imitates:
            guide = self.explorer if hasattr(self.explorer, "advise") else None
            self.teacher = Teacher(self.spec, len(self.reader.slots), guide)
        self.is_handed_over = False  # whether the learner is finishing another's episode
        self.has_arrived = False  # whether the explorer's last step reached its goal
        self.advice: Advice | None = None  # on the coming step
        self.rng = np.random.default_rng([self.explorer.seed, 4])
        self.turn_steps = 0
        self._jump = 0
        self._turn_episodes = np.zeros(len(self.reader.slots), np.int64)

    @property
    def plug_ins(self) -> list[PlugIn]:
        return [self.explorer] if self.reward_model is None else [self.explorer, self.reward_model]

    def begin_turn(self) -> bool:
        is_due = self.schedule.is_due(self.learner, self.explorer, len(self.reader.slots))
        if self.teacher and self.schedule.allows_a_trial and self.teacher.begin_trial(self.learner):
            self.player = "trial"
        elif not is_due:
            return False
        elif not self.explorer.wants_to_play:
            self.schedule.forgo()
            return False
        else:
            self.player = "explorer"
            self.schedule.begin_turn(self.learner)
        self.turn_steps = self._turn_episodes[:] = 0
        return True

    def begin_jump_start(self) -> None:
        """While it teaches, the adviser plays the start of one episode, up to a random step."""
        if self.teacher is not None and self.teacher.is_teaching:
            self.player = "adviser"
            self.turn_steps = self._turn_episodes[:] = 0
            self._jump = int(self.rng.random() * self.teacher.adviser_length)

    @property
    def is_turn_over(self) -> bool:
        if self.player == "adviser":
            return self.turn_steps >= self._jump or bool(self._turn_episodes.any())
        if self.player == "trial":
            assert self.teacher and self.teacher.trial
            return self.teacher.trial.is_over
        return self.schedule.is_over(self.turn_steps, self._turn_episodes)

    def end_turn(self) -> None:
        if self.teacher is not None and self.player == "trial":
            self.teacher.end_trial(self.learner)
        elif self.teacher is not None and self.player == "explorer" and self.turn_steps:
            self.teacher.note_search()
        self.player = "learner"

    def act(self) -> np.ndarray | None:
        """Actions as the envs take them; or None, which ends the turn."""
        actions = None if self.is_turn_over else self.choose()
        if actions is None:
            self.end_turn()
        return actions

    def choose(self) -> np.ndarray | None:
        situations = self.reader.situations
        if self.player == "adviser":
            assert self.teacher and self.teacher.adviser
            return self.spec.actions.write(self.ask(self.teacher.adviser, situations).actions)
        if self.player == "trial":
            assert self.teacher and self.teacher.trial
            trial = self.teacher.trial
            trial.lessons.add(situations, advice := self.ask(trial.adviser, situations))
            return self.spec.actions.write(advice.actions)
        if (chosen := self.explorer.act(situations)) is None:
            self.schedule.forgo()
            return None
        actions, shape = (
            np.asarray(chosen),
            (len(situations), *(self.spec.action_space.shape or ())),
        )
        if actions.shape != shape or actions.dtype == object:
            raise ValueError(
                f"{type(self.explorer).__name__}.act must return an array of shape {shape}, with "
                f"an action for each env, or None; not {chosen!r}"
            )
        return self.spec.actions.write(actions)

    def ask(self, adviser: Adviser, situations: Situations) -> Advice:
        """Its advice, with a random action wherever it has none that is allowed."""
        actions, is_given = adviser.advise(situations)
        if situations.allowed is not None:
            is_given = is_given & situations.allowed[np.arange(len(actions)), actions]
        if not is_given.all():
            drawn = self.spec.actions.sample(self.rng, len(actions), situations.allowed)
            put(actions, ~is_given, drawn[~is_given])
        return Advice(actions, is_given)

    def before_learner_acts(self) -> None:
        """Note what the adviser would do where the learner now stands."""
        self.advice = None
        if self.teacher is not None and self.teacher.adviser is not None:
            self.advice = self.ask(self.teacher.adviser, situations := self.reader.situations)
            self.teacher.lessons[1].add(situations, self.advice)

    def loss_against_advice(self, action: Action) -> float:
        """From 0 for the advised action of one env, to all that the adviser adds to the return."""
        if (
            self.teacher is None
            or not self.teacher.is_teaching
            or self.advice is None
            or not self.advice.is_given[0]
        ):
            return 0.0
        codec = self.spec.actions
        gaps = codec.entries(codec.read(np.array([action]))) - codec.entries(self.advice.actions)
        return self.teacher.lead * float(np.square(gaps).clip(max=1).mean())

    def observe(self, batch: Transitions, parts: RewardParts) -> RewardParts:
        """Returns the parts of the learner's rewards: filled in, and with any bonus."""
        self.began_episodes = batch.first
        if self.reward_model is not None:
            self.reward_model.update(batch)
            parts = parts._replace(env=self.reward_model.filled_in(batch))
        if batch.frozen:
            return parts
        self.has_arrived = bool(np.any(self.explorer.update(batch)))
        self.explorer.gather(batch)
        self._count(batch, rewards := parts.env + parts.monitor)
        bonus, bonuses, by_learner = self.explorer.bonus, None, self.player == "learner"
        if bonus and self.explorer.wants_bonus and by_learner:
            bonuses = bonus(batch, bonus.usual_scale)
        self.evidence.add(batch, rewards, bonuses, by_learner and not self.is_handed_over)
        return parts if bonuses is None else parts._replace(bonus=parts.bonus + bonuses)

    def _count(self, batch: Transitions, rewards: np.ndarray) -> None:
        ended = batch.ended
        finished = self.everyone.add(batch.slots, rewards, batch.first, ended)
        by_learner = self.player == "learner"
        is_own = by_learner and not self.is_handed_over
        self.schedule.count(len(batch), by_learner)
        if self.teacher is not None:
            self.teacher.observe(batch, rewards, finished, is_own)
        if is_own and self.learner.add(batch.slots, rewards, batch.first, ended) and self.teacher:
            self.teacher.review(self.learner)
        if not by_learner:
            self.explorer_steps += len(batch)
            self.turn_steps += len(batch)
            self._turn_episodes[batch.slots - self.reader.slots[0]] += ended
        if self.teacher is not None and self.teacher.trial is not None:
            self.teacher.trial.add(len(batch), finished, int(self.reader.slots[0]))

    def logs(self) -> dict[str, float]:
        """The explorer's share of the steps, what it has found, and what is being taught."""
        logs = {"explorer_share": self.explorer_steps / max(self.everyone.steps, 1)}
        logs |= {"explorer_steps": self.explorer_steps, "beta": self.explorer.beta}
        self.evidence.catch_up()
        if np.isfinite(self.evidence.best_return):
            logs["best_return"] = self.evidence.best_return
        if self.teacher is not None:
            logs |= {"trials": self.teacher.trials, "teaching": self.teacher.is_teaching}
            if len(self.teacher.adviser_returns):
                logs["adviser_return"] = self.teacher.adviser_returns.mean()
        return {name: float(value) for name, value in logs.items()}

    def _parts(self) -> dict[str, Any]:
        parts = {"schedule": self.schedule, "learner": self.learner, "everyone": self.everyone}
        return parts | ({} if self.teacher is None else {"teacher": self.teacher})

    def state_dict(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self._parts().items()}
        return parts | {
            "explorer steps": self.explorer_steps,
            "random": self.rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, part in self._parts().items():
            if name in state:  # it may have been saved with no teacher
                part.load_state_dict(state[name])
        self.explorer_steps = int(state["explorer steps"])
        self.rng.bit_generator.state = state["random"]
        self.player = "learner"
