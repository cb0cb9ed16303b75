"""One score per run, on a scale that envs share, and comparisons of agents by it."""

import itertools

import numpy as np

from benchmarks.report import statistics
from benchmarks.report.studies import CellResults, Study

MEANING = (
    "A run's score is its greedy policy's return, as a share of the best, averaged over training. "
    "A return that falls short of the best by more than the best's own size counts as 0."
)
SIGNIFICANT = 0.05


def best_returns(cell: CellResults) -> np.ndarray:
    """Of each run: the optimal return, or else the env's target. Infinite if neither is known."""
    optimal = cell.column("optimal_return")
    return np.where(np.isfinite(optimal), optimal, cell.task["env"].get("target_return", np.inf))


def over_training(cell: CellResults, values: np.ndarray) -> np.ndarray:
    return np.average(values, axis=1, weights=np.diff(cell.steps, prepend=0))


def scores_of(cell: CellResults, stand_in: float = np.nan) -> np.ndarray:
    """`stand_in` serves where no best return is known."""
    best = best_returns(cell)[:, None]
    best = np.where(np.isfinite(best), best, stand_in)
    shares = 1 - (best - cell.returns) / np.where(best == 0, 1, np.abs(best))
    return over_training(cell, shares.clip(0, 1))


class Scores:
    """By agent and env, each run's score by its seed."""

    def __init__(self, study: Study) -> None:
        self.of: dict[str, dict[str, dict[int, float]]] = {agent: {} for agent in study.agents}
        for cell in study.cells:
            scores = scores_of(cell, study.highest_returns[cell.labels["env"]])
            self.of[cell.labels["agent"]][cell.labels["env"]] = dict(
                zip(cell.seeds, scores, strict=True)
            )
        pairs = list(itertools.combinations(study.agents, 2))
        adjusted = statistics.holm(
            [statistics.paired_p_value(self._differences(*pair)) for pair in pairs]
        )
        self.p_values = {frozenset(pair): float(p) for pair, p in zip(pairs, adjusted, strict=True)}

    def samples(self, agent: str, beside: str | None = None) -> list[np.ndarray]:
        """With `beside`, on the envs that both ran."""
        envs = sorted(self.of[agent].keys() & self.of[beside or agent].keys())
        return [np.array(list(self.of[agent][env].values())) for env in envs]

    def _differences(self, first: str, second: str) -> np.ndarray:
        return np.array(
            [
                score - self.of[second][env][seed]
                for env, runs in self.of[first].items()
                for seed, score in runs.items()
                if seed in self.of[second].get(env, ())
            ]
        )

    def ranked(self) -> list[str]:
        return sorted(
            self.of, key=lambda agent: -statistics.interquartile_mean(self.samples(agent)).value
        )
