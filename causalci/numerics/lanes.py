"""32 integers that kernels can hold in registers and treat as one value.

Numba vectorises only innermost loops, so sums that run side by side would otherwise pass through
memory at every step. LLVM maps these values onto whatever vector instructions the machine has.
Lanes support +, -, &, and >, which gives -1 where it holds and 0 elsewhere.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from causalci.numerics.jit import intrinsic

LANES = 32


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


def _vector(dtype: Any) -> Any:
    return ir.VectorType(ir.IntType(dtype.bitwidth), LANES)


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _vector(kind.dtype))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, row = signature.args[:2]
    data = context.make_array(array)(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], row, types.intp)
    start = builder.gep(data, [builder.mul(index, index.type(LANES))])
    return builder.bitcast(start, _vector(array.dtype).as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """A row of a contiguous array that is LANES wide."""
    return _Lanes(array.dtype)(array, row), lambda c, b, s, a: b.load(_address(c, b, s, a), align=1)


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=1)

    return types.void(array, row, value), build


@intrinsic
def like(_: Any, array: Any, value: Any) -> Any:
    """Lanes of the array's type: a number repeated, or other lanes cut or extended by zeros."""
    vector = _vector(array.dtype)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if isinstance(value, _Lanes):
            widens = value.dtype.bitwidth < array.dtype.bitwidth
            return (builder.zext if widens else builder.trunc)(arguments[1], vector)
        number = context.cast(builder, arguments[1], value, array.dtype)
        first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _vector(types.int32)(None))

    return _Lanes(array.dtype)(array, value), build


def _define(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return a(a, b), lambda context, builder, signature, arguments: emit(builder, *arguments)

    @overload(function, inline="always")
    def choose(a, b):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        return (lambda a, b: apply(a, b)) if isinstance(a, _Lanes) and a == b else None


for _function in operator.add, operator.iadd:
    _define(_function, ir.IRBuilder.add)
for _function in operator.sub, operator.isub:
    _define(_function, ir.IRBuilder.sub)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.gt, lambda build, a, b: build.sext(build.icmp_signed(">", a, b), a.type))


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda c, build, s, v: build.select(build.icmp_signed(">", *v), *v)


@intrinsic
def smaller(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda c, build, s, v: build.select(build.icmp_signed("<", *v), *v)


@intrinsic
def gap(_: Any, a: Any, b: Any) -> Any:
    """|a - b|"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        change = builder.sub(*arguments)
        negative = builder.icmp_signed("<", change, change.type(None))
        return builder.select(negative, builder.neg(change), change)

    return a(a, b), build
