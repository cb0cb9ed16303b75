"""One score per run, on a scale that envs share, and comparisons of agents."""

import itertools
from functools import cached_property

import numpy as np

from agents.analysis.exact import ExactScorer
from agents.tabular.env_tables import find_tables
from benchmarks.build.environments import make_env
from benchmarks.report import statistics
from benchmarks.report.studies import CellResults, Study

MEANING = (
    "A run's score is its policy's return on a scale from a random policy's, at 0, to the "
    "reference, at 1: the optimal return, or else the env's target. It is cut off at both ends, "
    "and averaged over training. A failed run scores 0. An env with no reference has no score."
)


def references_of(cell: CellResults) -> np.ndarray:
    """Of each run: the optimal return, or else the env's target. Infinite if neither is known."""
    optimal = cell.column("optimal_return")
    return np.where(np.isfinite(optimal), optimal, cell.task["env"].get("target_return", np.inf))


def _random_returns(cell: CellResults) -> np.ndarray:
    """Earlier releases did not store them, but the tables of our own envs still give them."""
    stored = cell.column("random_return")
    for run in np.flatnonzero(np.isinf(stored)) if cell.is_on_our_env else ():
        env = make_env(cell.task["env"], cell.seeds[run])
        if (tables := find_tables(env)) is not None:
            scorer = ExactScorer(env, cell.task["discount"], cell.task["env"].get("worst_reward"))
            stored[run] = scorer.expected_return(np.zeros((tables.n_states, tables.n_actions)))
            cell.summaries[run]["random_return"] = stored[run]
    return stored


def over_training(cell: CellResults, values: np.ndarray) -> np.ndarray:
    return np.average(values, axis=1, weights=np.diff(cell.steps, prepend=0))


def scaled_returns(cell: CellResults) -> np.ndarray | None:
    """(runs, checkpoints), not yet cut off. None where no reference lies above chance."""
    references = references_of(cell)[:, None]
    if np.isinf(references).any():
        return None
    floors = _random_returns(cell)[:, None]
    return (cell.returns - floors) / (references - floors) if (references > floors).all() else None


def scores_of(cell: CellResults) -> np.ndarray | None:
    scaled = scaled_returns(cell)
    return None if scaled is None else over_training(cell, scaled.clip(0, 1))


class Scores:
    """Agents are compared by score, or where an env has none, by their return over training."""

    def __init__(self, study: Study) -> None:
        self._study = study
        scores = {cell: scores_of(cell) for cell in study.cells}
        unscored = {cell.labels["env"] for cell, own in scores.items() if own is None}
        self.scored_envs = [env for env in study.envs if env not in unscored]
        self._runs = {
            agent: study.with_failures(
                agent,
                lambda c: over_training(c, c.returns) if c.labels["env"] in unscored else scores[c],
                -np.inf,
            )
            for agent in study.agents
        }

    def samples(self, agent: str) -> list[np.ndarray]:
        own = self._runs[agent]
        return [own[env].clip(0) for env in self.scored_envs if env in own]

    def side_by_side(self, first: str, second: str) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """On the envs that both ran."""
        ours, theirs = self._runs[first], self._runs[second]
        envs = [env for env in ours if env in theirs]
        return [ours[env] for env in envs], [theirs[env] for env in envs]

    @cached_property
    def p_values(self) -> dict[frozenset[str], float]:
        pairs = list(itertools.combinations(self._runs, 2))
        adjusted = statistics.holm([statistics.rank_test(*self.side_by_side(*p)) for p in pairs])
        return {frozenset(pair): float(p) for pair, p in zip(pairs, adjusted, strict=True)}

    def seeds_needed(self, first: str, second: str) -> int | None:
        """None if there are enough to tell the two apart."""
        ours, theirs = (list(map(len, runs)) for runs in self.side_by_side(first, second))
        least = statistics.least_p_value(ours, theirs) * len(self.p_values)
        is_told = self.p_values[frozenset((first, second))] < statistics.SIGNIFICANT
        if is_told or least < statistics.SIGNIFICANT or not ours:
            return None
        return statistics.seeds_needed(len(ours), len(self.p_values))

    def ranked(self) -> list[str]:
        return sorted(self._runs, key=self._standing, reverse=True)

    def _standing(self, agent: str) -> tuple[float, float]:
        is_scored = self.scored_envs == self._study.envs
        score = statistics.trimmed_mean(np.concatenate(self.samples(agent))) if is_scored else 0.0
        beaten = []
        for env, own in self._runs[agent].items():
            everyone = np.sort(np.concatenate([runs.get(env, []) for runs in self._runs.values()]))
            places = everyone.searchsorted(own, "left") + everyone.searchsorted(own, "right")
            beaten.append(places.mean() / len(everyone))
        return score, float(np.mean(beaten))
