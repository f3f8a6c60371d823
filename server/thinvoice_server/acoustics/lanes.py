"""Vectors for Numba kernels: table look-up by byte shuffle, and integer dot products.

`Bytes` and `Words` hold one 8-bit or 16-bit number for each of 64 frames, and stay in registers. All but
`look_up` is plain LLVM vector arithmetic, which the compiler fits to the machine. `look_up` has no portable
form: one shuffle reaches 64 table entries with AVX-512 VBMI and 16 with AVX2, and a longer table takes
one shuffle for each piece.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

LANES = 64
PRODUCTS = 32
"""Of a dot product, in one step."""

_, _CPU, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
SHUFFLE = (
    "avx512" if "+avx512vbmi" in _FEATURES else "avx2" if "+avx2" in _FEATURES or _CPU == "haswell" else None
)
"""The byte shuffle of the processor that Numba compiles for."""


class _Lanes(types.Type):
    def __init__(self, bits: int, length: int = LANES) -> None:
        self.bits, self.length = bits, length
        super().__init__(name=f"Lanes{bits}x{length}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _vector(lanes.bits, lanes.length))


Bytes, Words, Sums = _Lanes(8), _Lanes(16), _Lanes(32, PRODUCTS // 2)
_Typed = tuple[Any, Callable[..., ir.Value]]


def _vector(bits: int, length: int = LANES) -> ir.VectorType:
    return ir.VectorType(ir.IntType(bits), length)


def _all(value: int, like: ir.Value) -> ir.Constant:
    return ir.Constant(like.type, [value] * like.type.count)


def _pick(builder: ir.IRBuilder, low: ir.Value, high: ir.Value, positions: Sequence[int]) -> ir.Value:
    return builder.shuffle_vector(low, high, ir.Constant(_vector(32, len(positions)), list(positions)))


def _call(builder: ir.IRBuilder, name: str, *arguments: ir.Value) -> ir.Value:
    kind = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _address(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    """Of the flat array in argument 0 at the offset in argument 1."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _read(builder: ir.IRBuilder, address: ir.Value, length: int) -> ir.Value:
    return builder.load(builder.bitcast(address, _vector(8, length).as_pointer()), align=1)


def _shuffle_avx512(builder: ir.IRBuilder, table: ir.Value, entries: int, index: ir.Value) -> ir.Value:
    width = min(entries, LANES)
    found = None
    for first in range(0, entries, width):
        piece = _read(builder, builder.gep(table, [ir.Constant(ir.IntType(64), first)]), width)
        piece = _pick(builder, piece, piece, [lane % width for lane in range(LANES)])
        here = _call(builder, "llvm.x86.avx512.permvar.qi.512", piece, index)
        found = (
            builder.select(builder.icmp_unsigned(">=", index, _all(first, index)), here, found)
            if first
            else here
        )
    return found


def _shuffle_avx2(builder: ir.IRBuilder, table: ir.Value, entries: int, index: ir.Value) -> ir.Value:
    halves = []
    for half in (range(32), range(32, LANES)):
        wanted = _pick(builder, index, index, half)
        found = _all(0, wanted)
        for first in range(0, entries, 16):
            piece = _read(builder, builder.gep(table, [ir.Constant(ir.IntType(64), first)]), 16)
            piece = _pick(builder, piece, piece, [lane % 16 for lane in range(32)])
            # The shuffle gives zero where the top bit is set, which this sum does outside the piece.
            inside = builder.sub(wanted, _all(first, wanted))
            inside = _call(builder, "llvm.uadd.sat.v32i8", inside, _all(0x70, wanted))
            found = builder.or_(found, _call(builder, "llvm.x86.avx2.pshuf.b", piece, inside))
        halves.append(found)
    return _pick(builder, halves[0], halves[1], range(LANES))


@intrinsic(prefer_literal=True)
def look_up(_: Any, tables: Any, offset: Any, entries: Any, index: Any) -> _Typed:
    """Words of tables[offset + index]. `entries` is a constant power of two from 16 to 256."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        shuffle = _shuffle_avx512 if SHUFFLE == "avx512" else _shuffle_avx2
        table = _address(context, builder, signature, arguments)
        return builder.zext(shuffle(builder, table, entries.literal_value, arguments[3]), _vector(16))

    return Words(tables, types.intp, entries, Bytes), emit


@intrinsic
def load(_: Any, array: Any, offset: Any) -> _Typed:
    """Bytes from array[offset : offset + 64]."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return _read(builder, _address(context, builder, signature, arguments), LANES)

    return Bytes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, words: Any) -> _Typed:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, _vector(16).as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(array, types.intp, Words), emit


@intrinsic
def repeat(_: Any, value: Any) -> _Typed:
    """Words that all hold `value`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        first = builder.insert_element(ir.Constant(_vector(16), None), arguments[0], ir.IntType(32)(0))
        return _pick(builder, first, first, [0] * LANES)

    return Words(types.int16), emit


@intrinsic
def to_bytes(_: Any, words: Any) -> _Typed:
    return Bytes(Words), lambda context, builder, signature, arguments: builder.trunc(
        arguments[0], _vector(8)
    )


def _lane_by_lane(operation: Callable[..., ir.Value]) -> Any:
    @intrinsic
    def binary(_: Any, left: Any, right: Any) -> _Typed:
        return left(left, left), lambda context, builder, signature, arguments: operation(builder, *arguments)

    return binary


add = _lane_by_lane(ir.IRBuilder.add)
subtract = _lane_by_lane(ir.IRBuilder.sub)
minimum = _lane_by_lane(lambda builder, a, b: builder.select(builder.icmp_signed("<", a, b), a, b))
maximum = _lane_by_lane(lambda builder, a, b: builder.select(builder.icmp_signed("<", a, b), b, a))


@intrinsic
def no_sums(_: Any) -> _Typed:
    return Sums(), lambda *_: ir.Constant(_vector(32, Sums.length), None)


@intrinsic
def add_products(_: Any, sums: Any, x: Any, x_offset: Any, w: Any, w_offset: Any) -> _Typed:
    """Sums plus 32 products of int16 `x` and int8 `w`, two to a lane: the shape of x86's `pmaddwd`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        factors = []
        for place in (1, 3):
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            vector = _vector(signature.args[place].dtype.bitwidth, PRODUCTS)
            address = builder.bitcast(builder.gep(array.data, [arguments[place + 1]]), vector.as_pointer())
            factors.append(builder.sext(builder.load(address, align=1), _vector(32, PRODUCTS)))
        products = builder.mul(*factors)
        even, odd = (_pick(builder, products, products, range(first, PRODUCTS, 2)) for first in (0, 1))
        return builder.add(arguments[0], builder.add(even, odd))

    return Sums(Sums, x, types.intp, w, types.intp), emit


@intrinsic
def total(_: Any, sums: Any) -> _Typed:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        kind = ir.FunctionType(ir.IntType(32), [arguments[0].type])
        name = f"llvm.vector.reduce.add.v{Sums.length}i32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return types.int32(Sums), emit
