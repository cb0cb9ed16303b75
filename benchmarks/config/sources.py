"""The files and modules that an experiment refers to."""

import hashlib
import importlib
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import agents
from agents.bonuses.schedules import Decay
from agents.core import checks
from agents.smtw.bonus import PRETRAINED, pretrained_names

PLUG_INS: dict[str, Any] = {
    "count": agents.CountBonus,
    "rnd": agents.RNDBonus,
    "constant": agents.ConstantBonus,
    "smtw": agents.SmtWBonus,
    "directed": agents.DirectedExplorer,
    "planner": agents.PlannerExplorer,
    "guide": agents.GuideExplorer,
}
PLUG_IN_ROLES = ("bonus", "guide", "explorer")


@dataclass(frozen=True)
class Sources:
    folder: Path  # paths are relative to it
    importable: Sequence[str] | None  # None for any module, where the user's own code names it

    def path(self, name: str) -> Path:
        path = self.folder / name
        return path if path.exists() else self.folder / name.replace("\\", "/")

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

    def plug_in(self, entry: Any, attachments: dict[str, Any]) -> dict[str, Any]:
        """A plug-in's settings. Its weights join `attachments`, and are named by their digest."""
        spec = {"name": entry} if isinstance(entry, str) else dict(entry)
        checks.one_of("plug-in", spec.get("name"), PLUG_INS)
        if spec["name"] == "guide":
            spec["guide"] = self.plug_in(spec.get("guide", "smtw"), attachments)
        if spec["name"] == "smtw":
            weights = spec.setdefault("weights", "keysdoors-5")
            path = (
                PRETRAINED / f"{weights}.safetensors"
                if weights in pretrained_names()
                else self.path(weights)
            )
            if not path.suffix:
                checks.one_of("pretrained bonus", weights, pretrained_names())
            agents.SmtWBonus.load(path)
            data = path.read_bytes()
            spec["digest"] = hashlib.sha256(data).hexdigest()[:16]
            attachments[spec["digest"]] = data
        return spec


def make_plug_in(spec: Mapping[str, Any], attachments: Mapping[str, Any], seed: int) -> Any:
    settings = {
        key: value for key, value in spec.items() if key not in ("name", "label", "weights")
    }
    if "decay" in settings:
        decay = settings["decay"]
        settings["decay"] = Decay.from_tree({"name": decay} if isinstance(decay, str) else decay)
    if spec["name"] == "rnd":
        settings.setdefault("seed", seed)
    if spec["name"] == "guide":
        settings["guide"] = make_plug_in(settings["guide"], attachments, seed)
    if spec["name"] != "smtw":
        return PLUG_INS[spec["name"]](**settings)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / Path(spec["weights"]).name
        path.write_bytes(attachments[settings.pop("digest")])
        return agents.SmtWBonus.load(path, **settings)
