"""Named tuples of arrays that compiled code passes by address.

Numba passes a tuple field by field, and each array as seven numbers or more. The planner's state
would be five hundred arguments to every call, and most of what there is to compile.
"""

import hashlib
from typing import Any, TypeVar

from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

T = TypeVar("T", bound=type)


class _Reference(types.Type):
    def __init__(self, name: str, fields: dict[str, types.Type]) -> None:
        self.fields, self.target = fields, types.Tuple(list(fields.values()))
        super().__init__(f"{name}_{hashlib.sha256(repr(fields).encode()).hexdigest()[:16]}")


def by_reference(kind: T) -> T:
    """Compiled code may read the fields of this named tuple, but not make or return it or them."""

    @typeof_impl.register(kind)
    def _(value: Any, context: Any) -> _Reference:
        fields = {name: typeof_impl(field, context) for name, field in value._asdict().items()}
        return _Reference(kind.__name__, fields)

    return kind


register_model(_Reference)(models.OpaqueModel)


@unbox(_Reference)
def _unbox(reference: _Reference, value: Any, unboxing: Any) -> NativeValue:
    # The caller holds the arrays until the kernel returns, so their references are not counted.
    builder, context = unboxing.builder, unboxing.context.subtarget(enable_nrt=False)
    native = context.get_python_api(builder).to_native_value(reference.target, value)
    address = builder.bitcast(cgutils.alloca_once_value(builder, native.value), cgutils.voidptr_t)
    return NativeValue(address, native.is_error, native.cleanup)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:  # type: ignore[override]
        return reference.fields.get(name)


@lower_getattr_generic(_Reference)
def _read(context: Any, builder: Any, reference: _Reference, address: Any, name: str) -> Any:
    fields = builder.bitcast(address, context.get_value_type(reference.target).as_pointer())
    return builder.load(
        cgutils.gep_inbounds(builder, fields, 0, list(reference.fields).index(name))
    )
