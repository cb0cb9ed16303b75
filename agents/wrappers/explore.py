"""An explorer for any agent, as a Gymnasium wrapper."""

import gymnasium as gym
import numpy as np

from agents.bonuses.guides import Guide
from agents.core import checks
from agents.core.batches import Action, Info, Observation, StepResult, rows_of
from agents.core.env_spec import EnvSpec
from agents.core.layers import ask_for_states, attribute
from agents.core.rewards import PARTS, no_parts, note_own_score
from agents.explore.exploration import Exploration
from agents.explore.explorers.base import Explorer
from agents.explore.explorers.registry import as_explorer
from agents.rewards.base import RewardModel
from agents.wrappers.base import PlugInWrapper, unrecorded

JUMP_STARTS = 0.5  # the share of the agent's episodes that an adviser begins, while it teaches


class ExploreWrapper(PlugInWrapper):
    """Lets an explorer take its turns inside `reset`, for any agent. No action is overridden.

    Turns are few while the agent improves and many while it is stuck. Each ends at one of the
    explorer's goals, where the agent goes on. A policy that has beaten the agent in a trial then
    begins half its episodes (Uchendu et al., 2023), and going against it costs, until the agent has
    caught up. In a monitored env the agent's reward is filled in, as by `RewardModelWrapper`.

    `info` holds `explorer_steps`, the total so far; `beta`; `by_explorer`, which is true of a reset
    in which it played; and `handed_over`, which is true throughout an episode that it began.

    Args:
        env: Any env that the explorer suits.
        explorer: An `Explorer`, a `Guide`, or the name of either.
        seed: Fixes the explorer, and the first reset if that is given no seed. By default the
            explorer follows the first reset's seed.
        max_steps: The most that the explorer takes in one reset.
        reward_model: As for `RewardModelWrapper`.
        advice_cost: The most that a step against the advice costs, as a share of what following
            it adds to the return. 0 switches the teaching off.
        frozen: While this attribute is true, the explorer does not play and nothing is learned.

    Example:
        >>> env = agents.ExploreWrapper(gym.make("MonMDP/Coins-Button-v0"), "directed", seed=0)
        >>> [env.reset()[1]["explorer_steps"] for _ in range(20)][-1] >= 20
        True
    """

    def __init__(
        self,
        env: gym.Env,
        explorer: Explorer | Guide | str = "auto",
        seed: int | None = None,
        *,
        max_steps: int = 2_000,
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
        self._needs_seed = seed is None and not self.explorer.n_slots  # else another's has set it
        if seed is not None:
            self.explorer.seed = checks.whole("seed", seed)
        self.exploration = Exploration(self.explorer, reward_model, spec, 1, self._advice_cost > 0)
        self.reward_model = self.exploration.reward_model
        self.plug_ins = self.exploration.plug_ins
        self.evidence = self.exploration.evidence
        self._slot = int(self.exploration.reader.slots[0])
        self._first_seed = None if seed is None else int(seed) + self._slot
        self._options: Info | None = None
        self._has_masks = env.has_wrapper_attr("action_masks")

    @property
    def explorer_steps(self) -> int:
        return self.exploration.explorer_steps

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        exploration = self.exploration
        seed, self._first_seed = self._first_seed if seed is None else seed, None
        is_new_task = bool(options) and repr(options) != repr(self._options)
        if is_new_task and exploration.reader.observations is not None and not self.frozen:
            self.explorer.restart(self._slot)
            exploration.start_afresh()
        self._options = options or self._options
        self._reset(seed, options)
        if self._needs_seed and not self.explorer._was_restored:
            self.explorer.reseed(abs(self.np_random_seed or 0) if seed is None else seed)
            exploration.start_afresh()
        self._needs_seed = False

        before = self.explorer_steps
        if not self.frozen:
            self._play(before + self._max_steps, options)
        exploration.is_handed_over = not exploration.reader.first[0]
        observation, info = self._latest
        return observation, info | no_parts() | self._progress(self.explorer_steps > before)

    def _play(self, last_step: int, options: Info | None) -> None:
        exploration = self.exploration
        if (
            self.explorer_steps < last_step
            and not exploration.begin_turn()
            and exploration.rng.random() < JUMP_STARTS
        ):
            exploration.begin_jump_start()
        while exploration.player != "learner":
            can_stop = (
                exploration.player != "explorer"
                or exploration.has_arrived
                or exploration.reader.first[0]
            )
            must_stop = self.explorer_steps >= last_step or (can_stop and exploration.is_turn_over)
            if must_stop or (actions := exploration.choose()) is None:
                exploration.end_turn()
            elif any(self._step(rows_of(actions)[0])[2:4]):
                self._reset(None, options)

    def step(self, action: Action) -> StepResult:
        if not self.frozen:
            self.exploration.before_learner_acts()
        observation, reward, terminated, truncated, info = self._step(action)
        if not self.frozen and (
            cost := self._advice_cost * self.exploration.loss_against_advice(action)
        ):
            reward = float(reward) - cost
            info[PARTS][2] -= cost
        return observation, reward, terminated, truncated, info | self._progress(False)

    def _reset(self, seed: int | None, options: Info | None) -> None:
        self._latest = self.env.reset(seed=seed, options=options)
        self.exploration.reader.reset_one(*self._latest)
        self._ask_for_mask()

    def _step(self, action: Action) -> StepResult:
        observation, _, terminated, truncated, info = result = self.env.step(action)
        self._latest = observation, info
        batch, parts = self.exploration.reader.step_one(action, result)
        self._ask_for_mask()
        batch.frozen = self.frozen
        (own,) = self.exploration.observe(batch, parts).as_info()
        note_own_score(info := dict(info))
        return observation, float(own.sum()), terminated, truncated, info | {PARTS: own}

    def _ask_for_mask(self) -> None:
        if self._has_masks:
            self.exploration.reader.allowed = np.array([attribute(self.env, "action_masks")()])

    def _progress(self, by_explorer: bool) -> Info:
        return {
            "by_explorer": by_explorer,
            "handed_over": self.exploration.is_handed_over,
            "explorer_steps": self.explorer_steps,
            "beta": self.explorer.beta,
        }
