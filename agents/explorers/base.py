"""The batched core that every explorer is."""

import math
from collections.abc import Sequence

from agents.core.plugin import PlugIn, Tracker, Transition


class Explorer(PlugIn):
    """Picks actions in place of an agent. A subclass defines `act` and `update`.

    `seed` is set before `setup`, by the wrapper or algorithm that uses the explorer.
    """

    seed = 0

    @property
    def beta(self) -> float:
        """How far exploration lags behind, for logs; infinite where there is no such measure."""
        return math.inf

    def act(self, situations: Sequence[Tracker]) -> Sequence[int | None]:
        """An action index for each env, or None to leave that env to the agent.

        A situation has the `slot`, the `observation`, the `state`, and whether the step is the
        `first` of its episode.
        """
        raise NotImplementedError(f"{type(self).__name__} must define act()")

    def update(self, transitions: Sequence[Transition]) -> Sequence[bool]:
        """Learn from steps, whoever chose them, and say of each whether it reached a goal."""
        raise NotImplementedError(f"{type(self).__name__} must define update()")


def no_reward_model_error() -> ValueError:
    return ValueError(
        "the env returned a NaN reward, which would ruin a network. Fill it in: wrap the env in "
        "agents.RewardModelWrapper, inside any VecNormalize."
    )
