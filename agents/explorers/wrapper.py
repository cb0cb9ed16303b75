"""An explorer for any agent, as a Gymnasium wrapper."""

from typing import Any

import gymnasium as gym
import numpy as np

from agents.core import checks
from agents.core.env_spec import EnvSpec
from agents.core.layers import ask_for_states, attribute
from agents.core.rewards import PARTS, no_parts
from agents.core.wrapper import PlugInWrapper, unrecorded
from agents.explorers.base import Explorer
from agents.explorers.exploration import Exploration
from agents.explorers.registry import as_explorer
from agents.guides.base import Guide
from agents.reward_models.base import RewardModel

Step = tuple[Any, float, bool, bool, dict[str, Any]]


class ExploreWrapper(PlugInWrapper):
    """Lets an explorer play the start of each episode, inside `reset`. No action is overridden.

    The explorer hands over on reaching its goal, or when it has nothing left to explore. In a
    monitored env the agent's reward is filled in, as by `RewardModelWrapper`. `info` holds
    `explorer_steps`, the total so far; `beta`; and `by_explorer`, which is true of a reset in which
    it played, and of no step.

    Args:
        env: Any env that the explorer suits.
        explorer: An `Explorer`, a `Guide`, or the name of either.
        seed: Fixes the explorer, and the first reset if that is given no seed. By default the
            explorer follows the first reset's seed.
        max_steps: The most that the explorer takes in one reset.
        reward_model: As for `RewardModelWrapper`.
        advice_cost: Once a guide has shown that it can win again, going against its advice costs
            the agent up to this share of the winning reward. The cost fades with the guide.
        frozen: While this attribute is true, the explorer does not play and nothing is learned.

    Example:
        >>> env = agents.ExploreWrapper(gym.make("MonMDP/Coins-Button-v0"), "directed", seed=0)
        >>> [env.reset()[1]["explorer_steps"] for _ in range(20)][-1] >= 20
        True
    """

    def __init__(
        self,
        env: gym.Env,
        explorer: Explorer | Guide | str,
        seed: int | None = None,
        *,
        max_steps: int = 500,
        reward_model: RewardModel | str | None = None,
        advice_cost: float = 0.1,
        frozen: bool = False,
    ) -> None:
        spec, explorer, reward_model = EnvSpec.of(env), *map(unrecorded, (explorer, reward_model))
        super().__init__(
            env,
            frozen,
            explorer=explorer,
            seed=seed,
            max_steps=max_steps,
            reward_model=reward_model,
            advice_cost=advice_cost,
        )
        ask_for_states(env)
        self._max_steps = checks.whole("max_steps", max_steps)
        self._advice_cost = checks.number("advice_cost", advice_cost, 0)
        self.explorer = as_explorer(explorer)
        self._needs_seed = seed is None and not self.explorer._slots  # else another's has set it
        if seed is not None:
            self.explorer.seed = checks.whole("seed", seed)
        self._exploration = Exploration(self.explorer, reward_model, spec, 1)
        (self._tracker,) = self._exploration.trackers
        self.reward_model, self.plug_ins = (
            self._exploration.reward_model,
            self._exploration.plug_ins,
        )
        self._first_seed = None if seed is None else int(seed) + self._tracker.slot
        self._options: dict[str, Any] | None = None
        self._has_masks = env.has_wrapper_attr("action_masks")
        self.explorer_steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._find_outer_wrappers()
        seed, self._first_seed = self._first_seed if seed is None else seed, None
        is_new_task = bool(options) and repr(options) != repr(self._options)
        if is_new_task and self._tracker.observation is not None and not self.frozen:
            self.explorer.restart(self._tracker.slot)
        self._options = options or self._options
        observation, info = self._reset(seed, options)
        if self._needs_seed and not self.explorer._was_restored:
            self.explorer.reseed(abs(self.np_random_seed or 0) if seed is None else seed)
        self._needs_seed = False

        before = self.explorer_steps
        for _ in range(0 if self.frozen else self._max_steps):
            (action,) = self._exploration.choose()
            if action is None:
                break
            self.explorer_steps += 1
            (observation, _, terminated, truncated, info), has_arrived = self._step(action)
            if terminated or truncated:
                observation, info = self._reset(None, options)
            if has_arrived:
                break
        return observation, info | no_parts() | self._progress(self.explorer_steps > before)

    def step(self, action: Any) -> Step:
        shortfalls = None if self.frozen else self.explorer.advise(self._tracker)
        cost = self._advice_cost * self.explorer.advice_weight * self.explorer.win_reward
        (observation, reward, terminated, truncated, info), _ = self._step(action)
        if shortfalls is not None:
            charge = cost * float(shortfalls[self._tracker.spec.action(action)])
            reward, info[PARTS][2] = reward - charge, info[PARTS][2] - charge
        return observation, reward, terminated, truncated, info | self._progress(False)

    def _reset(self, seed: int | None, options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._tracker.reset(observation, info)
        self._ask_for_mask()
        return observation, info

    def _step(self, action: Any) -> tuple[Step, bool]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        step = self._tracker.step(action, observation, reward, terminated, truncated, info)
        self._ask_for_mask()
        _, (parts,), (has_arrived,) = self._exploration.observe([step], float(reward), self.frozen)
        paid = float(reward if self.reward_model is None else np.sum(parts))
        return (observation, paid, terminated, truncated, info | {PARTS: parts}), has_arrived

    def _ask_for_mask(self) -> None:
        if self._has_masks:
            self._tracker.action_mask = attribute(self.env, "action_masks")()

    def _progress(self, by_explorer: bool) -> dict[str, Any]:
        return {
            "by_explorer": by_explorer,
            "explorer_steps": self.explorer_steps,
            "beta": self.explorer.beta,
        }
