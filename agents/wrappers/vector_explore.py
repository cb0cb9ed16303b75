"""An explorer for a training loop of your own, over a Gymnasium vector env."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper
from numpy.typing import ArrayLike

from agents.bonuses.guides import Guide
from agents.core import checks
from agents.core.batches import Info, Observations, VectorStepResult
from agents.core.env_spec import EnvSpec
from agents.core.layers import autoreset_mode, layers, with_entries, with_masks
from agents.core.rewards import PARTS
from agents.core.run_log import LEARNER
from agents.explore.driver import Driver, Taught
from agents.explore.explorers.base import Explorer
from agents.explore.explorers.registry import as_explorer
from agents.explore.settings import GivenSettings, as_settings
from agents.rewards.base import RewardModel
from agents.wrappers.monitor_files import files_of_vector

if TYPE_CHECKING:
    from torch import Tensor, nn
    from torch.distributions import Distribution

    from agents.explore.imitation import Imitation


class VectorExploreWrapper(VectorWrapper):
    """The method of `with_explorer`, for any loop. It never steps or resets an env by itself.

    Pass your actions through `select_actions` before each `step`, and call `teach` after each of
    your updates. `info["by_explorer"]` marks the envs in which another acted: leave those rows out
    of an on-policy loss. `info["handed_over"]` marks your steps in an episode that you shared.

    Args:
        env: What `gym.make_vec` returns, in any autoreset mode. Put wrappers that normalise outside
            this one, and wrappers that change actions inside it.
        explorer: An `Explorer`, a `Guide`, or the name of either.
        seed: Fixes the explorer. By default it follows the first reset's seed.
        budget: The steps of the whole run, so that the explorer's first episodes take no more than
            about a quarter of a short one.
        reward_model: As for `RewardModelWrapper`. A monitored env gets one by default.
        imitation: False switches the teachers off.
        explorer_share: A fixed share of all steps for the explorer and the teachers.
        settings: An `ExplorationSettings`, or a dict of changes to the defaults.
        frozen: While this attribute is true, the explorer does not act and nothing is learned.

    Example:
        >>> envs = agents.VectorExploreWrapper(gym.make_vec("MountainCar-v0", 8))
        >>> _ = envs.reset(seed=0)
        >>> info = envs.step(envs.select_actions(np.ones(8, int)))[4]
        >>> int(info["by_explorer"].sum())
        4
    """

    states_reward_parts = True

    def __init__(
        self,
        env: VectorEnv,
        explorer: Explorer | Guide | str = "auto",
        seed: int | None = None,
        *,
        budget: int | None = None,
        reward_model: RewardModel | str | None = None,
        imitation: bool = True,
        explorer_share: float | None = None,
        settings: GivenSettings = None,
        frozen: bool = False,
    ) -> None:
        spec, method = EnvSpec.of_vector(env), as_settings(settings, explorer_share)
        super().__init__(env)
        if report_states := _method_of(env, "report_states"):
            report_states()
        if budget is not None:
            longest = max(checks.whole("budget", budget, 1) // (2 * env.num_envs), 1)
            method = replace(method, longest_episode=min(longest, method.longest_episode))
        self.explorer = as_explorer(explorer)
        self._needs_seed = seed is None
        if seed is not None:
            self.explorer.seed = checks.whole("seed", seed)
        taught: Taught = "by imitation" if checks.flag("imitation", imitation) else None
        masks = _method_of(env, "action_masks")
        self.exploration = Driver(
            self.explorer, reward_model, spec, env.num_envs, method, taught, masks
        )
        self.reward_model = self.exploration.reward_model
        self.plug_ins = self.exploration.plug_ins
        self.run_log = self.exploration.log
        self.frozen = frozen
        self.imitation: Imitation | None = None
        self._mode = autoreset_mode(env)
        self._files = files_of_vector(env)
        self._selected: np.ndarray | None = None

    @property
    def explorer_steps(self) -> int:
        return self.exploration.explorer_steps

    def reset(
        self, *, seed: int | list[int] | None = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        mask = (options or {}).get("reset_mask")  # which the envs remove
        observations, infos = self.env.reset(seed=seed, options=options)  # type: ignore[arg-type]
        if self._needs_seed and not self.explorer._was_restored:
            seeds = [one for one in (seed if isinstance(seed, list) else [seed]) if one is not None]
            self.exploration.reseed(int(np.random.default_rng(seeds or None).integers(2**62)))
        self._needs_seed, self._selected = False, None
        self.exploration.reader.reset(observations, infos, mask)
        self.exploration.begin(True if mask is None else mask)
        steps = {"explorer_steps": np.full(self.num_envs, self.explorer_steps)}
        return observations, infos | with_masks(steps, np.ones(self.num_envs, bool))

    def select_actions(self, actions: ArrayLike) -> np.ndarray:
        """The actions to run: yours, with the explorer's or a teacher's in the envs that they have.

        Args:
            actions: Your action for each env. The array is left as it is.
        """
        actions = np.asarray(actions)
        self._selected = actions if self.frozen else self.exploration.select_actions(actions)
        return self._selected.copy()

    def step(self, actions: np.ndarray) -> VectorStepResult:
        driver = self.exploration
        by_explorer = (driver.actors != LEARNER) & ~driver.reader.is_resetting & (not self.frozen)
        selected, self._selected = self._selected, None
        if not self.frozen and (selected is None or _differ(actions, selected, by_explorer)):
            raise RuntimeError(
                "VectorExploreWrapper must be given the actions that its select_actions returned: "
                "call `actions = envs.select_actions(actions)` before each step, and leave the "
                'rows of info["by_explorer"] out of an on-policy loss'
            )
        handed_over = driver.is_shared & ~by_explorer & (not self.frozen)
        if self._files.exist:
            self._files.write_only(~(by_explorer | handed_over))
        observations, rewards, terminated, truncated, infos = result = self.env.step(actions)
        batch, parts, stepped = driver.reader.step_vector(actions, result, self._mode)
        batch.frozen = self.frozen
        own = driver.observe(batch, parts, stepped).as_info()
        entries = {
            PARTS: own,
            "extrinsic_reward": own[:, 0] + own[:, 1],
            "by_explorer": by_explorer,
            "handed_over": handed_over,
            "explorer_steps": np.full(self.num_envs, self.explorer_steps),
        }
        rewards = own.sum(axis=1) if driver.changes_rewards else rewards
        infos = with_entries(infos, entries, terminated | truncated)
        return observations, rewards, terminated, truncated, infos

    def teach(self, policy: "nn.Module", distribution: "Callable[[Tensor], Distribution]") -> None:
        """Train a torch policy towards a teacher whose recent episodes beat its own, if any do.

        Args:
            policy: The module whose weights may change.
            distribution: From a batch of this env's observations, as float tensors, to the
                policy's distribution over the actions as the env takes them. Dict observations
                come as a dict of tensors. It is tried out at the first call.
        """
        from agents.explore.imitation import Imitation
        from agents.explore.losses import loss_of_distribution

        driver = self.exploration
        if self.imitation is None or self.imitation.policy is not policy:
            loss = loss_of_distribution(distribution, driver.spec.actions, policy, driver.settings)
            imitation = Imitation(policy, loss, driver.settings, self.explorer.seed)
            imitation.try_out(driver.spec)
            self.imitation = imitation
        if not self.frozen:
            self.imitation.teach(driver)


def _method_of(env: VectorEnv, name: str) -> Callable[[], Any] | None:
    """One that answers for all the envs: the vector env's own, or that of each single env."""
    base: Any = env.unwrapped
    if own := next((getattr(one, name) for one in layers(env) if hasattr(type(one), name)), None):
        return own
    has_it = hasattr(base, "call") and all(base.call("has_wrapper_attr", name))
    return partial(base.call, name) if has_it else None


def _differ(actions: ArrayLike, selected: np.ndarray, rows: np.ndarray) -> bool:
    """By more than a change of precision would explain."""
    return bool(np.abs(np.subtract(actions, selected, dtype=float)[rows]).max(initial=0) > 1e-4)
