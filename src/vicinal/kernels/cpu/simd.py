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
_Typed = tuple[Any, Callable[..., Any]]

HAS_AVX512 = bool(binding.get_host_cpu_features().get("avx512f"))

_FLOAT, _BIT, _INT32, _INT64 = ir.FloatType(), ir.IntType(1), ir.IntType(32), ir.IntType(64)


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


def _broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, lanes), None)
    first = builder.insert_element(blank, scalar, _INT32(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INT32, lanes), None))


def _prefetch_line(builder: Any, address: Any) -> None:
    line = builder.bitcast(address, ir.IntType(8).as_pointer())
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, _INT32(0), _INT32(3), _INT32(1))


def _used_lanes(builder: Any, panel: Any) -> Any:
    count = _broadcast(builder, builder.trunc(builder.extract_value(panel, 1), _INT32), 8)
    return builder.icmp_signed("<", ir.Constant(count.type, list(range(8))), count)


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """Where the panel starts in a row, for arguments (panel, matrix, row).

    A matrix of bytes holds one bit for each column.
    """
    kind = signature.args[1]
    matrix = context.make_array(kind)(context, builder, args[1])
    row = context.cast(builder, args[2], signature.args[2], types.int64)
    start = builder.extract_value(args[0], 0)
    if kind.dtype == types.uint8:
        start = builder.lshr(start, _INT64(3))
    offset = builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), start)
    return builder.bitcast(builder.gep(matrix.data, [offset]), pointee.as_pointer())


@intrinsic(prefer_literal=True)
def panel(typing: Any, lanes: Any, start: Any, count: Any) -> _Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.make_anonymous_struct(builder, args[1:])

    return _PanelType(lanes.literal_value)(lanes, types.int64, types.int64), build


@intrinsic
def at(typing: Any, array: Any, position: Any) -> _Typed:
    """`array.flat[position]`, without the test for a negative index."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.load(builder.gep(data, [args[1]]))

    return array.dtype(array, types.int64), build


@intrinsic
def add_at(typing: Any, array: Any, position: Any, value: Any) -> _Typed:
    """`array.flat[position] += value`, without the test for a negative index."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.gep(data, [args[1]])
        builder.store(builder.fadd(builder.load(address), args[2]), address)

    return types.void(array, types.int64, types.float32), build


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> _Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], _BIT(1))

    return types.int64(types.int64), build


@intrinsic
def count_bits(typing: Any, bits: Any) -> _Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), build


@intrinsic
def fetch(typing: Any, array: Any, position: Any) -> _Typed:
    """Prefetch the cache line of `array.flat[position]`, which need not exist."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        _prefetch_line(builder, builder.gep(data, [args[1]]))

    return types.void(array, types.int64), build


@intrinsic
def splat(typing: Any, panel: Any, value: Any) -> _Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(builder, args[1], panel.lanes)

    return _VectorType(panel.lanes)(panel, types.float32), build


@intrinsic
def load(typing: Any, panel: Any, matrix: Any, row: Any) -> _Typed:
    """The panel's columns of a row; unused lanes are zero."""
    vector = _VectorType(panel.lanes)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, vector.llvm)
        if not panel.partial:
            return builder.load(address, align=4)
        rest = _INT32(4), _used_lanes(builder, args[0]), vector.llvm(None)
        return _call(builder, "llvm.masked.load.v8f32.p0", vector.llvm, address, *rest)

    return vector(panel, matrix, row), build


@intrinsic
def store(typing: Any, panel: Any, matrix: Any, row: Any, vector: Any) -> _Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, vector.llvm)
        if not panel.partial:
            builder.store(args[3], address, align=4)
            return
        # Masked stores are slow on some processors, so a full panel does without.
        full = builder.icmp_signed("==", builder.extract_value(args[0], 1), _INT64(8))
        with builder.if_else(full) as (whole, masked):
            with whole:
                builder.store(args[3], address, align=4)
            with masked:
                rest = address, _INT32(4), _used_lanes(builder, args[0])
                _call(builder, "llvm.masked.store.v8f32.p0", ir.VoidType(), args[3], *rest)

    return types.void(panel, matrix, row, vector), build


@intrinsic
def prefetch(typing: Any, panel: Any, matrix: Any, row: Any) -> _Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        span = panel.lanes // 8 if matrix.dtype == types.uint8 else panel.lanes * 4
        for offset in range(0, span, 64):
            _prefetch_line(builder, builder.gep(address, [_INT64(offset)]))

    return types.void(panel, matrix, row), build


@intrinsic
def load_bits(typing: Any, panel: Any, masks: Any, row: Any) -> _Typed:
    """One bit for each of the panel's columns, from a matrix of bytes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, ir.IntType(panel.lanes))
        return builder.zext(builder.load(address, align=1), _INT64)

    return types.int64(panel, masks, row), build


@intrinsic
def store_bits(typing: Any, panel: Any, masks: Any, row: Any, bits: Any) -> _Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        word = ir.IntType(panel.lanes)
        address = _address(context, builder, signature, args, word)
        builder.store(builder.trunc(args[3], word), address, align=1)

    return types.void(panel, masks, row, types.int64), build


def _eights(builder: Any, vector: Any) -> list[Any]:
    """A vector in pieces of 8 lanes. LLVM handles the masks of wider ones poorly."""
    lanes = ir.VectorType(_INT32, 8)
    return [
        builder.shuffle_vector(vector, vector, lanes(list(range(start, start + 8))))
        for start in range(0, vector.type.count, 8)
    ]


def _joined(builder: Any, pieces: list[Any]) -> Any:
    while len(pieces) > 1:
        count = 2 * pieces[0].type.count
        both = ir.VectorType(_INT32, count)(list(range(count)))
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [builder.shuffle_vector(low, high, both) for low, high in pairs]
    return pieces[0]


def _as_bits(builder: Any, masks: list[Any]) -> Any:
    bits = _INT64(0)
    for place, mask in enumerate(masks):
        byte = builder.zext(builder.bitcast(mask, ir.IntType(8)), _INT64)
        bits = builder.or_(bits, builder.shl(byte, _INT64(8 * place)))
    return bits


@intrinsic
def where_bits(typing: Any, bits: Any, vector: Any) -> _Typed:
    """The vector, with zero in the lanes whose bit is clear."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = args[0], builder.lshr(args[0], _INT64(32))
        words = [_broadcast(builder, builder.trunc(half, _INT32), 8) for half in halves]
        pieces = []
        for place, piece in enumerate(_eights(builder, args[1])):
            word = words[place // 4]
            to_sign = word.type([31 - 8 * (place % 4) - lane for lane in range(8)])
            chosen = builder.icmp_signed("<", builder.shl(word, to_sign), word.type(None))
            pieces.append(builder.select(chosen, piece, piece.type(None)))
        return _joined(builder, pieces)

    return vector(types.int64, vector), build


@intrinsic
def nonzero_bits(typing: Any, vector: Any) -> _Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pieces = _eights(builder, args[0])
        return _as_bits(builder, [builder.fcmp_unordered("!=", p, p.type(None)) for p in pieces])

    return types.int64(vector), build


@intrinsic
def improve(typing: Any, best: Any, candidate: Any) -> _Typed:
    """The lane-wise maximum, and a bit for each lane that the candidate took. NaN always wins."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        masks, pieces = [], []
        for old, new in zip(_eights(builder, args[0]), _eights(builder, args[1]), strict=True):
            larger = builder.fcmp_ordered(">", new, old)
            masks.append(builder.or_(larger, builder.fcmp_unordered("uno", new, new)))
            pieces.append(builder.select(masks[-1], new, old))
        parts = _joined(builder, pieces), _as_bits(builder, masks)
        return context.make_tuple(builder, signature.return_type, parts)

    return types.Tuple([best, types.int64])(best, candidate), build


@intrinsic
def rank_pair(typing: Any, old: Any, old_tag: Any, new: Any, new_tag: Any) -> _Typed:
    """Lane by lane, the larger value and its tag, then the smaller and its tag.

    NaN is the largest, and of equal values the one with the lower tag.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        columns = []
        for a, a_tag, b, b_tag in zip(*(_eights(builder, arg) for arg in args), strict=True):
            earlier = builder.fcmp_ordered("<", b_tag, a_tag)
            wins = builder.or_(
                builder.or_(builder.fcmp_ordered(">", b, a), builder.fcmp_unordered("uno", b, b)),
                builder.and_(builder.fcmp_ordered("==", b, a), earlier),
            )
            pairs = (b, a), (b_tag, a_tag), (a, b), (a_tag, b_tag)
            columns.append([builder.select(wins, *pair) for pair in pairs])
        parts = [_joined(builder, list(pieces)) for pieces in zip(*columns, strict=True)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(old, 4)(old, old_tag, new, new_tag), build


@intrinsic
def where_equal(typing: Any, left: Any, right: Any, vector: Any) -> _Typed:
    """The vector, with zero in the lanes where the other two differ."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pieces = [
            builder.select(builder.fcmp_ordered("==", a, b), kept, kept.type(None))
            for a, b, kept in zip(*(_eights(builder, arg) for arg in args), strict=True)
        ]
        return _joined(builder, pieces)

    return vector(left, right, vector), build


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> _Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, *rest = zip(_eights(builder, args[0]), _eights(builder, args[1]), strict=True)
        total = builder.fmul(*first)
        for factors in rest:
            total = _call(builder, "llvm.fmuladd.v8f32", total.type, *factors, total)
        name = "llvm.vector.reduce.fadd.v8f32"
        return _call(builder, name, _FLOAT, _FLOAT(-0.0), total, fastmath=("reassoc",))

    return types.float32(left, right), build


def _define_arithmetic(operation: Any, in_place: Any, instruction: str) -> None:
    """Let `operation` take a vector on the left, and a vector or a number on the right."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> _Typed:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            other = args[1] if right == left else _broadcast(builder, args[1], left.lanes)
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
def clear(typing: Any, array: Any) -> _Typed:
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
