"""An env's `wrappers`, in rl-baselines3-zoo's form: import paths, each perhaps with arguments."""

import importlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gymnasium as gym

from agents.core import checks
from benchmarks.build.plug_ins import live
from benchmarks.config.sources import Attachments, Sources

# A file may name the wrappers of these with no --allow-import.
TRUSTED = (
    "gymnasium.wrappers",
    "stable_baselines3.common.atari_wrappers",
    "minigrid.wrappers",
    "benchmarks.build.noisy_screen",
)


def resolve_wrappers(
    entries: Sequence[Any], sources: Sources, attachments: Attachments
) -> Iterator[dict[str, Any]]:
    """Each as a table from its name to its arguments. The class is attached under that name."""
    for entry in entries:
        table = entry if isinstance(entry, Mapping) else {entry: {}}
        if len(table) != 1 or not isinstance(arguments := next(iter(table.values())), Mapping):
            raise ValueError(
                "a wrapper is a path, or a table from one path in quotes to its arguments, as in "
                f'{{ "gymnasium.wrappers.ClipReward" = {{ max_reward = 1 }} }}; not {entry!r}'
            )
        (name,) = table
        if isinstance(name, str):
            attachments[name] = _imported(name, sources)
        else:
            name = sources.maker(name, attachments)
        yield {name: sources.plain(arguments, attachments)}


def _imported(path: str, sources: Sources) -> type:
    home, _, name = path.replace(":", ".").rpartition(".")
    if not home:
        raise ValueError(f"a wrapper needs its module, as in gymnasium.wrappers.{name}")
    module = importlib.import_module(home) if home in TRUSTED else sources.module(home)
    checks.one_of(f"wrapper in {home}", name, dir(module))
    wrapper = getattr(module, name)
    if home in TRUSTED and not (isinstance(wrapper, type) and issubclass(wrapper, gym.Wrapper)):
        raise ValueError(f"{path} is not a Gymnasium wrapper")
    return wrapper


def with_wrappers(
    env: gym.Env, wrappers: Sequence[Mapping[str, Any]], attachments: Attachments
) -> gym.Env:
    """The first is the innermost."""
    for table in wrappers:
        ((name, arguments),) = table.items()
        env = attachments[name](env, **live(arguments, attachments))
    return env
