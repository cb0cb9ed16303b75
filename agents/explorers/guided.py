"""A guide as an explorer, and then as a teacher."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from agents.core import checks
from agents.core.env_spec import EnvSpec
from agents.core.observations import key_of
from agents.core.tracker import Tracker
from agents.core.transitions import Transition, Transitions
from agents.explorers.base import Explorer
from agents.guides.base import Guide, advice, as_guide
from agents.guides.trust import Trust

_LED_SHARE = 0.5  # of the episodes once it has proved itself; the agent needs whole ones of its own
_LOST = 4  # times the guide's own steps to win, after which it offers to take an episode over
_NOISY_SHARE = 0.5  # of those that it leads; the others show whether its advice wins
_MEMORY = 0.2  # the weight of the latest win in a running mean
_HALF_LIFE = 300  # wins with nothing new, over which the agent leans on the guide half as much
_MAX_PAIRS = 1_000_000  # remembered; any further one counts as new each time


@dataclass
class _Record:
    """How the guide has done."""

    wins: int = 0
    length: float = 0.0  # of its winning episodes
    reliability: float = 0.0  # whether it wins again or lapses, from 0 to 1
    stale_wins: int = 0
    win_reward: float = 0.0


@dataclass
class _Episode:
    """One env's episode."""

    guide_slot: int
    is_led: bool = True
    knows_the_way: bool = False  # it began from the history at the first win
    is_noisy: bool = False
    length: int = 0


class GuideExplorer(Explorer):
    """Takes the guide's best action until the first win, then teaches the agent what worked.

    Each later episode starts from the history at that win. The guide leads some of those, and in
    `ExploreWrapper` hands over at a random point. Its advice counts as far as it goes on winning,
    and fades when that brings nothing new. A guide that loops has to rest.

    After Jump-Start RL (Uchendu et al., 2023) and kickstarting (Schmitt et al., 2018).

    Args:
        guide: A `Guide`, or its name.
        epsilon: The chance of a random action, in half the episodes that it leads once it has won.
        successes: It retires after so many wins of its own. None for never.

    Example:
        >>> env = agents.ExploreWrapper(gym.make("KeysDoors-5-v0"), agents.GuideExplorer("smtw"))
        >>> env.reset(seed=0)[1]["explorer_steps"] > 0
        True
    """

    gives_advice = True

    def __init__(
        self, guide: Guide | str = "smtw", *, epsilon: float = 0.3, successes: int | None = None
    ) -> None:
        self._guide = self.settings["guide"] = as_guide(guide)
        self._epsilon = checks.number("epsilon", epsilon, 0, 1)
        self._wanted = None if successes is None else checks.whole("successes", successes, 1)
        self._episodes: dict[int, _Episode] = {}
        self._values: dict[int, np.ndarray] = {}  # the advice for each env's coming step
        self._chosen: set[int] = set()

    def adapt(self, spec: EnvSpec) -> EnvSpec:
        return self._guide.adapt(spec)

    def setup(self) -> None:
        self.layout.require_discrete_actions("a guide")
        self._winning_slot = self._guide.attach(self.layout)[0].slot
        self._forget()
        self.reseed(self.seed)

    def reseed(self, seed: int) -> None:
        self.seed, self._rng = seed, np.random.default_rng([seed, 3])

    def restart(self, slot: int) -> None:
        """The task may have changed, so search afresh."""
        for episode in self._episodes.values():
            self._guide.restart(episode.guide_slot)
            episode.is_led, episode.knows_the_way, episode.is_noisy = True, False, False
        self._values.clear()
        self._forget()

    def _forget(self) -> None:
        # A guide may be sound on its own way and lost off it, so each is trusted apart.
        self._record, self._trust, self._trust_astray = (
            _Record(),
            Trust(self._guide),
            Trust(self._guide),
        )
        self._pairs: set[int] = set()

    @property
    def _is_retired(self) -> bool:
        return self._wanted is not None and self._record.wins >= self._wanted

    @property
    def _need(self) -> float:
        return 0.0 if self._is_retired else 0.5 ** (self._record.stale_wins / _HALF_LIFE)

    @property
    def is_searching(self) -> bool:  # type: ignore[override]
        is_unfinished = not all(episode.knows_the_way for episode in self._episodes.values())
        return self._trust.leads and self._need > 0 and (is_unfinished or not self._record.wins)

    @property
    def advice_weight(self) -> float:  # type: ignore[override]
        return self._record.reliability * self._need

    @property
    def win_reward(self) -> float:  # type: ignore[override]
        return self._record.win_reward

    def act(self, situations: Sequence[Tracker]) -> list[int | None]:
        if self._need == 0:
            return [None] * len(situations)
        return [self._choose(now) for now in situations]

    def _choose(self, now: Tracker) -> int | None:
        if now.first:
            self._values.pop(now.slot, None)
        values, episode = self._rate(now), self._episodes[now.slot]
        is_lost = episode.length >= _LOST * self._record.length / self._need
        if not ((episode.is_led or is_lost) and self._trust_in(episode).leads):
            return None
        self._chosen.add(now.slot)
        is_random = episode.is_noisy and self._rng.random() < self._epsilon
        options = np.flatnonzero(np.isfinite(values) if is_random else values == values.max())
        return int(options[self._rng.integers(len(options))])

    def _trust_in(self, episode: _Episode | None) -> Trust:
        is_astray = episode is not None and (episode.is_noisy or not episode.is_led)
        return self._trust_astray if is_astray else self._trust

    def advise(self, situation: Tracker) -> np.ndarray | None:
        if not self._record.wins or self._is_retired:
            return None
        values = self._rate(situation)
        if not self._episodes[situation.slot].knows_the_way:
            return None
        shortfall = values.max() - values
        return np.minimum(shortfall / (shortfall[np.isfinite(shortfall)].max() or 1.0), 1.0)

    def _rate(self, now: Tracker) -> np.ndarray:
        if now.slot not in self._episodes:
            self._episodes[now.slot] = _Episode(self._guide.attach(self.layout)[0].slot)
        episode = self._episodes[now.slot]
        if now.first and (episode.length or now.slot not in self._values):
            self._begin(episode)
        elif now.slot in self._values and not now.first:
            return self._values[now.slot]
        values = advice(self._guide, episode.guide_slot, now.observation)
        if now.allowed is not None:
            values = np.where(now.allowed, values, -np.inf)
        self._values[now.slot] = values
        return values

    def _begin(self, episode: _Episode) -> None:
        episode.length, episode.knows_the_way = 0, self._record.wins > 0
        if episode.knows_the_way:
            self._copy_history(self._winning_slot, episode.guide_slot)
            episode.is_noisy = self._rng.random() < _NOISY_SHARE
            episode.is_led = self._rng.random() < self._need * (
                1 - self._record.reliability * (1 - _LED_SHARE)
            )

    def _copy_history(self, source: int, target: int) -> None:
        if hasattr(self._guide, "copy_history"):
            self._guide.copy_history(source, target)

    def update(self, transitions: Transitions) -> list[bool]:
        return [self._follow(step) for step in transitions]

    def _follow(self, step: Transition) -> bool:
        record, episode = self._record, self._episodes.get(step.slot)
        values, was_led = self._values.pop(step.slot, None), step.slot in self._chosen
        self._chosen.discard(step.slot)
        is_advised = was_led and values is not None and values[step.action] == values.max()
        pair = key_of((step.observation if step.state is None else step.state, step.action))
        is_new = pair not in self._pairs
        if len(self._pairs) < _MAX_PAIRS:
            self._pairs.add(pair)

        lapses = self._trust.lapses + self._trust_astray.lapses
        # A random action may lead back to a pair, through no fault of the guide's.
        is_news = is_new or was_led != is_advised
        for trust in (self._trust, self._trust_astray):
            is_its = was_led and trust is self._trust_in(episode)
            trust.observe(step.slot, pair, is_news, is_its, step.success)
        record.reliability /= 1 + (self._trust.lapses + self._trust_astray.lapses > lapses)
        if episode is None:
            return False
        # The search goes on from where the guide left off, whatever the agent did meanwhile.
        if was_led or episode.knows_the_way:
            self._guide.follow(Transitions([step.in_slot(episode.guide_slot)]))
        episode.length += 1
        record.stale_wins = 0 if is_new and is_advised else record.stale_wins + step.success
        if step.success and was_led:
            self._count_win(episode, step.reward)
        return was_led and episode.is_noisy and self._rng.random() * record.length < 1

    def _count_win(self, episode: _Episode, reward: float) -> None:
        record = self._record
        if record.wins == 0:
            self._copy_history(episode.guide_slot, self._winning_slot)
        elif episode.knows_the_way:
            record.reliability += _MEMORY * (1 - record.reliability)
        record.wins += 1
        is_second = record.wins <= 2  # the first win's length is that of the search
        if episode.is_led:
            record.length += (1 if is_second else _MEMORY) * (episode.length - record.length)
        record.win_reward = max(record.win_reward, reward)

    def state_dict(self) -> dict[str, Any]:
        return {
            "guide": self._guide.state_dict(),
            "record": asdict(self._record),
            "episodes": {slot: asdict(episode) for slot, episode in self._episodes.items()},
            "pairs": np.array(sorted(self._pairs), np.int64),
            "trust": [self._trust.state_dict(), self._trust_astray.state_dict()],
            "random": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._guide.load_state_dict(state["guide"])
        self._rng.bit_generator.state = state["random"]
        if "record" not in state:  # version 1 kept only these two
            self._record = _Record(*map(int, state["counts"]))
            return
        self._record, self._pairs = _Record(**state["record"]), set(state["pairs"].tolist())
        for trust, saved in zip((self._trust, self._trust_astray), state["trust"], strict=True):
            trust.load_state_dict(saved)
        self._episodes = {slot: _Episode(**saved) for slot, saved in state["episodes"].items()}
        used = max((episode.guide_slot for episode in self._episodes.values()), default=0)
        while self._guide._slots <= used:
            self._guide.attach(self.layout)
