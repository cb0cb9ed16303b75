"""SUN (Yang, Mustafin, Baumann, Pajarinen and Parisi, 2026): head for what is rare and in reach."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
from gymnasium import spaces

from agents.core import checks
from agents.core.history import History
from agents.core.observations import array_shape, as_array, is_continuous
from agents.core.tracker import Tracker
from agents.core.transitions import Transitions
from agents.explorers.features import Features
from agents.explorers.sharing import SharingExplorer
from agents.networks import make_encoder
from agents.networks.moments import RunningMoments

EPSILON = 0.1
SEQUENCES, SEQUENCE_LENGTH = 16, 16
RADIUS = 0.1  # in standardised features
_LEAST_VALUE = 1e-6  # so that rarity decides among goals that all seem out of reach


@dataclass(frozen=True)
class Recipe:
    warm_up: int = 500  # random steps
    train_every: int = 16  # steps
    relabellings: int = 2  # of each sequence with future goals, and as many with random ones
    polyak: float = 0.05
    candidates: int = 128
    counted: int = 2_000  # the size of the sample in which a candidate's neighbours are counted
    commitment: int = 20  # the fewest steps before a goal is given up
    hold: int = 4  # steps for which each action is repeated, on real-valued observations
    memory: int = 200_000  # steps
    scales_radius: bool = True  # by the root of the number of features


RECIPES = {
    "default": Recipe(),
    "published": Recipe(10_000, 1, 4, 0.001, 256, 200_000, 1, 1, scales_radius=False),
}


@dataclass
class _Pursuit:
    latest: int = -1  # the number of the env's last step
    goal: int = -1  # the number of the step that reached it
    first_value: float = 0.0
    age: int = 0
    item: int = 0
    is_own: bool = False


class NeuralExplorer(SharingExplorer):
    """Follows a goal-conditioned successor network to the goal with the best V(s, g) / n(g).

    From Yang et al., "SUN: Reaching for Novelty in Reinforcement Learning" (2026). It needs the
    [deep] extra. The monitor's state is part of a goal, so it also seeks hidden rewards.

    Args:
        recipe: "default" suits a CPU; "published" has the paper's settings.
        encoder: As for `make_encoder`. By default the network reads standardised observations,
            with large ones pooled.
        device: Where torch computes; "auto" takes a GPU where there is one.
        changes: Settings of the recipe, which docs/beyond-tables.md lists.

    Example:
        >>> env = agents.ExploreWrapper(gym.make("Pendulum-v1"), agents.NeuralExplorer(), seed=0)
        >>> env.reset()[1]["explorer_steps"]
        500
    """

    def __init__(
        self, recipe: str = "default", *, encoder: Any = None, device: Any = "cpu", **changes: Any
    ) -> None:
        checks.import_extra("torch", "deep")
        checks.one_of("recipe", recipe, RECIPES)
        for name, value in changes.items():
            checks.one_of(
                "setting of NeuralExplorer", name, (field.name for field in fields(Recipe))
            )
            if name == "polyak":
                checks.number(name, value, 0, 1)
            else:
                checks.flag(name, value) if name == "scales_radius" else checks.whole(
                    name, value, 1
                )
        self._recipe, self._encoder, self.device = (
            replace(RECIPES[recipe], **changes),
            encoder,
            device,
        )

    def setup(self) -> None:
        self._features = Features(self.layout.observation_space)
        self._moments, self._history = (
            RunningMoments(self._features.size),
            History(self._recipe.memory),
        )
        self._radius = RADIUS * self._features.size ** (self._recipe.scales_radius / 2)
        self._hold = self._recipe.hold if is_continuous(self.layout.observation_space) else 1
        self._pursuits: dict[int, _Pursuit] = {}
        super().setup()

    def reseed(self, seed: int) -> None:
        from agents.explorers.successor_network import WIDTH, Learner, SuccessorNetwork
        from agents.networks.devices import find_device, seeded
        from agents.networks.encoders import features_of

        super().reseed(seed)
        self.device, space = find_device(self.device), self.layout.observation_space
        if self._encoder is None:
            space = spaces.Box(-np.inf, np.inf, (self._features.size,))
        with seeded(seed, self.device):
            encoder = make_encoder(space, self._encoder, WIDTH)
            network = SuccessorNetwork(
                encoder, features_of(encoder, array_shape(space)), self._menu.size
            )
        self._learner = Learner(network.to(self.device), self._recipe.polyak)

    def _read(self, observation: Any) -> dict[str, np.ndarray]:
        features, space = self._features(observation), self.layout.observation_space
        return {
            "place": features,
            "input": features if self._encoder is None else as_array(space, observation),
        }

    def _tensor(self, array: np.ndarray) -> Any:
        import torch

        return torch.as_tensor(array, device=self.device)

    def _inputs(self, arrays: np.ndarray) -> Any:
        return self._tensor(
            self._moments.standardise(arrays) if self._encoder is None else arrays
        ).float()

    def _is_near(self, places: np.ndarray, goals: np.ndarray) -> np.ndarray:
        return np.square((places - goals) / self._moments.std).sum(axis=-1) <= self._radius**2

    def _values(self, state: np.ndarray, goal_rows: np.ndarray) -> np.ndarray:
        """(goals, items)"""
        goals = self._inputs(self._history["input"][goal_rows])[:, None]
        return (
            self._learner.network.along(self._inputs(state)[None, None], goals)[0, :, 0]
            .detach()
            .cpu()
            .numpy()
        )

    def act(self, situations: Sequence[Tracker]) -> list[Any]:
        return [self._menu.action(self._choose(now)) for now in situations]

    def _choose(self, now: Tracker) -> int:
        pursuit, recipe = self._pursuits.setdefault(now.slot, _Pursuit()), self._recipe
        pursuit.is_own, pursuit.age = True, pursuit.age + 1
        if pursuit.age % self._hold and not now.first and now.allowed is None:
            return pursuit.item
        values = np.zeros(self._menu.size)
        if self._steps >= recipe.warm_up:
            state, row = (
                self._read(now.observation)["input"],
                self._history.rows_of(np.array([pursuit.goal])),
            )
            has_goal = row[0] >= 0 and not now.first
            values = self._values(state, row)[0] if has_goal else values
            if not has_goal or (
                pursuit.age >= recipe.commitment and values.max() < pursuit.first_value
            ):
                values = self._set_goal(pursuit, state)
        pursuit.item = self._best(values, now, EPSILON)
        return pursuit.item

    def _set_goal(self, pursuit: _Pursuit, state: np.ndarray) -> np.ndarray:
        """Returns the values of the items for it."""
        from scipy.spatial import KDTree

        history, recipe = self._history, self._recipe
        numbers = history.added - 1 - self._rng.integers(len(history), size=recipe.candidates)
        rows, places = history.rows_of(numbers), history["place"]
        counted = places[:: -(-len(history) // recipe.counted)] / self._moments.std
        counts = KDTree(counted).query_ball_point(
            places[rows] / self._moments.std, self._radius, return_length=True
        )
        values = self._values(state, rows)
        best = (values.max(axis=1).clip(_LEAST_VALUE, 1) / np.maximum(counts, 1)).argmax()
        pursuit.goal, pursuit.first_value, pursuit.age = (
            int(numbers[best]),
            float(values[best].max()),
            0,
        )
        return values[best]

    def update(self, transitions: Transitions) -> list[bool]:
        history, arrived = self._history, []
        for step in transitions:
            pursuit, reached = (
                self._pursuits.setdefault(step.slot, _Pursuit()),
                self._read(step.next_observation),
            )
            before, item = self._read(step.observation)["input"], self._menu.nearest(step.action)
            number = history.add(
                **reached, before=before, item=item, ended=step.terminated, later=-1
            )
            earlier, goal = history.rows_of(np.array([pursuit.latest, pursuit.goal]))
            if earlier >= 0 and not step.first:
                history["later"][earlier] = number
            self._moments.add(reached["place"][None])
            is_there = goal >= 0 and bool(self._is_near(reached["place"], history["place"][goal]))
            self._steps, self._own_steps = self._steps + 1, self._own_steps + pursuit.is_own
            arrived.append(is_there and pursuit.is_own and self._has_had_its_share)
            pursuit.latest, pursuit.is_own, pursuit.goal = (
                number,
                False,
                -1 if is_there else pursuit.goal,
            )
            if self._steps >= self._recipe.warm_up and self._steps % self._recipe.train_every == 0:
                self._train()
        return arrived

    def _train(self) -> None:
        history, rng, count = self._history, self._rng, self._recipe.relabellings
        rows, is_step = [rng.integers(len(history), size=SEQUENCES)], [np.ones(SEQUENCES, bool)]
        for _ in range(SEQUENCE_LENGTH - 1):  # a sequence that meets its episode's end stays there
            later = history.rows_of(history["later"][rows[-1]])
            rows.append(np.where(later >= 0, later, rows[-1]))
            is_step.append(later >= 0)
        steps = np.array(rows)
        future = np.take_along_axis(
            steps, rng.integers(SEQUENCE_LENGTH, size=(count, SEQUENCES)), 0
        )
        goals = np.vstack([future, rng.integers(len(history), size=(count, SEQUENCES))])
        states = np.concatenate([history["before"][steps[:1]], history["input"][steps]])
        reached = self._is_near(history["place"][steps][:, None], history["place"][goals])
        facts = history["item"][steps], reached, history["ended"][steps], np.array(is_step)
        self._learner.fit(
            self._inputs(states), self._inputs(history["input"][goals]), *map(self._tensor, facts)
        )

    def view(self) -> dict[str, Any]:
        axes = np.arange(2) % self._features.size
        return {"places": self._history["place"][:, axes], "axes": axes} if self._steps else {}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "learner": self._learner.state_dict(),
            "history": self._history.state_dict(),
            "moments": self._moments.sums,
            "pursuits": {slot: asdict(pursuit) for slot, pursuit in self._pursuits.items()},
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._learner.load_state_dict(state["learner"])
        self._history.load_state_dict(state["history"])
        self._moments.load(state["moments"])
        self._pursuits = {slot: _Pursuit(**saved) for slot, saved in state["pursuits"].items()}
