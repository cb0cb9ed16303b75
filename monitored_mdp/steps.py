"""What a monitor is shown of a step, and what it may answer."""

from typing import Any, NamedTuple


class EnvStep(NamedTuple):
    """The env's transition, as a monitor's `outcomes` gets it.

    Args:
        state: An index, or the observation where the env has no indices.
        action: The env's action, from 0; or its array, on `Box` actions.
        reward: The env's true reward.
        next_state: As `state`.
        terminated: Whether the episode ended.

    Example:
        >>> monitored_mdp.EnvStep(state=3, action=2, reward=0.0, next_state=4, terminated=False)[0]
        3
    """

    state: Any
    action: Any
    reward: float
    next_state: Any
    terminated: bool


class Outcome(NamedTuple):
    """One way in which a monitor may answer an env step.

    Args:
        observed: Whether the env's reward is seen.
        reward: The monitor's own reward, such as a cost.
        next_state: The monitor's.
        probability: Of this outcome among those listed.
        terminates: Whether the monitor ends the episode.

    Example:
        >>> monitored_mdp.Outcome(observed=True, reward=-0.2).probability
        1.0
    """

    observed: bool
    reward: float = 0.0
    next_state: int = 0
    probability: float = 1.0
    terminates: bool = False
