"""What an algorithm under `with_explorer` gains, whether it is on-policy or off-policy."""

from typing import Any, ClassVar

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import GymEnv

from agents.explore.exploration import Exploration
from agents.explore.explorers.base import Explorer
from agents.explore.imitation import Imitation
from agents.io import formats, storage
from agents.io.storage import Tree
from agents.plugin import PlugIn
from agents.rewards.base import RewardModel
from agents.sb3.explored_env import ExploredEnv
from agents.sb3.policies import imitation_for


class Supply:
    """The plug-ins of one class. Its first model gets the very objects, and later ones copies."""

    def __init__(self, explorer: Explorer, reward_model: RewardModel | str | None) -> None:
        self._given: list[Any] | None = [explorer, reward_model]
        self._as_given = self._copies(self._given)

    def take(self) -> list[Any]:
        given, self._given = self._given, None
        return given or self._copies(self._as_given)

    @staticmethod
    def _copies(plug_ins: list[Any]) -> list[Any]:
        return [one.copied() if isinstance(one, PlugIn) else one for one in plug_ins]


class Exploring(BaseAlgorithm):
    supply: ClassVar[Supply]
    imitates: ClassVar[bool]
    fixed_share: ClassVar[float | None]
    explorer: Explorer
    reward_model: RewardModel | None = None
    imitation: Imitation
    explorer_steps = 0
    _explored: ExploredEnv
    _saved_exploration: bytes | None = None

    @property
    def exploration(self) -> Exploration:
        return self._explored.exploration

    @property
    def plug_ins(self) -> list[PlugIn]:
        return [self.explorer] if self.reward_model is None else [self.explorer, self.reward_model]

    def _setup_model(self) -> None:
        super()._setup_model()  # type: ignore[safe-super]
        self.explorer, self._given_model = self.supply.take()
        self.explorer.seed = int(np.random.default_rng(self.seed).integers(2**62))
        if self.env is not None:  # a model may be loaded without one
            self._attach()

    def _attach(self) -> None:
        assert self.env is not None
        for slot in self.exploration.reader.slots.tolist() if hasattr(self, "_explored") else ():
            self.explorer.restart(slot)
        self._explored = ExploredEnv(
            self.env, self.explorer, self._given_model, self.imitates, self.fixed_share
        )
        self.reward_model = self.exploration.reward_model
        codec = self.exploration.spec.actions
        self.imitation = imitation_for(
            self.policy, codec, self._explored.prepared, self.explorer.seed
        )
        self._last_obs = None  # the explorer must see an episode from its start
        state = None
        if self._saved_exploration is not None:
            saved = storage.from_bytes(formats.EXPLORATION, vars(self).pop("_saved_exploration"))
            for plug_in, tree in zip(self.plug_ins, saved["plug-ins"], strict=False):
                plug_in.restore("the saved model", tree)
            state = saved["exploration"]
        self.resume_exploring(state)

    def resume_exploring(self, state: Tree | None) -> None:
        """Files of earlier releases hold the plug-ins, but no schedule and no teacher."""
        if state is not None:
            self.exploration.load_state_dict(state)
        self.exploration.explorer_steps = self.explorer_steps

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        is_same = env is self.env
        super().set_env(env, force_reset)
        if not is_same:
            self._attach()

    def _setup_learn(self, *arguments: Any, **named: Any) -> tuple[int, BaseCallback]:
        if self.env is None:
            raise ValueError("the model has no env to learn in; give it one with set_env")
        env, self.env = self.env, self._explored  # SB3 resets it here
        try:
            total, callback = super()._setup_learn(*arguments, **named)
        finally:
            self.env = env
        self.exploration.schedule.run_length = total
        return total, callback

    def _restart_episodes(self) -> None:
        """So that each player's episodes are its own from the true start."""
        if not self.exploration.reader.first.all():
            self._last_obs = self._explored.reset()  # type: ignore[assignment]
            self._last_episode_starts = np.ones(self.n_envs, bool)
            if self._vec_normalize_env is not None:
                self._last_original_obs = self._vec_normalize_env.get_original_obs()

    def _teach(self) -> None:
        exploration = self.exploration
        if exploration.teacher is not None:
            self.imitation.teach(exploration.teacher, exploration.learner.steps)

    def _update_info_buffer(self, *arguments: Any, **named: Any) -> None:
        if self.exploration.player == "learner":  # rollout/ep_rew_mean is the learner's own
            super()._update_info_buffer(*arguments, **named)

    def dump_logs(self, *arguments: Any, **named: Any) -> None:
        for name, value in self.exploration.logs().items():
            self.logger.record(f"exploration/{name}", value)
        self.logger.record("exploration/imitation_updates", self.imitation.updates)
        super().dump_logs(*arguments, **named)

    def save(self, *arguments: Any, **named: Any) -> None:
        if not hasattr(self, "_explored"):
            return super().save(*arguments, **named)
        plug_ins = [plug_in.as_tree() for plug_in in self.plug_ins]
        tree = {"plug-ins": plug_ins, "exploration": self.exploration.state_dict()}
        self._saved_exploration = storage.to_bytes(formats.EXPLORATION, tree)
        try:
            return super().save(*arguments, **named)
        finally:
            del self._saved_exploration

    def _excluded_save_params(self) -> list[str]:
        own = [
            "explorer",
            "reward_model",
            "imitation",
            "_given_model",
            "_explored",
            "_stored_actions",
        ]
        return [*super()._excluded_save_params(), *own]
