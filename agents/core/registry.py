"""Names for the things of one kind. The same name works in Python, in TOML and in a command."""

import importlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from agents.core import checks

_EXTRAS = {"stable_baselines3": "deep", "sb3_contrib": "deep"}


class Registry:
    """Each entry is `module:Class`, and is imported when first asked for."""

    def __init__(self, kind: str, entries: Mapping[str, str]) -> None:
        self.kind, self.entries = kind, dict(entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def find(self, name: str) -> Callable[..., Any]:
        """The class or function behind a registered name or a `module:Class`."""
        if ":" not in name:
            checks.one_of(self.kind, name, self.entries)
        if (home := self.entries.get(name, "").partition(":")[0]) in _EXTRAS:
            checks.import_extra(home, _EXTRAS[home])
        return imported(self.entries.get(name, name))

    def make(self, given: Any) -> Any:
        """From a name, a class, or a dict of a `name` and settings. An object passes as it is."""
        settings: dict[str, Any] = {}
        if isinstance(given, Mapping):
            settings = dict(given)
            given = settings.pop("name", "")
        if isinstance(given, str):
            return self.find(given)(**settings)
        return given(**settings) if isinstance(given, type) else given


def imported(name: str) -> Any:
    module_name, _, attribute = name.partition(":")
    module = importlib.import_module(module_name)
    if not callable(getattr(module, attribute, None)):  # which also loads a lazy one
        offered = [key for key, value in vars(module).items() if callable(value)]
        checks.one_of(f"class in {module_name}", attribute, offered)
    return getattr(module, attribute)


def name_of(thing: Any) -> str:
    """The `module:Class` of a class or function, or of an object's class."""
    if isinstance(thing, str):
        return thing
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    return f"{named.__module__}:{named.__qualname__}"
