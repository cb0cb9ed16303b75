"""Taking a reward apart: the env's part, the monitor's and the bonus.

A monitor, and each wrapper of ours, states those parts in `info`. The wrappers outside it are read
once, when a plug-in is attached, and each step is then checked against what was read.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

PARTS = "reward_parts"  # the info key of (env's, monitor's, bonus), as a wrapper of ours paid them
OWN_SCORE = "own_score"  # the info key of an episode's score beneath those wrappers
ROUNDING = 1e-6  # a VecEnv rounds rewards to float32
_PROBES = np.array([0.0, 1.0, -1.0, 2.0**-10, -(2.0**20), 2.0**20])
_TRANSFORMS = gym.wrappers.TransformReward, gym.wrappers.vector.TransformReward
_CHANGES = (
    gym.RewardWrapper,
    gym.vector.VectorRewardWrapper,
    gym.wrappers.NormalizeReward,
    gym.wrappers.vector.NormalizeReward,
)
_REMEDY = (
    "so the env's reward cannot be told from the monitor's cost. Put that wrapper inside the "
    "monitor, or outside the plug-in; or write a fixed scale and shift with TransformReward, and "
    "any shaping as a Bonus."
)


class RewardParts(NamedTuple):
    """Of each reward in a batch. The hidden reward is not among them."""

    env: np.ndarray  # where not observed, whatever was paid in its place
    monitor: np.ndarray
    bonus: np.ndarray

    @property
    def total(self) -> np.ndarray:
        return self.env + self.monitor + self.bonus

    def as_info(self) -> np.ndarray:
        """A row for each env."""
        return np.array(self).T


class RewardChange(NamedTuple):
    """What the wrappers around the last stated parts do: `scale * reward + shift`."""

    scale: float = 1.0
    shift: float = 0.0
    are_stated: bool = False  # whether a monitor or a wrapper of ours lies within
    unreadable: str | None = None  # the name of a wrapper that does more than scale and shift
    suspects: tuple[str, ...] = ()  # the names of those that might

    def require_readable(self) -> None:
        if self.unreadable:
            raise ValueError(
                f"{self.unreadable} changes this monitored env's reward in a way that cannot be "
                f"read as a fixed scale and shift, {_REMEDY}"
            )

    def mismatch(self) -> ValueError:
        suspects = " or ".join(self.suspects) or "a wrapper"
        return ValueError(f"{suspects} changes this monitored env's reward, {_REMEDY}")


def read_wrappers(layers: Iterable[object], are_stated: bool) -> RewardChange:
    """`layers` go from the outside in."""
    scale, shift = 1.0, 0.0
    unreadable, suspects = [], []
    is_outermost = True
    for layer in layers:
        if getattr(type(layer), "replaces_monitored_reward", False):
            is_outermost = False
            break
        if "factors" in vars(layer):  # the monitor
            break
        if getattr(layer, "states_reward_parts", False):
            is_outermost = False
        elif isinstance(layer, _TRANSFORMS) and (line := _line_of(layer)):
            if is_outermost:
                scale, shift = scale * line[0], scale * line[1] + shift
        elif isinstance(layer, _CHANGES):
            unreadable.append(type(layer).__name__)
        elif hasattr(layer, "env") and not type(layer).__module__.startswith(
            ("gymnasium", "stable_")
        ):
            suspects.append(type(layer).__name__)
    is_known = are_stated or not is_outermost
    return RewardChange(scale, shift, is_known, next(iter(unreadable), None), tuple(suspects))


def _line_of(transform: Any) -> tuple[float, float] | None:
    if not hasattr(transform, "num_envs"):
        changed = np.array([float(transform.func(probe)) for probe in _PROBES.tolist()])
    else:
        changed = np.array([transform.func(np.full(transform.num_envs, p))[0] for p in _PROBES])
    shift, scale = changed[0], changed[1] - changed[0]
    return (float(scale), float(shift)) if np.allclose(changed, scale * _PROBES + shift) else None


def stated_parts(infos: Mapping[str, np.ndarray]) -> RewardParts | None:
    if PARTS in infos:
        return RewardParts(*infos[PARTS].T)
    if "reward_observed" not in infos:
        return None
    nothing = np.zeros(len(infos["reward_observed"]))
    seen = np.where(infos["reward_observed"], infos.get("proxy_reward", nothing), nothing)
    return RewardParts(seen, infos.get("monitor_reward", nothing), nothing)


def no_parts() -> dict[str, np.ndarray]:
    """For the info of a reset, which has the keys of a step's because Minari needs that."""
    return {PARTS: np.zeros(3)}


def ended_by_monitor(info: Mapping[str, Any]) -> bool:
    return bool(info.get("ended_by_monitor", False))


def true_reward(reward: Any, info: Mapping[str, Any]) -> tuple[float, float]:
    """The env's reward, seen or not, and the monitor's: for scoring, never for a learner."""
    if "env_reward" in info and ("reward_observed" in info or "labelled" in info):
        return float(info["env_reward"]), float(info.get("monitor_reward", 0.0))
    reward = float(
        info.get("extrinsic_reward", reward - info[PARTS][2]) if PARTS in info else reward
    )
    if not math.isfinite(reward):
        raise not_finite(reward)
    return reward, 0.0


def not_finite(rewards: float | np.ndarray) -> ValueError:
    return ValueError(
        f"the env returned a reward of {rewards}, which would ruin a learner. If it stands for a "
        "hidden reward, put the env behind a monitor, and then in agents.RewardModelWrapper."
    )


def note_own_score(info: dict[str, Any]) -> None:
    """Keep what a recorder beneath all our wrappers says an episode scored, before we change it."""
    if "episode" in info and PARTS not in info and isinstance(info["episode"], Mapping):
        info[OWN_SCORE] = info["episode"].get("r")
