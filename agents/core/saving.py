"""The one way to say what an object saves: a table from names in a file to attributes."""

import copy
from collections.abc import Mapping
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from agents.core import checks
from agents.core.copies import OwnsArrays


class Stateful(OwnsArrays):
    """`saved_fields` adds to those of the base classes, and is all that a file depends on.

    An attribute, which may be a dotted path, holds a plain value, a container, an array, a random
    generator, or anything with a `state_dict`, or a list of those. One that is None is left out. A
    loaded array must have the shape of the one that it replaces, unless its name is in
    `resizable_fields`.
    """

    saved_fields: Mapping[str, str] = {}
    resizable_fields: ClassVar[tuple[str, ...]] = ()

    def _saved(self) -> list[tuple[str, str, Any]]:
        tables = (vars(one).get("saved_fields", {}) for one in (*type(self).__mro__[::-1], self))
        fields = {name: attribute for table in tables for name, attribute in table.items()}
        each = (
            (name, attribute, reduce(_part, attribute.split("."), self))
            for name, attribute in fields.items()
        )
        return [field for field in each if field[2] is not None]

    def state_dict(self) -> dict[str, Any]:
        """All that was learned, as plain values, containers, NumPy arrays and torch tensors."""
        return {name: _exported(value) for name, _, value in self._saved()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from what `state_dict` returned."""
        for name, attribute, own in self._saved():
            if (saved := state[name]) is not None:
                loaded = _imported(name, saved, own, name in self.resizable_fields)
                if loaded is not own:
                    *path, last = attribute.split(".")
                    holder: Any = reduce(_part, path, self)
                    if isinstance(holder, dict):
                        holder[last] = loaded
                    else:
                        setattr(holder, last, loaded)
        self.after_loading()

    def after_loading(self) -> None:
        """Check what was loaded, and rebuild whatever follows from it."""


def _part(holder: Any, name: str) -> Any:
    return holder[name] if isinstance(holder, dict) else getattr(holder, name)


def _exported(value: Any) -> Any:
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, list) and value and hasattr(value[0], "state_dict"):
        return list(map(_exported, value))
    return value.state_dict() if hasattr(value, "state_dict") else value


def _imported(name: str, saved: Any, own: Any, is_resizable: bool) -> Any:
    if isinstance(own, np.random.Generator):
        own.bit_generator.state = saved
    elif isinstance(own, Stateful):
        own.load_state_dict(saved)
    elif hasattr(own, "load_state_dict"):  # torch's optimisers would keep the very tensors
        own.load_state_dict(copy.deepcopy(saved))
    elif isinstance(own, list) and own and hasattr(own[0], "state_dict"):
        for part, state in zip(own, saved, strict=True):
            part.load_state_dict(state)
    elif is_resizable:
        return np.array(saved).reshape(-1, *own.shape[1:])
    elif isinstance(own, np.ndarray):
        return np.array(checks.same_shape(name, np.asarray(saved), own))
    else:
        return type(own)(saved) if isinstance(own, bool | int | float) else copy.deepcopy(saved)
    return own
