"""The teachers, and the one test: a teacher is imitated while its recent episodes are better.

A good episode may be luck, so none is imitated as it stands. It goes into a teacher, which then
acts in episodes of its own, and goes on doing so while it is imitated. So a teacher that was lucky,
that the learner has caught up with, or whose task has changed, fails the same test.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.core.batches import Observations, each_part, stack
from agents.core.run_log import ACTOR, LEARNER, LENGTH, RETURN, RunLog
from agents.core.saving import Stateful
from agents.core.transitions import earlier_steps
from agents.explore.clone import Clone
from agents.explore.comparison import LIKELY, fewest_for, p_value, recent_returns, worthwhile_gain
from agents.explore.explorers.base import Explorer
from agents.explore.plan import plan_from
from agents.explore.policy import ModelPolicy, Policy, Situations
from agents.explore.schedule import LOG_TEACHER, OWN_TEACHER
from agents.explore.settings import ExplorationSettings

_LESSON_STEPS = 4_096  # that are labelled after each fit of the teachers
_LONGEST_FIT_GAP = 8_192  # steps
_RELABEL_GAP = 1_024  # steps, while a world model's teacher is in training
# Arrays of shape (sequences, steps, ...): `observations`, the teacher's `actions`, the `weights` of
# the loss, and `first`, where a recurrent policy's memory is blank.
Lessons = dict[str, Observations]


class Teaching(Stateful):
    saved_fields = {"clone": "_clone", "model has taught": "_model_has_taught"}

    def __init__(self, log: RunLog, settings: ExplorationSettings, holds: bool = False) -> None:
        self.teachers: dict[int, Policy] = {}  # by actor
        self.imitated: int | None = None
        self.best_return = np.nan  # the best teacher's recent mean
        self.lead = 0.0  # of the imitated teacher's recent mean over the learner's
        self._holds = holds  # whether the learner would lose at once what it no longer imitates
        self._alone = np.zeros(0)  # the learner's recent returns, when imitation began
        self._log, self._settings = log, settings
        self._clone = Clone(log, settings)
        self._model_has_taught = False
        self._from_log: Policy | None = None
        self._fit_at = self._relabel_at = 0.0
        self._fitted_rows = 0  # that the history had been given by the last fit
        self._lessons: dict[tuple[int, int], Lessons] = {}

    @property
    def follows_any_but_a_clone(self) -> bool:
        return self.imitated is not None and self.teachers[self.imitated] is not self._clone

    @property
    def follows_a_model(self) -> bool:
        return self._is_modelled(self.imitated)

    def _is_modelled(self, actor: int | None) -> bool:
        return actor is not None and isinstance(self.teachers.get(actor), ModelPolicy)

    def review(self, explorer: Explorer, rng: np.random.Generator) -> None:
        log, settings = self._log, self._settings
        is_modelled = isinstance(explorer.teacher, ModelPolicy)
        fewest = fewest_for(log, settings) if is_modelled else settings.fewest_episodes
        recent = {
            actor: recent_returns(log, actor, settings, fewest)
            for actor in (LEARNER, LOG_TEACHER, OWN_TEACHER)
        }
        learner = recent.pop(LEARNER)
        self._make_teachers(explorer, learner, rng)
        tested = [actor for actor in self.teachers if len(recent[actor]) >= fewest]
        was_imitating, self.imitated = self.imitated is not None, None
        if not tested:
            return
        best = max(tested, key=lambda actor: recent[actor].mean())
        if not len(learner) and settings.counts_unfinished:
            learner = self._outlasting(best)
        # It takes evidence to begin, and then only a lead to go on. But a clone improves only
        # through better episodes, which a learner that is held to it never has.
        goes_on = was_imitating and self.teachers[best] is not self._clone
        if not (goes_on and self._holds):
            self._alone = learner
        if not len(learner):
            return
        bar, to_beat = settings.going_on if goes_on else settings.significance, self._alone
        if self._is_modelled(best) and self._model_has_taught:
            # A few updates can undo fine control, and the learner now has few episodes to show it.
            bar = 1 - settings.significance if explorer.is_training else settings.going_on
        elif self._is_modelled(best):
            bar, to_beat = LIKELY, learner + worthwhile_gain(log, learner, settings)
        self.best_return = recent[best].mean()
        self.lead = self.best_return - learner.mean()
        self.imitated = best if p_value(recent[best], to_beat) < bar else None
        self._model_has_taught |= self.follows_a_model

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict({"model has taught": False, **state})  # which a file may lack

    def _make_teachers(
        self, explorer: Explorer, learner: np.ndarray, rng: np.random.Generator
    ) -> None:
        """One from the run log, beside any that the explorer supplies, such as its guide."""
        log, settings = self._log, self._settings
        if not explorer.has_a_model:
            self._clone.read_log()
        is_due = log.steps >= self._fit_at
        if is_due:
            self._fit_at = min(settings.refit_growth * log.steps, log.steps + _LONGEST_FIT_GAP)
            self._from_log = plan_from(log, settings, rng)
            if self._from_log is None and len(learner) and not explorer.has_a_model:
                self._from_log = self._clone.beating(learner.mean())
        if is_due or (explorer.is_training and log.steps >= self._relabel_at):
            self._relabel_at = log.steps + _RELABEL_GAP
            self._fitted_rows, self._lessons = log.history.added, {}
        both = {LOG_TEACHER: self._from_log, OWN_TEACHER: explorer.teacher}
        self.teachers = {actor: one for actor, one in both.items() if one is not None}

    def _outlasting(self, teacher: int) -> np.ndarray:
        """The returns so far of the learner's episodes that are twice a teacher's usual length."""
        episodes, running = self._log.episodes, self._log.running
        usual = np.median(episodes[episodes[:, ACTOR] == teacher, LENGTH])
        return running[(running[:, ACTOR] == LEARNER) & (running[:, LENGTH] > 2 * usual), RETURN]

    def lessons(self, length: int, rng: np.random.Generator) -> Lessons | None:
        """Sequences of so many steps, from the teacher's states and the learner's, as in DAgger."""
        if self.imitated is None:
            return None
        if (key := (self.imitated, length)) not in self._lessons:
            lessons, teacher = self._labelled(*key, rng), self.teachers[self.imitated]
            if lessons and length == 1 and isinstance(teacher, ModelPolicy):
                lessons = self._with_imagined(lessons, teacher)
            self._lessons[key] = lessons
        return self._lessons[key] or None

    def _with_imagined(self, lessons: Lessons, teacher: ModelPolicy) -> Lessons:
        """A few long episodes show few starts and goals, and the learner must know them all."""
        share = self._settings.imagined_states
        if not (count := int(len(lessons["actions"]) * share / (1 - share))):
            return lessons
        observations, first = teacher.imagined_observations(count), np.ones(count, bool)
        actions = teacher.act(Situations(np.zeros(count, int), observations, None, first))
        more = {"observations": observations, "actions": actions, "first": first}
        more["weights"] = np.ones(count, np.float32)
        return stack([lessons, each_part(lambda part: part[:, None], more)], np.concatenate)

    def _labelled(self, actor: int, length: int, rng: np.random.Generator) -> Lessons:
        history, share = self._log.history, self._settings.learner_states
        rows = history.in_order()[: max(len(history) - history.added + self._fitted_rows, 0)]
        actors, keys, first, slots = history.rows(rows, "actor", "key", "first", "slot").values()
        picks = []
        for whose, part in ((actor, 1 - share), (LEARNER, share)):
            # Each state counts once, or an actor that stands still would drown the rest.
            (latest_first,) = np.nonzero(actors[::-1] == whose)
            own = len(rows) - 1 - latest_first
            own = own[np.unique(keys[own], return_index=True)[1]]
            picks += [rng.choice(own, int(part * _LESSON_STEPS / length))] if len(own) else []
        if not sum(map(len, picks)):
            return {}
        earlier = earlier_steps(slots, first) if length > 1 else np.full(len(rows), -1)
        steps = [np.concatenate(picks)]
        for _ in range(length - 1):  # a sequence that meets its episode's start is padded with it
            steps.insert(0, np.where(earlier[steps[0]] >= 0, earlier[steps[0]], steps[0]))
        sequences = np.column_stack(steps)
        distinct, places = np.unique(sequences, return_inverse=True)
        observations, states = self._log.situations(rows[distinct])
        situations = Situations(slots[distinct], observations, states, first[distinct])
        actions = np.asarray(self.teachers[actor].act(situations))
        is_real = np.diff(sequences, append=-1) != 0
        return {
            "observations": each_part(lambda part: part[places], observations),
            "actions": actions[places],
            "weights": (is_real / is_real.mean()).astype(np.float32),
            "first": earlier[sequences] < 0,
        }
