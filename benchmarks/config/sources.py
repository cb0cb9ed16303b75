"""The files, modules and objects that an experiment refers to.

Settings are stored with each result, so they must be plain values. Anything else becomes an
attachment, which travels with each run, and is named in the settings.
"""

import importlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import joblib
import numpy as np

import agents
from agents.bonuses.registry import BONUSES
from agents.core import checks
from agents.core.registry import imported, name_of
from agents.explore.explorers.registry import EXPLORERS
from agents.plugin import PlugIn
from agents.rewards.registry import REWARD_MODELS
from agents.smtw.bonus import PRETRAINED, pretrained_names
from benchmarks.config.code import digest_of

ROLES = {"bonus": BONUSES, "guide": BONUSES, "explorer": EXPLORERS, "reward_model": REWARD_MODELS}
ATTACHED = "attached"  # the key of a table that stands for an attachment
Attachments = dict[str, Any]


@dataclass(frozen=True)
class Sources:
    folder: Path  # paths are relative to it
    importable: Sequence[str] | None  # None for any module, where the user's own code names it

    def path(self, name: str) -> Path:
        return self.folder / (name if self.holds(name) else name.replace("\\", "/"))

    def holds(self, name: str) -> bool:
        try:
            return (self.folder / name).is_file()
        except (OSError, ValueError):  # a long map is too long to be a file's name
            return False

    def module(self, name: str) -> ModuleType:
        if self.importable is not None and name not in self.importable:
            raise ValueError(
                f"importing {name} would run its code, which a file cannot ask for; "
                f"if you trust it, pass --allow-import {name}"
            )
        # Last on the path, so that a user's own `agents` folder does not shadow ours.
        for folder in (str(Path.cwd()), str(self.folder.resolve())):
            if folder not in sys.path:
                sys.path.append(folder)
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            clash = "; `agents` is explore-gym's own package, so rename your folder"
            raise ValueError(f"{error}{clash if name.startswith('agents.') else ''}") from error

    def maker(self, given: Any, attachments: Attachments) -> str:
        """The name of a class or function, which is attached under it unless it is registered."""
        if not isinstance(given, str):
            attachments[name_of(given)] = given
        elif ":" in given:
            self.module(given.partition(":")[0])
            attachments[given] = imported(given)
        return name_of(given)

    def plain(self, value: Any, attachments: Attachments, key: str = "") -> Any:
        """A setting as it is stored. One that takes a class may name it as `module:Class`."""
        if isinstance(value, Mapping):
            return {name: self.plain(part, attachments, name) for name, part in value.items()}
        if isinstance(value, list | tuple):
            parts = [self.plain(part, attachments) for part in value]
            return parts if isinstance(value, list) else tuple(parts)
        if isinstance(value, np.generic):
            return value.item()
        takes_code = key.endswith(("_class", "_fn")) or key in ("policy", "judge", "success")
        if isinstance(value, str) and takes_code and ":" in value:
            return {ATTACHED: self.maker(value, attachments)}
        if isinstance(value, str | int | float | None):
            return value
        name = name_of(value)
        if not hasattr(value, "__qualname__"):
            learned = value.as_tree() if isinstance(value, PlugIn) else cloudpickle.dumps(value)
            name += f" {digest_of(str(joblib.hash(learned)).encode())}"
        while attachments.setdefault(name, value) is not value:  # as when there are two lambdas
            name += "'"
        return {ATTACHED: name}

    def plug_in(self, role: str, entry: Any, attachments: Attachments) -> Any:
        """A plug-in's settings. Weights are attached, and named by their digest."""
        if role == "reward_model" and entry == "auto":
            return entry
        if isinstance(entry, str | type):
            entry = {"name": entry}
        if not isinstance(entry, Mapping):
            return self.plain(entry, attachments)
        spec = dict(entry)
        spec["name"] = name = self.maker(spec.get("name", ""), attachments)
        if name not in attachments:
            checks.one_of(ROLES[role].kind, name, ROLES[role])
        guide = spec.pop("guide", "smtw") if name == "guide" else None
        spec = self.plain(spec, attachments)
        if guide is not None:
            spec["guide"] = self.plug_in("guide", guide, attachments)
        if name == "smtw" and "weights" in spec:
            data = self._weights(spec["weights"]).read_bytes()
            spec["digest"] = digest_of(data)
            attachments[spec["digest"]] = data
        return spec

    def _weights(self, name: str) -> Path:
        path = PRETRAINED / f"{name}.safetensors" if name in pretrained_names() else self.path(name)
        if not (path.suffix or path.is_file()):
            checks.one_of("pretrained bonus", name, pretrained_names())
        agents.SmtWBonus.load(path)
        return path
