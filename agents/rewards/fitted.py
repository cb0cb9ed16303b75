"""What the reward models with networks share: their memory, their pace, and the rare rewards."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from agents.core import checks
from agents.core.batches import take
from agents.core.history import History
from agents.core.observations import require_arrays
from agents.rewards.base import Pairs, RewardModel
from agents.rewards.rare import RareRewards, ordinary_range

# Rewards that are seldom seen are precious, and there is time to fit them more often.
HIDDEN_PER_SEEN = 4  # hidden rewards that earn as many updates as one that is seen
MOST_PER_SEEN = 16  # times the updates of a reward that is always seen
FIRST_REWARDS = 200  # each of which earns a whole update
_MOST_COMPARED = 4_096
Rows = dict[str, np.ndarray]


class FittedRewardModel(RewardModel):
    """A subclass has an output for each discrete action, or else one."""

    saved_fields = {
        "history": "_history",
        "rare": "_rare",
        "actions seen": "_is_seen",
        "range": "_range",
        "hidden since": "_hidden_since",
        "update credit": "_update_credit",
        "random": "_rng",
    }
    resizable_fields = ("range",)

    seen_per_update: ClassVar[int]
    keeps_endings_apart: ClassVar[bool]

    def __init__(
        self,
        unseen_value: float | None,
        learning_rate: float,
        memory: int,
        seed: int | None,
        reads_next: bool,
    ) -> None:
        super().__init__(unseen_value)
        self._learning_rate = checks.number("learning_rate", learning_rate, 0)
        self._history = History(checks.whole("memory", memory, 1))
        self._take_seed(seed)
        self._reads_next = checks.flag("reads_next", reads_next)
        self._range = np.zeros(0)  # of the ordinary rewards
        self._hidden_since = 0
        self._update_credit = 0.0

    def setup(self) -> None:
        self.layout.actions.require_numbers(type(self).__name__)
        self._rng = np.random.default_rng(self._seed)
        self._space = self.layout.env_observation_space
        require_arrays(self._space, type(self).__name__)
        self._codec = self.layout.actions.of_env
        self._is_seen = np.zeros(self.layout.factors.env_actions or 1, bool)  # for each output
        self._action_size = 0 if self._codec.is_discrete else self._codec.size
        self._rare = RareRewards(self._build())

    @abstractmethod
    def _build(self) -> int:
        """Make the networks. Returns the size of a `place`."""

    @abstractmethod
    def _read(self, pairs: Pairs) -> Rows:
        """What the networks need."""

    @abstractmethod
    def _places(self, rows: Rows) -> np.ndarray:
        """A vector for each step, by which to find like ones."""

    @abstractmethod
    def _note(self, rows: Rows) -> None:
        """Update the input scalers."""

    @abstractmethod
    def _fit(self, updates: int) -> None:
        """So many updates, on ordinary rewards."""

    def _action_inputs(self, actions: np.ndarray) -> np.ndarray:
        if self._codec.is_discrete:
            return np.zeros((len(actions), 0), np.float32)
        return (
            actions.reshape(len(actions), -1)
            if self._codec.is_box
            else self._codec.features(actions)
        )

    def _rows(self, pairs: Pairs) -> Rows:
        outputs = (
            pairs.actions if self._codec.is_discrete else np.zeros(len(pairs.actions), np.int64)
        )
        return self._read(pairs) | {"kind": 2 * outputs + pairs.final}

    @property
    def _is_fitted(self) -> bool:
        return bool(len(self._range) and self._range[0] < self._range[1])

    def _is_ordinary(self, rewards: np.ndarray) -> np.ndarray:
        low, high = self._range if len(self._range) else (np.inf, -np.inf)
        return (low <= rewards) & (rewards <= high)

    def _batches(self, count: int, size: int) -> list[np.ndarray]:
        """The rows of the history for each of `count` updates."""
        drawn = self._rng.integers(len(self._history), size=(count, size))
        are_ordinary = self._is_ordinary(self._history["reward"][drawn])
        return [rows[kept] for rows, kept in zip(drawn, are_ordinary, strict=True)]

    def note_hidden(self, steps: int) -> None:
        self._hidden_since += steps

    def learn(self, pairs: Pairs, rewards: np.ndarray) -> None:
        rows = self._rows(pairs) | {"reward": rewards}
        if self.keeps_endings_apart and pairs.final.any():
            places = self._places(rows)
            for row in np.flatnonzero(pairs.final):
                self._rare.add(places[row], rows["kind"][row], rewards[row], places[:0])
            if not len((rows := take(rows, ~pairs.final))["reward"]):
                return
        self._note(rows)
        self._is_seen[rows["kind"] // 2] = True
        earlier = self._history.added
        numbers = self._history.add(**rows)
        if (
            not self._is_ordinary(rows["reward"]).all()
            or earlier.bit_length() < self._history.added.bit_length()
        ):
            self._set_range(self._history.indices_of(numbers))
        if (is_ordinary := self._is_ordinary(rows["reward"])).any():
            self._rare.meet(self._places(rows)[is_ordinary], rows["kind"][is_ordinary])
        seen = len(numbers)
        earned = min(seen + self._hidden_since / HIDDEN_PER_SEEN, seen * MOST_PER_SEEN)
        self._update_credit += earned / (1 if earlier < FIRST_REWARDS else self.seen_per_update)
        updates, self._update_credit = divmod(self._update_credit, 1)
        self._hidden_since = 0
        if updates and self._is_fitted:
            self._fit(int(updates))

    def _set_range(self, new_rows: np.ndarray) -> None:
        rewards, kinds = self._history["reward"], self._history["kind"]
        was_rare = ~self._is_ordinary(rewards)
        was_rare[new_rows] = False
        self._range = np.array(ordinary_range(rewards))
        is_ordinary = self._is_ordinary(rewards)
        self._rare.forget_within(self._range[0], self._range[1], kinds)
        for row in np.flatnonzero(~is_ordinary & ~was_rare):
            alike = np.flatnonzero(is_ordinary & (kinds == kinds[row]))[-_MOST_COMPARED:]
            places = self._places(self._history.rows(np.append(alike, row)))
            self._rare.add(places[-1], kinds[row], rewards[row], places[:-1])

    def _finished(self, estimates: np.ndarray, rows: Rows) -> np.ndarray:
        estimates = np.where(self._is_seen[rows["kind"] // 2], estimates, self.cautious_value)
        if len(self._rare):
            self._rare.overrule(estimates, self._places(rows), rows["kind"])
        return estimates
