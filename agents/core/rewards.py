"""Taking a step's reward apart, and saying what a success is.

A monitor, and each wrapper of ours, states in `info` what its reward is made of. Any wrapper
outside it may then change the reward, and so every part of it.
"""

import math
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from agents.core.compiled import helper
from agents.core.layers import layers

PARTS = "reward_parts"  # the info key of (env's, monitor's, bonus), as a wrapper of ours paid them
ROUNDING = 1e-6  # a VecEnv rounds rewards to float32
_SMALL_COST = -(2.0**-10)  # too small for a clip to touch


class Feedback(NamedTuple):
    """The parts of a step's reward. The hidden reward is not among them."""

    env_reward: float  # where not observed, whatever was paid in its place
    observed: bool
    monitor_reward: float
    bonus: float

    @property
    def seen(self) -> float:
        return self.env_reward if self.observed else 0.0


class Line(NamedTuple):
    """A change of reward: `scale * reward + shift`."""

    scale: float
    shift: float


UNCHANGED = Line(1.0, 0.0)


@helper
def is_success(terminated: Any, env_reward: Any, ended_by_monitor: Any = False) -> Any:
    """An episode is won when the env, not its monitor, terminates it with a positive reward."""
    return (terminated > ended_by_monitor) & (env_reward > 0)  # of flags, > is "and not"


def ended_by_monitor(info: Mapping[str, Any], otherwise: Any = False) -> Any:
    return info.get("ended_by_monitor", otherwise)


def stated_parts(info: Mapping[str, Any]) -> tuple[Any, Any, Any] | None:
    """The env's part, the monitor's and the bonus, of one env or of a vector env."""
    if PARTS in info:
        parts = info[PARTS]
        return tuple(parts.tolist() if parts.ndim == 1 else parts.T)
    if "reward_observed" in info:
        seen = info.get("proxy_reward", 0.0) * info["reward_observed"]
        return seen, info.get("monitor_reward", 0.0), 0.0
    return None


def true_reward(reward: Any, info: Mapping[str, Any]) -> tuple[float, float]:
    """The env's reward, seen or not, and the monitor's: for scoring, never for a learner."""
    if "reward_observed" in info and "env_reward" in info:
        return float(info["env_reward"]), float(info.get("monitor_reward", 0.0))
    reward = float(info.get("extrinsic_reward", reward) if PARTS in info else reward)
    return 0.0 if math.isnan(reward) else reward, 0.0


def expected_line(env: gym.Env) -> Line:
    """What Gymnasium's reward wrappers do to the parts that were last stated."""
    changes = []
    for layer in layers(env):
        if "factors" in vars(layer) or getattr(layer, "states_reward_parts", False):
            break
        if isinstance(layer, gym.wrappers.TransformReward):
            changes.append(layer.func)
    shift, charged = 0.0, _SMALL_COST
    for change in reversed(changes):
        shift, charged = float(change(shift)), float(change(charged))
    return Line((charged - shift) / _SMALL_COST, shift)


class Ledger:
    """Books each reward of one stack of wrappers to the env, the monitor and the bonus.

    A scale applies to all three, and a shift belongs to the env. The ledger starts from the
    `expected` line, and finds another from the rewards if they depart from it. Where no line fits
    and the monitor charges, the parts have no meaning, which is an error if `must_split`.
    """

    def __init__(self, expected: Line = UNCHANGED, must_split: bool = False) -> None:
        self._line: Line | None = expected  # None while unknown
        self._must_split, self._has_charged, self._is_curved = must_split, False, False
        self._ends: list[tuple[float, float]] = []  # (stated, paid), as far apart as any seen

    def read(self, reward: Any, info: Mapping[str, Any]) -> Feedback:
        reward, parts = float(reward), stated_parts(info)
        observed = bool(info.get("reward_observed", not math.isnan(reward)))
        if observed and not math.isfinite(reward):
            raise ValueError(f"the env's reward must be finite when it is seen, not {reward}")
        if parts is None:
            if not observed:
                message = "an env with no monitor returned a NaN reward; it counts as not seen"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
            return Feedback(reward if observed else 0.0, observed, 0.0, 0.0)

        of_env, cost, bonus = map(float, parts)
        if math.isnan(of_env):
            return self._untold(reward, cost, bonus)
        if not math.isnan(reward):
            self._fit(of_env + cost + bonus, reward)
        self._has_charged |= cost != 0
        if self._must_split and self._is_curved and self._has_charged:
            raise ValueError(
                "a wrapper changes this monitored env's reward by more than a fixed scale and "
                "shift, as clipping, normalising or shaping does, so the env's reward cannot be "
                "told from the monitor's cost. Put that wrapper inside the monitor, or outside "
                "the plug-in; or add the shaping as a Bonus."
            )
        if self._is_curved and self._has_charged:
            # These do not add up to the reward, which tells any ledger further out of the curve.
            return Feedback(of_env, observed, cost, bonus)
        if self._line is not None:
            scale, shift = self._line
            return Feedback(scale * of_env + shift, observed, scale * cost, scale * bonus)
        if math.isnan(reward):
            return Feedback(0.0, False, cost, bonus)
        if "reward_observed" in info and (cost or bonus) and not self._is_curved:
            return self._untold(reward, cost, bonus)
        return Feedback(reward - cost - bonus, observed, cost, bonus)

    def _untold(self, reward: float, cost: float, bonus: float) -> Feedback:
        """One changed reward does not tell a scale from a shift, so it teaches nothing yet."""
        if self._must_split:
            return Feedback(0.0, False, reward - bonus, bonus)
        return Feedback(math.nan, False, cost, bonus)  # which a ledger further out also reads so

    def _fit(self, stated: float, paid: float) -> None:
        if self._is_curved:
            return
        line, ends = self._line, self._ends
        is_on_line = line is not None and _agree(line.scale * stated, paid - line.shift, paid)
        if not is_on_line and ends and not _could_be_straight(ends[0], ends[-1], (stated, paid)):
            self._line, self._is_curved = None, True
            return
        if not ends or stated < ends[0][0]:
            self._ends = ends = [(stated, paid), *ends[-1:]]
        elif stated > ends[-1][0]:
            self._ends = ends = [ends[0], (stated, paid)]
        if not is_on_line:
            self._line = _line_through(ends[0], ends[-1])


def _agree(first: float, second: float, size: float) -> bool:
    return abs(first - second) <= ROUNDING * max(abs(first), abs(second), abs(size))


def _could_be_straight(*points: tuple[float, float]) -> bool:
    (low, at_low), (middle, at_middle), (high, at_high) = sorted(points)
    share = (middle - low) / (high - low) if high > low else 0.0
    size = max(abs(at_low), abs(at_high))
    between = at_low + share * (at_high - at_low)
    return _agree(between, at_middle, size) and (high > low or _agree(at_low, at_high, size))


def _line_through(low: tuple[float, float], high: tuple[float, float]) -> Line | None:
    if _agree(low[0], high[0], 0.0):
        return None
    scale = (high[1] - low[1]) / (high[0] - low[0])
    shift = low[1] - scale * low[0]
    # A shift that is only rounding error would turn a reward of 0 into a success.
    return Line(scale, 0.0 if _agree(shift, 0.0, max(abs(low[1]), abs(high[1]))) else shift)


def no_parts() -> dict[str, Any]:
    """For the info of a reset, which has the keys of a step's because Minari needs that."""
    return {PARTS: np.zeros(3)}


def nan_reward_error() -> ValueError:
    return ValueError(
        "the env returned a NaN reward, which would ruin a network. Fill it in: wrap the env in "
        "agents.RewardModelWrapper, inside any VecNormalize."
    )
