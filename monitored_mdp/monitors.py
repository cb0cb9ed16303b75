"""The seven monitors of Parisi, Kazemipour and Bowling's benchmark (NeurIPS 2024).

Each also takes the arguments of `Monitor`. Visibility and cost follow the state before the step.
"""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from monitored_mdp import checks
from monitored_mdp.monitor import Monitor
from monitored_mdp.predicates import Predicate, holds
from monitored_mdp.steps import EnvStep, Outcome


class _BuiltIn(Monitor):
    """These read little of a step, so their tables are built for a few kinds of step."""

    may_terminate = False

    def step_kinds(self, steps: Any) -> np.ndarray:
        names = ("blind_states", "button_state", "push_action")
        has_predicate = any(callable(getattr(self, name, None)) for name in names)
        if has_predicate or type(self).outcomes.__module__ != __name__:  # these may read more
            return super().step_kinds(steps)
        facts = (
            steps.reward == 0,
            steps.terminated,
            np.isin(steps.state, list(self.blind_states)),  # type: ignore[arg-type]
            steps.state == getattr(self, "button_state", None),
            steps.action == getattr(self, "push_action", None),
        )
        return np.packbits(facts, axis=0)[0]


class FullMonitor(_BuiltIn):
    """Shows every reward, for free.

    Args:
        env: Any env whose actions Stable-Baselines3 could choose.
        observability: As for `Monitor`.
        blind_states: Likewise.
        unobserved: Likewise.

    Example:
        >>> monitored_mdp.FullMonitor(gym.make("FrozenLake-v1")).factors
        (16, 1, 4, 1)
    """

    def outcomes(self, state: int, action: int, step: EnvStep) -> list[Outcome]:
        return [Outcome(observed=True)]


class RandomMonitor(_BuiltIn):
    """Shows a reward of 0 always, and any other by chance.

    Args:
        env: Any env whose actions Stable-Baselines3 could choose.
        probability: That chance.
        common: The other arguments of `Monitor`.

    Example:
        >>> monitored_mdp.RandomMonitor(gym.make("FrozenLake-v1"), 0.2).factors
        (16, 1, 4, 1)
    """

    def __init__(self, env: gym.Env, probability: float = 0.5, **common: Any) -> None:
        self.probability = checks.number("probability", probability, 0, 1)
        super().__init__(env, **common)

    def outcomes(self, state: int, action: int, step: EnvStep) -> list[Outcome]:
        seen = 1.0 if step.reward == 0 else self.probability
        return [Outcome(True, probability=seen), Outcome(False, probability=1 - seen)]


class AskMonitor(_BuiltIn):
    """Shows the reward when the monitor action is 1.

    Args:
        env: Any env whose actions Stable-Baselines3 could choose.
        cost: Of asking.
        common: The other arguments of `Monitor`.

    Example:
        >>> monitored_mdp.AskMonitor(gym.make("FrozenLake-v1"), cost=0.1).factors
        (16, 1, 4, 2)
    """

    monitor_actions = 2

    def __init__(self, env: gym.Env, cost: float = 0.2, **common: Any) -> None:
        self.cost = checks.number("cost", cost)
        super().__init__(env, **common)

    def outcomes(self, state: int, action: int, step: EnvStep) -> list[Outcome]:
        return [Outcome(True, -self.cost) if action == 1 else Outcome(False)]


class ButtonMonitor(_BuiltIn):
    """Shows rewards while a button is on.

    Args:
        env: Any env whose actions Stable-Baselines3 could choose.
        button_state: The env state in which it can be pushed, or a predicate on the env's
            observation; None for any.
        push_action: The env action that flips it there, or a predicate on that action. On `Box`
            actions, a number names the entry that flips it when in the upper half of its range.
        cost: Of each step while it is on.
        end_cost: Added if the env terminates while it is on.
        starts_on: Whether it starts on. By default, that is random.
        common: The other arguments of `Monitor`.

    Example:
        >>> monitored_mdp.ButtonMonitor(gym.make("FrozenLake-v1")).factors
        (16, 2, 4, 1)
    """

    monitor_states = 2

    def __init__(
        self,
        env: gym.Env,
        button_state: int | Predicate | None = 0,
        push_action: int | Predicate = 0,
        cost: float = 0.2,
        end_cost: float = 2.0,
        starts_on: bool | None = None,
        **common: Any,
    ) -> None:
        super().__init__(env, **common)
        if not (button_state is None or callable(button_state)):
            self.check_state("button_state (None puts the button everywhere)", button_state)
        checks.one_of("value of starts_on", starts_on, [None, False, True])
        self.button_state, self.starts_on = button_state, starts_on
        self.push_action = push_action
        if not callable(push_action):
            last = (self.factors[2] or self.action_parts[0]) - 1
            self.push_action = checks.whole("push_action", push_action, 0, last)
        self.cost = checks.number("cost", cost)
        self.end_cost = checks.number("end_cost", end_cost)

    def start_states(self) -> Sequence[int]:
        return [0, 1] if self.starts_on is None else [int(self.starts_on)]

    def outcomes(self, state: int, action: int, step: EnvStep) -> list[Outcome]:
        next_state = 1 - state if self._is_at_button(step) and self._pushes(step.action) else state
        reward = -self.cost - self.end_cost * step.terminated if state == 1 else 0.0
        return [Outcome(state == 1, reward, next_state)]

    def _is_at_button(self, step: EnvStep) -> bool:
        if callable(self.button_state):
            return self.is_among("button_state", self.button_state, step.state)
        return self.button_state is None or step.state == self.button_state

    def _pushes(self, action: Any) -> bool:
        if callable(self.push_action):
            return holds("push_action", self.push_action, action)
        if isinstance(space := self.action_space, gym.spaces.Box):
            ends = space.low.flat[self.push_action], space.high.flat[self.push_action]
            return bool(
                action.flat[self.push_action] > (sum(ends) / 2 if np.isfinite(ends).all() else 0)
            )
        return bool(action == self.push_action)

    def describe(self, state: int) -> str:
        return "on" if state else "off"


class ExpertsMonitor(_BuiltIn):
    """One expert is on duty, at random. Asking that one shows the reward.

    Args:
        env: Any env whose actions Stable-Baselines3 could choose.
        experts: How many there are.
        cost: Of asking the one on duty.
        miss_reward: For asking another.
        common: The other arguments of `Monitor`.

    Example:
        >>> monitored_mdp.ExpertsMonitor(gym.make("FrozenLake-v1"), 3).factors
        (16, 3, 4, 3)
    """

    def __init__(
        self,
        env: gym.Env,
        experts: int = 4,
        cost: float = 0.2,
        miss_reward: float = 0.001,
        **common: Any,
    ) -> None:
        self.monitor_states = self.monitor_actions = checks.whole("experts", experts, 1)
        self.cost = checks.number("cost", cost)
        self.miss_reward = checks.number("miss_reward", miss_reward)
        super().__init__(env, **common)

    def outcomes(self, state: int, action: int, step: EnvStep) -> list[Outcome]:
        reward = -self.cost if action == state else self.miss_reward
        experts = self.monitor_states
        return [
            Outcome(action == state, reward, on_duty, 1 / experts) for on_duty in range(experts)
        ]

    def describe(self, state: int) -> str:
        return f"expert {state} on duty"


class LevelUpMonitor(_BuiltIn):
    """Shows rewards at the top level.

    The action equal to the level raises it, the last action keeps it for free, and any other
    resets it.

    Args:
        env: Any env whose actions Stable-Baselines3 could choose.
        levels: How many there are.
        cost: Of each action but the last.
        common: The other arguments of `Monitor`.

    Example:
        >>> monitored_mdp.LevelUpMonitor(gym.make("FrozenLake-v1")).factors
        (16, 3, 4, 4)
    """

    def __init__(self, env: gym.Env, levels: int = 3, cost: float = 0.2, **common: Any) -> None:
        self.monitor_states = checks.whole("levels", levels, 1)
        self.monitor_actions = levels + 1
        self.cost = checks.number("cost", cost)
        super().__init__(env, **common)

    def outcomes(self, state: int, action: int, step: EnvStep) -> list[Outcome]:
        top = self.monitor_states - 1
        if action == self.monitor_actions - 1:
            return [Outcome(state == top, 0.0, state)]
        return [Outcome(state == top, -self.cost, min(state + 1, top) if action == state else 0)]

    def describe(self, state: int) -> str:
        return f"level {state}"


class BatteryMonitor(_BuiltIn):
    """Monitor action 1 spends a charge to show the reward. A step with none left terminates.

    Args:
        env: Any env whose actions Stable-Baselines3 could choose.
        capacity: The charges at the start of each episode.
        common: The other arguments of `Monitor`.

    Example:
        >>> monitored_mdp.BatteryMonitor(gym.make("FrozenLake-v1"), 5).factors
        (16, 6, 4, 2)
    """

    monitor_actions = 2
    may_terminate = True

    def __init__(self, env: gym.Env, capacity: int = 10, **common: Any) -> None:
        self.monitor_states = checks.whole("capacity", capacity, 1) + 1
        super().__init__(env, **common)

    def start_states(self) -> Sequence[int]:
        return [self.monitor_states - 1]

    def outcomes(self, state: int, action: int, step: EnvStep) -> list[Outcome]:
        observed = action == 1 and state > 0
        return [Outcome(observed, next_state=max(state - action, 0), terminates=state == 0)]

    def describe(self, state: int) -> str:
        return f"charge {state}"


MONITORS: dict[str, type[Monitor]] = {
    "Full": FullMonitor,
    "Random": RandomMonitor,
    "Ask": AskMonitor,
    "Button": ButtonMonitor,
    "Experts": ExpertsMonitor,
    "LevelUp": LevelUpMonitor,
    "Battery": BatteryMonitor,
}
