"""Sample-rate conversion for streams.

The filter runs as matrix products, and a BLAS orders its sums by the shape of the product, which follows the chunk.
So samples and taps are both rounded to 24 bits: in float64 every sum is then exact, and its order can't matter.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from avaz.speech import Samples

PASS_BAND = 0.9  # of the lower Nyquist frequency, where the stop band begins
STOP_BAND_DB = 92
MAX_REACH_SECONDS = 0.009  # how far the filter looks ahead, and so what a stream holds back

_GRID = 2.0**24
_MAX_GROUP = 24  # outputs that share one window of input; a larger group multiplies more zeros
_MAX_PRODUCT = 2**18  # multiplications; past this OpenBLAS wakes threads, which then spin beside the engine's


@dataclass(frozen=True)
class _Filter:
    """A low-pass laid out for one block: a stretch of time with a whole number of samples at both rates."""

    inputs: int
    outputs: int
    reach: int
    """An output depends on inputs no further than this from its own time."""
    lead: int
    """The first group's window begins this many inputs before the block."""
    step: int
    """Inputs from one group's window to the next."""
    taps: NDArray[np.float64]
    """(groups, window, outputs of a group)"""


@lru_cache(maxsize=32)
def _design(source_rate: int, target_rate: int) -> _Filter:
    # Kaiser's formulas, with time in input samples and frequency in cycles per input sample.
    nyquist = min(source_rate, target_rate) / source_rate / 2
    length_by_transition = (STOP_BAND_DB - 7.95) / 14.36
    reach = math.ceil(min(length_by_transition / (2 * nyquist * (1 - PASS_BAND)), MAX_REACH_SECONDS * source_rate))
    cutoff = max(nyquist - length_by_transition / (4 * reach), nyquist / 2)
    beta = 0.1102 * (STOP_BAND_DB - 8.7)

    common = math.gcd(source_rate, target_rate)
    inputs, outputs = source_rate // common, target_rate // common
    while True:
        group = max(size for size in range(1, _MAX_GROUP + 1) if outputs % size == 0)
        step = round(group * inputs / outputs)
        times = (np.arange(outputs) * inputs / outputs).reshape(-1, 1, group)
        times -= step * np.arange(len(times)).reshape(-1, 1, 1)
        lead = reach - math.floor(times.min())
        window = lead + math.ceil(times.max()) + reach
        if window <= inputs:  # the rows of a BLAS matrix may not overlap
            break
        inputs, outputs = 2 * inputs, 2 * outputs

    if step * outputs == group * inputs:  # every group is alike, and one copy stays in the cache
        times = times[:1]
    distance = np.arange(-lead, window - lead).reshape(-1, 1) - times
    near = np.abs(distance) < reach - 0.5 / outputs
    taps = np.zeros_like(distance)
    # Distances repeat, and the Bessel function is slow enough to delay a first request.
    ticks, tick_of = np.unique(np.rint(np.abs(distance[near]) * outputs), return_inverse=True)
    away = ticks / outputs
    taps[near] = (np.sinc(2 * cutoff * away) * np.i0(beta * np.sqrt(1 - (away / reach) ** 2)))[tick_of]
    taps /= taps.sum(axis=1, keepdims=True)
    taps = np.broadcast_to(np.rint(taps * _GRID) / _GRID**2, (outputs // group, window, group))
    return _Filter(inputs, outputs, reach, lead, step, taps)


class Resampler:
    """Converts one mono stream in [-1, 1], without shifting it in time.

    `n` samples become `ceil(n * target_rate / source_rate)`, the same bit for bit however they were cut into chunks.
    """

    def __init__(self, source_rate: int, target_rate: int) -> None:
        self._filter = None if source_rate == target_rate else _design(source_rate, target_rate)
        self._restart()

    def push(self, samples: Samples) -> Samples:
        """Take the next chunk and return all the output that later input can't change."""
        samples = np.asarray(samples, np.float32)
        if (design := self._filter) is None:
            return samples
        # Two blocks of the allowance are left for the input that was held back.
        most = design.inputs * max(1, _MAX_PRODUCT // design.taps[0].size - 2)
        parts = [self._convert(design, samples[at : at + most], design.reach) for at in range(0, len(samples), most)]
        return parts[0] if len(parts) == 1 else np.concatenate([samples[:0], *parts])

    def flush(self) -> Samples:
        """Return what was held back. The next `push` begins a new stream."""
        nothing = np.zeros(0, np.float32)
        tail = nothing if self._filter is None else self._convert(self._filter, nothing, hold=0)
        self._restart()
        return tail

    def _restart(self) -> None:
        # Both count from the first unfinished block; the input also covers that block's lead.
        self._held = np.zeros(self._filter.lead if self._filter else 0)
        self._sent = 0

    def _convert(self, design: _Filter, samples: Samples, hold: int) -> Samples:
        groups, window, group = design.taps.shape
        length = len(self._held) + len(samples)
        ready = max(self._sent, -((design.lead + hold - length) * design.outputs // design.inputs))
        blocks = -(-ready // design.outputs)

        signal = np.zeros(max(length, blocks * design.inputs + groups * design.step + window))
        signal[: len(self._held)] = self._held
        signal[len(self._held) : length] = np.rint(samples * np.float32(_GRID))
        strides = [signal.itemsize * stride for stride in (design.step, design.inputs, 1)]
        windows = np.ndarray((groups, blocks, window), signal.dtype, signal, strides=strides)
        product = np.empty((blocks, groups, group))
        np.matmul(windows, design.taps, out=product.transpose(1, 0, 2))
        output = product.reshape(-1)[self._sent : ready].astype(np.float32)

        finished, self._sent = divmod(ready, design.outputs)
        self._held = signal[finished * design.inputs : length].copy()
        return output.clip(-1, 1, out=output)  # a low-pass overshoots


def resample(audio: Samples, source_rate: int, target_rate: int) -> Samples:
    """Convert a whole recording."""
    resampler = Resampler(source_rate, target_rate)
    return np.concatenate([resampler.push(audio), resampler.flush()])
