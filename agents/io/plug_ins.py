"""A plug-in's class and settings in a file. Reading one never imports a user's code."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from agents.core.decay import Decay
from agents.io import storage, trees

_OURS = "agents"  # stands for every module of ours, so that a class may move
_CLASSES: dict[str, dict[str, type]] = {}  # by name, then by module


def _module_of(kind: type) -> str:
    return _OURS if kind.__module__.partition(".")[0] == _OURS else kind.__module__


def allow(kind: type) -> None:
    """Let files name a class, now that it has been imported."""
    _CLASSES.setdefault(kind.__name__, {})[_module_of(kind)] = kind


def ancestors(name: str) -> set[str]:
    """The names of the classes that a user's imported class of that name is built on."""
    return {base.__name__ for kind in _CLASSES.get(name, {}).values() for base in kind.__mro__}


def settings_of(signature: inspect.Signature, args: Any, kwargs: Any) -> dict[str, Any]:
    """The arguments by name, with each default that a file can hold."""
    defaults = {
        name: parameter.default
        for name, parameter in signature.parameters.items()
        if parameter.default is not parameter.empty
        and (trees.can_encode(parameter.default) or isinstance(parameter.default, Decay))
    }
    return defaults | dict(zip(signature.parameters, args, strict=False)) | kwargs


def name_of_function(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _is_plug_in(value: Any) -> bool:
    return hasattr(value, "attach") and hasattr(value, "as_tree")


def functions_of(plug_in: Any) -> Iterator[Any]:
    """The settings that are the user's own code. A torch module is state, and is not one."""
    for value in plug_in.settings.values():
        if _is_plug_in(value):
            yield from functions_of(value)
        elif callable(value) and not hasattr(value, "state_dict"):
            yield value


def describe(plug_in: Any) -> dict[str, Any]:
    settings = {name: _pack(value) for name, value in plug_in.settings.items()}
    kind = type(plug_in)
    return {"class": kind.__name__, "module": _module_of(kind), "settings": settings}


def _pack(value: Any) -> dict[str, Any]:
    if _is_plug_in(value):
        return {"plug-in": value.as_tree()}
    if isinstance(value, Decay) and (tree := value.as_tree()):
        return {"decay": tree}
    if type(value).__name__ == "device":  # torch's
        return {"value": str(value)}
    return {"value": value} if trees.can_encode(value) else {"function": name_of_function(value)}


def rebuild(base: type, path: storage.PathLike, tree: Mapping[str, Any], given: Any) -> Any:
    """A new plug-in of the saved class, which must be a `base`, with the saved settings."""
    kind = _find(base, tree["class"], tree["module"])
    if not issubclass(kind, base):
        raise ValueError(
            f"it holds a {tree['class']} from {_module_of(kind)}, not a {base.__name__}"
        )
    stored = {n: _unpack(path, n, value) for n, value in tree["settings"].items() if n not in given}
    if stored.get("device", "cpu") != "cpu":
        from agents.networks.devices import is_available

        stored["device"] = stored["device"] if is_available(stored["device"]) else "cpu"
    return kind(**stored, **given)


def _find(asked: type, name: str, module: str | None) -> type:
    if module in (_OURS, None):
        getattr(sys.modules[_OURS], name, None)  # some of ours are imported only on demand
    known = _CLASSES.get(name, {})
    is_same_side = module is None or (module == _OURS) == (_module_of(asked) == _OURS)
    if asked.__name__ == name and is_same_side:
        return asked
    if (module or _OURS) in known:
        return known[module or _OURS]
    # A user's script is `__main__` when it is run, and has its own name when it is imported.
    others = [kind for home, kind in known.items() if home != _OURS and module != _OURS]
    if len(others) != 1:
        raise ValueError(f"it holds a {name}; import that class, and call its own `load`")
    return others[0]


def _unpack(path: storage.PathLike, name: str, packed: Mapping[str, Any]) -> Any:
    if "function" in packed:
        raise ValueError(
            f"it was saved with {name}={packed['function']}, and files hold no code; "
            f"pass {name}= again"
        )
    if "plug-in" in packed:
        inner = rebuild(object, path, packed["plug-in"], {})
        inner.restore(path, packed["plug-in"])
        return inner
    return Decay.from_tree(packed["decay"]) if "decay" in packed else packed["value"]
