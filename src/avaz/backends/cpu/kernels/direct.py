"""Convolutions computed as they are written. With one tap, they are linear layers."""

from collections.abc import Callable

from avaz.backends.cpu.kernels.blocks import block_product, finish, finish_all, share
from avaz.backends.cpu.simd import (
    FLOATS,
    WORDS,
    Int,
    Variable,
    Vector,
    broadcast,
    emitted,
    filled,
    fma,
    least,
    load,
    loop,
    pointer,
    shuffle,
    store,
    store_first,
    when,
)
from avaz.backends.cpu.target import LANES, TARGET

ROWS = TARGET.block_rows
ROWS_PER_SWEEP = 16 * ROWS  # their inputs stay in L2 while every panel of weights passes over them
FEW_ROWS = 4 * ROWS  # with fewer for each thread, reading the weights costs most, so threads share out columns


@emitted("vector")
def _from_integers(sums: Vector) -> Vector:
    return sums.new(sums.builder.sitofp(sums.cast(WORDS).ir, FLOATS))


def wide_conv(vectors: int, pairs: int) -> Callable[..., int]:
    """Any sizes. Weights are `[panel, tap, depth, vectors * LANES]`.

    With `pairs`, weights and input are 16-bit integers, and each input row's scale follows its `depth` words.
    """
    product, panel = block_product(ROWS, vectors, bool(pairs)), vectors * LANES

    def kernel(
        part: int, parts: int, scratch: int, rows: int, last_rows: int, out: int, x: int, residual: int,
        weights: int, scale: int, bias: int, slopes: int,
        depth: int, x_stride: int, taps: int, dilation: int, width: int,
    ) -> int:  # fmt: skip
        first_row, last_row, first_column, last_column = 0, rows, 0, width
        if rows < FEW_ROWS * parts:
            first_column, last_column = share(width, panel, part, parts), share(width, panel, part + 1, parts)
        else:
            first_row, last_row = share(rows, ROWS, part, parts), share(rows, ROWS, part + 1, parts)

        for sweep in range(first_row, last_row, ROWS_PER_SWEEP):
            for column in range(first_column, last_column, panel):
                w = weights + column * taps * depth
                for top in range(sweep, least(sweep + ROWS_PER_SWEEP, last_row), ROWS):
                    product(scratch, x + top * x_stride, x_stride, 1, depth, dilation * x_stride, taps, w)
                    for row in range(least(ROWS, last_row - top)):
                        for lane in range(0, panel, LANES):
                            total, at = load(scratch + row * panel + lane), column + lane
                            if pairs:
                                total = _from_integers(total) * broadcast(x + (top + row) * x_stride + depth)
                            offset = (top + row) * width + at
                            total = finish(fma(total, load(scale + at), load(bias + at)), offset, residual, slopes)
                            store_first(out + offset, total, width - at)
        return 0

    return kernel


def narrow_conv(channels: int) -> Callable[..., int]:
    """As many channels in as out, and so few that a vector holds several rows.

    Each lane is multiplied where it lies, into one sum for each distance to an output channel, and the sums are turned
    into place at the end. Weights are `[tap, distance, LANES]`.
    """
    vectors = max(1, min(6, (TARGET.registers - 2) // (channels + 1)))
    span = vectors * LANES

    @emitted()
    def convolve(
        out: Int, x: Int, residual: Int, at: Int, end: Int, w: Int, bias: Int, slopes: Int, step: Int, taps: Int
    ) -> None:
        sums = [[Variable(filled(x, 0) if turn else load(bias)) for turn in range(channels)] for _ in range(vectors)]
        x, w = pointer(x) + at, pointer(w)
        for tap in loop(taps):
            inputs = [load(x + tap * step + i * LANES) for i in range(vectors)]
            for turn in range(channels):
                weight = load(w + (tap * channels + turn) * LANES)
                for vector, totals in zip(inputs, sums, strict=True):
                    totals[turn].value = fma(vector, weight, totals[turn].value)
        results = [_turned_sum([total.value for total in totals]) for totals in sums]
        offsets = [at + i * LANES for i in range(vectors)]
        for offset, result in zip(offsets, finish_all(results, offsets, residual, slopes), strict=True):
            with when(end > offset):
                store(pointer(out) + offset, result)

    def kernel(
        part: int, parts: int, scratch: int, rows: int, last_rows: int, out: int, x: int, residual: int,
        weights: int, bias: int, slopes: int, taps: int, dilation: int,
    ) -> int:  # fmt: skip
        end = share(rows * channels, span, part + 1, parts)
        for at in range(share(rows * channels, span, part, parts), end, span):
            convolve(out, x, residual, at, end, weights, bias, slopes, dilation * channels, taps)
        return 0

    return kernel


def _turned_sum(sums: list[Vector]) -> Vector:
    """Lane `i` of `sums[turn]` belongs to lane `i ^ turn`."""
    while len(sums) > 1:
        half = len(sums) // 2
        order = [lane ^ half for lane in range(LANES)]
        sums = [low + shuffle(high, high, order) for low, high in zip(sums[:half], sums[half:], strict=True)]
    return sums[0]


def depthwise_conv() -> Callable[..., int]:
    """Weights are `[tap, stride]`."""

    def kernel(
        part: int, parts: int, scratch: int, rows: int, last_rows: int, out: int, x: int,
        weights: int, bias: int, stride: int, taps: int,
    ) -> int:  # fmt: skip
        for row in range(share(rows, 1, part, parts), share(rows, 1, part + 1, parts)):
            for lane in range(0, stride, LANES):
                total = load(bias + lane)
                for tap in range(taps):
                    total = fma(load(x + (row + tap) * stride + lane), load(weights + tap * stride + lane), total)
                store_first(out + row * stride + lane, total, stride - lane)
        return 0

    return kernel
