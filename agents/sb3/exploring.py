"""What an algorithm under `with_explorer` gains, whether it is on-policy or off-policy."""

from typing import Any, ClassVar

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm

from agents.core import plugin_files, storage
from agents.core.plugin import PlugIn
from agents.explorers.base import Explorer
from agents.reward_models.base import RewardModel
from agents.sb3.imitation import Imitation
from agents.sb3.tap import TappedEnv

LONGEST_TURN = 500  # of an explorer that must share, in steps, as in ExploreWrapper
_FORMAT = storage.Format("exploration")  # a part of SB3's own file


class Supply:
    """The plug-ins of one class. Its first model gets the very objects, and later ones copies."""

    def __init__(self, explorer: Explorer, reward_model: Any) -> None:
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
    explorer: Explorer
    reward_model: RewardModel | None = None
    imitation: Imitation
    explorer_steps = 0
    _explorer_steps_before = 0  # when `learn` last set `num_timesteps` to 0
    _tapped: TappedEnv | None = None
    _saved_exploration: bytes | None = None

    @property
    def plug_ins(self) -> list[PlugIn]:
        return [self.explorer] if self.reward_model is None else [self.explorer, self.reward_model]

    @property
    def _timesteps_led(self) -> int:
        """How many of `num_timesteps` were the explorer's."""
        return self.explorer_steps - self._explorer_steps_before

    def _setup_model(self) -> None:
        super()._setup_model()  # type: ignore[safe-super]
        self.explorer, self._given_model = self.supply.take()
        self.explorer.seed = int(np.random.default_rng(self.seed).integers(2**62))
        self.imitation = Imitation(self)
        if self.env is not None:  # a model may be loaded without one
            self._attach()

    def _attach(self) -> None:
        assert self.env is not None
        previous, model = self._tapped, self._given_model
        self._tapped = tapped = TappedEnv(self.env, self.explorer, model)
        tapped.on_step = self._on_env_step  # type: ignore[method-assign]
        self.reward_model = tapped.exploration.reward_model
        self._last_obs = None  # the explorer must see an episode from its start
        for tracker in previous.exploration.trackers if previous else ():
            self.explorer.restart(tracker.slot)
            self.imitation.forget()
        if self._saved_exploration is not None:
            saved = storage.from_bytes(_FORMAT, vars(self).pop("_saved_exploration"))
            for plug_in, tree in zip(self.plug_ins, saved["plug-ins"], strict=False):
                plug_in.restore(
                    "the saved model", plugin_files.FORMAT.upgraded(tree, saved["version"])
                )
            self.imitation.load_state_dict(saved["imitation"])

    def _on_env_step(self, before: Any, result: Any) -> None:
        assert self._tapped is not None
        self.imitation.remember(self._tapped, before, result)

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        is_same = env is self.env
        super().set_env(env, force_reset)
        if not is_same:
            self._attach()

    def _setup_learn(self, *arguments: Any, **named: Any) -> Any:
        if self._tapped is None:
            raise ValueError("the model has no env to learn in; give it one with set_env")
        env, self.env = self.env, self._tapped  # SB3 resets it here
        try:
            before, result = self._last_obs, super()._setup_learn(*arguments, **named)
            if self._last_obs is not before:
                self.imitation.end_episodes()
            if self.num_timesteps == 0:
                self._explorer_steps_before = self.explorer_steps
            return result
        finally:
            self.env = env

    def train(self, *arguments: Any, **named: Any) -> None:
        if self._has_data():
            super().train(*arguments, **named)  # type: ignore[misc]
        self.imitation.train()

    def _has_data(self) -> bool:
        return True

    def save(self, *arguments: Any, **named: Any) -> None:
        if self._tapped is None:
            return super().save(*arguments, **named)
        tree = {
            "version": plugin_files.FORMAT.version,
            "plug-ins": [plug_in.as_tree() for plug_in in self.plug_ins],
            "imitation": self.imitation.state_dict(),
        }
        self._saved_exploration = storage.to_bytes(_FORMAT, tree)
        try:
            return super().save(*arguments, **named)
        finally:
            del self._saved_exploration

    def _excluded_save_params(self) -> list[str]:
        own = ["explorer", "reward_model", "imitation", "_given_model", "_tapped", "_may_lead"]
        return [*super()._excluded_save_params(), *own]
