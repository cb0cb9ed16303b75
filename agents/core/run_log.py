"""The one run log, which the schedule, the teachers, imitation and `diagnose` all read.

A step costs one append. The rest is done for many steps at once, or only when it is asked for.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from agents.core.batches import Observations, blank_batch, leaves_of, stack, take
from agents.core.env_spec import EnvSpec
from agents.core.history import History
from agents.core.indices import env_part, join
from agents.core.loops import row_loop
from agents.core.saving import Stateful
from agents.core.states import StateIndex
from agents.core.transitions import Transitions

LEARNER, NOBODY = 0, -1  # actors; an episode that two actors shared is nobody's
_EPISODES = 20_000  # the latest, that are kept
_CHUNK_STEPS, _CHUNK_BATCHES = 1_024, 16  # it catches up after so many of both
_SAMPLE_STEPS = 8_192  # that are kept of the whole run, evenly spread
_MOST_BYTES = 2**24  # of the observations of a chunk, and of the sample
_HISTORY_BYTES = 2**28
_FIRST_EPISODES = 20
_MOST_PIECES = 64  # of the array of episodes
_ALWAYS_READ = "first", "terminated", "truncated", "rewards", "observed", "successes"
_SAMPLED = "next_observations", "next_states", "actions", "rewards", "observed", "terminated"
Steps = dict[str, Observations]
# The columns of `episodes`. `end` is the number of steps that the log then had.
SLOT, ACTOR, RETURN, LENGTH, END, TERMINATED = range(6)


class Entry(NamedTuple):
    """One step of each env. Where the actors are not given, the learner took them all."""

    batch: Transitions
    rewards: np.ndarray  # the task's, as the learner is told them
    bonuses: np.ndarray | None
    stepped: np.ndarray | None  # false for an env that only reset; None if there is none
    actors: np.ndarray | None = None
    first: np.ndarray | None = None  # where the actors' episodes differ from the env's
    ended: np.ndarray | None = None


class RunLog(Stateful):
    """Every episode's return, a sample of the steps, and on request the latest steps in full."""

    saved_fields = {"steps": "steps", "episodes": "episodes", "history": "_stored_history"}
    resizable_fields = ("episodes",)

    def __init__(self, spec: EnvSpec, bonus: Any = None, uses: Iterable[str] = ()) -> None:
        self.spec = spec
        self.uses = set(uses)  # the remedies in use, which `diagnose` must not advise
        self.bonus = bonus  # the one whose rewards it is given
        self.steps = 0  # until it last caught up, as is all the rest
        self.rollout = 0  # the steps between the learner's updates, where those are known
        self._episodes = [np.zeros((0, 6))]
        self.history = History(1)
        self.keeps_steps = False
        self.first_returns: list[float] = []  # the learner's
        self.steps_seen = 0  # since it was made or loaded, as are the totals below
        self.rewards_seen = 0
        self.successes = 0
        self.last_success = -1  # the step of the learner's latest
        self.best_return = -np.inf  # whoever acted
        self.best_reward = -np.inf  # of the env's that were seen
        self.latest: list[Entry] = []
        self._sample: list[Steps] = []
        self._index = StateIndex(spec.env_observation_space)
        self._waiting: list[Entry] = []
        self._chunk = 1
        self._most_sampled = 0
        self._chance = 1.0  # that an entry is in the sample
        self._rng = np.random.default_rng(0)
        self.running = np.zeros((0, 6))  # each env's episode so far

    @property
    def episodes(self) -> np.ndarray:
        """A row for each of the latest, in the order in which they ended."""
        if len(self._episodes) > 1:
            self._episodes = [np.concatenate(self._episodes)[-_EPISODES:]]
        return self._episodes[0]

    @episodes.setter
    def episodes(self, episodes: np.ndarray) -> None:
        self._episodes = [episodes]

    def keep_steps(self, limit: int) -> None:
        """From now on, keep so many of the latest in `history`."""
        self.keeps_steps = True
        if not self.history.added:
            self.history = History(limit, _HISTORY_BYTES)

    def add(self, entry: Entry) -> None:
        self._waiting.append(entry)
        if len(self._waiting) >= self._chunk:
            self.catch_up()

    def catch_up(self) -> None:
        if not (entries := self._waiting):
            return
        self._waiting, n_envs = [], len(entries[0].rewards)
        if not self._most_sampled:
            size = sum(part.nbytes for part in leaves_of(entries[0].batch.observations))
            room = max(_MOST_BYTES // max(size, 1), _CHUNK_BATCHES)
            self._chunk = min(max(_CHUNK_STEPS // n_envs, _CHUNK_BATCHES), room)
            self._most_sampled = min(_SAMPLE_STEPS, room * n_envs)
            self.running = np.zeros((n_envs, 6))
            self.running[:, SLOT] = entries[0].batch.slots
        self.latest = [*self.latest, *entries][-self._chunk :]
        batch = Transitions.joined([entry.batch for entry in entries], _ALWAYS_READ)
        stepped = column(entries, "stepped", np.ones(n_envs, bool))
        ends = self.steps + np.count_nonzero(stepped.reshape(-1, n_envs), axis=1).cumsum()
        actors = column(entries, "actors", np.zeros(n_envs, np.int8))
        self._add_episodes(entries, batch, actors, ends)
        self._add_totals(batch, batch.observed & stepped)
        if len(rows := np.flatnonzero(batch.successes & (actors == LEARNER))):
            self.last_success = int(ends[rows[-1] // n_envs])
        self._add_to_sample(entries, stepped)
        if self.keeps_steps:
            self._add_steps(entries, stepped, actors)
        self.steps_seen += int(ends[-1]) - self.steps
        self.steps = int(ends[-1])

    def _add_to_sample(self, entries: list[Entry], stepped: np.ndarray) -> None:
        """Whole entries are drawn, so that the others cost nothing."""
        (drawn,) = np.nonzero(self._rng.random(len(entries)) < self._chance)
        if not len(drawn):
            return
        n_envs = len(stepped) // len(entries)
        numbers = self.steps_seen + np.add.outer(drawn * n_envs, np.arange(n_envs)).ravel()
        self._sample.append(steps_of([entries[row] for row in drawn], _SAMPLED, step=numbers))
        if sum(len(part["step"]) for part in self._sample) > self._most_sampled:
            steps, self._chance = self.sample, self._chance / 2
            self._sample = [take(steps, self._rng.random(len(steps["step"])) < 0.5)]

    @property
    def sample(self) -> Steps:
        """Of the whole run since it was made or loaded, with the number of each `step`."""
        return stack(self._sample, np.concatenate)

    def _add_episodes(
        self, entries: list[Entry], batch: Transitions, actors: np.ndarray, ends: np.ndarray
    ) -> None:
        first, ended = batch.first, batch.ended
        if entries[0].first is not None:
            first, ended = column(entries, "first"), column(entries, "ended")
        steps = column(entries, "rewards"), actors, first, ended, batch.terminated
        finished = _finished_episodes(self.running, ends, *steps)
        self._episodes.append(finished)
        if len(self._episodes) > _MOST_PIECES:
            self.episodes = self.episodes  # which joins them, and drops the oldest
        self.best_return = finished[:, RETURN].max(initial=self.best_return)
        if (wanted := _FIRST_EPISODES - len(self.first_returns)) > 0:
            self.first_returns += finished[finished[:, ACTOR] == LEARNER, RETURN][:wanted].tolist()

    def _add_totals(self, batch: Transitions, seen: np.ndarray) -> None:
        self.rewards_seen += int(np.count_nonzero(seen))
        self.successes += int(np.count_nonzero(batch.successes))
        if batch.rewards.max() > self.best_reward:
            self.best_reward = batch.rewards[seen].max(initial=self.best_reward)

    def keys(self, observations: Any, states: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """A key for each state of a batch, and one for its env part alone."""
        spec = self.spec
        if states is not None:
            return states, env_part(states, spec.factors.monitor_states)
        of_env = self._index.keys(spec.env_observation(observations))
        return join(of_env, spec.monitor_states_of(observations, None), spec.monitor_states), of_env

    def _add_steps(self, entries: list[Entry], stepped: np.ndarray, actors: np.ndarray) -> None:
        batch = Transitions.joined([entry.batch for entry in entries]).where(stepped)
        keys, env_keys = self.keys(batch.observations, batch.states)
        self.history.add(
            observations=batch.observations,
            key=keys,
            env_key=env_keys,
            next_key=self.keys(batch.next_observations, batch.next_states)[0],
            action=batch.actions,
            seen_reward=batch.rewards.astype(np.float32),
            monitor_reward=batch.monitor_rewards.astype(np.float32),
            observed=batch.observed,
            terminated=batch.terminated,
            final=batch.final,
            first=batch.first,
            slot=batch.slots.astype(np.int32),
            actor=actors[stepped],
        )

    def situations(self, rows: np.ndarray) -> tuple[Any, np.ndarray | None]:
        """The observations and the states at some rows of the history."""
        steps = self.history.rows(rows, "observations", "key")
        return steps["observations"], steps["key"] if self.spec.states_from else None

    def returns(self, actor: int) -> tuple[np.ndarray, np.ndarray]:
        """Of an actor's episodes, oldest first; and the step at which each ended."""
        own = self.episodes[:, ACTOR] == actor
        return self.episodes[own, RETURN], self.episodes[own, END]

    @property
    def _stored_history(self) -> dict[str, Any]:
        """Without the observations, which may be images. A plan needs only their keys."""
        state = self.history.state_dict()
        state["columns"].pop("observations", None)
        return state

    @_stored_history.setter
    def _stored_history(self, state: dict[str, Any]) -> None:
        if columns := state["columns"]:
            self.keeps_steps = True
            columns["actor"][:] = NOBODY  # so that none is imitated
            columns["observations"] = blank_batch(self.spec.observation_space, len(columns["key"]))
        self.history.load_state_dict(state)


@row_loop
def _finished_episodes(
    running: np.ndarray,
    ends: np.ndarray,
    rewards: np.ndarray,
    actors: np.ndarray,
    first: np.ndarray,
    ended: np.ndarray,
    terminated: np.ndarray,
) -> np.ndarray:
    """Extend the running episodes by some steps of each env. `ends` has the log's count at each."""
    finished, count, row = np.empty((np.count_nonzero(ended), 6)), 0, 0
    for end in ends:
        for env in range(len(running)):
            if first[row] or not running[env, LENGTH]:
                running[env, ACTOR] = actors[row]
                running[env, RETURN] = running[env, LENGTH] = 0
            elif actors[row] != running[env, ACTOR]:
                running[env, ACTOR] = NOBODY
            running[env, RETURN] += rewards[row]
            running[env, LENGTH] += 1
            if ended[row]:
                running[env, END], running[env, TERMINATED] = end, terminated[row]
                for field in range(6):
                    finished[count, field] = running[env, field]
                running[env, LENGTH], count = 0, count + 1
            row += 1
    return finished


def column(entries: Sequence[Entry], name: str, default: np.ndarray | None = None) -> np.ndarray:
    """One field of some entries, as one array."""
    field = Entry._fields.index(name)
    if entries[0][field] is None:
        return np.tile(default, len(entries))  # type: ignore[arg-type]
    return np.concatenate([one[field] for one in entries])


def steps_of(entries: Sequence[Entry], names: Sequence[str], **more: np.ndarray) -> Steps:
    """The named arrays of the steps that were taken, with their `task` reward and `bonus`."""
    size = len(entries[0].rewards)
    steps = vars(Transitions.joined([entry.batch for entry in entries], names)) | more
    steps["task"] = column(entries, "rewards")
    steps["bonus"] = column(entries, "bonuses", np.zeros(size))
    return take(steps, column(entries, "stepped", np.ones(size, bool)))
