"""What the kernels share: the register-blocked product, a convolution's last steps, and sharing out work."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from avaz.backends.cpu.simd import (
    FLOATS,
    I16,
    WORDS,
    Int,
    Variable,
    Vector,
    broadcast,
    emitted,
    filled,
    fma,
    load,
    loop,
    maximum,
    minimum,
    pointer,
    store,
    when,
)
from avaz.backends.cpu.target import LANES


@emitted("int")
def share(count: Int, unit: Int, part: Int, parts: Int) -> Int:
    """Where part number `part` of `count` things starts, in whole units."""
    return minimum((count + unit - 1) / unit * part / parts * unit, count)


class Block:
    """Rows by vectors of sums, held in registers. With `pairs`, each float's bits are two 16-bit integers."""

    def __init__(self, beside: Any, rows: int, vectors: int, pairs: bool = False) -> None:
        self._sums = [[Variable(filled(beside, 0)) for _ in range(vectors)] for _ in range(rows)]
        self._add = _add_pair_products if pairs else fma

    def add_outer(self, numbers: Sequence[Int], vectors: Int) -> None:
        """Add the number at each row's address times the vectors that start at `vectors`."""
        loaded = [load(vectors + i * LANES) for i in range(len(self._sums[0]))]
        for address, sums in zip(numbers, self._sums, strict=True):
            number = broadcast(address)
            for vector, total in zip(loaded, sums, strict=True):
                total.value = self._add(number, vector, total.value)

    def store(self, out: Int, row_stride: Int, vector_stride: Int = LANES) -> None:
        out = pointer(out)
        for row, sums in enumerate(self._sums):
            for i, total in enumerate(sums):
                store(out + row * row_stride + i * vector_stride, total.value)


def block_product(rows: int, vectors: int, pairs: bool = False) -> Callable[..., None]:
    @emitted()
    def product(out: Int, x: Int, row_stride: Int, step: Int, depth: Int, tap_stride: Int, taps: Int, w: Int) -> None:
        """out[row] = the sum of x[row * row_stride + tap * tap_stride + i * step] * w[tap, i]."""
        block, x, w = Block(out, rows, vectors, pairs), pointer(x), pointer(w)
        for tap in loop(taps):
            for i in loop(depth):
                numbers = [x + row * row_stride + (tap * tap_stride + i * step) for row in range(rows)]
                block.add_outer(numbers, w + (tap * depth + i) * (vectors * LANES))
        block.store(out, vectors * LANES)

    return product


def _add_pair_products(a: Vector, b: Vector, total: Vector) -> Vector:
    name = {16: "llvm.x86.avx512.pmaddw.d.512", 8: "llvm.x86.avx2.pmadd.wd"}[LANES]
    halves = ir.VectorType(I16, 2 * LANES)
    return (a.call(name, WORDS, a.cast(halves).ir, b.cast(halves).ir) + total.cast(WORDS)).cast(FLOATS)


def finish_all(sums: Sequence[Vector], offsets: Sequence[Int], residual: Int, slopes: Int) -> list[Vector]:
    """Add the residual at `residual + offset`, if there is one, and apply a leaky ReLU.

    A tensor that feeds both an activation and a residual is stored once, activated: a leaky ReLU can be undone.
    `slopes` holds this layer's slope and the inverse of the residual's; 1 stands for none.
    """
    totals = [Variable(total) for total in sums]
    with when(residual > 0):
        undo = broadcast(slopes + 1)
        for total, offset in zip(totals, offsets, strict=True):
            stored = load(pointer(residual) + offset)
            total.value += minimum(stored, stored * undo)
    slope = broadcast(slopes)
    return [maximum(total.value, total.value * slope) for total in totals]


@emitted("vector")
def finish(total: Vector, offset: Int, residual: Int, slopes: Int) -> Vector:
    return finish_all([total], [offset], residual, slopes)[0]
