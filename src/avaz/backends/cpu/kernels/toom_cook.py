"""Toom-Cook (Winograd) convolution: `tile` outputs of `taps` taps from `tile + taps - 1` products, not `tile * taps`.

Inputs and weights are evaluated as polynomials at 0, at pairs of points ±p and at infinity. The products there are
matrix products over the channels, and the outputs are weighted sums of them. A dilated convolution is the same
thing on every `dilation`-th row.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from avaz.backends.cpu.kernels.blocks import Block, finish_all, share
from avaz.backends.cpu.memory import LINE
from avaz.backends.cpu.simd import I64, Int, Vector, emitted, fma, least, load, loop, pointer, prefetch, store
from avaz.backends.cpu.target import LANES, TARGET

# For each number of taps: the tile, and the points p. Rounding grows quickly with the number of points; with these
# a layer keeps 100 dB or more.
PLANS = {
    3: (6, (1, 0.5, 2)),
    5: (8, (1, 1 / 3, 3, 2 / 3, 1.5)),
    7: (6, (1, 1 / 3, 3, 2 / 3, 1.5)),
    9: (6, (0.25, 4, 0.55, 1 / 0.55, 0.85, 1 / 0.85)),
}
UNROLL = 4


@cache
def weight_transform(taps: int) -> NDArray[np.float64]:
    """`[point, tap]`, with the interpolation's denominators folded in."""
    points = np.array([0, *(sign * p for p in PLANS[taps][1] for sign in (1, -1))], dtype=np.float64)
    denominators = (points[:, None] - points + np.eye(len(points))).prod(axis=1)
    return np.vstack([points[:, None] ** np.arange(taps) / denominators[:, None], np.eye(taps)[-1]])


def block_rows(vectors: int) -> int:
    return TARGET.block_rows * (2 if vectors == 1 else 1)


def scratch_floats(taps: int, channels: int, tiles: int) -> int:
    return tiles * channels * (PLANS[taps][0] + taps)


def toom_cook_conv(taps: int, vectors: int) -> Callable[..., int]:
    """As many channels in as out, in whole panels. Weights are `[point, panel, channel, vectors * LANES]`.

    `rows` is rounded up to whole groups of `tile * dilation`. `sweep` tiles go through all three phases together.
    """
    tile, pairs = PLANS[taps]
    points, height, panel = tile + taps - 1, block_rows(vectors), vectors * LANES
    # Scratch is [block of tiles, vector of channels, tile, slot, lane]. Point i is read from slot i + 1, and its
    # product is written to slot i, so that both phases use the same memory.
    tile_stride = (points + 1) * LANES
    vector_stride = height * tile_stride

    @emitted()
    def evaluate(slots: Int, x: Int, step: Int) -> None:
        x, slots = pointer(x), pointer(slots)
        for i, value in enumerate(_evaluate([load(x + row * step) for row in range(points)], pairs)):
            store(slots + (i + 1) * LANES, value)

    @emitted()
    def multiply(products: Int, values: Int, channel_vectors: Int, w: Int, soon: Int) -> None:
        """Meanwhile, half a panel of the weights at `soon` is fetched: wide layers' don't stay in L2."""
        block, values, w = Block(w, height, vectors), pointer(values), pointer(w)
        for vector in loop(channel_vectors):
            for run in loop(w.new(I64(LANES // UNROLL))):
                for line in range(0, UNROLL * panel // 2, LINE):
                    prefetch(pointer(soon) + (vector * LANES + run * UNROLL) * (panel // 2) + line)
                for lane in range(UNROLL):
                    first = values + vector * vector_stride + run * UNROLL + lane
                    numbers = [first + row * tile_stride for row in range(height)]
                    block.add_outer(numbers, w + (vector * LANES + run * UNROLL + lane) * panel)
        block.store(products, tile_stride, vector_stride)

    @emitted()
    def interpolate(out: Int, residual: Int, offset: Int, step: Int, slots: Int, bias: Int, slopes: Int) -> None:
        slots = pointer(slots)
        sums = _interpolate([load(slots + i * LANES) for i in range(points)], pairs, tile, load(bias))
        offsets = [offset + row * step for row in range(tile)]
        for at, value in zip(offsets, finish_all(sums, offsets, residual, slopes), strict=True):
            store(pointer(out) + at, value)

    def kernel(
        part: int, parts: int, scratch: int, rows: int, last_rows: int, out: int, x: int, residual: int,
        weights: int, bias: int, slopes: int, channels: int, dilation: int, sweep: int,
    ) -> int:  # fmt: skip
        group, step, channel_vectors = tile * dilation, dilation * channels, channels // LANES
        tiles = (rows + group - 1) // group * dilation
        block_stride = channel_vectors * vector_stride
        last = share(tiles, height, part + 1, parts)
        for first in range(share(tiles, height, part, parts), last, sweep):
            count = least(sweep, last - first)
            first_offset, first_phase = (first // dilation * group + first % dilation) * channels, first % dilation

            offset, phase = first_offset, first_phase
            for i in range(count):
                slots = scratch + i // height * block_stride + i % height * tile_stride
                for vector in range(channel_vectors):
                    evaluate(slots + vector * vector_stride, x + offset + vector * LANES, step)
                phase = phase + 1 if phase + 1 < dilation else 0
                offset += channels if phase else (tile - 1) * step + channels

            for point in range(points):
                for vector in range(0, channel_vectors, vectors):
                    w = weights + (point * channels + vector * LANES) * channels
                    for block in range((count + height - 1) // height):
                        slots = scratch + block * block_stride + point * LANES
                        soon = w + (2 + block % 2) * channels * (panel // 2)
                        multiply(slots + vector * vector_stride, slots + LANES, channel_vectors, w, soon)

            offset, phase = first_offset, first_phase
            for i in range(count):
                slots = scratch + i // height * block_stride + i % height * tile_stride
                for vector in range(channel_vectors):
                    lane = vector * LANES
                    interpolate(out, residual, offset + lane, step, slots + vector * vector_stride, bias + lane, slopes)
                phase = phase + 1 if phase + 1 < dilation else 0
                offset += channels if phase else (tile - 1) * step + channels
        return 0

    return kernel


def _evaluate(rows: Sequence[Vector], pairs: Sequence[float]) -> list[Vector]:
    """Each point's row of the transform is the polynomial that vanishes at all the others. ±p share its two halves."""

    def vanishing(at: Sequence[float], terms: Sequence[Vector]) -> Vector:
        coefficients = np.poly(np.square(at))[:0:-1]  # in x², lowest first, without the leading 1
        return _weighted_sum(coefficients.tolist(), terms[:-1], terms[-1])

    values = [vanishing(pairs, rows[0::2])]
    for p in pairs:
        others = [q for q in pairs if q != p]
        even, odd = vanishing(others, rows[2::2]), vanishing(others, rows[1:-1:2])
        values += [fma(odd, p, even), fma(odd, -p, even)]
    return [*values, vanishing(pairs, rows[1::2])]


def _interpolate(products: Sequence[Vector], pairs: Sequence[float], tile: int, bias: Vector) -> list[Vector]:
    plus, minus = products[1:-1:2], products[2:-1:2]
    halves = [a + b for a, b in zip(plus, minus, strict=True)], [a - b for a, b in zip(plus, minus, strict=True)]
    starts = [bias + products[0], *[bias] * (tile - 2), bias + products[-1]]
    return [_weighted_sum([p**row for p in pairs], halves[row % 2], start) for row, start in enumerate(starts)]


def _weighted_sum(weights: Sequence[float], terms: Sequence[Vector], total: Vector) -> Vector:
    for weight, term in zip(weights, terms, strict=True):
        total = total + term if weight == 1 else fma(term, float(weight), total)
    return total
