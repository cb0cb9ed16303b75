"""The seven monitors of Parisi, Kazemipour and Bowling's benchmark (NeurIPS 2024).

Each also takes the arguments of `Monitor`. Visibility and cost follow the state before the step.
"""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from monitored_mdp import checks
from monitored_mdp.monitor import EnvStep, Monitor, Outcome


class FullMonitor(Monitor):
    """Shows every reward, for free."""

    def outcomes(self, state: int, action: int, step: EnvStep) -> list[Outcome]:
        return [Outcome(observed=True)]


class RandomMonitor(Monitor):
    """Shows a reward of 0 always, and any other with `probability`."""

    def __init__(self, env: gym.Env, probability: float = 0.5, **common: Any) -> None:
        self.probability = checks.number("probability", probability, 0, 1)
        super().__init__(env, **common)

    def outcomes(self, state: int, action: int, step: EnvStep) -> list[Outcome]:
        seen = 1.0 if step.reward == 0 else self.probability
        return [Outcome(True, probability=seen), Outcome(False, probability=1 - seen)]


class AskMonitor(Monitor):
    """Shows the reward, for `cost`, when the monitor action is 1."""

    monitor_actions = 2

    def __init__(self, env: gym.Env, cost: float = 0.2, **common: Any) -> None:
        self.cost = checks.number("cost", cost)
        super().__init__(env, **common)

    def outcomes(self, state: int, action: int, step: EnvStep) -> list[Outcome]:
        return [Outcome(True, -self.cost) if action == 1 else Outcome(False)]


class ButtonMonitor(Monitor):
    """Shows rewards while on, for `cost` a step and `end_cost` if the env terminates then.

    `push_action` in `button_state` flips it; with `button_state=None`, in any state.
    It starts on or off at random unless `starts_on` says which.
    """

    monitor_states = 2

    def __init__(
        self,
        env: gym.Env,
        button_state: int | None = 0,
        push_action: int = 0,
        cost: float = 0.2,
        end_cost: float = 2.0,
        starts_on: bool | None = None,
        **common: Any,
    ) -> None:
        super().__init__(env, **common)
        if button_state is not None:
            self.check_state("button_state (None puts the button everywhere)", button_state)
        checks.one_of("value of starts_on", starts_on, [None, False, True])
        self.button_state, self.starts_on = button_state, starts_on
        self.push_action = checks.whole("push_action", push_action, 0, self.factors[2] - 1)
        self.cost = checks.number("cost", cost)
        self.end_cost = checks.number("end_cost", end_cost)

    def start_states(self) -> Sequence[int]:
        return [0, 1] if self.starts_on is None else [int(self.starts_on)]

    def outcomes(self, state: int, action: int, step: EnvStep) -> list[Outcome]:
        at_button = self.button_state is None or step.state == self.button_state
        next_state = 1 - state if at_button and step.action == self.push_action else state
        reward = -self.cost - self.end_cost * step.terminated if state == 1 else 0.0
        return [Outcome(state == 1, reward, next_state)]

    def describe(self, state: int) -> str:
        return "on" if state else "off"


class ExpertsMonitor(Monitor):
    """One expert is on duty, at random. Asking that one shows the reward, for `cost`."""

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


class LevelUpMonitor(Monitor):
    """Shows rewards at the top level.

    The action equal to the level raises it, the last action keeps it for free, and any other
    resets it.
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


class BatteryMonitor(Monitor):
    """Monitor action 1 spends a charge to show the reward. A step with none left terminates."""

    monitor_actions = 2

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
