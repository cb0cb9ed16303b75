"""The base of the Gymnasium wrappers that hold plug-ins."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from agents.core.layers import layers
from agents.core.run_log import RunLog
from agents.io.storage import Tree
from agents.plugin import PlugIn


class _Recorded:
    """A plug-in in `env.spec`. Copying the spec costs nothing, and making an env copies it."""

    def __init__(self, plug_in: PlugIn) -> None:
        self.plug_in = plug_in

    def __deepcopy__(self, memo: object) -> "_Recorded":
        return self


def unrecorded(argument: Any) -> Any:
    return argument.plug_in.copied() if isinstance(argument, _Recorded) else argument


class PlugInWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """While `frozen` is true, its plug-ins learn nothing from this env."""

    run_log: RunLog
    keeps_task = True
    states_reward_parts = True
    trees_to_import: Sequence[Tree] = ()  # a vector env can set each env's, but calls all alike

    def __init__(self, env: gym.Env, frozen: bool, **arguments: object) -> None:
        recorded = {n: _Recorded(v) if isinstance(v, PlugIn) else v for n, v in arguments.items()}
        gym.utils.RecordConstructorArgs.__init__(
            self, frozen=frozen, **recorded, _disable_deepcopy=True
        )
        gym.Wrapper.__init__(self, env)
        self.frozen = frozen
        self.plug_ins: list[PlugIn] = []

    @property
    def all_plug_ins(self) -> list[PlugIn]:
        """Its own and those further in, since a vector env reaches only the outermost wrapper."""
        holders = (layer for layer in layers(self) if isinstance(layer, PlugInWrapper))
        return [plug_in for holder in holders for plug_in in holder.plug_ins]

    @property
    def run_logs(self) -> list[RunLog]:
        return [layer.run_log for layer in layers(self) if isinstance(layer, PlugInWrapper)]

    def export_plug_ins(self) -> list[Tree]:
        return [plug_in.as_tree() for plug_in in self.all_plug_ins]

    def import_plug_ins(self) -> str | None:
        """Restore `trees_to_import`. A fault is returned, since raising it would end a worker."""
        trees, self.trees_to_import = self.trees_to_import, ()
        try:
            for plug_in, tree in zip(self.all_plug_ins, trees, strict=True):
                plug_in.restore("a plug-in in the env", tree)
        except ValueError as error:
            return str(error)
        return None
