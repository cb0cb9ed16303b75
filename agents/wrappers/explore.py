"""An explorer for any agent, as a Gymnasium wrapper."""

import gymnasium as gym
import numpy as np

from agents.bonuses.guides import Guide
from agents.core import checks
from agents.core.batches import Action, Info, Observation, StepResult, blank_batch, rows_of
from agents.core.env_spec import EnvSpec
from agents.core.layers import ask_for_states, attribute
from agents.core.rewards import PARTS, no_parts, note_own_score
from agents.core.run_log import LEARNER
from agents.explore.advice import Advice
from agents.explore.driver import Driver, Taught
from agents.explore.explorers.base import Explorer
from agents.explore.explorers.registry import as_explorer
from agents.explore.settings import GivenSettings, as_settings
from agents.rewards.base import RewardModel
from agents.wrappers.base import PlugInWrapper, unrecorded
from agents.wrappers.monitor_files import MonitorFiles

_ONLY_ENV = np.zeros(1, np.int64)


class ExploreWrapper(PlugInWrapper):
    """The method of `with_explorer`, for any agent. No action of the agent's is overridden.

    The explorer and the teachers run their episodes inside `reset`, before the one that the agent
    gets. While a teacher's episodes beat the agent's, the agent's reward favours the teacher's
    action. In a monitored env its reward is filled in, as by `RewardModelWrapper`.

    `info` holds `explorer_steps`, the total so far; `beta`; `by_explorer`, which is true of a reset
    in which others acted; and `handed_over`, which is true throughout an episode that they began.

    Args:
        env: Any env that the explorer suits.
        explorer: An `Explorer`, a `Guide`, or the name of either.
        seed: Fixes the explorer, and the first reset if that is given no seed. By default the
            explorer follows the first reset's seed.
        max_steps: The most that others take in one reset. The agent finishes their episode.
        reward_model: As for `RewardModelWrapper`.
        advice_cost: The most that a step against the teacher costs, as a share of the teacher's
            lead in return, or of that return's size if it is less. 0 switches the teachers off.
        settings: An `ExplorationSettings`, or a dict of changes to the defaults.
        frozen: While this attribute is true, the explorer does not act and nothing is learned.

    Example:
        >>> env = agents.ExploreWrapper(gym.make("MonMDP/Coins-Button-v0"), "directed", seed=0)
        >>> env.reset()[1]["explorer_steps"] > 0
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
        settings: GivenSettings = None,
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
            settings=settings,
        )
        ask_for_states(env)
        self._max_steps = checks.whole("max_steps", max_steps)
        advice_cost = checks.number("advice_cost", advice_cost, 0)
        self.explorer = as_explorer(explorer)
        self._needs_seed = seed is None and not self.explorer.n_slots  # else another's has set it
        if seed is not None:
            self.explorer.seed = checks.whole("seed", seed)
        masks = self._masks if env.has_wrapper_attr("action_masks") else None
        taught: Taught = "by reward" if advice_cost else None
        self.exploration = Driver(
            self.explorer, reward_model, spec, 1, as_settings(settings), taught, masks
        )
        self._advice = Advice(self.exploration, advice_cost)
        self.reward_model = self.exploration.reward_model
        self.plug_ins = self.exploration.plug_ins
        self.run_log = self.exploration.log
        self._slot = int(self.exploration.reader.slots[0])
        self._first_seed = None if seed is None else int(seed) + self._slot
        self._options: str | None = None
        self._files = MonitorFiles(1, [env])
        self._no_action = blank_batch(env.action_space, 1)

    @property
    def explorer_steps(self) -> int:
        return self.exploration.explorer_steps

    def _masks(self) -> list[np.ndarray]:
        return [attribute(self.env, "action_masks")()]

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        driver, before = self.exploration, self.explorer_steps
        if options and not self.frozen:
            if repr(options) != self._options and driver.steps:
                self.explorer.restart(self._slot)  # a guide's search may no longer hold
            self._options = repr(options)
        self._reset(self._first_seed if seed is None else seed, options)
        if self._needs_seed and not self.explorer._was_restored:
            driver.reseed(abs(self.np_random_seed or 0) if seed is None else seed)
        self._needs_seed, self._first_seed = False, None
        if not self.frozen:
            self._let_others_act(before + self._max_steps, seed, options)
        self._is_handed_over = bool(driver.is_shared[0]) and not self.frozen
        self._files.write_only(not self._is_handed_over)
        observation, info = self._latest
        return observation, info | no_parts() | self._progress(self.explorer_steps > before)

    def _let_others_act(self, last_step: int, seed: int | None, options: Info | None) -> None:
        driver, has_seed = self.exploration, True
        driver.begin()
        while driver.actors[0] != LEARNER and self.explorer_steps < last_step:
            (action,) = rows_of(driver.select_actions(self._no_action))
            if driver.actors[0] != LEARNER:
                self._files.write_only(False)
                if any(self._step(action)[2:4]):
                    # Their later episodes go unseeded, or all would have the same luck.
                    has_seed = driver.actors[0] == LEARNER
                    self._reset(seed if has_seed else None, options)
        if seed is not None and not has_seed:
            self._reset(seed, options)
            driver.begin()
        self._take_over()

    def _take_over(self) -> None:
        if self.exploration.actors[0] != LEARNER:
            self.exploration.hand_over(_ONLY_ENV)

    def step(self, action: Action) -> StepResult:
        advice = 0.0
        if not self.frozen:
            self._take_over()  # others cannot act in the agent's episode, however long it is
            advice = self._advice.reward(action)
        observation, reward, terminated, truncated, info = self._step(action)
        if advice:
            reward = float(reward) + advice
            info[PARTS][2] += advice
        return observation, reward, terminated, truncated, info | self._progress(False)

    def _reset(self, seed: int | None, options: Info | None) -> None:
        self._latest = self.env.reset(seed=seed, options=options and dict(options))
        self.exploration.reader.reset_one(*self._latest)

    def _step(self, action: Action) -> StepResult:
        observation, reward, terminated, truncated, info = result = self.env.step(action)
        self._latest = observation, info
        batch, parts = self.exploration.reader.step_one(action, result)
        batch.frozen = self.frozen
        (own,) = self.exploration.observe(batch, parts).as_info()
        note_own_score(info := dict(info))
        reward = float(own.sum()) if self.exploration.changes_rewards else reward
        return observation, reward, terminated, truncated, info | {PARTS: own}

    def _progress(self, by_explorer: bool) -> Info:
        return {
            "by_explorer": by_explorer,
            "handed_over": self._is_handed_over,
            "explorer_steps": self.explorer_steps,
            "beta": self.explorer.beta,
        }
