"""The base of the Gymnasium wrappers that hold plug-ins."""

import inspect
from typing import Any

import gymnasium as gym

from agents.core import storage
from agents.core.layers import layers
from agents.core.plugin import PlugIn


class _Recorded:
    """A plug-in in `env.spec`. Copying the spec costs nothing, and making an env copies it."""

    def __init__(self, plug_in: PlugIn) -> None:
        self.plug_in = plug_in

    def __deepcopy__(self, memo: Any) -> "_Recorded":
        return self


def unrecorded(argument: Any) -> Any:
    return argument.plug_in.copied() if isinstance(argument, _Recorded) else argument


class PlugInWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    keeps_task = True
    states_reward_parts = True

    def __init__(self, env: gym.Env, frozen: bool, **arguments: Any) -> None:
        recorded = {n: _Recorded(v) if isinstance(v, PlugIn) else v for n, v in arguments.items()}
        gym.utils.RecordConstructorArgs.__init__(
            self, frozen=frozen, **recorded, _disable_deepcopy=True
        )
        gym.Wrapper.__init__(self, env)
        self._outside: list[gym.Wrapper] = []
        self._frozen = frozen
        self.plug_ins: list[PlugIn] = []

    @property
    def frozen(self) -> bool:
        """While true, the plug-ins learn nothing from this env."""
        for wrapper in self._outside:
            if "frozen" in vars(wrapper):
                return bool(vars(wrapper)["frozen"])
        return self._frozen

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self._frozen = frozen
        for wrapper in self._outside:
            vars(wrapper).pop("frozen", None)

    def _find_outer_wrappers(self) -> None:
        """SB3's `set_attr("frozen", ...)` stops at the outermost wrapper, often its own Monitor.

        A wrapper has no link outwards, so `reset` looks at who called it.
        """
        outside: list[gym.Wrapper] = []
        frame = inspect.currentframe()
        while frame and (frame := frame.f_back):
            if frame.f_code.co_name == "reset":
                caller = frame.f_locals.get("self")
                if isinstance(caller, gym.Wrapper) and any(
                    self is one for one in layers(caller.env)
                ):
                    outside.insert(0, caller)
        self._outside = outside or self._outside

    # A vector env reaches only the outermost wrapper with a method, so these serve all within.

    def export_plug_ins(self) -> list[dict[str, Any]]:
        return [plug_in.as_tree() for plug_in in self._all_plug_ins()]

    def import_plug_ins(self, path: storage.PathLike, trees: list[dict[str, Any]]) -> None:
        for plug_in, tree in zip(self._all_plug_ins(), trees, strict=True):
            plug_in.restore(path, tree)

    def _all_plug_ins(self) -> list[PlugIn]:
        holders = (layer for layer in layers(self) if isinstance(layer, PlugInWrapper))
        return [plug_in for holder in holders for plug_in in holder.plug_ins]
