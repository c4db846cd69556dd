"""A vector type for Numba. LLVM maps it onto the processor's own (AVX-512, AVX2, SSE, NEON).

Vectors support `+`, `-`, `*`, `/` and the comparisons `<`, `<=`, `>`, which give a mask. A scalar
operand is spread over the lanes. Loads and stores address an array as flat, by element.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from mtsindex.runtime.kernel_cache import record_module

WIDTH = 16  # lanes of one 512-bit register of float32
DOUBLES = 8  # and of float64
PAIR_BYTES = 128  # two registers in flight hide the latency of a dependent chain

_INT32 = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(name=f"{element}x{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def instruction(typer: Callable[..., Any]) -> Any:
    """Define an intrinsic. `typer` maps argument types to (result type, emit(code, *values))."""
    record_module(typer.__module__)
    names = ", ".join(typer.__code__.co_varnames[: typer.__code__.co_argcount])

    def define(*arguments: Any) -> Any:
        result, emit = typer(*arguments)
        return result(*arguments), lambda context, builder, signature, values: emit(
            Code(context, builder), *values
        )

    # Numba reads an intrinsic's parameters from its signature, so *arguments will not do.
    named = eval(f"lambda _, {names}: define({names})", {"define": define})
    named.__name__ = named.__qualname__ = typer.__name__
    named.__module__ = typer.__module__
    return intrinsic(prefer_literal=True)(named)


class Code:
    """LLVM's builder, with the few idioms that vectors need."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def address(self, array_type: Any, array: Any, index: Any) -> Any:
        data = self.context.make_array(array_type)(self.context, self.builder, array).data
        return self.builder.gep(data, [index])

    def shuffle(self, left: Any, right: Any, lanes: Any) -> Any:
        lanes = list(lanes)
        return self.builder.shuffle_vector(left, right, ir.VectorType(_INT32, len(lanes))(lanes))

    def spread(self, value: Any, source: Any, vector: Vector) -> Any:
        if isinstance(source, Vector):
            return value
        scalar = self.context.cast(self.builder, value, source, vector.element)
        empty = self.context.get_value_type(vector)(ir.Undefined)
        first = self.builder.insert_element(empty, scalar, _INT32(0))
        return self.shuffle(first, first, [0] * vector.width)

    def compare(self, symbol: str, left: Any, right: Any) -> Any:
        if isinstance(left.type.element, ir.IntType):
            return self.builder.icmp_signed(symbol, left, right)
        return self.builder.fcmp_ordered(symbol, left, right)

    def pick(self, symbol: str, left: Any, right: Any) -> Any:
        return self.builder.select(self.compare(symbol, left, right), left, right)

    def call(self, name: str, *values: Any) -> Any:
        vector = values[0].type
        signature = ir.FunctionType(vector, [value.type for value in values])
        full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, full_name)
        return self.builder.call(function, values)


def _first_vector(operands: Any) -> Any:
    return next((operand for operand in operands if isinstance(operand, Vector)), None)


def _lanewise(function: Any, build: Callable[..., Any], *, mask: bool = False) -> Any:
    """Make `function` callable in kernels on any mix of vectors and scalars."""

    @infer_global(function)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, operands: Any, _: Any) -> Any:
            vector = _first_vector(operands)
            if vector is None or any(x != vector for x in operands if isinstance(x, Vector)):
                return None
            return (Vector(types.boolean, vector.width) if mask else vector)(*operands)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code, vector = Code(context, builder), _first_vector(signature.args)
        pairs = zip(values, signature.args, strict=True)
        return build(code, *(code.spread(value, source, vector) for value, source in pairs))

    for operands in (
        (Vector, Vector),
        (Vector, types.Number),
        (types.Number, Vector),
        (Vector, types.Any, types.Any),
    ):
        lower_builtin(function, *operands)(lower)
    return function


def _arithmetic(name: str) -> Callable[..., Any]:
    def build(code: Code, left: Any, right: Any) -> Any:
        prefix = "" if isinstance(left.type.element, ir.IntType) else "f"
        return getattr(code.builder, prefix + name)(left, right)

    return build


for _name in ("add", "sub", "mul"):
    _lanewise(getattr(operator, _name), _arithmetic(_name))
    _lanewise(getattr(operator, "i" + _name), _arithmetic(_name))
_lanewise(operator.truediv, _arithmetic("div"))
_lanewise(operator.lt, lambda code, x, y: code.compare("<", x, y), mask=True)
_lanewise(operator.le, lambda code, x, y: code.compare("<=", x, y), mask=True)
_lanewise(operator.gt, lambda code, x, y: code.compare(">", x, y), mask=True)


def minimum(left: Any, right: Any) -> Any:
    """The smaller in each lane; `right` where either is NaN."""


def maximum(left: Any, right: Any) -> Any:
    """The larger in each lane; `right` where either is NaN."""


def multiply_add(left: Any, right: Any, addend: Any) -> Any:
    """left · right + addend, in one rounding where the processor can."""


_lanewise(minimum, lambda code, x, y: code.pick("<", x, y))
_lanewise(maximum, lambda code, x, y: code.pick(">", x, y))
_lanewise(multiply_add, lambda code, x, y, z: code.call("fmuladd", x, y, z))


@instruction
def paired_width(array: Any) -> Any:
    """The lanes of this array's type that fill two registers, as a compile-time constant."""
    width = PAIR_BYTES * 8 // array.dtype.bitwidth
    return types.literal(width), lambda code, _: code.context.get_constant(types.intp, width)


@instruction
def has_wide_registers() -> Any:
    """Whether WIDTH lanes of float32 fit one register. If not, only a few vectors fit at all."""

    def emit(code: Code) -> Any:
        _, _, features = code.context.codegen().magic_tuple()
        return code.context.get_constant(types.boolean, "+avx512f" in features)

    return types.boolean, emit


def _reader(array: Any, vector: Vector) -> Callable[..., Any]:
    def emit(code: Code, data: Any, index: Any, *_: Any) -> Any:
        pointer = code.context.get_value_type(vector).as_pointer()
        address = code.builder.bitcast(code.address(array, data, index), pointer)
        return code.builder.load(address, align=1)

    return emit


@instruction
def load(array: Any, index: Any, width: Any) -> Any:
    """`width` consecutive elements, where `width` is a compile-time constant."""
    vector = Vector(array.dtype, width.literal_value)
    return vector, _reader(array, vector)


@instruction
def store(array: Any, index: Any, vector: Any) -> Any:
    def emit(code: Code, data: Any, at: Any, value: Any) -> None:
        address = code.builder.bitcast(code.address(array, data, at), value.type.as_pointer())
        code.builder.store(value, address, align=1)

    return types.void, emit


@instruction
def peek(array: Any, index: Any) -> Any:
    """One element, without Numba's test for a negative index."""
    return array.dtype, lambda code, data, at: code.builder.load(code.address(array, data, at))


@instruction
def splat(value: Any, like: Any) -> Any:
    """`value` in every lane of a vector of `like`'s type."""
    return like, lambda code, scalar, _: code.spread(scalar, value, like)


@instruction
def zeros(array: Any, width: Any) -> Any:
    """A vector of zeros of the array's element type."""
    vector = Vector(array.dtype, width.literal_value)
    return vector, lambda code, *_: code.context.get_value_type(vector)(None)


@instruction
def select(mask: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(code: Code, condition: Any, left: Any, right: Any) -> Any:
        return code.builder.select(condition, code.spread(left, chosen, otherwise), right)

    return otherwise, emit


@instruction
def absolute(vector: Any) -> Any:
    def emit(code: Code, value: Any) -> Any:
        if isinstance(vector.element, types.Float):
            return code.call("fabs", value)
        return code.pick(">", value, code.builder.sub(value.type(None), value))

    return vector, emit


@instruction
def root(vector: Any) -> Any:
    return vector, lambda code, value: code.call("sqrt", value)


@instruction
def convert(vector: Any, number_class: Any) -> Any:
    """Widen the lanes, or turn integers into floats."""
    source, result = vector.element, Vector(number_class.instance_type, vector.width)
    if isinstance(source, types.Float):
        name = "fpext"
    elif isinstance(result.element, types.Float):
        name = "sitofp"
    else:
        name = "sext" if source.signed else "zext"
    return result, lambda code, value, _: getattr(code.builder, name)(
        value, code.context.get_value_type(result)
    )


def _folding(join: Callable[..., Any]) -> Callable[..., Any]:
    def emit(code: Code, value: Any) -> Any:
        while (half := value.type.count // 2) >= 1:
            halves = (code.shuffle(value, value, range(at, at + half)) for at in (0, half))
            value = join(code, *halves)
        return code.builder.extract_element(value, _INT32(0))

    return emit


@instruction
def total(vector: Any) -> Any:
    """The sum of the lanes, in an order that is the same on every processor."""
    return vector.element, _folding(_arithmetic("add"))


@instruction
def largest(vector: Any) -> Any:
    return vector.element, _folding(lambda code, x, y: code.pick(">", x, y))


@instruction
def smallest(vector: Any) -> Any:
    return vector.element, _folding(lambda code, x, y: code.pick("<", x, y))


@instruction
def bits(mask: Any) -> Any:
    """The mask as an integer, with lane 0 as its lowest bit."""
    return types.int64, lambda code, value: code.builder.zext(
        code.builder.bitcast(value, ir.IntType(mask.width)), ir.IntType(64)
    )
