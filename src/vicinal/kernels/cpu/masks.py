"""Comparing the vectors of `simd` lane by lane, and keeping the outcomes as bits."""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from vicinal.kernels.cpu.simd import BIT, INT32, INT64, Typed, broadcast, eights, panel_address


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], BIT(1))

    return types.int64(types.int64), build


@intrinsic
def count_bits(typing: Any, bits: Any) -> Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), build


@intrinsic
def load_bits(typing: Any, panel: Any, masks: Any, row: Any) -> Typed:
    """One bit for each of the panel's columns, from a matrix of bytes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = panel_address(context, builder, signature, args, ir.IntType(panel.lanes))
        return builder.zext(builder.load(address, align=1), INT64)

    return types.int64(panel, masks, row), build


@intrinsic
def store_bits(typing: Any, panel: Any, masks: Any, row: Any, bits: Any) -> Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        word = ir.IntType(panel.lanes)
        address = panel_address(context, builder, signature, args, word)
        builder.store(builder.trunc(args[3], word), address, align=1)

    return types.void(panel, masks, row, types.int64), build


def _joined(builder: Any, pieces: list[Any]) -> Any:
    while len(pieces) > 1:
        count = 2 * pieces[0].type.count
        both = ir.VectorType(INT32, count)(list(range(count)))
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [builder.shuffle_vector(low, high, both) for low, high in pairs]
    return pieces[0]


def _as_bits(builder: Any, masks: list[Any]) -> Any:
    bits = INT64(0)
    for place, mask in enumerate(masks):
        byte = builder.zext(builder.bitcast(mask, ir.IntType(8)), INT64)
        bits = builder.or_(bits, builder.shl(byte, INT64(8 * place)))
    return bits


@intrinsic
def where_bits(typing: Any, bits: Any, vector: Any) -> Typed:
    """The vector, with zero in the lanes whose bit is clear."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = args[0], builder.lshr(args[0], INT64(32))
        words = [broadcast(builder, builder.trunc(half, INT32), 8) for half in halves]
        pieces = []
        for place, piece in enumerate(eights(builder, args[1])):
            word = words[place // 4]
            to_sign = word.type([31 - 8 * (place % 4) - lane for lane in range(8)])
            chosen = builder.icmp_signed("<", builder.shl(word, to_sign), word.type(None))
            pieces.append(builder.select(chosen, piece, piece.type(None)))
        return _joined(builder, pieces)

    return vector(types.int64, vector), build


@intrinsic
def nonzero_bits(typing: Any, vector: Any) -> Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pieces = eights(builder, args[0])
        return _as_bits(builder, [builder.fcmp_unordered("!=", p, p.type(None)) for p in pieces])

    return types.int64(vector), build


@intrinsic
def improve(typing: Any, best: Any, candidate: Any) -> Typed:
    """The lane-wise maximum, and a bit for each lane that the candidate took. NaN always wins."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        masks, pieces = [], []
        for old, new in zip(eights(builder, args[0]), eights(builder, args[1]), strict=True):
            larger = builder.fcmp_ordered(">", new, old)
            masks.append(builder.or_(larger, builder.fcmp_unordered("uno", new, new)))
            pieces.append(builder.select(masks[-1], new, old))
        parts = _joined(builder, pieces), _as_bits(builder, masks)
        return context.make_tuple(builder, signature.return_type, parts)

    return types.Tuple([best, types.int64])(best, candidate), build


@intrinsic
def rank_pair(typing: Any, old: Any, old_tag: Any, new: Any, new_tag: Any) -> Typed:
    """Lane by lane, the larger value and its tag, then the smaller and its tag.

    NaN is the largest, and of equal values the one with the lower tag.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        columns = []
        for a, a_tag, b, b_tag in zip(*(eights(builder, arg) for arg in args), strict=True):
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
def where_equal(typing: Any, left: Any, right: Any, vector: Any) -> Typed:
    """The vector, with zero in the lanes where the other two differ."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pieces = [
            builder.select(builder.fcmp_ordered("==", a, b), kept, kept.type(None))
            for a, b, kept in zip(*(eights(builder, arg) for arg in args), strict=True)
        ]
        return _joined(builder, pieces)

    return vector(left, right, vector), build
