"""Vectors for Numba, so that a kernel can keep a stretch of a row in registers.

LLVM vectorises a loop over columns, but stores the sum after every neighbour. Here a *panel* is
a run of 8 to 64 columns, and `load(panel, matrix, row)` is one LLVM vector, which the back end
spreads over whatever registers the processor has. The only liberties taken with floating point
are fused multiply-adds and the order of the sum inside `dot`; NaN and infinity are kept.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from vicinal.kernels.cpu.launch import inlined

Panel = Any
Vector = Any
Typed = tuple[Any, Callable[..., Any]]

HAS_AVX512 = bool(binding.get_host_cpu_features().get("avx512f"))

_FLOAT, BIT, INT32, INT64 = ir.FloatType(), ir.IntType(1), ir.IntType(32), ir.IntType(64)


class _PanelType(types.Type):
    """A panel of 8 lanes ends a row and may use fewer; wider ones are always full."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.partial = lanes == 8
        super().__init__(f"Panel{lanes}")


class _VectorType(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.llvm = ir.VectorType(_FLOAT, lanes)
        super().__init__(f"Vector{lanes}")


@register_model(_PanelType)
class _PanelModel(models.StructModel):
    def __init__(self, manager: Any, kind: _PanelType) -> None:
        super().__init__(manager, kind, [("start", types.int64), ("count", types.int64)])


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, kind.llvm)


def _call(builder: Any, name: str, returns: Any, *args: Any, **options: Any) -> Any:
    signature = ir.FunctionType(returns, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, args, **options)


def broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, lanes), None)
    first = builder.insert_element(blank, scalar, INT32(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(INT32, lanes), None))


def _prefetch_line(builder: Any, address: Any) -> None:
    line = builder.bitcast(address, ir.IntType(8).as_pointer())
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, INT32(0), INT32(3), INT32(1))


def _used_lanes(builder: Any, panel: Any) -> Any:
    count = broadcast(builder, builder.trunc(builder.extract_value(panel, 1), INT32), 8)
    return builder.icmp_signed("<", ir.Constant(count.type, list(range(8))), count)


def panel_address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """Where the panel starts in a row, for arguments (panel, matrix, row).

    A matrix of bytes holds one bit for each column.
    """
    kind = signature.args[1]
    matrix = context.make_array(kind)(context, builder, args[1])
    row = context.cast(builder, args[2], signature.args[2], types.int64)
    start = builder.extract_value(args[0], 0)
    if kind.dtype == types.uint8:
        start = builder.lshr(start, INT64(3))
    offset = builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), start)
    return builder.bitcast(builder.gep(matrix.data, [offset]), pointee.as_pointer())


@intrinsic(prefer_literal=True)
def panel(typing: Any, lanes: Any, start: Any, count: Any) -> Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.make_anonymous_struct(builder, args[1:])

    return _PanelType(lanes.literal_value)(lanes, types.int64, types.int64), build


@intrinsic
def at(typing: Any, array: Any, position: Any) -> Typed:
    """`array.flat[position]`, without the test for a negative index."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.load(builder.gep(data, [args[1]]))

    return array.dtype(array, types.int64), build


@intrinsic
def add_at(typing: Any, array: Any, position: Any, value: Any) -> Typed:
    """`array.flat[position] += value`, without the test for a negative index."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.gep(data, [args[1]])
        builder.store(builder.fadd(builder.load(address), args[2]), address)

    return types.void(array, types.int64, types.float32), build


@intrinsic
def fetch(typing: Any, array: Any, position: Any) -> Typed:
    """Prefetch the cache line of `array.flat[position]`, which need not exist."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        _prefetch_line(builder, builder.gep(data, [args[1]]))

    return types.void(array, types.int64), build


@intrinsic
def splat(typing: Any, panel: Any, value: Any) -> Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return broadcast(builder, args[1], panel.lanes)

    return _VectorType(panel.lanes)(panel, types.float32), build


@intrinsic
def load(typing: Any, panel: Any, matrix: Any, row: Any) -> Typed:
    """The panel's columns of a row; unused lanes are zero."""
    vector = _VectorType(panel.lanes)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = panel_address(context, builder, signature, args, vector.llvm)
        if not panel.partial:
            return builder.load(address, align=4)
        rest = INT32(4), _used_lanes(builder, args[0]), vector.llvm(None)
        return _call(builder, "llvm.masked.load.v8f32.p0", vector.llvm, address, *rest)

    return vector(panel, matrix, row), build


@intrinsic
def store(typing: Any, panel: Any, matrix: Any, row: Any, vector: Any) -> Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = panel_address(context, builder, signature, args, vector.llvm)
        if not panel.partial:
            builder.store(args[3], address, align=4)
            return
        # Masked stores are slow on some processors, so a full panel does without.
        full = builder.icmp_signed("==", builder.extract_value(args[0], 1), INT64(8))
        with builder.if_else(full) as (whole, masked):
            with whole:
                builder.store(args[3], address, align=4)
            with masked:
                rest = address, INT32(4), _used_lanes(builder, args[0])
                _call(builder, "llvm.masked.store.v8f32.p0", ir.VoidType(), args[3], *rest)

    return types.void(panel, matrix, row, vector), build


@intrinsic
def prefetch(typing: Any, panel: Any, matrix: Any, row: Any) -> Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = panel_address(context, builder, signature, args, ir.IntType(8))
        span = panel.lanes // 8 if matrix.dtype == types.uint8 else panel.lanes * 4
        for offset in range(0, span, 64):
            _prefetch_line(builder, builder.gep(address, [INT64(offset)]))

    return types.void(panel, matrix, row), build


def eights(builder: Any, vector: Any) -> list[Any]:
    """A vector in pieces of 8 lanes. LLVM handles the masks of wider ones poorly."""
    lanes = ir.VectorType(INT32, 8)
    return [
        builder.shuffle_vector(vector, vector, lanes(list(range(start, start + 8))))
        for start in range(0, vector.type.count, 8)
    ]


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, *rest = zip(eights(builder, args[0]), eights(builder, args[1]), strict=True)
        total = builder.fmul(*first)
        for factors in rest:
            total = _call(builder, "llvm.fmuladd.v8f32", total.type, *factors, total)
        name = "llvm.vector.reduce.fadd.v8f32"
        return _call(builder, name, _FLOAT, _FLOAT(-0.0), total, fastmath=("reassoc",))

    return types.float32(left, right), build


def _define_arithmetic(operation: Any, in_place: Any, instruction: str) -> None:
    """Let `operation` take a vector on the left, and a vector or a number on the right."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Typed:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            other = args[1] if right == left else broadcast(builder, args[1], left.lanes)
            return getattr(builder, instruction)(args[0], other, flags=("contract",))

        return left(left, right if right == left else types.float32), build

    def resolve(left: Any, right: Any) -> Any:
        def arithmetic(left: Any, right: Any) -> Any:
            return apply(left, right)

        return arithmetic if isinstance(left, _VectorType) else None

    for spelling in (operation, in_place):
        overload(spelling, jit_options={"forceinline": True, "_nrt": False})(resolve)


_define_arithmetic(operator.add, operator.iadd, "fadd")
_define_arithmetic(operator.mul, operator.imul, "fmul")


@intrinsic
def clear(typing: Any, array: Any) -> Typed:
    """Fill a contiguous array with zeros."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        parts = context.make_array(array)(context, builder, args[0])
        cgutils.memset(builder, parts.data, builder.mul(parts.nitems, parts.itemsize), 0)

    return types.void(array), build


@inlined
def start(panel: Panel, add: Any, row: int) -> Vector:
    """What a row's sum starts from, where `add` is absent, one row for all, or a row for each."""
    if len(add) > 1:
        prefetch(panel, add, row + 6)
    return load(panel, add, min(row, len(add) - 1)) if len(add) else splat(panel, 0)


@inlined
def narrow_panels(visit: Any, start: int, stop: int, args: Any) -> None:
    """Call `visit(panel, *args)` on panels of at most 16 lanes that cover start..stop."""
    while stop - start >= 16:
        visit(panel(16, start, 16), *args)
        start += 16
    while start < stop:
        visit(panel(8, start, min(8, stop - start)), *args)
        start += 8


@inlined
def panels(visit: Any, start: int, stop: int, args: Any) -> None:
    """Call `visit(panel, *args)` on the widest panels that cover columns start..stop."""
    while stop - start >= 64:
        visit(panel(64, start, 64), *args)
        start += 64
    if stop - start >= 32:
        visit(panel(32, start, 32), *args)
        start += 32
    narrow_panels(visit, start, stop, args)
