"""The one VecEnv wrapper through which a model with an explorer steps its env."""

import copy

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import (
    VecCheckNan,
    VecEnv,
    VecEnvWrapper,
    VecMonitor,
    VecNormalize,
    VecTransposeImage,
)
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from agents.core.batches import Observations, each_part, stack, take
from agents.core.rewards import PARTS, RewardParts, note_own_score
from agents.core.transitions import Transitions
from agents.explore.exploration import Exploration
from agents.explore.explorers.base import Explorer
from agents.rewards.base import RewardModel
from agents.sb3.vec_envs import has_method, read_step, reset_infos, spec_of, vec_layers

_PREPARING = VecNormalize, VecTransposeImage, VecMonitor, VecCheckNan


class ExploredEnv(VecEnvWrapper):
    """It lies outside the model's own env, whose stack must stay as deep as its evaluation env's.

    The explorer sees what lies beneath the wrappers that only prepare data for a network.
    """

    def __init__(
        self,
        venv: VecEnv,
        explorer: Explorer,
        reward_model: RewardModel | str | None,
        imitation: bool,
        explorer_share: float | None,
    ) -> None:
        super().__init__(venv)
        layers = vec_layers(venv)
        depth = next(
            (i for i, one in enumerate(layers) if not isinstance(one, _PREPARING)), len(layers) - 1
        )
        self._preparing = layers[:depth]
        self._normaliser = next(
            (one for one in self._preparing if isinstance(one, VecNormalize)), None
        )
        self._inner = layers[depth]
        self._base = layers[-1]
        if has_method(venv, "report_states"):
            venv.env_method("report_states")
        self._has_masks = has_method(venv, "action_masks")
        self.exploration = Exploration(
            explorer, reward_model, spec_of(self._inner), self.num_envs, imitation, explorer_share
        )
        self.latest: tuple[Transitions, RewardParts]
        self.result: VecEnvStepReturn

    def prepared(self, observations: Observations) -> Observations:
        """As the policy would be shown them now."""
        for layer in reversed(self._preparing):
            if isinstance(layer, VecNormalize):
                observations = layer.normalize_obs(observations)
            elif isinstance(layer, VecTransposeImage):
                observations = layer.transpose_observations(observations)
        return observations

    def unprepared(self, observations: Observations, is_normalised: bool = True) -> Observations:
        """A batch as the env gave it. A replay buffer's was never normalised."""
        for layer in self._preparing:
            if isinstance(layer, VecNormalize) and is_normalised:
                observations = layer.unnormalize_obs(observations)
            elif isinstance(layer, VecTransposeImage) and not layer.skip:
                observations = _channels_last(layer.venv.observation_space, observations)
        return observations

    def _raw(self, observations: VecEnvObs) -> Observations:
        if self._normaliser is None:
            return self.unprepared(observations)
        observations = self._normaliser.get_original_obs()  # exact, where normalising has clipped
        for layer in self._preparing[self._preparing.index(self._normaliser) :]:
            if isinstance(layer, VecTransposeImage) and not layer.skip:
                observations = _channels_last(layer.venv.observation_space, observations)
        return observations

    def reset(self) -> VecEnvObs:
        observations = self.venv.reset()
        self.exploration.reader.reset(self._raw(observations), reset_infos(self._base))
        self._ask_for_masks()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        if self.exploration.player == "learner":
            self.exploration.before_learner_acts()
        self._actions = actions
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        normaliser, exploration = self._normaliser, self.exploration
        changes_rewards = (
            exploration.reward_model is not None or exploration.explorer.bonus is not None
        )
        if normaliser is not None and changes_rewards:
            statistics = copy.copy(normaliser.ret_rms), normaliser.returns.copy()
        observations, rewards, dones, infos = self.venv.step_wait()
        raw_rewards = rewards if normaliser is None else normaliser.get_original_reward()
        raw = self._raw(observations), raw_rewards, dones, list(map(self._raw_info, infos))
        batch, parts = read_step(exploration.reader, self._actions, raw, self._base)
        self._ask_for_masks()
        self.latest = batch, (parts := exploration.observe(batch, parts))
        for info, own in zip(infos, parts.as_info(), strict=True):
            info["by_explorer"] = exploration.player != "learner"
            if changes_rewards:
                note_own_score(info)
                info |= {PARTS: own, "extrinsic_reward": own[0] + own[1]}
        if changes_rewards:
            rewards = parts.total.astype(np.float32)
            if normaliser is not None:
                normaliser.ret_rms, normaliser.returns = statistics
                rewards = _normalised(normaliser, rewards, dones)
        self.result = observations, rewards, dones, infos
        return self.result

    def _raw_info(self, info: dict[str, object]) -> dict[str, object]:
        if (last := info.get("terminal_observation")) is None or not self._preparing:
            return info
        last = take(self.unprepared(stack([last])), 0)
        if self._normaliser is not None:  # it keeps no original, and counts need exact integers
            last = each_part(
                lambda x: np.where(np.isclose(x, np.round(x), atol=1e-5), np.round(x), x), last
            )
        return info | {"terminal_observation": last}

    def _ask_for_masks(self) -> None:
        if self._has_masks:
            self.exploration.reader.allowed = np.array(self.venv.env_method("action_masks"))


def _channels_last(space: spaces.Space, batch: Observations) -> Observations:
    if isinstance(space, spaces.Dict):
        return {name: _channels_last(part, batch[name]) for name, part in space.items()}
    return batch.transpose(0, 2, 3, 1) if is_image_space(space) else batch


def _normalised(normaliser: VecNormalize, rewards: np.ndarray, dones: np.ndarray) -> np.ndarray:
    """What VecNormalize would have done with these rewards, in place of the env's."""
    normaliser.old_reward = rewards
    if normaliser.training:
        normaliser.returns = normaliser.returns * normaliser.gamma + rewards
        normaliser.ret_rms.update(normaliser.returns)
    normaliser.returns[dones] = 0
    return normaliser.normalize_reward(rewards)
