"""Special-purpose instructions: integer dot products, transposition, bit tricks and locks."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from mtsindex.runtime.simd import WIDTH, Code, Vector, instruction

_INT32 = ir.IntType(32)


@instruction
def load_pair(array: Any, index: Any) -> Any:
    """Two consecutive int16, repeated WIDTH times."""

    def emit(code: Code, data: Any, at: Any) -> Any:
        address = code.builder.bitcast(code.address(array, data, at), _INT32.as_pointer())
        pair = code.builder.load(address, align=2)
        repeated = code.spread(pair, types.int32, Vector(types.int32, WIDTH))
        return code.builder.bitcast(repeated, ir.VectorType(ir.IntType(16), 2 * WIDTH))

    return Vector(types.int16, 2 * WIDTH), emit


@instruction
def pair_products(left: Any, right: Any) -> Any:
    """Multiply int16 lanes and add neighbours into int32. On x86 this is one instruction."""

    def emit(code: Code, *values: Any) -> Any:
        wide = ir.VectorType(_INT32, left.width)
        product = code.builder.mul(*(code.builder.sext(value, wide) for value in values))
        even, odd = (code.shuffle(product, product, range(at, left.width, 2)) for at in (0, 1))
        return code.builder.add(even, odd)

    return Vector(types.int32, left.width // 2), emit


def _first_lanes(code: Code, wanted: Any, count: Any, width: int) -> Any:
    lanes = ir.VectorType(_INT32, width)(list(range(width)))
    return code.compare("<", lanes, code.spread(wanted, count, Vector(types.int32, width)))


def _masked(code: Code, verb: str, vector: Any, result: Any, *values: Any) -> Any:
    name = f"llvm.masked.{verb}.v{vector.count}{vector.element.intrinsic_name}.p0"
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(code.builder.module, signature, name)
    return code.builder.call(function, values)


@instruction
def load_first(array: Any, index: Any, count: Any, width: Any) -> Any:
    """Like `load`, but lanes from `count` on are zero, and their memory is not touched."""
    vector = Vector(array.dtype, width.literal_value)

    def emit(code: Code, data: Any, at: Any, wanted: Any, _: Any) -> Any:
        lanes, mask = (
            code.context.get_value_type(vector),
            _first_lanes(code, wanted, count, vector.width),
        )
        address = code.builder.bitcast(code.address(array, data, at), lanes.as_pointer())
        return _masked(code, "load", lanes, lanes, address, _INT32(1), mask, lanes(None))

    return vector, emit


@instruction
def store_first(array: Any, index: Any, count: Any, vector: Any) -> Any:
    """Like `store`, but only the lanes before `count`."""

    def emit(code: Code, data: Any, at: Any, wanted: Any, value: Any) -> None:
        address = code.builder.bitcast(code.address(array, data, at), value.type.as_pointer())
        mask = _first_lanes(code, wanted, count, vector.width)
        _masked(code, "store", value.type, ir.VoidType(), value, address, _INT32(1), mask)

    return types.void, emit


@instruction
def transpose(source: Any, starts: Any, lane: Any, offset: Any, target: Any, at: Any) -> Any:
    """Move a square tile from rows into lanes, where `target` has len(starts) lanes.

    With i and j below WIDTH, `source[starts[lane + i] + offset + j]` goes to
    `target[(at + j) * len(starts) + lane + i]`.
    """

    def emit(code: Code, *values: Any) -> None:
        builder = code.builder
        source_data, start_data, first_lane, shift, target_data, place = values
        pointer = code.context.get_value_type(Vector(source.dtype, WIDTH)).as_pointer()
        lanes = code.context.make_array(starts)(code.context, builder, start_data).nitems
        rows = []
        for i in range(WIDTH):
            entry = code.address(starts, start_data, builder.add(first_lane, lanes.type(i)))
            address = code.address(source, source_data, builder.add(builder.load(entry), shift))
            rows.append(builder.load(builder.bitcast(address, pointer), align=1))
        half = WIDTH // 2
        zips = [[first + i // 2 + i % 2 * WIDTH for i in range(WIDTH)] for first in (0, half)]
        for _ in range(WIDTH.bit_length() - 1):  # log2(WIDTH) perfect shuffles transpose
            rows = [code.shuffle(rows[i], rows[i + half], z) for i in range(half) for z in zips]
        for j, row in enumerate(rows):
            index = builder.add(builder.mul(builder.add(place, lanes.type(j)), lanes), first_lane)
            address = code.address(target, target_data, index)
            builder.store(row, builder.bitcast(address, pointer), align=1)

    return types.void, emit


@instruction
def read_only(array: Any) -> Any:
    """The same array with the type of a mapped one, so that one compiled kernel serves both."""

    def emit(code: Code, value: Any) -> Any:
        code.context.nrt.incref(code.builder, array, value)
        return value

    return array.copy(readonly=True), emit


@instruction
def float_bits(value: Any) -> Any:
    """A float's bit pattern. For floats that are not negative it rises with the value."""
    bits = ir.IntType(value.bitwidth)
    return types.int64, lambda code, number: code.builder.zext(
        code.builder.bitcast(number, bits), ir.IntType(64)
    )


@instruction
def prefetch(array: Any, index: Any) -> Any:
    """Start to fetch an element's cache line. An index out of range is harmless."""

    def emit(code: Code, data: Any, at: Any) -> None:
        address = code.builder.bitcast(code.address(array, data, at), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = code.builder.module.declare_intrinsic("llvm.prefetch", [address.type], signature)
        code.builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void, emit


@instruction
def count_bits(value: Any) -> Any:
    return types.int64, lambda code, number: code.builder.ctpop(number)


@instruction
def lowest_bit(value: Any) -> Any:
    """The position of the lowest set bit of a non-zero int64."""
    return types.int64, lambda code, number: code.builder.cttz(number, ir.IntType(1)(1))


@instruction
def exchange(array: Any, index: Any, value: Any) -> Any:
    """Atomically swap an int64 into the slot of a float64 array, and return the old one."""

    def emit(code: Code, data: Any, at: Any, new: Any) -> Any:
        address = code.builder.bitcast(code.address(array, data, at), new.type.as_pointer())
        return code.builder.atomic_rmw("xchg", address, new, "seq_cst")

    return types.int64, emit
