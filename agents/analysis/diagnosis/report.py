"""`diagnose`, and what it returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from agents.analysis.diagnosis.evidence import Evidence
from agents.analysis.diagnosis.findings import FEWEST_STEPS, Finding, findings, places
from agents.analysis.diagnosis.logs import logs_in

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OF_A_BONUS = "drawn_to_noise", "bonus_outweighs"
_DRAWN = 2_000  # steps


@dataclass(frozen=True)
class Diagnosis:
    """What `diagnose` found. Print it for the text.

    Args:
        findings: Each has a `kind`, three sentences named `verdict`, `evidence` and `advice`, and
            the `figures` behind them.
        visits: A row for each of a sample of the steps: its number, and where it led, along the
            two numbers of the observation that took the most values.
        axes: The indices of those numbers.

    Example:
        >>> agents.diagnose(agents.BonusWrapper(gym.make("CartPole-v1"), "count")).kinds
        ['too_early']
    """

    findings: list[Finding]
    visits: np.ndarray
    axes: list[int]

    @property
    def kinds(self) -> list[str]:
        """Of the findings."""
        return [finding.kind for finding in self.findings]

    def __str__(self) -> str:
        return "\n".join(f"{one.verdict} {one.evidence} {one.advice}" for one in self.findings)

    def as_dict(self) -> dict[str, Any]:
        """The findings as plain values, which `json` can write."""
        return {"findings": [finding._asdict() for finding in self.findings]}

    def figure(self) -> "Figure":
        """A picture of what was visited, and when."""
        from agents.analysis.plots.visits import visits_figure

        return visits_figure(self.visits, self.axes)


def diagnose(subject: object) -> Diagnosis:
    """Say in a few sentences why a run is not learning, or that it looks healthy.

    Args:
        subject: A Stable-Baselines3 model, or an env of any kind, with a plug-in of ours. Where
            each of several envs has its own wrapper, the first is read.

    Example:
        >>> env = agents.BonusWrapper(gym.make("MountainCar-v0"), "count")
        >>> _ = env.reset(seed=0)
        >>> for _ in range(2_000):
        ...     _ = env.reset() if env.step(1)[3] else None
        >>> agents.diagnose(env).findings[0].verdict
        'Exploring has stalled.'
    """
    if not (logs := logs_in(subject)):
        raise TypeError(
            f"diagnose reads what a plug-in's wrapper has seen, and {subject} has none. To watch a "
            'run without changing it, train in BonusWrapper(env, "constant", scale=0).'
        )
    for log in logs:
        log.catch_up()
    records = [Evidence(log, max(one.best_reward for one in logs)) for log in logs]
    # The innermost sees an explorer's steps too, and which rewards were hidden.
    main = max(reversed(records), key=lambda record: record.steps)
    others = [one for record in records if record is not main for one in findings(record)]
    of_bonuses = [one for one in others if one.kind in _OF_A_BONUS]
    own = [one for one in findings(main) if not of_bonuses or one.kind == "hidden_rewards"]
    if main.steps < FEWEST_STEPS:
        return Diagnosis(own, np.zeros((0, 3)), [])
    points = places(main)
    axes = sorted(np.argsort([-len(np.unique(one)) for one in points.T], stable=True)[:2].tolist())
    visits = np.column_stack([main.sample["step"], points[:, axes]]).astype(np.float32)
    return Diagnosis(own + of_bonuses, visits[:: 1 + len(visits) // _DRAWN], axes)
