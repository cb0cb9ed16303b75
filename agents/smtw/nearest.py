"""A guide for any actions, and from as little as one demonstration, which needs no network."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.bonuses.base import Schedule
from agents.core.actions import ActionCodec
from agents.core.batches import Action, Observation, Observations, batch_of_one, own_batch
from agents.core.env_spec import EnvSpec
from agents.core.features import Features
from agents.core.neighbours import Nearest
from agents.core.observations import array_shape, as_arrays, in_order_of
from agents.core.transitions import Transitions
from agents.io.spaces import space_as_tree, space_from_tree
from agents.smtw.bonus import SmtWBonus
from agents.smtw.demonstrations import Demonstrations
from agents.smtw.smoothing import smoothed_if_better
from agents.smtw.tracking import feedback_gains

NEIGHBOURS = 5  # as in episodic control (Blundell et al., 2016)


class NearestStepBonus(SmtWBonus):
    """Proposes what was demonstrated nearby; of several near steps, the one closest to its end.

    `train_bonus` returns one where actions are not `Discrete`, or there is only one episode. With
    `Box` actions it also steers back towards that step. As a bonus, it is minus the squared
    distance from the proposed action.

    Args:
        model: What `train_bonus` made of the demonstrations.
        transform: The observation transform given to `train_bonus`.
        decay: A schedule, as for `Bonus`.

    Example:
        >>> space = gym.spaces.Box(-1, 1, (1,))
        >>> shown = agents.Demonstrations(space, space, [agents.Episode([[0], [1]], [[0.5]])])
        >>> type(agents.train_bonus(shown)).__name__
        'NearestStepBonus'
    """

    def __init__(
        self, model: Mapping[str, Any], *, transform: Any = None, decay: Schedule = None
    ) -> None:
        super().__init__(model, transform=transform, decay=decay)

    def _use(self, model: Mapping[str, Any]) -> None:
        self.model = model
        self._episodic = True
        self._nearest = Nearest(model["features"])
        self._codec = ActionCodec(space_from_tree(model["action_space"]))
        self._shape = array_shape(space_from_tree(model["observation_space"]))

    @property
    def method(self) -> str:
        return "nearest step"

    def adapt(self, spec: EnvSpec) -> EnvSpec:
        return super().adapt(spec).with_monitor_apart()

    def setup(self) -> None:
        spec, shown = self.layout, space_from_tree(self.model["observation_space"])
        is_joint = (
            array_shape(spec.observation_space),
            spec.actions.groups,
            spec.actions.size,
        ) == (self._shape, self._codec.groups, self._codec.size)
        self._sees_env_part = not is_joint
        space, codec = (
            (spec.observation_space, spec.actions)
            if is_joint
            else (spec.env_observation_space, spec.actions.of_env)
        )
        if array_shape(space) != self._shape:
            raise ValueError(
                f"the demonstrations have observations of {shown}, but this env has {space}"
            )
        if (codec.groups, codec.size) != (self._codec.groups, self._codec.size):
            raise ValueError(
                f"the demonstrations have actions of {self._codec.space}, but this env has "
                f"{codec.space}"
            )
        self._space = in_order_of(shown, space)
        self._find_transform()

    def proposals(self, observations: Observations) -> np.ndarray:
        """An action for each of a batch. A monitor's part of it is 0."""
        arrays = as_arrays(self._space, self._seen(observations))
        rows = self._best_nearby(features := _features(arrays, self._transform))
        actions = self.model["actions"][rows]
        if "gains" in self.model:
            steering = (self.model["features"][rows] - features) @ self.model["gains"]
            actions = self._codec.within_box(actions + steering.reshape(actions.shape))
        codec = self.layout.actions
        if not self._sees_env_part or codec.monitor_choices == 1:
            return actions.reshape(len(actions), *codec.space.shape or ())
        if codec.is_discrete:
            return actions * codec.monitor_choices
        joint = codec.of_choices(np.zeros(len(actions), np.int64))
        joint[:, : actions[0].size] = actions.reshape(len(actions), -1)
        return joint

    def _best_nearby(self, features: np.ndarray) -> np.ndarray:
        merits = self.model["merits"]
        distances, rows = self._nearest(features, range(1, min(NEIGHBOURS, len(merits)) + 1))
        # Where a state recurs exactly, the steps around it say nothing about it.
        is_close = distances <= 3 * distances[:, :1]
        return rows[np.arange(len(rows)), np.where(is_close, merits[rows], -np.inf).argmax(axis=1)]

    def propose(self, slot: int, observation: Observation) -> Action:
        """The advised action.

        Args:
            slot: Unused, as it keeps no history.
            observation: What the env now shows.
        """
        space = self.layout.observation_space
        return self.proposals(own_batch(space, batch_of_one(space, observation)))[0]

    def action_values(self, slot: int, observation: Observation) -> np.ndarray:
        return self.layout.actions.closeness(self.propose(slot, observation))

    def compute(self, transitions: Transitions) -> np.ndarray:
        codec = self.layout.actions
        gaps = codec.features(transitions.actions) - codec.features(
            self.proposals(transitions.observations)
        )
        return -np.square(gaps).mean(axis=1)

    def follow(self, transitions: Transitions) -> None:
        pass

    def restart(self, slot: int) -> None:
        pass


def _features(arrays: np.ndarray, transform: Any) -> np.ndarray:
    arrays = arrays if transform is None else np.array(list(map(transform, arrays)))
    return Features.of_shape(arrays.shape[1:])(arrays)


def nearest_model(demonstrations: Demonstrations, transform: Any) -> dict[str, Any]:
    episodes = [episode for item in demonstrations for episode in item.episodes]
    seen = [_features(episode.observations, transform) for episode in episodes]
    features = np.concatenate([one[:-1] for one in seen])
    actions = np.concatenate([episode.labels for episode in episodes])
    lengths, is_smoothed, of_box = [len(episode.labels) for episode in episodes], False, {}
    if demonstrations.actions.is_box:
        real = np.promote_types(actions.dtype, np.float32)  # even in a Box of integers
        actions, is_smoothed = smoothed_if_better(features, actions.astype(real), lengths)
        taken = np.concatenate([episode.actions for episode in episodes]).reshape(len(features), -1)
        reached = np.concatenate([one[1:] for one in seen])
        of_box = {"gains": feedback_gains(features, taken.astype(real), reached)}
    return of_box | {
        "features": features,
        "actions": actions,
        "merits": np.concatenate([np.arange(-length, 0) for length in lengths]),
        "training": {"is_smoothed": is_smoothed},
        "observation_space": space_as_tree(demonstrations.observation_space),
        "action_space": space_as_tree(demonstrations.action_space),
    }
