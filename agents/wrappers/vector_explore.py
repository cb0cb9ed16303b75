"""An explorer for a training loop of your own, over a Gymnasium vector env."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from agents.bonuses.guides import Guide
from agents.core import checks
from agents.core.batches import Info, Observations, VectorStepResult, merged, own_batch, rows_of
from agents.core.env_spec import EnvSpec
from agents.core.layers import autoreset_mode, vector_attribute, with_entries, with_masks
from agents.core.rewards import PARTS, RewardParts
from agents.explore.exploration import Exploration
from agents.explore.explorers.base import Explorer
from agents.explore.explorers.registry import as_explorer
from agents.rewards.base import RewardModel

if TYPE_CHECKING:
    from torch import Tensor, nn
    from torch.distributions import Distribution

    from agents.explore.imitation import Imitation


class VectorExploreWrapper(VectorWrapper):
    """The method of `with_explorer`, for any loop. Call `teach` after each of your updates.

    When the explorer is due a turn, your episodes are truncated. It then plays whole episodes
    inside the reset that follows, so you see only steps that you chose. Its steps are counted in
    the attribute `explorer_steps` and in `info`; count them against your budget.

    Args:
        env: What `gym.make_vec` returns, in any autoreset mode. Put wrappers that normalise or
            that record episodes outside this one.
        explorer: An `Explorer`, a `Guide`, or the name of either.
        seed: Fixes the explorer. By default it follows the first reset's seed.
        budget: The steps of the whole run, so that no turn takes much of it.
        reward_model: As for `RewardModelWrapper`. A monitored env gets one by default.
        imitation: False switches the trials and the teaching off.
        explorer_share: A fixed share of all steps for the explorer, in place of one that follows
            need.
        frozen: While this attribute is true, the explorer does not play and nothing is learned.

    Example:
        >>> envs = agents.VectorExploreWrapper(gym.make_vec("MountainCar-v0", 8))
        >>> _ = envs.reset(seed=0)
        >>> envs.explorer_steps
        1600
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
        frozen: bool = False,
    ) -> None:
        spec = EnvSpec.of_vector(env)
        super().__init__(env)
        if hasattr(env.unwrapped, "call") and vector_attribute(env, "report_states"):
            env.unwrapped.call("report_states")
        self.explorer = as_explorer(explorer)
        self._needs_seed = seed is None
        if seed is not None:
            self.explorer.seed = checks.whole("seed", seed)
        self.exploration = Exploration(
            self.explorer, reward_model, spec, env.num_envs, imitation, explorer_share
        )
        if budget is not None:
            self.exploration.schedule.run_length = checks.whole("budget", budget, 1)
        self.reward_model = self.exploration.reward_model
        self.plug_ins = self.exploration.plug_ins
        self.evidence = self.exploration.evidence
        self.frozen = frozen
        self.imitation: Imitation | None = None
        self._mode = autoreset_mode(env)
        self._options: Info | None = None

    @property
    def explorer_steps(self) -> int:
        return self.exploration.explorer_steps

    def reset(
        self, *, seed: int | list[int] | None = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        exploration, others = self.exploration, dict(options or {})
        mask = others.pop("reset_mask", None)
        if self._needs_seed and not self.explorer._was_restored:
            self.explorer.reseed(int(np.random.default_rng(seed).integers(2**62)))
            exploration.start_afresh()
        self._needs_seed = False
        if mask is not None and exploration.player == "learner":
            observations, infos = self.env.reset(seed=seed, options=options)  # type: ignore[arg-type]
            exploration.reader.reset(observations, infos, mask)
            return observations, infos
        self._options = others or self._options
        return self._start(seed)

    def _start(self, seed: int | list[int] | None = None) -> tuple[Observations, Info]:
        """Reset every env, after any turns that are due."""
        exploration = self.exploration
        start = self.env.reset(seed=seed, options=self._options and dict(self._options))  # type: ignore[arg-type]
        exploration.reader.reset(*start)
        if self.frozen or (exploration.player == "learner" and not exploration.begin_turn()):
            return start[0], start[1] | self._progress()
        while (actions := exploration.act()) is not None:
            ended = np.logical_or(*self._step(actions)[2:4])
            if self._mode is AutoresetMode.DISABLED and ended.any():
                exploration.reader.reset(
                    *self.env.reset(options={"reset_mask": ended.copy()}), ended
                )
        return self._start()

    def step(self, actions: np.ndarray) -> VectorStepResult:
        exploration, everyone = self.exploration, np.ones(self.num_envs, bool)
        if exploration.player != "learner":  # this is the step that resets, after the truncation
            observations, infos = self._start()
            return observations, np.zeros(self.num_envs), ~everyone, ~everyone, infos
        if not self.frozen:
            exploration.before_learner_acts()
        observations, rewards, terminated, truncated, infos = self._step(actions)
        infos |= self._progress()
        if self.frozen or not exploration.begin_turn():
            return observations, rewards, terminated, truncated, infos
        if self._mode is AutoresetMode.SAME_STEP:
            last = np.fromiter(
                rows_of(own_batch(self.single_observation_space, observations)), object
            )
            if "final_obs" in infos:
                last = merged(last, infos["final_obs"], terminated | truncated)
            final = {"final_obs": last, "final_info": infos.get("final_info", infos)}
            observations, infos = self._start()
            infos |= with_masks(final, everyone)
        return observations, rewards, terminated, truncated | ~terminated, infos

    def _step(self, actions: np.ndarray) -> VectorStepResult:
        observations, _, terminated, truncated, infos = result = self.env.step(actions)
        batch, parts, stepped = self.exploration.reader.step_vector(actions, result, self._mode)
        batch.frozen = self.frozen
        own = np.zeros((self.num_envs, 3))
        if stepped.any():
            own[stepped] = self.exploration.observe(
                batch.where(stepped), RewardParts(*np.array(parts)[:, stepped])
            ).as_info()
        entries = {PARTS: own, "extrinsic_reward": own[:, 0] + own[:, 1]}
        return (
            observations,
            own.sum(axis=1),
            terminated,
            truncated,
            with_entries(infos, entries, terminated | truncated),
        )

    def _progress(self) -> Info:
        return with_masks(
            {"explorer_steps": np.full(self.num_envs, self.explorer_steps)},
            np.ones(self.num_envs, bool),
        )

    def teach(self, policy: "nn.Module", distribution: "Callable[[Tensor], Distribution]") -> None:
        """Train a torch policy towards an adviser that has beaten it, if there is one.

        Args:
            policy: The module whose weights may change.
            distribution: From a batch of this env's observations, as float tensors, to the
                policy's distribution over the actions as the env takes them. Dict observations
                come as a dict of tensors.
        """
        from agents.explore.imitation import Imitation
        from agents.explore.losses import loss_of_distribution

        if self.imitation is None or self.imitation.policy is not policy:
            loss = loss_of_distribution(distribution, self.exploration.spec.actions, policy)
            self.imitation = Imitation(policy, loss, self.explorer.seed)
        if self.exploration.teacher is not None and not self.frozen:
            self.imitation.teach(self.exploration.teacher, self.exploration.learner.steps)
