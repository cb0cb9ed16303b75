"""What an algorithm under `with_explorer` gains, whether it is on-policy or off-policy."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback

from agents.core.batches import Info
from agents.explore.driver import Driver, Taught
from agents.explore.explorers.base import Explorer
from agents.explore.imitation import Imitation
from agents.explore.settings import ExplorationSettings
from agents.io import formats, storage
from agents.io.storage import Tree
from agents.plugin import PlugIn
from agents.rewards.base import RewardModel
from agents.sb3.explored_env import ExploredEnv
from agents.sb3.policies import imitation_for, q_network_of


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


class Relay:
    """Stands between a rollout and its callback, and calls `on_step` first after each step."""

    def __init__(
        self,
        model: "Exploring",
        callback: BaseCallback,
        on_step: Callable[[dict[str, Any]], None] | None = None,
    ) -> None:
        self._model, self._callback, self._on_step = model, callback, on_step
        self._timesteps = model.num_timesteps
        self.on_step = callback.on_step

    def update_locals(self, names: dict[str, Any]) -> None:
        if self._timesteps != (model := self._model).num_timesteps:
            self._timesteps = model.num_timesteps
            model.explorer_steps = model.exploration.explorer_steps
            if self._on_step is not None:
                self._on_step(names)
        self._callback.update_locals(names | {"callback": self._callback, "env": model.env})

    def __getattr__(self, name: str) -> Any:
        return getattr(self._callback, name)


class Exploring(BaseAlgorithm):
    supply: ClassVar[Supply]
    imitates: ClassVar[bool]
    exploration_settings: ClassVar[ExplorationSettings]
    explorer: Explorer
    reward_model: RewardModel | None = None
    imitation: Imitation
    explorer_steps = 0
    _explored: ExploredEnv
    _was_stopped = False
    _saved_exploration: bytes | None = None

    @property
    def exploration(self) -> Driver:
        return self._explored.driver

    @property
    def plug_ins(self) -> list[PlugIn]:
        return [self.explorer] if self.reward_model is None else [self.explorer, self.reward_model]

    @property
    def _is_held(self) -> bool:
        return self.exploration_settings.holds_values and q_network_of(self.policy) is not None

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
        settings, seed = self.exploration_settings, self.explorer.seed
        plug_ins = self.explorer, self._given_model
        taught: Taught = ("held" if self._is_held else "by imitation") if self.imitates else None
        make_driver = partial(Driver, *plug_ins, settings=settings, taught=taught)
        self._explored = ExploredEnv(self.env, make_driver)
        self._was_stopped = False
        self.exploration.announce = self._announce
        self.reward_model = self.exploration.reward_model
        codec, prepare = self.exploration.spec.actions, self._explored.preparation.prepared
        self.imitation = imitation_for(self.policy, codec, prepare, settings, seed)
        state = None
        if self._saved_exploration is not None:
            saved = storage.from_bytes(formats.EXPLORATION, vars(self).pop("_saved_exploration"))
            for plug_in, tree in zip(self.plug_ins, saved["plug-ins"], strict=False):
                plug_in.restore("the saved model", tree)
            state = saved["exploration"]
        self.resume_exploring(state)

    def resume_exploring(self, state: Tree | None) -> None:
        """Files of earlier releases hold the plug-ins, but no run log."""
        if state is not None:
            self.exploration.load_state_dict(state)
        self.exploration.explorer_steps = self.explorer_steps

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        is_same = env is self.env
        super().set_env(env, force_reset)
        if not is_same:
            self._attach()

    def _setup_learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        reset_num_timesteps: bool = True,
        *rest: Any,
        **named: Any,
    ) -> tuple[int, BaseCallback]:
        if self.env is None:
            raise ValueError("the model has no env to learn in; give it one with set_env")
        driver = self.exploration
        is_new = driver.reader.observations is None
        if is_new and driver.spec.states_from in ("info", "either"):
            self._last_obs = None  # the state is told only at a reset or a step
        resets = reset_num_timesteps or self._last_obs is None
        # SB3 forgets the step on which a callback stopped it, and would go on from the state
        # before. Others act on the true state, so their steps would be stored under a false one.
        if self._was_stopped and self.explorer_steps and not resets:
            self._take_up_the_last_step()
        self._was_stopped = False
        result = super()._setup_learn(
            total_timesteps, callback, reset_num_timesteps, *rest, **named
        )
        if resets or is_new:
            self._explored.begin(self._last_obs)
        return result

    def _take_up_the_last_step(self) -> None:
        raise NotImplementedError

    def learn(self, *arguments: Any, **named: Any) -> Self:
        try:
            return super().learn(*arguments, **named)  # type: ignore[safe-super]
        finally:
            if self.env is not None:  # the caller may go on to evaluate in it
                with suppress(OSError, EOFError):  # a dead worker has its own error to raise
                    self._explored.files.write_only(True)

    def _announce(self, sentence: str) -> None:
        logging.getLogger("agents").info(sentence)
        self.logger.info(sentence)

    def _train_and_teach(self, train: Callable[[], None], joins: bool) -> None:
        """`joins` is for a learner whose own updates would undo separate rounds of imitation."""
        joins &= self.imitation.updates > 0 and self.exploration.teaching.follows_any_but_a_clone
        if joins:
            with self.imitation.joining(
                getattr(self.policy, "actor", self.policy).optimizer, self.exploration
            ):
                train()
        else:
            train()
        if self.imitates and not (joins and self._is_held):  # a held learner needs no rounds
            self.imitation.teach(self.exploration)

    def _update_info_buffer(self, infos: list[Info], dones: np.ndarray | None = None) -> None:
        """So that rollout/ep_rew_mean is of the learner's own episodes."""
        if dones is None or np.count_nonzero(dones):
            infos = [{} if info["by_explorer"] or info["handed_over"] else info for info in infos]
        super()._update_info_buffer(infos, dones)

    def dump_logs(self, *arguments: Any, **named: Any) -> None:
        for name, value in self.exploration.logs().items():
            self.logger.record(f"exploration/{name}", value)
        self.logger.record("exploration/imitation_updates", self.imitation.updates)
        super().dump_logs(*arguments, **named)

    def save(
        self, path: Any, exclude: Iterable[str] | None = None, include: Iterable[str] | None = None
    ) -> None:
        """As Stable-Baselines3's, with all that the plug-ins and the teachers have learned.

        Args:
            path: The file to write.
            exclude: As Stable-Baselines3's. With `exclude=["exploration"]`, the file is plain.
            include: As Stable-Baselines3's.
        """
        exclude = list(exclude or ())
        if "exploration" in exclude:
            return super().save(path, [*exclude, "_saved_exploration"], include)
        if not hasattr(self, "_explored"):
            return super().save(path, exclude, include)
        plug_ins = [plug_in.as_tree() for plug_in in self.plug_ins]
        tree = {"plug-ins": plug_ins, "exploration": self.exploration.state_dict()}
        self._saved_exploration = storage.to_bytes(formats.EXPLORATION, tree)
        try:
            return super().save(path, exclude, include)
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
            "_was_stopped",
            "_has_own_rows",
        ]
        return [*super()._excluded_save_params(), *own]
