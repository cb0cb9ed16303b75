"""The six ways in which exploring fails, each told from the evidence by one rule."""

from typing import NamedTuple

import numpy as np
import scipy

from agents.analysis.diagnosis.evidence import Evidence
from agents.bonuses.noise_gate import FEWEST_NEW, tell_noise
from agents.bonuses.sizing import HORIZON
from agents.core.features import Features
from agents.core.text import rounded
from agents.core.transitions import earlier_steps

FEWEST_STEPS = 1_000
FEWEST_SEEN = 100  # rewards, unless they are a fair share of the steps
FAIR_SHARE = 0.01
NEAR = 0.08  # of each number's range; a state farther than this from all earlier ones is new
STILL_NEW = 0.05  # the share of the latest steps that reach a new state, while exploring goes on
LEARNED = 0.2  # of the way from the first returns to the best, that the learner must have come
AT_NOISE = 0.25  # of the latest steps, above which the learner is held by noise
LATEST = 0.25  # of the run


class Finding(NamedTuple):
    kind: str
    verdict: str
    evidence: str
    advice: str
    figures: dict[str, float]


def findings(evidence: Evidence) -> list[Finding]:
    """A cause is named in place of its symptom, so hidden rewards are not also called unfound."""
    if evidence.steps < FEWEST_STEPS:
        verdict, advice = "It is too early to tell.", f"Train for {FEWEST_STEPS:,} steps or more."
        seen = f"Only {evidence.steps:,} steps have been seen since the plug-in was made or loaded."
        return [Finding("too_early", verdict, seen, advice, {"steps": evidence.steps})]
    has_reward, noise = _has_found_a_reward(evidence), _noise(evidence)
    causes = [
        _hidden_rewards(evidence, has_reward),
        _drawn_to_noise(evidence, noise),
        _heavy_bonus(evidence) if has_reward else None,
    ]
    if any(causes):
        return [cause for cause in causes if cause]
    return [_learning(evidence) if has_reward else _searching(evidence, noise)]


def places(evidence: Evidence) -> np.ndarray:
    """Where each sampled step led, as numbers."""
    spec, sample = evidence.spec, evidence.sample
    seen = spec.env_observation(sample["next_observations"], sample["next_states"])
    return Features(spec.env_observation_space)(seen).astype(float)


def _has_found_a_reward(evidence: Evidence) -> bool:
    """A cost that follows from the action alone is no reward: standing still avoids it."""
    if evidence.best_reward > 0 or evidence.log.successes:
        return True
    sample, codec = evidence.sample, evidence.spec.actions
    rewards = sample["rewards"][seen := sample["observed"]]
    if not len(rewards):
        return False
    if rewards.max() == rewards.min():  # where every step costs alike, an ending pays
        return bool(
            evidence.best_reward > rewards[0] or (rewards[0] < 0 and evidence.has_terminated)
        )
    if codec.has_numbers and _is_cost_of_acting(codec.features(sample["actions"][seen]), rewards):
        return False
    return bool(
        evidence.best_reward > np.median(rewards) or (rewards.max() < 0 and evidence.has_terminated)
    )


def _hidden_rewards(evidence: Evidence, has_reward: bool) -> Finding | None:
    share = evidence.log.rewards_seen / evidence.steps
    is_seldom = evidence.log.rewards_seen < FEWEST_SEEN and share < FAIR_SHARE
    if not (is_seldom or (share < 0.5 and not has_reward)):
        return None
    return Finding(
        "hidden_rewards",
        "Rewards are hidden, or too seldom seen.",
        f"The env's reward was seen on {evidence.log.rewards_seen:,} of {evidence.steps:,} steps.",
        "Use with_explorer, which learns to make a monitor show them, or give QueryWrapper "
        "more labels.",
        {"rewards_seen": evidence.log.rewards_seen, "steps": evidence.steps},
    )


def _noise(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Which numbers are noise, and on which of the latest steps any of them changed."""
    spec, recent = evidence.spec, evidence.recent
    features = Features(spec.env_observation_space)
    is_noise = np.zeros(features.size, bool)
    if spec.n_states or not spec.actions.has_numbers or len(recent["slots"]) < FEWEST_NEW:
        return is_noise, np.zeros(len(recent["slots"]), bool)
    before, after = (
        features(spec.env_observation(recent[name]))
        for name in ("observations", "next_observations")
    )
    actions = spec.actions.features(recent["actions"])
    earlier = earlier_steps(recent["slots"], recent["first"])
    is_noise = tell_noise(before, after, actions, earlier, features.is_category)[0]
    return is_noise, (before != after)[:, is_noise].any(axis=1)


def _drawn_to_noise(evidence: Evidence, noise: tuple[np.ndarray, np.ndarray]) -> Finding | None:
    is_noise, at_noise = noise
    paid = evidence.recent["bonus"].clip(0)
    is_gated = evidence.bonus and evidence.bonus.noise_gate and evidence.bonus.noise_gate.hides
    if is_gated or at_noise.mean() < AT_NOISE or paid[at_noise].sum() <= paid.sum() / 2:
        return None
    share = paid[at_noise].sum() / paid.sum()
    return Finding(
        "drawn_to_noise",
        "The bonus is drawn to noise.",
        f"{is_noise.sum()} numbers of the observation are noise. They changed on "
        f"{at_noise.mean():.0%} of the latest steps, which earned {share:.0%} of the bonus.",
        "Give the bonus noise_gate=True, or take those numbers out of the observation.",
        {"steps_at_noise": float(at_noise.mean()), "bonus_at_noise": float(share)},
    )


def _heavy_bonus(evidence: Evidence) -> Finding | None:
    sample = evidence.sample
    latest = (sample["step"] >= (1 - LATEST) * evidence.steps) & ~sample["terminated"]
    if not latest.any():
        return None
    bonus = HORIZON * float(np.abs(sample["bonus"][latest]).mean())
    task = max(HORIZON * float(np.abs(sample["task"][latest]).mean()), evidence.best_reward)
    if bonus <= task:
        return None
    return Finding(
        "bonus_outweighs",
        "The bonus outweighs the task.",
        f"Over {HORIZON} steps it comes to {rounded(bonus)}, where the task has {rounded(task)} "
        "at stake.",
        "Leave out `scale`, for automatic scaling, or give a smaller one.",
        {"bonus": bonus, "task": float(task)},
    )


def _searching(evidence: Evidence, noise: tuple[np.ndarray, np.ndarray]) -> Finding:
    sample = evidence.sample
    if sample["next_states"] is not None:
        points = sample["next_states"][:, None].astype(float)
    else:
        points = places(evidence)[:, ~noise[0]]
        is_whole = (points == points.round()).all(axis=0) & (np.ptp(points, axis=0) < 1 / NEAR**2)
        points = points / np.where(is_whole, 1, np.ptp(points, axis=0).clip(1e-12))
    latest = sample["step"] >= (1 - LATEST) * evidence.steps
    share = 0.0
    if points.size:
        earlier = scipy.spatial.KDTree(np.unique(points[~latest], axis=0))
        share = float(
            np.isinf(earlier.query(points[latest], p=np.inf, distance_upper_bound=NEAR)[0]).mean()
        )
    seen = (
        f"In {evidence.steps:,} steps nothing has paid. Of the latest quarter, "
        f"{share:.1%} reached a new state."
    )
    figures = {"steps": evidence.steps, "new_states": share}
    if share >= STILL_NEW:
        verdict = "No reward has been found yet, and new states still come."
        return Finding(
            "no_reward_yet",
            verdict,
            seen,
            "Train for longer, or give a guide a demonstration.",
            figures,
        )
    advice = "Use with_explorer if you have not, and check that the time limit allows a reward."
    return Finding("stalled", "Exploring has stalled.", seen, advice, figures)


def _misses_the_way_out(evidence: Evidence) -> bool:
    """A learner that only avoids penalties gains in return, and would pass for healthy."""
    sample = evidence.sample
    rewards = sample["rewards"][sample["observed"]]
    if (
        evidence.best_reward >= 0
        or not len(rewards)
        or evidence.log.best_ending < np.median(rewards)
    ):
        return False
    return evidence.last_ending < (1 - LATEST) * evidence.steps


def _learning(evidence: Evidence) -> Finding:
    if not len(evidence.returns):
        advice = "Train until it has played a few."
        return Finding(
            "too_early",
            "It is too early to tell.",
            "The learner has not finished an episode.",
            advice,
            {"steps": evidence.steps},
        )
    returns = evidence.returns
    first, best = float(np.mean(evidence.log.first_returns)), evidence.log.best_return
    now = float(returns[-int(np.clip(len(returns) // 4, 1, 100)) :].mean())
    seen = (
        f"The learner's mean return has gone from {rounded(first)} to {rounded(now)}, and the "
        f"best episode returned {rounded(best)}."
    )
    figures = {"first_return": first, "return": now, "best_return": best}
    if _misses_the_way_out(evidence):
        seen += " Every step costs, and lately it has not reached the ending that stops the cost."
    elif now - first >= LEARNED * (best - first) or best - now <= 0.05 * abs(best):
        return Finding(
            "healthy", "This run looks healthy.", seen, "Nothing needs to change.", figures
        )
    advice = "Use with_explorer, which teaches what was found; or else train for longer."
    return Finding(
        "not_learned",
        "A reward was found, but the policy has not learned it.",
        seen,
        advice,
        figures,
    )


def _is_cost_of_acting(actions: np.ndarray, rewards: np.ndarray) -> bool:
    """Whether rewards vary, are never positive, and follow from the actions' features alone."""
    if rewards.max() > 0 or rewards.max() == rewards.min():
        return False
    actions = actions.astype(float).clip(-1, 1)
    inputs = np.column_stack([actions, actions**2, np.abs(actions), np.ones(len(actions))])
    costs = inputs @ np.linalg.lstsq(inputs, rewards)[0]
    return bool(np.var(rewards - costs) < 0.01 * rewards.var())
