"""Special-purpose instructions: integer dot products, transposition, bit tricks and locks."""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types

from mtsindex.runtime.compiler import Builder, compiling_for_avx512, instruction
from mtsindex.runtime.simd import INT32, WIDTH, Vector, shuffle, spread


@instruction
def load_pair(array: Any, index: Any, times: Any) -> Any:
    """Two consecutive int16, repeated a constant number of `times`."""
    vector = Vector(types.int16, 2 * times.literal_value)

    def emit(code: Builder, data: Any, at: Any, _: Any) -> Any:
        pair = code.llvm.load(code.address(array, data, at, INT32), align=2)
        repeated = spread(code, pair, types.int32, Vector(types.int32, times.literal_value))
        return code.llvm.bitcast(repeated, code.type_of(vector))

    return vector, emit


@instruction
def interleave(left: Any, right: Any) -> Any:
    """The lanes of both in turn."""
    lanes = [lane // 2 + lane % 2 * left.width for lane in range(2 * left.width)]
    return Vector(left.element, len(lanes)), partial(shuffle, lanes=lanes)


@instruction
def high_product(left: Any, right: Any) -> Any:
    """The upper 16 bits of the products of int16 lanes. On x86 this is one instruction."""

    def emit(code: Builder, *values: Any) -> Any:
        wide = ir.VectorType(INT32, left.width)
        product = code.llvm.mul(*(code.llvm.sext(value, wide) for value in values))
        return code.llvm.trunc(code.llvm.lshr(product, wide(16)), values[0].type)

    return left, emit


@instruction
def low_halves(vector: Any) -> Any:
    """The low 16 bits of each float32 lane's bit pattern."""
    result = Vector(types.int16, vector.width)

    def emit(code: Builder, value: Any) -> Any:
        pattern = code.llvm.bitcast(value, ir.VectorType(INT32, vector.width))
        return code.llvm.trunc(pattern, code.type_of(result))

    return result, emit


@instruction
def pair_products(left: Any, right: Any) -> Any:
    """Multiply int16 lanes and add neighbours into int32. On x86 this is one instruction."""

    def emit(code: Builder, *values: Any) -> Any:
        wide = ir.VectorType(INT32, left.width)
        product = code.llvm.mul(*(code.llvm.sext(value, wide) for value in values))
        even, odd = (shuffle(code, product, product, range(at, left.width, 2)) for at in (0, 1))
        return code.llvm.add(even, odd)

    return Vector(types.int32, left.width // 2), emit


def _first_lanes(code: Builder, wanted: Any, count: Any, width: int) -> Any:
    lanes = ir.VectorType(INT32, width)(list(range(width)))
    limit = spread(code, wanted, count, Vector(types.int32, width))
    return code.llvm.icmp_signed("<", lanes, limit)


def _masked(verb: str, vector: Any) -> str:
    return f"llvm.masked.{verb}.v{vector.count}{vector.element.intrinsic_name}.p0"


@instruction
def load_first(array: Any, index: Any, count: Any, width: Any) -> Any:
    """Like `load`, but lanes from `count` on are zero, and their memory is not touched."""
    vector = Vector(array.dtype, width.literal_value)

    def emit(code: Builder, data: Any, at: Any, wanted: Any, _: Any) -> Any:
        lanes, mask = code.type_of(vector), _first_lanes(code, wanted, count, vector.width)
        address = code.address(array, data, at, lanes)
        return code.call(_masked("load", lanes), lanes, address, INT32(1), mask, lanes(None))

    return vector, emit


@instruction
def store_first(array: Any, index: Any, count: Any, vector: Any) -> Any:
    """Like `store`, but only the lanes before `count`."""

    def emit(code: Builder, data: Any, at: Any, wanted: Any, value: Any) -> None:
        address = code.address(array, data, at, value.type)
        mask = _first_lanes(code, wanted, count, vector.width)
        code.call(_masked("store", value.type), ir.VoidType(), value, address, INT32(1), mask)

    return types.void, emit


def _transposed(code: Builder, rows: list[Any], bits: int) -> list[Any]:
    """Shuffles are quickest within blocks of 128 bits, so whole blocks are moved only last."""
    block, side, lanes = 128 // bits, len(rows), range(len(rows))
    zips = [
        [i - i % block + half + i % block // 2 + i % 2 * side for i in lanes]
        for half in (0, block // 2)
    ]
    unzips = [[2 * i - i % block + odd for i in lanes] for odd in (0, block)]
    for _ in range(block.bit_length() - 1):
        pairs = [(rows[i], rows[i + block // 2]) for i in lanes if i % block < block // 2]
        rows = [shuffle(code, *pair, mask) for pair in pairs for mask in zips]
    for _ in range((side // block).bit_length() - 1):
        pairs = [(rows[i], rows[i + block]) for i in lanes if i // block % 2 == 0]
        rows = [shuffle(code, *pair, mask) for mask in unzips for pair in pairs]
    return rows


@instruction
def transpose(source: Any, starts: Any, lane: Any, offset: Any, target: Any, at: Any) -> Any:
    """Move a square tile from rows into lanes, where `target` has len(starts) lanes.

    With i and j below WIDTH, `source[starts[lane + i] + offset + j]` goes to
    `target[(at + j) * len(starts) + lane + i]`.
    """
    # AVX2's registers cannot hold the whole tile, so there it goes in smaller squares.
    side = WIDTH if compiling_for_avx512() else min(256 // source.dtype.bitwidth, WIDTH)

    def emit(code: Builder, *values: Any) -> None:
        builder, row_type = code.llvm, code.type_of(Vector(source.dtype, side))
        source_data, start_data, first_lane, shift, target_data, place = values
        lanes = code.fields(starts, start_data).nitems
        for top in range(0, WIDTH, side):
            own = [builder.add(first_lane, lanes.type(top + i)) for i in range(side)]
            firsts = [builder.load(code.address(starts, start_data, each)) for each in own]
            for left in range(0, WIDTH, side):
                rows, moved = [], builder.add(shift, lanes.type(left))
                for first in firsts:
                    address = code.address(source, source_data, builder.add(first, moved), row_type)
                    rows.append(builder.load(address, align=1))
                for j, row in enumerate(_transposed(code, rows, source.dtype.bitwidth), left):
                    index = builder.mul(builder.add(place, lanes.type(j)), lanes)
                    index = builder.add(index, own[0])
                    builder.store(row, code.address(target, target_data, index, row_type), align=1)

    return types.void, emit


@instruction
def float_bits(value: Any) -> Any:
    """A float's bit pattern. For floats that are not negative it rises with the value."""
    bits, wide = ir.IntType(value.bitwidth), ir.IntType(64)
    return types.int64, lambda code, number: code.llvm.zext(code.llvm.bitcast(number, bits), wide)


@instruction
def prefetch(array: Any, index: Any) -> Any:
    """Start to fetch an element's cache line. An index out of range is harmless."""

    def emit(code: Builder, data: Any, at: Any) -> None:
        address = code.address(array, data, at, ir.IntType(8))
        code.call("llvm.prefetch.p0", ir.VoidType(), address, INT32(0), INT32(3), INT32(1))

    return types.void, emit


@instruction
def count_bits(value: Any) -> Any:
    return types.int64, lambda code, number: code.llvm.ctpop(number)


@instruction
def lowest_bit(value: Any) -> Any:
    """The position of the lowest set bit of a non-zero int64."""
    return types.int64, lambda code, number: code.llvm.cttz(number, ir.IntType(1)(1))


@instruction
def exchange(array: Any, index: Any, value: Any) -> Any:
    """Atomically swap an int64 into the slot of a float64 array, and return the old one."""

    def emit(code: Builder, data: Any, at: Any, new: Any) -> Any:
        return code.llvm.atomic_rmw("xchg", code.address(array, data, at, new.type), new, "seq_cst")

    return types.int64, emit
