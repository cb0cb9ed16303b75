"""Teaching that cannot hurt: only a policy that has beaten the learner in a trial is taught.

A good episode may be luck, so none is taught as it stands. It goes into an adviser, which then
plays whole episodes from the true start. The learner is taught that adviser's actions, on the
adviser's states and on its own (as in DAgger, Ross et al., 2011), until it has caught up.

A learner that is left alone may drift, and lose what it was taught. So in a deterministic task it
goes on rehearsing its lessons. That holds it back from nothing: any better way comes as a plan.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.core.batches import Observations, take
from agents.core.copies import OwnsArrays
from agents.core.env_spec import EnvSpec
from agents.core.episodes import EpisodeLog, Finished
from agents.core.history import History
from agents.core.reader import Situations
from agents.core.transitions import Transitions
from agents.explore.advisers import DISCOUNT, Advice, Adviser, Clone, Experience, Plan
from agents.explore.schedule import LONGEST_EPISODE, lead, progress

TRIAL_EPISODES = 8  # at least, and as many in each env
TRIAL_STEPS = 300  # at least, so that short episodes give a better mean
PROOF = 2.0  # standard errors, by which an adviser must beat the learner
PATIENCE = 10_000  # steps, before which a learner that has any signal is not taught a clone
CAUGHT_UP = 0.2  # the share of the adviser's first lead that may be left
SHORTEST_TEACHING = 5_000  # steps, so that the learner is taught on the states that it strays to
RECENT = 16  # episodes of the learner's, by which it is judged
SHELF_LIFE = 8  # times its steps, after which a trial is too old to go by
LESSON_STEPS = 20_000
_LESSON_BYTES = 2**27


class Lessons(OwnsArrays):
    """Observations with the actions advised there. `earlier` links each to its episode's last."""

    def __init__(self) -> None:
        self.history = History(LESSON_STEPS, _LESSON_BYTES)
        self._latest: dict[int, int] = {}

    def add(self, situations: Situations, advice: Advice) -> None:
        slots = situations.slots.tolist()
        earlier = np.where(situations.first, -1, [self._latest.get(slot, -1) for slot in slots])
        numbers = self.history.add(
            observations=situations.observations,
            actions=advice.actions,
            is_given=advice.is_given,
            earlier=earlier,
        )
        self._latest.update(zip(slots, numbers.tolist(), strict=True))

    def sample(self, count: int, length: int, rng: np.random.Generator) -> dict[str, Observations]:
        """Runs of steps, of shape (count, length, ...), with `first` where memory is blank."""
        history = self.history
        rows = [rng.integers(len(history), size=count)]
        for _ in range(length - 1):
            earlier = history.indices_of(history["earlier"][rows[0]])
            rows.insert(0, np.where(earlier >= 0, earlier, rows[0]))
        steps = np.column_stack(rows)
        # A short run is padded with its first step, which must not drown the others in the loss.
        is_real = np.diff(steps, append=-1) != 0
        weights = history["is_given"][steps] * is_real / is_real.mean()
        return {name: take(history[name], steps) for name in ("observations", "actions")} | {
            "weights": weights.astype(np.float32),
            "first": history.indices_of(history["earlier"][steps]) < 0,
        }


class Trial:
    """An adviser, and what it returned in each env's first episodes, which favours no length."""

    def __init__(self, adviser: Adviser, n_envs: int) -> None:
        self.adviser = adviser
        self.lessons = Lessons()
        self.steps = 0
        self._returns: list[list[float]] = [[] for _ in range(n_envs)]

    def add(self, steps: int, finished: list[Finished], first_slot: int) -> None:
        self.steps += steps
        for episode in finished:
            self._returns[episode.slot - first_slot].append(episode.value)

    @property
    def returns(self) -> np.ndarray:
        each = min(map(len, self._returns))
        return np.ravel([returns[:each] for returns in self._returns])

    @property
    def is_over(self) -> bool:
        episodes = min(map(len, self._returns)) * len(self._returns)
        has_enough = episodes >= TRIAL_EPISODES or (
            episodes >= 2 and self.steps >= 2 * LONGEST_EPISODE
        )
        return has_enough and self.steps >= TRIAL_STEPS


class Teacher(OwnsArrays):
    def __init__(self, spec: EnvSpec, n_envs: int, guide: Adviser | None = None) -> None:
        self.experience = Experience(spec, n_envs)
        self.adviser: Adviser | None = None  # the best that has passed a trial
        self.adviser_returns = np.zeros(0)
        self.adviser_length = 0.0  # of its episodes
        self.lessons = Lessons(), Lessons()  # on the adviser's states, and on the learner's
        self.is_rehearsing = False  # the lessons of an adviser that has retired
        self.trial: Trial | None = None
        self.trials = 0
        self._guide = guide
        self._n_envs = n_envs
        self._discounted = EpisodeLog(DISCOUNT)  # the learner's returns, as a plan predicts them
        self._untried: list[str] = []
        self._waits = False  # with a clone, until the learner has had its time
        self._learner_before = 0.0  # its mean return when the adviser passed
        self._passed_at = 0  # the learner's steps by then
        self._expires_at = math.inf

    @property
    def is_teaching(self) -> bool:
        return self.adviser is not None

    @property
    def lead(self) -> float:
        """By how much the adviser beat the learner in its trial."""
        return float(self.adviser_returns.mean() - self._learner_before)

    def note_search(self) -> None:
        """The explorer has had a turn, so there may be something new to try."""
        self.is_rehearsing = self.is_rehearsing and self.experience.is_deterministic()
        self._untried = ["guide"] * (
            self._guide is not None and self.adviser is not self._guide
        ) + ["experience"]

    def observe(
        self, batch: Transitions, rewards: np.ndarray, finished: list[Finished], by_learner: bool
    ) -> None:
        self.experience.add(batch, rewards, finished)
        if by_learner:
            self._discounted.add(batch.slots, rewards, batch.first, batch.ended)

    def begin_trial(self, learner: EpisodeLog) -> bool:
        """Whether there is an adviser worth trying. The learner must have played first."""
        if learner.episodes < self._n_envs:
            return False
        if self._waits and learner.steps >= PATIENCE:
            self._waits = False
            self._untried.append("experience")
        candidate = None
        if self.is_teaching and learner.steps >= self._expires_at:
            # An adviser that the learner cannot learn from is dropped.
            candidate = (
                self.adviser if self._recent(learner).mean() > self._learner_before else None
            )
            self.adviser = None
        while candidate is None and self._untried:
            candidate = self._guide if self._untried.pop(0) == "guide" else self._proposal(learner)
        self.trial = None if candidate is None else Trial(candidate, self._n_envs)
        return self.trial is not None

    def _to_beat(self, learner: EpisodeLog) -> float:
        """A learner that is improving will soon match its own best, and is better left alone."""
        recent = self._recent(learner)
        own = recent.max() if progress(learner) > PROOF else recent.mean()
        return float(max(own, self.adviser_returns.mean()) if self.adviser else own)

    def _proposal(self, learner: EpisodeLog) -> Adviser | None:
        proposal = self.experience.propose(self._to_beat(learner))
        # A clone is a rough policy, and a learner's first steps are too few to show its progress.
        if isinstance(proposal, Clone) and learner.steps < PATIENCE and np.ptp(learner.returns()):
            self._waits = True
            return None
        if proposal is None or _is_same(proposal, self.adviser):
            return None
        so_far = self._recent(self._discounted).mean()
        return proposal if proposal.expected_return > so_far + 0.01 * abs(so_far) else None

    def end_trial(self, learner: EpisodeLog) -> None:
        trial, self.trial = self.trial, None
        assert trial is not None
        self.trials += 1
        recent, returns = self._recent(learner), trial.returns
        if (
            len(returns) > 1
            and returns.mean() >= self._to_beat(learner)
            and lead(returns, recent) > PROOF
        ):
            self.adviser = trial.adviser
            self.adviser_returns = returns
            self.adviser_length = trial.steps / len(returns)
            self.lessons = trial.lessons, Lessons()
            self.is_rehearsing = False
            self._learner_before = float(recent.mean())
            self._passed_at = learner.steps
            self._expires_at = learner.steps + max(SHELF_LIFE * trial.steps, SHORTEST_TEACHING)

    def review(self, learner: EpisodeLog) -> None:
        """The adviser retires once the learner has caught up. To teach again takes a new trial."""
        if (
            self.adviser is not None
            and learner.steps - self._passed_at >= SHORTEST_TEACHING
            and self._recent(learner).mean() >= self.adviser_returns.mean() - CAUGHT_UP * self.lead
        ):
            self.adviser = None
            self.is_rehearsing = self.experience.is_deterministic()
            self._untried.append("experience")  # which now holds the learner's better episodes

    def _recent(self, learner: EpisodeLog) -> np.ndarray:
        """The returns of its latest episodes; more of them where they are short."""
        returns = learner.returns(since=learner.steps - 2 * TRIAL_STEPS)
        wanted = max(RECENT, self._n_envs)
        return returns if len(returns) >= wanted else learner.returns()[-wanted:]

    def state_dict(self) -> dict[str, Any]:
        """Without the lessons, which may hold many pictures: a new trial gives them again."""
        return {
            "experience": self.experience.state_dict(),
            "trials": self.trials,
            "discounted": self._discounted.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.experience.load_state_dict(state["experience"])
        self._discounted.load_state_dict(state["discounted"])
        self.trials = int(state["trials"])
        self.adviser, self.is_rehearsing = None, False
        self.note_search()


def _is_same(proposal: Plan | Clone, adviser: Adviser | None) -> bool:
    return isinstance(adviser, type(proposal)) and all(
        map(np.array_equal, proposal.arrays[:2], adviser.arrays[:2])
    )
