"""Kernels that treat each number, or each row, on its own."""

import math
from collections.abc import Callable

from llvmlite import ir

from avaz.backends.cpu.kernels.blocks import share
from avaz.backends.cpu.simd import (
    I16,
    ROUNDER,
    WORDS,
    Int,
    Vector,
    absolute,
    broadcast,
    emitted,
    exp,
    fma,
    lane_max,
    lane_sum,
    load,
    maximum,
    only_first,
    read,
    select,
    splat,
    sqrt,
    store,
    store_first,
)
from avaz.backends.cpu.target import LANES, TARGET

ROWS = TARGET.block_rows  # threads share rows as the products do, so that each finds its own in its cache
# Two vectors no longer than this have a dot product below 2³¹, rounding included, whatever their directions.
INTEGER_LENGTH = 46_000.0
INTEGER_PEAK = 32_766.0
# Abramowitz and Stegun's formula 7.1.26 for erf, good to 1.5e-7.
ERF_RATE = 0.3275911
ERF_TERMS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)


@emitted("vector")
def _silu(x: Vector, unused: Vector) -> Vector:
    return x / (exp(0.0 - x) + 1.0)


@emitted("vector")
def _gated_silu(x: Vector, gate: Vector) -> Vector:
    return _silu(x, x) * gate


@emitted("vector")
def _tanh(x: Vector, unused: Vector) -> Vector:
    return 1.0 - 2.0 / (exp(x + x) + 1.0)


@emitted("vector")
def _gelu(x: Vector, unused: Vector) -> Vector:
    t = 1.0 / fma(absolute(x), ERF_RATE / math.sqrt(2), 1.0)
    series = t * ERF_TERMS[0]
    for term in ERF_TERMS[1:]:
        series = (series + term) * t
    tail = 0.5 * series * exp(x * x * -0.5)
    return x * select(x > 0.0, 1.0 - tail, tail)


ACTIVATIONS = {"silu": _silu, "gated_silu": _gated_silu, "tanh": _tanh, "gelu": _gelu}


def activation(name: str) -> Callable[..., int]:
    function = ACTIVATIONS[name]

    def kernel(
        part: int, parts: int, scratch: int, rows: int, last_rows: int, out: int, x: int, y: int, stride: int
    ) -> int:
        size, unit = rows * stride, ROWS * stride if stride % LANES == 0 else LANES
        for at in range(share(size, unit, part, parts), share(size, unit, part + 1, parts), LANES):
            store(out + at, function(load(x + at), load(y + at)))
        return 0

    return kernel


def mix() -> Callable[..., int]:
    """A leaky ReLU of a weighted sum. `numbers` holds the three weights and the slope."""

    def kernel(
        part: int, parts: int, scratch: int, rows: int, last_rows: int, out: int, x: int, y: int, z: int,
        numbers: int, stride: int,
    ) -> int:  # fmt: skip
        a, b, c, slope = broadcast(numbers), broadcast(numbers + 1), broadcast(numbers + 2), broadcast(numbers + 3)
        size = rows * stride
        for at in range(share(size, LANES, part, parts), share(size, LANES, part + 1, parts), LANES):
            total = fma(load(z + at), c, fma(load(y + at), b, load(x + at) * a))
            store(out + at, maximum(total, total * slope))
        return 0

    return kernel


def norm() -> Callable[..., int]:
    """Normalise each row or, with `whole`, all rows together; then scale and shift each channel."""

    def kernel(
        part: int, parts: int, scratch: int, rows: int, last_rows: int, out: int, x: int,
        scale: int, bias: int, eps: int, channels: int, stride: int, whole: int,
    ) -> int:  # fmt: skip
        span, unit = (rows, rows) if whole else (1, ROWS)
        for top in range(share(rows, unit, part, parts), share(rows, unit, part + 1, parts), span):
            total = splat(0.0)
            for row in range(top, top + span):
                for lane in range(0, channels, LANES):
                    total = total + only_first(load(x + row * stride + lane), channels - lane)
            mean, total = splat(lane_sum(total) / (span * channels)), splat(0.0)
            for row in range(top, top + span):
                for lane in range(0, channels, LANES):
                    centred = only_first(load(x + row * stride + lane) - mean, channels - lane)
                    total = fma(centred, centred, total)
            gain = splat(1.0) / sqrt(splat(lane_sum(total) / (span * channels) + read(eps)))
            for row in range(top, top + span):
                for lane in range(0, channels, LANES):
                    value = fma((load(x + row * stride + lane) - mean) * gain, load(scale + lane), load(bias + lane))
                    store_first(out + row * stride + lane, value, stride - lane)
        return 0

    return kernel


def rope() -> Callable[..., int]:
    """A row of `table` is `half` cosines and then `half` sines."""

    def kernel(
        part: int, parts: int, scratch: int, rows: int, last_rows: int, out: int, x: int, table: int,
        heads: int, half: int, stride: int, table_stride: int,
    ) -> int:  # fmt: skip
        for row in range(share(rows, ROWS, part, parts), share(rows, ROWS, part + 1, parts)):
            for lane in range(0, half, LANES):
                cos, sin = load(table + row * table_stride + lane), load(table + row * table_stride + half + lane)
                for head in range(heads):
                    at = row * stride + 2 * half * head + lane
                    first, second = load(x + at), load(x + at + half)
                    store_first(out + at, first * cos - second * sin, half - lane)
                    store_first(out + at + half, fma(second, cos, first * sin), half - lane)
        return 0

    return kernel


@emitted()
def _store_rounded(address: Int, x: Vector) -> None:
    store(address, x.new(x.builder.trunc((x + ROUNDER).cast(WORDS).ir, ir.VectorType(I16, LANES))))


def to_integers() -> Callable[..., int]:
    """Each row as 16-bit integers, as large as cannot overflow, in `words` floats; then what one of them is worth."""

    def kernel(
        part: int, parts: int, scratch: int, rows: int, last_rows: int, out: int, x: int,
        channels: int, x_stride: int, words: int, stride: int,
    ) -> int:  # fmt: skip
        for row in range(share(rows, ROWS, part, parts), share(rows, ROWS, part + 1, parts)):
            squares, peak = splat(0.0), splat(1e-15)
            for lane in range(0, channels, LANES):
                value = only_first(load(x + row * x_stride + lane), channels - lane)
                squares, peak = fma(value, value, squares), maximum(peak, absolute(value))
            unit = maximum(
                sqrt(splat(lane_sum(squares) / (INTEGER_LENGTH * INTEGER_LENGTH))), splat(lane_max(peak) / INTEGER_PEAK)
            )
            gain = splat(1.0) / unit
            for lane in range(0, channels, LANES):
                value = only_first(load(x + row * x_stride + lane), channels - lane)
                _store_rounded(out + row * stride + lane // 2, value * gain)
            store_first(out + row * stride + words, unit, 1)
        return 0

    return kernel
