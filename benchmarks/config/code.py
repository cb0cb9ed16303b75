"""The user's own code behind a class, a function or an object: its modules, and a digest of it."""

import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_OUR_PACKAGES = ("agents", "benchmarks", "keysdoors_gym", "monitored_mdp")
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_DIGITS = 16


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGITS]


def is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__.partition(".")[0] in _OUR_PACKAGES:
        return False
    file = getattr(module, "__file__", None) or ""
    is_installed = file.startswith(_INSTALLED) or "site-packages" in file
    return module.__name__ == "__main__" or (bool(file) and not is_installed)


def _module_of(thing: Any) -> ModuleType | None:
    if isinstance(thing, ModuleType):
        return thing
    return sys.modules.get(str(getattr(thing, "__module__", "")))


def users_code(things: Iterable[Any]) -> list[Any]:
    """The user's modules that some things come from or use; and from a script, its definitions.

    A script also holds the call that runs the sweep, which may change without changing a result.
    """
    found: dict[int, Any] = {}
    waiting = list(things)
    while waiting:
        thing = waiting.pop()
        waiting += (
            getattr(thing, "settings", {}).values()
            if hasattr(thing, "as_tree") and not inspect.isclass(thing)
            else ()
        )
        waiting += [thing.func, *thing.args] if hasattr(thing, "keywords") else []  # a partial
        if not is_users(module := _module_of(thing)):
            continue
        is_definition = inspect.isclass(thing) or inspect.isfunction(thing)
        unit = (
            module
            if module and module.__name__ != "__main__"
            else thing
            if is_definition
            else type(thing)
        )
        if id(unit) not in found and unit is not ModuleType:
            found[id(unit)] = unit
            waiting += vars(unit).values() if unit is module else _used_by(unit)
    return list(found.values())


def code_digest(things: Iterable[Any]) -> str | None:
    """None where none of the things is the user's."""
    parts = sorted(map(_text_of, users_code(things)))
    return digest_of(b"\0".join(parts)) if parts else None


def _text_of(unit: Any) -> bytes:
    if isinstance(unit, ModuleType):
        return Path(str(unit.__file__)).read_bytes().replace(b"\r\n", b"\n")
    # Compiled code, because a notebook keeps no source for a class.
    steps = [(code.co_code, code.co_names, _plain(code.co_consts)) for code in _code_of(unit)]
    return repr([unit.__qualname__, steps, _plain(_used_by(unit))]).encode()


def _plain(values: Iterable[Any]) -> list[Any]:
    listed = [
        _plain(value.items() if isinstance(value, dict) else value)
        if isinstance(value, tuple | list | dict)
        else value
        for value in values
    ]
    return [value for value in listed if isinstance(value, int | float | str | list)]


def _functions_of(unit: Any) -> list[Any]:
    members = [unit] if inspect.isfunction(unit) else vars(unit).values()
    unwrapped = (getattr(member, "fget", getattr(member, "__func__", member)) for member in members)
    return list(filter(inspect.isfunction, unwrapped))


def _code_of(unit: Any) -> Iterator[CodeType]:
    waiting = [function.__code__ for function in _functions_of(unit)]
    while waiting:
        yield (code := waiting.pop())
        waiting += [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _used_by(unit: Any) -> list[Any]:
    """A definition's bases, attributes and defaults, and the globals that its code names."""
    names = sorted({name for code in _code_of(unit) for name in code.co_names})
    script = vars(sys.modules["__main__"])
    attributes = [value for name, value in vars(unit).items() if not name.startswith("__")]
    defaults = [(f.__defaults__ or (), f.__kwdefaults__ or {}) for f in _functions_of(unit)]
    return [
        *getattr(unit, "__bases__", ()),
        *attributes,
        *defaults,
        *(script.get(n) for n in names),
    ]
