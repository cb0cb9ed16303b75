"""The base of the Gymnasium wrappers that hold plug-ins."""

from typing import Any

import gymnasium as gym

from agents.core import storage
from agents.core.plugin import PlugIn
from agents.core.tables import layers


class PlugInWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    keeps_task = True

    def __init__(self, env: gym.Env, frozen: bool, **arguments: Any) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, frozen=frozen, **arguments)
        gym.Wrapper.__init__(self, env)
        self.frozen = frozen
        self.plug_ins: list[PlugIn] = []

    # A vector env reaches only the outermost wrapper with a method, so these serve all within.

    def export_plug_ins(self) -> list[dict[str, Any]]:
        return [plug_in.as_tree() for plug_in in self._all_plug_ins()]

    def import_plug_ins(self, path: storage.PathLike, trees: list[dict[str, Any]]) -> None:
        for plug_in, tree in zip(self._all_plug_ins(), trees, strict=True):
            plug_in.restore(path, tree)

    def _all_plug_ins(self) -> list[PlugIn]:
        holders = (layer for layer in layers(self) if isinstance(layer, PlugInWrapper))
        return [plug_in for holder in holders for plug_in in holder.plug_ins]
