"""Demonstrations to and from Minari datasets, which know episodes but not histories."""

import json
import warnings
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from agents.core import checks
from agents.core.actions import ActionCodec
from agents.core.observations import as_array, require_arrays
from agents.core.rewards import stated_parts
from agents.io import storage
from agents.smtw.demonstrations import Demonstration, Demonstrations, Episode, require_room


def to_minari(demonstrations: Demonstrations, dataset_id: str) -> None:
    """Create a local Minari dataset. Histories, instances and labels go in its infos.

    Args:
        demonstrations: What to export.
        dataset_id: Such as "keysdoors/search-v0".

    Example:
        >>> shown = agents.Demonstrations(gym.spaces.Discrete(2), 2, [agents.Episode([0, 1], [1])])
        >>> agents.to_minari(shown, "example/export-v0")
    """
    minari = checks.import_extra("minari", "minari")
    space, buffers = demonstrations.observation_space, []
    for number, demonstration in enumerate(demonstrations):
        for episode in demonstration.episodes:
            is_last = np.arange(len(episode.actions)) == len(episode.actions) - 1
            rows = len(episode.observations)
            infos = {
                "demonstration": np.full(rows, number),
                "instance": np.full(rows, demonstration.instance),
                "label": np.concatenate([episode.labels, 0 * episode.labels[:1]]),
            }
            buffer = minari.data_collector.EpisodeBuffer(
                observations=_as_batch(space, episode.observations),
                actions=demonstrations.actions.write(episode.actions),
                rewards=episode.rewards,
                terminations=is_last & episode.terminated,
                truncations=is_last & (not episode.terminated),
                infos=infos,
            )
            buffers.append(buffer)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about each optional field left out
        dataset = minari.create_dataset_from_buffers(
            dataset_id,
            buffers,
            observation_space=space,
            action_space=demonstrations.action_space,
            algorithm_name=demonstrations.source or None,
            jpeg_encoding=False,
        )
    dataset.storage.update_metadata({"demonstrated_env": demonstrations.env_id})


def _as_batch(space: gym.Space, arrays: np.ndarray) -> Any:
    if isinstance(space, spaces.Box):
        return arrays
    observations = [spaces.unflatten(space, array) for array in arrays]
    batch: Any = create_empty_array(space, len(arrays))
    return concatenate(space, observations, batch)


def from_minari(
    dataset: storage.PathLike, *, episodes_each: int = 1, observation_key: str | None = None
) -> Demonstrations:
    """Read a local Minari dataset. From a monitored env, it keeps the env rewards that were seen.

    Args:
        dataset: Its id, or its folder.
        episodes_each: How many episodes make one history, unless `to_minari` wrote it.
        observation_key: Keeps one part of Dict observations, such as MiniGrid's "image".

    Example:
        >>> shown = agents.Demonstrations(gym.spaces.Discrete(2), 2, [agents.Episode([0, 1], [1])])
        >>> agents.to_minari(shown, "example/import-v0")
        >>> agents.from_minari("example/import-v0").steps
        1
    """
    minari = checks.import_extra("minari", "minari")
    checks.whole("episodes_each", episodes_each, 1)
    folder = (
        Path(dataset) if Path(dataset).is_dir() else minari.storage.get_dataset_path(str(dataset))
    )
    folder = folder / "data" if (folder / "data").is_dir() else folder
    if not (folder / "metadata.json").is_file():
        raise FileNotFoundError(f"{dataset}: there is no such Minari dataset or folder")
    with storage.faults_of(dataset):
        metadata = json.loads((folder / "metadata.json").read_bytes())
        if not {"observation_space", "action_space"} <= metadata.keys():
            # Minari would find them by running the entry point that the file names.
            raise ValueError("the dataset does not record its spaces")
        try:
            return _convert(minari.MinariDataset(folder), metadata, episodes_each, observation_key)
        except (OSError, AssertionError) as error:
            raise ValueError(f"the dataset is truncated or damaged ({error})") from error


def _convert(
    dataset: Any, metadata: dict[str, Any], episodes_each: int, key: str | None
) -> Demonstrations:
    space, actions = dataset.observation_space, dataset.action_space
    (codec := ActionCodec(actions)).require_numbers("a demonstration")
    if key is not None:
        checks.one_of("observation key", key, getattr(space, "spaces", ()))
        space = space[key]
    require_arrays(space, "an import without an observation key")
    require_room(dataset.total_steps, space)

    def episodes() -> Iterator[tuple[tuple[int, int], Episode]]:
        for number, data in enumerate(dataset.iterate_episodes()):
            batch = data.observations if key is None else data.observations[key]
            observations = np.array(
                [as_array(space, o) for o in iterate(batch_space(space), batch)]
            )
            taken = labels = codec.read(data.actions)
            history = number // episodes_each, -1
            if {"demonstration", "instance", "label"} <= (infos := data.infos or {}).keys():
                history = int(infos["demonstration"][0]), int(infos["instance"][0])
                labels = infos["label"][:-1]
            rewards, ended = _env_rewards(data.rewards, infos), data.terminations[-1]
            ended = ended and not infos.get("ended_by_monitor", [False])[-1]
            yield history, Episode(observations, taken, labels, rewards, bool(ended))

    items = [
        Demonstration([episode for _, episode in group], instance)
        for (_, instance), group in groupby(episodes(), key=lambda pair: pair[0])
    ]
    source = metadata.get("algorithm_name") or f"the Minari dataset {metadata.get('dataset_id')}"
    return Demonstrations(space, actions, items, str(metadata.get("demonstrated_env", "")), source)


def _env_rewards(rewards: np.ndarray, infos: dict[str, Any]) -> np.ndarray:
    """An episode's infos may begin with that of its reset, so they are matched from the end."""
    columns = {key: v[-len(rewards) :] for key, v in infos.items() if isinstance(v, np.ndarray)}
    parts = stated_parts(columns)
    return rewards if parts is None else parts.env * columns.get("reward_observed", True)
