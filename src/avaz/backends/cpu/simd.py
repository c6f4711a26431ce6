"""Vectors for Numba kernels, as wide as the target's registers.

A function marked `@emitted` can be called from a kernel, and from another such function. It runs while the kernel is
compiled: its arguments are `Value`s, arithmetic on them writes LLVM instructions, and its Python loops are unrolled.

Addresses are integers that count floats, so `x + row * stride` is a row. Nothing here imports Numba.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, TypeAlias, TypeVar

from llvmlite import ir

from avaz.backends.cpu.target import LANES

Int: TypeAlias = Any
Float: TypeAlias = Any
Vector: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])
Kind = Literal["none", "int", "float", "vector"]

I8, I16, I32, I64, F32 = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
FLOATS, WORDS = ir.VectorType(F32, LANES), ir.VectorType(I32, LANES)

UNREGISTERED: list[tuple[Callable[..., Any], Kind]] = []
"""Emitted functions that the compiler has yet to tell Numba about."""


def emitted(returns: Kind = "none") -> Callable[[Function], Function]:
    def mark(function: Function) -> Function:
        UNREGISTERED.append((function, returns))
        return function

    return mark


class Value:
    """An integer, a pointer, a float or a vector in the code being written."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.ir = builder, value

    def new(self, value: Any) -> "Value":
        return Value(self.builder, value)

    def like(self, other: "Value | float") -> Any:
        """`other` as an instruction's operand beside this value. A number fills a vector."""
        if isinstance(other, Value):
            return other.ir
        kind = self.ir.type
        return ir.Constant(kind, [other] * kind.count if isinstance(kind, ir.VectorType) else other)

    def call(self, name: str, returns: Any, *operands: Any) -> "Value":
        module = self.builder.module
        signature = ir.FunctionType(returns, [operand.type for operand in operands])
        return self.new(self.builder.call(module.globals.get(name) or ir.Function(module, signature, name), operands))

    def _apply(self, for_floats: str, for_integers: str, other: "Value | float") -> "Value":
        instruction = getattr(self.builder, for_floats if self.ir.type in (F32, FLOATS) else for_integers)
        return self.new(instruction(self.ir, self.like(other)))

    def __add__(self, other: "Value | float") -> "Value":
        if isinstance(self.ir.type, ir.PointerType):
            return self.new(self.builder.gep(self.ir, [other.ir if isinstance(other, Value) else I64(other)]))
        return self._apply("fadd", "add", other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._apply("fsub", "sub", other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._apply("fmul", "mul", other)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self._apply("fdiv", "sdiv", other)

    def __gt__(self, other: "Value | float") -> "Value":
        compare = self.builder.fcmp_ordered if self.ir.type in (F32, FLOATS) else self.builder.icmp_signed
        return self.new(compare(">", self.ir, self.like(other)))

    def __rsub__(self, other: float) -> "Value":
        return self.new(self.like(other)) - self

    def __rtruediv__(self, other: float) -> "Value":
        return self.new(self.like(other)) / self

    __radd__, __rmul__ = __add__, __mul__

    def cast(self, kind: Any) -> "Value":
        """The same bits as another type."""
        return self.new(self.builder.bitcast(self.ir, kind))


class Variable:
    """A value that changes inside `loop` or `when`. It ends up in a register."""

    def __init__(self, first: Value) -> None:
        self._builder = first.builder
        with self._builder.goto_entry_block():
            self.slot = self._builder.alloca(first.ir.type)
        self.value = first

    @property
    def value(self) -> Value:
        return Value(self._builder, self._builder.load(self.slot))

    @value.setter
    def value(self, new: Value) -> None:
        self._builder.store(new.ir, self.slot)


def loop(count: Value) -> Iterator[Value]:
    """A loop in the emitted code, which runs at least once: the Python body is written once."""
    builder, counter = count.builder, Variable(count.new(I64(0)))
    body, after = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    yield counter.value
    counter.value += 1
    branch = builder.cbranch((count > counter.value).ir, body, after)
    # LLVM's own unrolling only costs compile time here. A loop's metadata must name itself first.
    module = builder.module
    hints = ir.MDValue(module, [], str(len(module.metadata)))
    hints.operands = (hints, module.add_metadata(["llvm.loop.unroll.disable"]))
    branch.set_metadata("llvm.loop", hints)
    builder.position_at_end(after)


def when(condition: Value) -> AbstractContextManager[None]:
    block: AbstractContextManager[None] = condition.builder.if_then(condition.ir)
    return block


def pointer(address: Value, kind: Any = F32) -> Value:
    """Loops that step a pointer compile better than those that step an address."""
    if not isinstance(address.ir.type, ir.PointerType):
        address = address.new(address.builder.inttoptr((address * 4).ir, F32.as_pointer()))
    return address.cast(kind.as_pointer())


def filled(beside: Value, number: float) -> Vector:
    return beside.new(ir.Constant(FLOATS, [float(number)] * LANES))


def shuffle(first: Value, second: Value, lanes: Sequence[int]) -> Vector:
    order = ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes))
    return first.new(first.builder.shuffle_vector(first.ir, second.ir, order))


def select(condition: Value, if_true: Value, if_false: Value | float) -> Vector:
    return condition.new(condition.builder.select(condition.ir, if_true.ir, if_true.like(if_false)))


@emitted("int")
def get(row: Int, column: Int) -> Int:
    """A 64-bit integer from a row of them."""
    return row.new(row.builder.load((pointer(row, I64) + column).ir))


@emitted()
def put(row: Int, column: Int, value: Int) -> None:
    row.builder.store(value.ir, (pointer(row, I64) + column).ir)


@emitted("float")
def read(address: Int) -> Float:
    return address.new(address.builder.load(pointer(address).ir))


@emitted("vector")
def load(address: Int) -> Vector:
    return address.new(address.builder.load(pointer(address, FLOATS).ir, align=4))


@emitted()
def store(address: Int, vector: Vector) -> None:
    address.builder.store(vector.ir, pointer(address, vector.ir.type).ir, align=4)


@emitted()
def store_first(address: Int, vector: Vector, count: Int) -> None:
    """Store at most `count` lanes."""
    with address.builder.if_else((count > LANES - 1).ir, likely=True) as (whole, partial):
        with whole:
            store(address, vector)
        with partial:
            operands = vector.ir, pointer(address, FLOATS).ir, I32(4), _lanes_below(count).ir
            address.call(f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), *operands)


def prefetch(address: Int) -> None:
    """Start bringing a cache line in. Any address will do: it never faults."""
    reading, nearest_cache, data = I32(0), I32(3), I32(1)
    address.call("llvm.prefetch.p0", ir.VoidType(), pointer(address, I8).ir, reading, nearest_cache, data)


@emitted("vector")
def only_first(vector: Vector, count: Int) -> Vector:
    """Zero in the lanes from `count` on, whatever they held."""
    return select(_lanes_below(count), vector, 0.0)


@emitted("vector")
def splat(number: Float) -> Vector:
    return _spread(_single(number))


@emitted("vector")
def broadcast(address: Int) -> Vector:
    return splat(read(address))


@emitted("vector")
def fma(a: Vector, b: Vector, c: Vector) -> Vector:
    """a * b + c, in one instruction where there is one."""
    return a.call(f"llvm.fmuladd.v{LANES}f32", FLOATS, a.ir, a.like(b), a.like(c))


@emitted("vector")
def maximum(a: Vector, b: Vector) -> Vector:
    return select(a > b, a, b)


@emitted("vector")
def minimum(a: Vector, b: Vector) -> Vector:
    b = a.new(a.like(b))
    return select(b > a, a, b)


@emitted("vector")
def absolute(x: Vector) -> Vector:
    return x.call(f"llvm.fabs.v{LANES}f32", FLOATS, x.ir)


@emitted("int")
def least(a: Int, b: Int) -> Int:
    """Numba would compile `min` as a function of its own."""
    return minimum(a, b)


@emitted("int")
def most(a: Int, b: Int) -> Int:
    return maximum(a, b)


@emitted("vector")
def sqrt(x: Vector) -> Vector:
    return x.call(f"llvm.sqrt.v{LANES}f32", FLOATS, x.ir)


@emitted("float")
def lane_sum(vector: Vector) -> Float:
    return _reduce(vector, Value.__add__)


@emitted("float")
def lane_max(vector: Vector) -> Float:
    return _reduce(vector, maximum)


ROUNDER = 1.5 * 2**23  # adding it leaves a float's nearest integer in its low bits


@emitted("vector")
def exp(x: Vector) -> Vector:
    """Good to 3e-7 within ±60, and flat outside, so that no result is ever infinite or denormal."""
    x = minimum(maximum(x, -60.0), 60.0)
    shifted = fma(x, 1 / math.log(2), ROUNDER)
    rest = fma(shifted - ROUNDER, -math.log(2), x)
    series = filled(x, 1 / math.factorial(6))
    for power in reversed(range(6)):
        series = fma(series, rest, 1 / math.factorial(power))
    return (series.cast(WORDS) + shifted.cast(WORDS) * (1 << 23)).cast(FLOATS)


def transposed(rows: Sequence[Vector]) -> list[Vector]:
    """A square of vectors. Interleaving the halves, once for each bit of a lane's number, swaps rows and lanes."""
    half = LANES // 2
    orders = [[start + lane // 2 + lane % 2 * LANES for lane in range(LANES)] for start in (0, half)]
    for _ in range(half.bit_length()):
        rows = [shuffle(rows[i], rows[i + half], order) for i in range(half) for order in orders]
    return list(rows)


def _single(number: Value) -> Value:
    return number if number.ir.type == F32 else number.new(number.builder.fptrunc(number.ir, F32))


def _spread(scalar: Value) -> Value:
    empty = ir.Constant(ir.VectorType(scalar.ir.type, LANES), ir.Undefined)
    first = scalar.new(scalar.builder.insert_element(empty, scalar.ir, I32(0)))
    return scalar.new(shuffle(first, first, [0] * LANES).ir)


def _lanes_below(count: Value) -> Value:
    return _spread(count.new(count.builder.trunc(count.ir, I32))) > count.new(ir.Constant(WORDS, list(range(LANES))))


def _reduce(vector: Value, combine: Callable[[Value, Value], Value]) -> Value:
    for bit in range((LANES // 2).bit_length()):
        vector = combine(vector, shuffle(vector, vector, [lane ^ (1 << bit) for lane in range(LANES)]))
    return vector.new(vector.builder.extract_element(vector.ir, I32(0)))
