"""Explicit SIMD for Numba, which does not vectorise short inner loops by itself.

A vector has any number of float32 lanes, and LLVM lowers it to as many registers as the host needs. `load` and
`store` stop at the end of a row, so kernels take any width. They do not check the row. NaN passes through every
operation, so that a diverging run is noticed.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

AVX512 = "+avx512f" in (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES)
GROUP = 8
STRIP = GROUP * GROUP  # The columns that a kernel holds in registers while it walks a row's edges.

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FUSED = ["contract"]  # Lets a product and a sum become one instruction.
Typed = tuple[Any, Callable[..., Any]] | None  # What an intrinsic returns: its signature and its code generator.


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"float32x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lanes))


def _constant(values: Any, kind: ir.Type = _INT) -> ir.Constant:
    values = list(values)
    return ir.Constant(ir.VectorType(kind, len(values)), [ir.Constant(kind, value) for value in values])


def _like(vector: ir.Value, value: float) -> ir.Constant:
    return _constant([value] * vector.type.count, vector.type.element)


def _pick(builder: ir.IRBuilder, vector: ir.Value, lanes: Any) -> ir.Value:
    return builder.shuffle_vector(vector, vector, _constant(lanes))


def _broadcast(builder: ir.IRBuilder, scalar: ir.Value, lanes: int) -> ir.Value:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, _INT(0))
    return _pick(builder, single, [0] * lanes)


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _locate(context: Any, builder: ir.IRBuilder, kind: Any, args: Any, lanes: int) -> tuple[ir.Value, ...]:
    """The address of `matrix[row, column]`, whether all lanes are inside the row, and which are."""
    matrix, row, column = context.make_array(kind)(context, builder, args[0]), args[1], args[2]
    start = cgutils.pointer_add(builder, matrix.data, builder.mul(row, builder.extract_value(matrix.strides, 0)))
    address = builder.bitcast(builder.gep(start, [column]), ir.VectorType(_FLOAT, lanes).as_pointer())
    left = builder.trunc(builder.sub(builder.extract_value(matrix.shape, 1), column), _INT)
    inside = builder.icmp_signed("<", _constant(range(lanes)), _broadcast(builder, left, lanes))
    return address, builder.icmp_signed(">=", left, _INT(lanes)), inside


@intrinsic(prefer_literal=True)
def load(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Typed:
    """`matrix[row, column : column + lanes]`, padded with zeros. Rows must be contiguous float32."""
    count = lanes.literal_value

    def emit(context: Any, builder: Any, _: Any, args: Any) -> ir.Value:
        address, whole, inside = _locate(context, builder, matrix, args, count)
        zero = _constant([0] * count, _FLOAT)
        result = cgutils.alloca_once(builder, zero.type)
        with builder.if_else(whole, likely=True) as (plain, masked):
            with plain:
                builder.store(builder.load(address, align=4), result)
            with masked:
                name = f"llvm.masked.load.v{count}f32.p0"
                builder.store(_call(builder, name, zero.type, address, _INT(4), inside, zero), result)
        return builder.load(result)

    return Vector(count)(matrix, types.intp, types.intp, lanes), emit


@intrinsic(prefer_literal=True)
def load_whole(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Typed:
    """`load` without its check, for a caller who knows that all lanes are inside the row."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> ir.Value:
        return builder.load(_locate(context, builder, matrix, args, lanes.literal_value)[0], align=4)

    return Vector(lanes.literal_value)(matrix, types.intp, types.intp, lanes), emit


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Typed:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address, whole, inside = _locate(context, builder, matrix, args, vector.lanes)
        with builder.if_else(whole, likely=True) as (plain, masked):
            with plain:
                builder.store(args[3], address, align=4)
            with masked:
                if AVX512:
                    _store_masked(builder, args[3], address, inside)
                else:
                    _store_by_group(builder, args[3], address, inside)

    return types.void(matrix, types.intp, types.intp, vector), emit


def _store_masked(builder: ir.IRBuilder, vector: ir.Value, address: ir.Value, inside: ir.Value) -> None:
    _call(builder, f"llvm.masked.store.v{vector.type.count}f32.p0", ir.VoidType(), vector, address, _INT(4), inside)


def _store_by_group(builder: ir.IRBuilder, vector: ir.Value, address: ir.Value, inside: ir.Value) -> None:
    """Mask only the group in which the row ends. Without AVX-512, a masked store is very slow on AMD's processors."""
    done = builder.append_basic_block()
    groups = builder.bitcast(address, ir.VectorType(_FLOAT, GROUP).as_pointer())
    for first in range(0, vector.type.count, GROUP):
        lanes, target = range(first, first + GROUP), builder.gep(groups, [_INT(first // GROUP)])
        with builder.if_then(builder.not_(builder.extract_element(inside, _INT(lanes[-1])))):
            with builder.if_then(builder.extract_element(inside, _INT(first))):
                _store_masked(builder, _pick(builder, vector, lanes), target, _pick(builder, inside, lanes))
            builder.branch(done)
        builder.store(_pick(builder, vector, lanes), target, align=4)
    builder.branch(done)
    builder.position_at_end(done)


@intrinsic(prefer_literal=True)
def prefetch(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Typed:
    """Start to fetch what `load` would read."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = builder.bitcast(_locate(context, builder, matrix, args, 1)[0], _FLOAT.as_pointer())
        for lane in range(0, lanes.literal_value, 16):
            line = builder.gep(address, [_INT(lane)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, _INT(0), _INT(3), _INT(1))

    return types.void(matrix, types.intp, types.intp, lanes), emit


@intrinsic
def warm(_: Any, address: Any) -> Typed:
    """Start to fetch a line into the second cache. Any address will do, since a prefetch never faults."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> None:
        line = builder.inttoptr(args[0], _FLOAT.as_pointer())
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, _INT(0), _INT(2), _INT(1))

    return types.void(types.intp), emit


@intrinsic
def address_of(_: Any, matrix: Any) -> Typed:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> ir.Value:
        return builder.ptrtoint(context.make_array(matrix)(context, builder, args[0]).data, cgutils.intp_t)

    return types.intp(matrix), emit


@intrinsic(prefer_literal=True)
def full(_: Any, value: Any, lanes: Any) -> Typed:
    count = lanes.literal_value
    return Vector(count)(types.float32, lanes), lambda _, builder, __, args: _broadcast(builder, args[0], count)


@intrinsic
def ramp(_: Any) -> Typed:
    """0, 1, 2, ... across a strip."""
    return Vector(STRIP)(), lambda *_: _constant(range(STRIP), _FLOAT)


@intrinsic
def spread(_: Any, vector: Any) -> Typed:
    """Repeat each lane over a group."""
    lanes = [lane // GROUP for lane in range(vector.lanes * GROUP)]
    return Vector(len(lanes))(vector), lambda _, builder, __, args: _pick(builder, args[0], lanes)


def _add_neighbours(builder: ir.IRBuilder, vector: ir.Value, lanes: int) -> ir.Value:
    while (count := vector.type.count) > lanes:
        vector = builder.fadd(_pick(builder, vector, range(0, count, 2)), _pick(builder, vector, range(1, count, 2)))
    return vector


@intrinsic
def fold(_: Any, vector: Any) -> Typed:
    """The sum of each group of lanes."""
    lanes = vector.lanes // GROUP
    return Vector(lanes)(vector), lambda _, builder, __, args: _add_neighbours(builder, args[0], lanes)


@intrinsic
def total(_: Any, vector: Any) -> Typed:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> ir.Value:
        sums = args[0]
        while half := sums.type.count // 2:
            sums = builder.fadd(_pick(builder, sums, range(half)), _pick(builder, sums, range(half, 2 * half)))
        return builder.extract_element(sums, _INT(0))

    return types.float32(vector), emit


def _lanewise(rule: Callable[..., ir.Value], arity: int) -> Any:
    """An intrinsic that applies `rule(builder, *vectors)`. Scalars among its operands are broadcast."""

    def typed(*operands: Any) -> Typed:
        vector = next(kind for kind in operands if isinstance(kind, Vector))

        def emit(_: Any, builder: Any, __: Any, args: Any) -> ir.Value:
            return rule(builder, *(_broadcast(builder, a, vector.lanes) if a.type == _FLOAT else a for a in args))

        return vector(*(kind if kind == vector else types.float32 for kind in operands)), emit

    by_arity = lambda _, a: typed(a), lambda _, a, b: typed(a, b), lambda _, a, b, c: typed(a, b, c)
    return intrinsic(by_arity[arity - 1])


def _define(instruction: str, *operators: Any) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSED), 2)

    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba wants the same annotations as the lambda has.
        return (lambda a, b: apply(a, b)) if isinstance(a, Vector) or isinstance(b, Vector) else None

    for python_operator in operators:
        overload(python_operator, jit_options={"forceinline": True, "no_cpython_wrapper": True})(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)


def _maximum(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", a, b), b, a)


def _exponential(builder: ir.IRBuilder, x: ir.Value, minus: float) -> ir.Value:
    """eˣ − minus for x up to 88, as 2ⁿ (eʳ − 1) + (2ⁿ − minus), where x = n ln 2 + r. It stays exact near x = 0."""

    def fma(a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
        return builder.fadd(builder.fmul(a, b, flags=_FUSED), c, flags=_FUSED)

    x = _maximum(builder, x, _like(x, -87))
    # Adding this constant rounds to an integer, and leaves the biased exponent in the low bits.
    magic = _like(x, 1.5 * 2**23 + 127)
    shifted = fma(x, _like(x, 1 / math.log(2)), magic)
    n = builder.fsub(shifted, magic)
    r = fma(n, _like(x, 0.693359375 - math.log(2)), fma(n, _like(x, -0.693359375), x))
    series = _like(x, 1 / math.factorial(6))
    for power in range(5, 0, -1):
        series = fma(series, r, _like(x, 1 / math.factorial(power)))
    bits = builder.bitcast(shifted, ir.VectorType(_INT, x.type.count))
    scale = builder.bitcast(builder.shl(bits, _like(bits, 23)), x.type)
    return fma(scale, builder.fmul(series, r), builder.fsub(scale, _like(x, minus)))


maximum = _lanewise(_maximum, 2)
exp = _lanewise(lambda builder, x: _exponential(builder, x, 0), 1)
expm1 = _lanewise(lambda builder, x: _exponential(builder, x, 1), 1)
if_positive = _lanewise(lambda builder, x, a, b: builder.select(builder.fcmp_ordered(">", x, _like(x, 0)), a, b), 3)

HASH_START = 0x2C1B3C6D
HASH_ROUNDS = (16, 0x21F0AAAD), (15, 0x735A2D97)  # Shift and multiplier of an integer mixer.


@intrinsic
def dropout_factor(_: Any, key: Any, rate: Any, first: Any, offsets: Any) -> Typed:
    """Dropout's factor, 0 or 1 / (1 − rate), for the elements `first + offsets`: a hash of the key and the index."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> ir.Value:
        def lanes(scalar: ir.Value) -> ir.Value:
            return _broadcast(builder, scalar, offsets.lanes)

        double = ir.DoubleType()
        # The two parts of the index are multiplied apart, because the offsets are the same throughout a loop.
        bits = builder.fptosi(args[3], ir.VectorType(_INT, offsets.lanes))
        bits = builder.add(builder.mul(bits, _like(bits, HASH_START)), lanes(builder.mul(args[2], _INT(HASH_START))))
        bits = builder.xor(bits, lanes(args[0]))
        for shift, multiplier in HASH_ROUNDS:
            bits = builder.mul(builder.xor(bits, builder.lshr(bits, _like(bits, shift))), _like(bits, multiplier))
        threshold = builder.fptoui(builder.fmul(args[1], double(2**32)), _INT)
        factor = builder.fptrunc(builder.fdiv(double(1), builder.fsub(double(1), args[1])), _FLOAT)
        return builder.select(builder.icmp_unsigned(">=", bits, lanes(threshold)), lanes(factor), _like(args[3], 0))

    return offsets(types.uint32, types.float64, types.uint32, offsets), emit
