"""One run of one agent: train it, and score it at each checkpoint."""

import math
import random
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from agents.analysis.coverage import coverage_and_entropy
from agents.analysis.diagnosis.logs import logs_in
from agents.analysis.diagnosis.report import diagnose
from agents.analysis.recorder import Record
from agents.build import is_deep
from agents.core.layers import layers
from agents.tabular.agent import TabularAgent
from agents.tabular.tally import beta_of
from agents.wrappers.query import QueryWrapper, VectorQueryWrapper
from benchmarks.build.contenders import make_contender, recorded_envs
from benchmarks.run.deep_sea import deep_sea_of
from benchmarks.run.policies import require_finite
from benchmarks.run.scoring import ROUNDING, RolloutScorer, holds_from, make_scorer

_BUYERS = QueryWrapper, VectorQueryWrapper
_EARLY_FACTOR = 10
_SURE = 1 - 1e-6
_MAX_MAPPED_PAIRS = 50_000
_CURVES = (
    "return",
    "success",
    "training_return",
    "rewards_seen",
    "pairs_visited",
    "beta",
    "bonus",
    "coverage",
    "entropy",
    "regret",
)


class _BudgetSpent(BaseException):
    """Not an Exception, so that an agent's own handlers let it through."""


def checkpoint_steps(task: Mapping[str, Any]) -> np.ndarray:
    every, budget = task["checkpoint_every"], task["steps"]
    early = math.ceil(every / _EARLY_FACTOR) * np.arange(1, task.get("early_checkpoints", 0) + 1)
    return np.unique(np.minimum([*early, *range(every, budget, every), budget], budget))


def measure_learning(
    task: Mapping[str, Any],
    agent_spec: Mapping[str, Any],
    seed: int,
    attachments: dict[str, Any],
) -> dict[str, Any]:
    envs = recorded_envs(agent_spec, task, seed, attachments)
    env: Any = envs[0] if isinstance(envs, list) else envs
    record: Record = env.record
    # An agent that forgets to seed something must still repeat, in whichever worker it runs.
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    env.action_space.seed(seed)
    env.reset(seed=seed * getattr(env, "num_envs", 1))

    agent, wrapped = make_contender(agent_spec, task, envs, seed, attachments)
    buyer = next((one for one in layers(wrapped) if isinstance(one, _BUYERS)), None)
    watched = agent if is_deep(type(agent)) else wrapped
    labels: list[int] = []
    scorer = make_scorer(env, agent, task, seed, attachments)
    target = task["env"].get("target_return", scorer.target)
    floors = {}
    if target is not None or scorer.optimal_return is not None:
        floors["random_return"] = scorer.random_return()
    if task["env"].get("needs_exploring") is False:
        floors["untrained_return"] = scorer(agent).expected_return
    steps, sea = checkpoint_steps(task), deep_sea_of(env)
    totals, visits = record.tally.totals[0], record.tally.visits
    rows: list[tuple[Any, ...]] = []
    before, paid_before, best = totals.copy(), 0.0, scorer.optimal_return

    def checkpoint() -> None:
        nonlocal before, paid_before
        require_finite(agent)
        episodes = totals["episodes"] - before["episodes"]
        earned = (totals["returns"] - before["returns"]) / episodes if episodes else math.nan
        taken = (totals["steps"] - before["steps"]) or math.nan  # a pool may pass two at once
        seen = (totals["rewards_seen"] - before["rewards_seen"]) / taken
        paid = _bonus_paid(agent, watched)
        bonus = (paid - paid_before) / taken
        regret = totals["episodes"] * (math.nan if best is None else best) - totals["returns"]
        if sea is not None:
            sea.look(visits, int(totals["episodes"]))
        coverage = np.count_nonzero(visits), beta_of(visits, totals["steps"])
        rows.append(
            (
                *scorer(agent),
                earned,
                seen,
                *coverage,
                bonus,
                *coverage_and_entropy(record.places),
                regret,
            )
        )
        before, paid_before = totals.copy(), paid
        labels.extend([] if buyer is None else [buyer.labels])

    try:
        _train(agent, env, steps.tolist(), checkpoint)
    except (ValueError, RuntimeError):
        require_finite(agent)  # torch has many ways to fail on NaN, so name the cause
        raise
    diagnosis = diagnose(watched) if logs_in(watched) else None
    env.close()

    curves = dict(zip(_CURVES, np.array(rows).T, strict=True))
    solves = curves["success"] >= _SURE if task["solved"] == "success" else None
    if solves is None and target is not None:
        solves = curves["return"] >= target
    summary = {
        "scoring": scorer.method,
        "steps": task["steps"],
        "solved": None if solves is None else bool(solves[-1]),
        "stayed_solved": None if solves is None else bool(solves[-2:].sum() == 2),
        "steps_to_solve": None if solves is None else holds_from(steps, solves),
        "steps_to_optimal": None
        if best is None
        else holds_from(steps, curves["return"] >= best - ROUNDING * abs(best)),
        "first_success": int(totals["first_success"]) or None,
        "final_return": float(curves["return"][-1]),
        "optimal_return": best,
        "training_reward": float(totals["reward"]),
        "rewards_seen": float(totals["rewards_seen"] / totals["steps"]),
        "pairs_visited": int(np.count_nonzero(visits)),
        "coverage": int(curves["coverage"][-1]),
        "entropy": float(curves["entropy"][-1]),
    }
    summary |= floors
    if buyer is not None:
        curves["labels"], summary["labels"] = np.array(labels), labels[-1]
    summary |= {} if best is None else {"regret": float(curves["regret"][-1])}
    summary |= {} if sea is None else {"bsuite_solved": sea.is_solved}
    if isinstance(scorer, RolloutScorer):
        summary |= {"first_ending": record.first_ending} | scorer.events
        summary["best_reward"], summary["first_best_reward"] = record.best_reward
    maps = {
        "visits": visits.sum(axis=1),
        "policy": scorer.policy,
        "factors": record.spec.factors,
    }
    return {
        "summary": summary,
        "curves": {"steps": steps}
        | {name: curve.astype(np.float32) for name, curve in curves.items()},
        "maps": maps if 0 < scorer.policy.size <= _MAX_MAPPED_PAIRS else None,
        "diagnosis": diagnosis
        and diagnosis.as_dict() | {"visits": diagnosis.visits, "axes": diagnosis.axes},
        "agent_settings": agent.settings if isinstance(agent, TabularAgent) else None,
    }


def _bonus_paid(agent: object, watched: object) -> float:
    if isinstance(agent, TabularAgent):
        return agent.bonus_paid
    bonuses = {id(one.bonus): one.bonus for one in logs_in(watched) if one.bonus is not None}
    return sum(bonus.paid for bonus in bonuses.values()) if bonuses else math.nan


def _train(agent: Any, env: Any, checkpoints: list[int], checkpoint: Callable[[], None]) -> None:
    totals = env.record.tally.totals[0]
    if isinstance(agent, TabularAgent) and agent.env is env:  # the fused loop never calls env.step
        for steps in checkpoints:
            agent.learn(steps - agent.steps)
            checkpoint()
        return

    # Any other agent is scored and stopped from inside its env, which counts an explorer's steps.
    def before_step() -> None:
        while checkpoints and totals["steps"] >= checkpoints[0]:
            del checkpoints[0]
            checkpoint()
        if not checkpoints:
            raise _BudgetSpent

    env.record.before_step = before_step
    try:
        while True:
            taken = int(totals["steps"])
            agent.learn(checkpoints[-1] - taken)
            before_step()
            if totals["steps"] == taken:
                raise RuntimeError("learn() returned without stepping the env that it was given")
    except _BudgetSpent:
        pass
