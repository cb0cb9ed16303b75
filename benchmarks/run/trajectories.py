"""One run of a scripted behaviour, with each bonus along the very same trajectory."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

import agents
from agents.bonuses.base import as_bonus
from agents.core.batches import Action, Info, Observation, StepResult, take
from agents.core.env_spec import EnvSpec
from agents.core.reader import StepReader
from benchmarks.build.environments import make_env
from benchmarks.build.plug_ins import make_plug_in
from keysdoors_gym import make_behaviour


class _Log(gym.Wrapper):
    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.transitions: list[agents.Transitions] = []
        self._reader = StepReader(EnvSpec.of(env).with_pictures(), np.zeros(1, np.int64))

    def reset(self, **arguments: Any) -> tuple[Observation, Info]:
        self._reader.reset_one(*(result := self.env.reset(**arguments)))
        return result

    def step(self, action: Action) -> StepResult:
        result = self.env.step(action)
        self.transitions.append(self._reader.step_one(action, result)[0])
        return result


def measure_bonuses(
    task: Mapping[str, Any], agent: Mapping[str, Any], seed: int, attachments: dict[str, Any]
) -> dict[str, Any]:
    env = _Log(make_env(task["env"], seed, attachments))
    behaviour = make_behaviour(agent["name"], env, seed)
    agents.record_demonstration(env, behaviour, behaviour.episodes, seed=seed)
    steps = env.transitions
    wins = (number for number, step in enumerate(steps, start=1) if step.successes[0])
    summary: dict[str, Any] = {"steps": len(steps), "first_success": next(wins, None)}
    along = {}
    for spec in task["bonuses"]:
        bonus = as_bonus(make_plug_in("bonus", spec, attachments, seed))
        label = spec.get("label", spec.get("name", type(bonus).__name__))
        bonus.attach(EnvSpec.of(env).with_pictures())
        values, agreements = [], 0
        for step in steps:
            if isinstance(bonus, agents.Guide):
                agreements += int(
                    bonus.action_values(0, take(step.observations, 0)).argmax() == step.actions[0]
                )
            values += bonus(step).tolist()
        along[label] = np.array(values, np.float32)
        summary[f"mean bonus: {label}"] = float(np.mean(values))
        if isinstance(bonus, agents.Guide):
            summary[f"best action taken: {label}"] = agreements / len(steps)
    return {"summary": summary, "bonuses": along}
