"""Sixteen floats in one register, for Numba, which does not vectorise a loop that short by itself.

`Lanes` add and multiply with each other, and come from and go to the rows of a float32 (rows, 16) array.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_Typed = tuple[Any, Callable[..., ir.Value]]


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, _VECTOR)


Lanes = _LanesType("FloatLanes")

for _operator, _instruction in (operator.add, ir.IRBuilder.fadd), (operator.mul, ir.IRBuilder.fmul):
    type_callable(_operator)(lambda _: lambda left, right: Lanes if left == right == Lanes else None)
    lower_builtin(_operator, Lanes, Lanes)(
        lambda _, builder, __, both, emit=_instruction: emit(builder, *both)
    )


def _address(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [arguments[1]])


@intrinsic
def get(_: Any, array: Any, row: Any) -> _Typed:
    def emit(context: Any, builder: ir.IRBuilder, *call: Any) -> ir.Value:
        return builder.load(_address(context, builder, *call), align=4)

    return Lanes(array, types.intp), emit


@intrinsic
def put(_: Any, array: Any, row: Any, lanes: Any) -> _Typed:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return types.void(array, types.intp, Lanes), emit


@intrinsic
def each(_: Any, value: Any) -> _Typed:
    """The same value in every lane."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        first = builder.insert_element(ir.Constant(_VECTOR, None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))

    return Lanes(types.float32), emit
