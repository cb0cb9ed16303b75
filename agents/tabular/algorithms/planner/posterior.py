"""What is believed of each env pair's rewards, and of how much it may still be hiding.

A reward is kept apart for each env state that the pair has led to, so that most are certain after
one sighting, and the chance of each is learned whether or not anyone looks.
"""

import math
from typing import NamedTuple

import numpy as np

from agents.core.indices import env_part
from agents.tabular.compiling.kernels import helper, large_helper
from agents.tabular.compiling.references import by_reference
from agents.tabular.core import Core, Step, env_pair
from agents.tabular.models.outcomes import COUNT, LINK, OUTCOME, Outcomes, add, find

ENDINGS, SEEN, MEAN, SQUARES, MISSES = range(5)  # the columns of Sightings.facts
SURPRISES, EXPECTED = range(2)
VARIED, STEADY, IDLE = range(3)  # the kinds of env pair, by their tries so far
_DOUBLINGS = 40


@by_reference
class Sightings(NamedTuple):
    outcomes: Outcomes  # by env pair; an outcome is the next env state
    facts: np.ndarray  # a row for each entry; SQUARES are of deviations, MISSES expected sightings

    def as_rows(self) -> np.ndarray:
        rows = self.outcomes.as_rows()
        return np.hstack([rows, self.facts[1 : len(rows) + 1]])

    @classmethod
    def from_rows(cls, keys: int, rows: np.ndarray) -> "Sightings":
        if rows.shape[1:] != (3 + MISSES + 1,) or not np.isfinite(rows).all():
            raise ValueError("the model's rewards are not finite, or not rows of eight")
        outcomes = Outcomes.from_rows(keys, rows[:, :3].astype(np.int64))
        return cls(
            outcomes, np.pad(rows[:, 3:], [(1, len(outcomes.entries) - len(rows) - 1), (0, 0)])
        )

    @property
    def head(self) -> np.ndarray:
        return self.outcomes.head

    def with_room(self, more: int) -> "Sightings":
        if (outcomes := self.outcomes.with_room(more)) is self.outcomes:
            return self
        facts = np.zeros((len(outcomes.entries), MISSES + 1))
        facts[: len(self.facts)] = self.facts
        return Sightings(outcomes, facts)


@by_reference
class Posterior(NamedTuple):
    sightings: Sightings
    # Of repeated tries: how many brought a surprise, and how many were expected to.
    by_kind: np.ndarray  # (kinds, 2)
    by_action: np.ndarray  # (kinds, env actions, 2)
    by_doubling: np.ndarray  # (kinds, env actions, doublings of the pair's tries, 2)
    by_state: np.ndarray  # (env states, 2)
    is_reached: np.ndarray  # (env states,)
    largest_reward: np.ndarray  # one number: the size of the largest seen
    windfalls: np.ndarray  # one number: the surprises that were a new state


def new_posterior(core: Core) -> Posterior:
    sightings = Sightings(Outcomes.empty(core.reward_mean.size), np.zeros((1, MISSES + 1)))
    states, actions = core.reward_mean.shape
    records = (
        np.zeros((*shape, 2)) for shape in ((3,), (3, actions), (3, actions, _DOUBLINGS), (states,))
    )
    return Posterior(sightings, *records, np.zeros(states, bool), np.zeros(1), np.zeros(1))  # type: ignore[call-arg]


@helper
def key_of(core: Core, state: int, action: int) -> int:
    env_state, env_action = env_pair(core, state, action)
    return env_state * core.reward_mean.shape[1] + env_action


@helper
def kind_of(core: Core, posterior: Posterior, key: int) -> int:
    """IDLE if every try has stayed put and earned nothing; else whether all had one outcome."""
    outcomes, env_state = posterior.sightings.outcomes, key // core.reward_mean.shape[1]
    entry = outcomes.head[key]
    facts = posterior.sightings.facts[entry]
    if outcomes.entries[entry, LINK] or facts[SQUARES] > 0:
        return VARIED
    is_home = outcomes.entries[entry, OUTCOME] == env_state and facts[ENDINGS] == 0
    return IDLE if is_home and facts[MEAN] <= 0 else STEADY


@helper
def _usual_surprise(posterior: Posterior, kind: int, env_action: int, tries: int) -> float:
    """The share of such tries that brought something new. Its prior is a Dirichlet process's."""
    concentration = _rate(
        posterior.by_action[kind, env_action], _rate(posterior.by_kind[kind], 1.0)
    )
    return _rate(
        posterior.by_doubling[kind, env_action, int(math.log2(tries))],
        concentration / (tries + concentration),
    )


@helper
def _rate(record: np.ndarray, prior: float) -> float:
    """The mean of a Poisson rate, whose prior has the weight of one surprise."""
    return (record[SURPRISES] + 1) / (record[EXPECTED] + 1 / prior)


@helper
def surprise_chance(core: Core, posterior: Posterior, key: int, tries: int) -> float:
    """That the next try of an env pair brings a next state, or a reward, that none has yet."""
    env_state, env_action = divmod(key, core.reward_mean.shape[1])
    usual = _usual_surprise(posterior, kind_of(core, posterior, key), env_action, tries)
    return usual * _rate(posterior.by_state[env_state], 1.0)


@helper
def windfall_chance(posterior: Posterior) -> float:
    """That a surprise opens the way to much more, as a state never reached may."""
    reached, surprises = 0, 0.0
    for is_reached in posterior.is_reached:
        reached += is_reached
    for record in posterior.by_kind:
        surprises += record[SURPRISES]
    windfalls = posterior.windfalls[0] * (reached < len(posterior.is_reached))
    # Before any surprise, the more states there are, the less one of them is likely to matter.
    return min((windfalls + 1) / (surprises + reached + 1), 1.0)


@helper
def believe(core: Core, posterior: Posterior, step: Step, visibility: float) -> bool:
    """Take in a step, whose reward had that chance to be seen. Returns whether it was news."""
    key, outcomes = key_of(core, step.state, step.action), posterior.sightings.outcomes
    tries, kind = outcomes.total[key], kind_of(core, posterior, key)
    reached = env_part(step.next_state, core.monitor_states)
    is_new = add(outcomes, key, reached, 1)
    facts = posterior.sightings.facts[find(outcomes, key, reached)]
    facts[ENDINGS] += step.terminated
    is_first_sighting = step.observed and facts[SEEN] == 0
    if step.observed:
        gap = step.env_reward - facts[MEAN]
        is_new |= facts[SEEN] > 0 and facts[SQUARES] == 0 and gap != 0
        facts[SEEN] += 1
        posterior.largest_reward[0] = max(posterior.largest_reward[0], abs(step.env_reward))
        facts[MEAN] = step.env_reward if is_first_sighting else facts[MEAN] + gap / facts[SEEN]
        facts[SQUARES] += gap * (step.env_reward - facts[MEAN])
    else:
        facts[MISSES] += visibility
    env_state, env_action = env_pair(core, step.state, step.action)
    if tries and not find(outcomes, key, len(core.reward_mean)):  # as `files.upgraded` marks
        usual = _usual_surprise(posterior, kind, env_action, tries)
        _count(posterior.by_state[env_state], is_new, usual)
        _count(posterior.by_action[kind, env_action], is_new, 1 / tries)
        _count(posterior.by_doubling[kind, env_action, int(math.log2(tries))], is_new, 1.0)
        _count(posterior.by_kind[kind], is_new, 1 / tries)
        posterior.windfalls[0] += not (posterior.is_reached[reached] or step.terminated)
    posterior.is_reached[env_state] = posterior.is_reached[reached] = True
    return is_new or is_first_sighting


@helper
def _count(record: np.ndarray, is_new: bool, expected: float) -> None:
    record[SURPRISES] += is_new
    record[EXPECTED] += expected


@helper
def unseen_chance(sightings: Sightings, key: int) -> float:
    """That a look at an env pair shows a reward never seen, rather than proving it blind."""
    outcomes, facts = sightings.outcomes, sightings.facts
    entry, chance, misses, seen = outcomes.head[key], 0.0, 0.0, 0.0
    while entry:
        misses, seen = misses + facts[entry, MISSES], seen + facts[entry, SEEN]
        if facts[entry, SEEN] == 0:  # squared, so that an outcome which never recurs is given up
            share = outcomes.entries[entry, COUNT] / outcomes.total[key]
            chance += share**2 * math.exp(-facts[entry, MISSES])
        entry = outcomes.entries[entry, LINK]
    return chance if seen else math.exp(-misses)


@large_helper
def usual_noise(sightings: Sightings) -> tuple[float, float]:
    """The variance of most rewards seen twice, and how many sightings have been repeats."""
    noisy, twice, variances, repeats = 0, 0, 0.0, 0.0
    for facts in sightings.facts[1 : sightings.outcomes.used[0] + 1]:
        if facts[SEEN] > 1:
            noisy, twice = noisy + (facts[SQUARES] > 0), twice + 1
            variances, repeats = (
                variances + facts[SQUARES] / (facts[SEEN] - 1),
                repeats + facts[SEEN] - 1,
            )
    return variances / noisy if 2 * noisy > twice else 0.0, repeats


@helper
def mean_reward(
    sightings: Sightings, key: int, otherwise: float, noise: float
) -> tuple[float, float, float]:
    """An env pair's mean reward, its standard error, and that of the part that could be looped."""
    outcomes, facts = sightings.outcomes, sightings.facts
    entry, mean, variance, looped = outcomes.head[key], 0.0, 0.0, 0.0
    while entry:
        share, seen = outcomes.entries[entry, COUNT] / outcomes.total[key], facts[entry, SEEN]
        mean += share * (facts[entry, MEAN] if seen else otherwise)
        error = share**2 * (facts[entry, SQUARES] + noise) / max(seen, 1.0) ** 2
        variance, looped = variance + error, looped + error * (facts[entry, ENDINGS] == 0)
        entry = outcomes.entries[entry, LINK]
    return mean if outcomes.total[key] else otherwise, math.sqrt(variance), math.sqrt(looped)


@helper
def outcome_spread(
    core: Core, sightings: Sightings, key: int, env_values: np.ndarray
) -> tuple[float, float]:
    """Of an env pair's reward plus the value of where it leads: the deviation; best less mean."""
    outcomes, facts = sightings.outcomes, sightings.facts
    entry, total, mean, square, best = outcomes.head[key], 0.0, 0.0, 0.0, -math.inf
    while entry:
        reached, count = outcomes.entries[entry, OUTCOME], outcomes.entries[entry, COUNT]
        if reached < len(env_values):
            goes_on = 1 - facts[entry, ENDINGS] / count
            value = facts[entry, MEAN] + core.discount * goes_on * env_values[reached]
            total, best = total + count, max(best, value)
            gap = value - mean
            mean += gap * count / total
            square += count * gap * (value - mean)
        entry = outcomes.entries[entry, LINK]
    return math.sqrt(max(square, 0.0) / max(total, 1.0)), max(best - mean, 0.0)
