"""A vector type for Numba. LLVM maps it onto the processor's own (AVX-512, AVX2, SSE, NEON).

Vectors support `+`, `-`, `*`, `/` and the comparisons `<`, `<=`, `>`, which give a mask. A scalar
operand is spread over the lanes. Loads and stores address an array as flat, by element.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from mtsindex.runtime.compiler import Builder, compiling_for_avx512, instruction, overload_operation

WIDTH = 16  # lanes of one 512-bit register of float32
DOUBLES = 8  # and of float64
PAIR_BYTES = 128  # two registers in flight hide the latency of a dependent chain

INT32 = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(name=f"{element}x{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def shuffle(code: Builder, left: Any, right: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return code.llvm.shuffle_vector(left, right, ir.VectorType(INT32, len(lanes))(lanes))


def spread(code: Builder, value: Any, source: Any, vector: Vector) -> Any:
    """A scalar of type `source` in every lane. A vector is returned as it is."""
    if isinstance(source, Vector):
        return value
    scalar = code.cast(value, source, vector.element)
    first = code.llvm.insert_element(code.type_of(vector)(ir.Undefined), scalar, INT32(0))
    return shuffle(code, first, first, [0] * vector.width)


def _compare(symbol: str, code: Builder, left: Any, right: Any) -> Any:
    if isinstance(left.type.element, ir.IntType):
        return code.llvm.icmp_signed(symbol, left, right)
    return code.llvm.fcmp_ordered(symbol, left, right)


def _pick(symbol: str, code: Builder, left: Any, right: Any) -> Any:
    return code.llvm.select(_compare(symbol, code, left, right), left, right)


def _arithmetic(name: str, code: Builder, left: Any, right: Any) -> Any:
    prefix = "" if isinstance(left.type.element, ir.IntType) else "f"
    return getattr(code.llvm, prefix + name)(left, right)


def _math(name: str, code: Builder, *values: Any) -> Any:
    vector = values[0].type
    return code.call(f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}", vector, *values)


def _first_vector(operands: Any) -> Any:
    return next((operand for operand in operands if isinstance(operand, Vector)), None)


def _lanewise(function: Any, build: Callable[..., Any], *, mask: bool = False) -> None:
    """Make `function` callable in kernels on any mix of vectors and scalars."""

    def result_type(operands: Any) -> Any:
        vector = _first_vector(operands)
        if vector is None or any(x != vector for x in operands if isinstance(x, Vector)):
            return None
        return Vector(types.boolean, vector.width) if mask else vector

    def emit(code: Builder, operands: Any, values: Any) -> Any:
        vector, pairs = _first_vector(operands), zip(values, operands, strict=True)
        return build(code, *(spread(code, value, source, vector) for value, source in pairs))

    binary = [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]
    overload_operation(function, [*binary, (Vector, types.Any, types.Any)], result_type, emit)


for _name in ("add", "sub", "mul"):
    _lanewise(getattr(operator, _name), partial(_arithmetic, _name))
    _lanewise(getattr(operator, "i" + _name), partial(_arithmetic, _name))
_lanewise(operator.truediv, partial(_arithmetic, "div"))
_lanewise(operator.lt, partial(_compare, "<"), mask=True)
_lanewise(operator.le, partial(_compare, "<="), mask=True)
_lanewise(operator.gt, partial(_compare, ">"), mask=True)


def minimum(left: Any, right: Any) -> Any:
    """The smaller in each lane; `right` where either is NaN."""


def maximum(left: Any, right: Any) -> Any:
    """The larger in each lane; `right` where either is NaN."""


def multiply_add(left: Any, right: Any, addend: Any) -> Any:
    """left · right + addend, in one rounding where the processor can."""


_lanewise(minimum, partial(_pick, "<"))
_lanewise(maximum, partial(_pick, ">"))
_lanewise(multiply_add, partial(_math, "fmuladd"))


def _constant(number: int) -> Any:
    return types.literal(number), lambda code, *_: code.type_of(types.intp)(number)


@instruction
def paired_width(array: Any) -> Any:
    """The lanes of this array's type that fill two registers, as a compile-time constant."""
    return _constant(PAIR_BYTES * 8 // array.dtype.bitwidth)


@instruction
def width_of(vector: Any) -> Any:
    """The lanes of a vector, as a compile-time constant."""
    return _constant(vector.width)


@instruction
def has_wide_registers() -> Any:
    """Whether there is AVX-512. Without it, WIDTH lanes take several registers."""
    return types.boolean, lambda code: ir.IntType(1)(int(compiling_for_avx512()))


@instruction
def register_width(array: Any, count: Any) -> Any:
    """The lanes of this array's type in `count` registers of AVX-512, or else of AVX2."""
    size = 512 if compiling_for_avx512() else 256
    return _constant(count.literal_value * size // array.dtype.bitwidth)


@instruction
def load(array: Any, index: Any, width: Any) -> Any:
    """`width` consecutive elements, where `width` is a compile-time constant."""
    vector = Vector(array.dtype, width.literal_value)

    def emit(code: Builder, data: Any, at: Any, _: Any) -> Any:
        return code.llvm.load(code.address(array, data, at, code.type_of(vector)), align=1)

    return vector, emit


@instruction
def store(array: Any, index: Any, vector: Any) -> Any:
    def emit(code: Builder, data: Any, at: Any, value: Any) -> None:
        code.llvm.store(value, code.address(array, data, at, value.type), align=1)

    return types.void, emit


@instruction
def peek(array: Any, index: Any) -> Any:
    """`array.flat[index]`, without Numba's test for a negative index."""
    return array.dtype, lambda code, data, at: code.llvm.load(code.address(array, data, at))


@instruction
def splat(value: Any, like: Any) -> Any:
    """`value` in every lane of a vector of `like`'s type."""
    return like, lambda code, scalar, _: spread(code, scalar, value, like)


@instruction
def zeros(array: Any, width: Any) -> Any:
    """A vector of zeros of the array's element type."""
    vector = Vector(array.dtype, width.literal_value)
    return vector, lambda code, *_: code.type_of(vector)(None)


@instruction
def select(mask: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(code: Builder, condition: Any, left: Any, right: Any) -> Any:
        return code.llvm.select(condition, spread(code, left, chosen, otherwise), right)

    return otherwise, emit


@instruction
def absolute(vector: Any) -> Any:
    if isinstance(vector.element, types.Float):
        return vector, partial(_math, "fabs")
    return vector, lambda code, x: _pick(">", code, x, code.llvm.sub(x.type(None), x))


@instruction
def root(vector: Any) -> Any:
    return vector, partial(_math, "sqrt")


@instruction
def convert(vector: Any, number_class: Any) -> Any:
    """Widen integers, turn them into floats, or change the precision of floats."""
    source, result = vector.element, Vector(number_class.instance_type, vector.width)
    if isinstance(source, types.Float):
        name = "fpext" if result.element.bitwidth > source.bitwidth else "fptrunc"
    elif isinstance(result.element, types.Float):
        name = "sitofp"
    else:
        name = "sext" if source.signed else "zext"
    return result, lambda code, value, _: getattr(code.llvm, name)(value, code.type_of(result))


def _reduce(join: Callable[..., Any], symbol: str, code: Builder, value: Any) -> Any:
    while (half := value.type.count // 2) >= 1:
        halves = (shuffle(code, value, value, range(at, at + half)) for at in (0, half))
        value = join(symbol, code, *halves)
    return code.llvm.extract_element(value, INT32(0))


@instruction
def total(vector: Any) -> Any:
    """The sum of the lanes, in an order that is the same on every processor."""
    return vector.element, partial(_reduce, _arithmetic, "add")


@instruction
def largest(vector: Any) -> Any:
    return vector.element, partial(_reduce, _pick, ">")


@instruction
def smallest(vector: Any) -> Any:
    return vector.element, partial(_reduce, _pick, "<")


@instruction
def bits(mask: Any) -> Any:
    """The mask as an integer, with lane 0 as its lowest bit."""
    narrow, wide = ir.IntType(mask.width), ir.IntType(64)
    return types.int64, lambda code, value: code.llvm.zext(code.llvm.bitcast(value, narrow), wide)
