"""Demonstrations as data, and their file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from agents.core import checks, storage
from agents.core.observations import array_shape
from agents.core.stored_spaces import space_as_tree, space_from_tree

MAX_STEPS = 20_000_000


class Episode(NamedTuple):
    observations: np.ndarray  # one more than the steps; flattened unless the space is a Box
    actions: np.ndarray  # as taken, from 0
    labels: np.ndarray  # what the demonstrator would have done
    rewards: np.ndarray
    terminated: bool


class Demonstration(NamedTuple):
    """One history. It spans episodes, because what was tried earlier guides what comes later."""

    episodes: Sequence[Episode]
    instance: int = -1  # those of one instance are held out together; -1 where there is none

    @property
    def steps(self) -> int:
        return sum(len(episode.actions) for episode in self.episodes)


@dataclass(frozen=True)
class Demonstrations:
    """A checked set of demonstrations of one env."""

    observation_space: gym.Space
    n_actions: int
    items: Sequence[Demonstration]
    env_id: str = ""
    source: str = ""  # who or what made them

    def __post_init__(self) -> None:
        checks.whole("n_actions", self.n_actions, 2, 2**16)
        if not self.items:
            raise ValueError("there are no demonstrations")
        require_room(self.steps, self.observation_space)
        for number, demonstration in enumerate(self.items):
            faults = [self._fault(episode) for episode in demonstration.episodes] or ["it is empty"]
            if fault := next(filter(None, faults), None):
                raise ValueError(f"demonstration {number}: {fault}")

    def _fault(self, episode: Episode) -> str | None:
        steps = len(episode.actions)
        shape = (steps + 1, *array_shape(self.observation_space))
        if steps == 0:
            return "an episode has no steps"
        if episode.observations.shape != shape:
            return f"its observations have shape {episode.observations.shape}, not {shape}"
        if not episode.actions.shape == episode.labels.shape == episode.rewards.shape == (steps,):
            return "its actions, labels and rewards differ in length"
        for chosen in (episode.actions, episode.labels):
            if chosen.dtype.kind not in "iu" or chosen.min() < 0 or chosen.max() >= self.n_actions:
                return f"an action is not an integer from 0 to {self.n_actions - 1}"
        if not (np.isfinite(episode.rewards).all() and np.isfinite(episode.observations).all()):
            return (
                "a reward or an observation is NaN or infinite; fill it in, as with np.nan_to_num"
            )
        return None

    @property
    def steps(self) -> int:
        return sum(demonstration.steps for demonstration in self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Demonstration]:
        return iter(self.items)

    def require_like(self, other: "Demonstrations") -> None:
        if (self.observation_space, self.n_actions) != (other.observation_space, other.n_actions):
            raise ValueError(
                f"demonstrations with {other.observation_space} and {other.n_actions} actions "
                f"cannot join those with {self.observation_space} and {self.n_actions} actions"
            )

    def __add__(self, other: "Demonstrations") -> "Demonstrations":
        self.require_like(other)
        source = "; ".join(dict.fromkeys([*self.source.split("; "), *other.source.split("; ")]))
        items = [*self.items, *other.items]
        return Demonstrations(self.observation_space, self.n_actions, items, self.env_id, source)

    def save(self, path: storage.PathLike) -> None:
        episodes = [episode for item in self.items for episode in item.episodes]
        frames, frame_of = distinct(row for episode in episodes for row in episode.observations)
        tree = {
            "observation_space": space_as_tree(self.observation_space),
            "n_actions": self.n_actions,
            "env_id": self.env_id,
            "source": self.source,
            "frames": frames,
            "frame_of": frame_of,
            "episode_steps": np.array([len(episode.actions) for episode in episodes]),
            "terminated": np.array([episode.terminated for episode in episodes], bool),
            "episodes_each": np.array([len(item.episodes) for item in self.items]),
            "instances": np.array([item.instance for item in self.items]),
        }
        for name in ("actions", "labels", "rewards"):
            tree[name] = np.concatenate([getattr(episode, name) for episode in episodes])
        storage.write(path, "demonstrations", tree)

    @classmethod
    def load(cls, path: storage.PathLike) -> "Demonstrations":
        with storage.reading(path, "demonstrations") as tree:
            space = space_from_tree(tree["observation_space"])
            require_room(len(tree["frame_of"]), space)
            episodes = iter(_episodes(tree))
            each = zip(tree["episodes_each"].tolist(), tree["instances"].tolist(), strict=True)
            items = [Demonstration(list(islice(episodes, count)), number) for count, number in each]
            return cls(space, tree["n_actions"], items, str(tree["env_id"]), str(tree["source"]))


def _episodes(tree: Mapping[str, Any]) -> Iterator[Episode]:
    steps = tree["episode_steps"]
    observations = np.split(tree["frames"][tree["frame_of"]], np.cumsum(steps + 1)[:-1])
    columns = (
        np.split(tree[name], np.cumsum(steps)[:-1]) for name in ("actions", "labels", "rewards")
    )
    return (
        Episode(*parts)
        for parts in zip(observations, *columns, tree["terminated"].tolist(), strict=True)
    )


def require_room(steps: int, space: gym.Space) -> None:
    instead = "Record fewer or shorter demonstrations, or shrink the observations."
    if steps > MAX_STEPS:
        raise ValueError(
            f"demonstrations hold at most {MAX_STEPS:,} steps, not {steps:,}. {instead}"
        )
    item_size = np.dtype(space.dtype).itemsize if isinstance(space, gym.spaces.Box) else 4
    checks.fits_in_memory(
        "the demonstrations", float(steps) * np.prod(array_shape(space)) * item_size, instead
    )


def distinct(rows: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and where each row is among them. Gridworlds repeat most frames."""
    places: dict[bytes, int] = {}
    kept: list[np.ndarray] = []
    place_of = []
    for row in rows:
        place_of.append(places.setdefault(row.tobytes(), len(places)))
        if len(places) > len(kept):
            kept.append(row)
    return np.array(kept), np.array(place_of)
