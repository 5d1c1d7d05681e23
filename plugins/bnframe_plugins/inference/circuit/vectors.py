"""Short vectors of doubles, which a kernel holds in the processor's SIMD registers.

The compiler vectorises a plain loop only behind checks of its length and of overlap between its
arrays. A circuit's loops are so short that those checks cost more than the arithmetic. With these
functions a kernel says itself which numbers to take together. They exist only inside kernels, and
LLVM splits a vector into as many registers as the processor needs.

Vectors of one width can be added and multiplied with `+` and `*`. No index is checked.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir  # type: ignore[import-untyped]
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FLAGS = ["contract"]  # lets a product and a sum be fused into one instruction

Function = TypeVar("Function", bound=Callable[..., Any])


def inline(function: Function) -> Function:
    """Compile a small function into the kernels that call it. It cannot make or slice an array.

    A `kernel` would count the references to its arrays at every call, with atomic instructions.
    """
    settings: Any = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    return cast(Function, njit(forceinline=True, _nrt=False, **settings)(function))


class _Vector(types.Type):  # type: ignore[misc]
    """numba's type for a vector of `width` doubles."""

    def __init__(self, width: int) -> None:
        super().__init__(f"bnframe_vector({width})")
        self.width = width


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.DoubleType(), vector.width))


def _load(_: Any, array: Any, start: Any, width: Any) -> Any:
    """`array[start : start + width]`, of a flat array. The width must be a constant."""
    vector = _Vector(width.literal_value)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments[0], arguments[1], vector)
        return builder.load(address, align=8, typ=context.get_value_type(vector))

    return vector(array, types.uint64, width), generate


def _store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write a vector into a flat array, from `start`."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments[0], arguments[1], vector)
        builder.store(arguments[2], address, align=8)
        return context.get_dummy_value()

    return types.none(array, types.uint64, vector), generate


def _broadcast(_: Any, number: Any, width: Any) -> Any:
    """A vector that holds one number throughout. The width must be a constant."""
    vector = _Vector(width.literal_value)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        result = ir.Constant(context.get_value_type(vector), ir.Undefined)
        for place in range(vector.width):
            result = builder.insert_element(result, arguments[0], cgutils.int32_t(place))
        return result

    return vector(types.float64, width), generate


def _total(_: Any, vector: Any) -> Any:
    """The sum of a vector's numbers."""

    def generate(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        terms = []
        for place in range(vector.width):
            terms.append(builder.extract_element(arguments[0], cgutils.int32_t(place)))
        while len(terms) > 1:  # Sums of pairs do not wait for one another.
            terms = [*terms[2:], builder.fadd(terms[0], terms[1])]
        return terms[0]

    return types.float64(vector), generate


def _address(context: Any, builder: Any, array: Any, value: Any, start: Any, vector: Any) -> Any:
    first = builder.gep(context.make_array(array)(context, builder, value).data, [start])
    return builder.bitcast(first, context.get_value_type(vector).as_pointer())


def _define_operator(function: Any, instruction: str) -> None:
    """Teach numba an operator on two vectors."""

    def result_type(left: Any, right: Any) -> Any:
        return left if isinstance(left, _Vector) and left == right else None

    def generate(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=_FLAGS)

    type_callable(function)(lambda _: result_type)
    lower_builtin(function, _Vector, _Vector)(generate)


load: Any = intrinsic(prefer_literal=True)(_load)
store: Any = intrinsic(_store)
broadcast: Any = intrinsic(prefer_literal=True)(_broadcast)
total: Any = intrinsic(_total)
_define_operator(operator.add, "fadd")
_define_operator(operator.mul, "fmul")
