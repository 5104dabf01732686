"""A compiled function and its arguments as two addresses, so that one parallel loop runs them all.

Numba compiles the body of a `prange` loop again for each of several wrappers. With the body
behind an address, each kernel is compiled once, and the loop itself only once for all of them.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

_Typed = tuple[Any, Callable[..., Any]]
_ENTRY = types.intp, types.int64, types.int64


@intrinsic
def task(typing: Any, body: Any, args: Any) -> _Typed:
    """The addresses of code and data for `body(part, parts, *args)`, valid in the calling frame."""
    signature = typing.resolve_function_type(body, (types.int64, types.int64, *args), {})

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = context.call_conv.get_function_type(types.none, _ENTRY)
        entry = ir.Function(builder.module, kind, builder.module.get_unique_name("task"))
        entry.linkage = "internal"
        inner = ir.IRBuilder(entry.append_basic_block())
        data, *share = context.call_conv.get_arguments(entry)
        packed = inner.load(inner.inttoptr(data, values[1].type.as_pointer()))
        context.get_function(body, signature)(inner, [*share, *cgutils.unpack_tuple(inner, packed)])
        context.call_conv.return_native_none(inner)
        stored = cgutils.alloca_once_value(builder, values[1])
        addresses = [builder.ptrtoint(pointer, cgutils.intp_t) for pointer in (entry, stored)]
        return cgutils.pack_array(builder, addresses)

    return types.UniTuple(types.intp, 2)(body, args), build


@intrinsic
def run_part(typing: Any, code: Any, data: Any, part: Any, parts: Any) -> _Typed:
    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        kind = context.call_conv.get_function_type(types.none, _ENTRY)
        entry = builder.inttoptr(values[0], kind.as_pointer())
        # Numba's calling convention puts places for the result and for an exception first.
        places = [cgutils.alloca_once(builder, pointer.pointee) for pointer in kind.args[:2]]
        builder.call(entry, [*places, *values[1:]])

    return types.void(types.intp, *_ENTRY), build
