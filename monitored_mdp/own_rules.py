"""Monitors whose rule is the user's own: where rewards show, or what they are."""

import math
import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import gymnasium as gym

from monitored_mdp.monitor import Monitor
from monitored_mdp.monitors import AskMonitor
from monitored_mdp.predicates import Predicate
from monitored_mdp.steps import EnvStep, Outcome


class RoomMonitor(Monitor):
    """Shows the reward of each step that is taken from inside a room, for free.

    Where the env has no state indices, the monitor's state tells the agent whether it is inside.
    From Mohammedalamen and Bowling, "Generalization in Monitored Markov Decision Processes" (2025).

    Args:
        env: Any env whose actions Stable-Baselines3 could choose.
        room: Env states, or a predicate on the env's observation.
        common: The other arguments of `Monitor`.

    Example:
        >>> env = monitored_mdp.RoomMonitor(gym.make("Pendulum-v1"), lambda seen: seen[0] > -2)
        >>> env.reset()[0]["monitor"], env.step([0.0])[4]["reward_observed"]
        (1, True)
    """

    may_terminate = False

    def __init__(self, env: gym.Env, room: Iterable[int] | Predicate, **common: Any) -> None:
        has_indices = isinstance(env.observation_space, gym.spaces.Discrete) or (
            env.has_wrapper_attr("n_states") and env.get_wrapper_attr("n_states")
        )
        self.monitor_states = 1 if has_indices else 2
        super().__init__(env, **common)
        self.room = self.check_places("room", room)

    def is_inside(self, env_state: Any) -> bool:
        return self.is_among("room", self.room, env_state)

    def start_states(self) -> Sequence[int]:
        return [int(self.monitor_states > 1 and self.is_inside(self._env_state))]

    def outcomes(self, state: int, action: int, step: EnvStep) -> list[Outcome]:
        if self.monitor_states == 1:
            return [Outcome(self.is_inside(step.state))]
        return [Outcome(state == 1, next_state=int(self.is_inside(step.next_state)))]

    def describe(self, state: int) -> str:
        return "inside" if state else "outside"


class JudgeMonitor(AskMonitor):
    """When asked, shows what a function of yours says a step was worth, such as a person's answer.

    The judge is called once for each answer that the agent gets, and never otherwise. The env's own
    reward stays in `info["env_reward"]`, for scoring.

    Args:
        env: Any env whose actions Stable-Baselines3 could choose.
        judge: Maps the env's observation, action and next observation to a reward, or to None for
            no answer.
        cost: Of asking, answered or not.
        common: The other arguments of `Monitor`.

    Example:
        >>> env = monitored_mdp.JudgeMonitor(gym.make("CartPole-v1"), lambda *step: 5, cost=1)
        >>> _ = env.reset()
        >>> [env.step(asks)[1] for asks in (0, 1)]
        [0.0, 4.0]
    """

    tables = None  # they would need the judge's answer to every step

    def __init__(
        self, env: gym.Env, judge: Callable[[Any, Any, Any], Any], cost: float = 0.2, **common: Any
    ) -> None:
        if not callable(judge):
            raise TypeError(f"judge must be a function of a step, not {judge!r}")
        self.judge = judge
        super().__init__(env, cost, **common)

    def shown_reward(self, before: Any, action: Any, reward: float, after: Any) -> float | None:
        answer = self.judge(before, action, after)
        if answer is None or (isinstance(answer, numbers.Real) and math.isfinite(answer)):
            return None if answer is None else float(answer)
        raise ValueError(f"the judge must return a finite number or None, not {answer!r}")
