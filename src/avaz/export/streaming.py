"""The decoder as a graph that carries its state from chunk to chunk, so that nothing is computed twice.

A convolution gives a row only once all that it reads has arrived, so each signal lags the input by a fixed count of
rows. The first chunk comes out that much shorter, and the last that much longer.
"""

import math
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from avaz.export import winograd
from avaz.export.graph import TO_THE_END, Graph, Value
from avaz.models.ema import EmaModel
from avaz.models.ema.decoder import decode_stage, stage_count
from avaz.models.ops import Ops, Tensor, Weights

# The axis of time: ONNX convolves `[1, channels, time]`, and Winograd's tiles are cut from `[1, time, channels]`.
CHANNELS_LAST, CHANNELS_FIRST = 1, 2


def streaming_decoder(model: EmaModel) -> tuple[bytes, int]:
    """The graph, and by how many samples its audio lags its latents."""
    config, graph = model.decoder, Graph("decoder_stream")
    z = graph.input("z", np.float32, [1, config.latent_dim, "T"], config.latent_dim)
    ops = _StreamingOps(graph.input("state", np.float32, ["S"]), graph.input("last", np.bool_, [1]))
    x = _Signal(ops, z)
    for stage in range(stage_count(config)):
        x = decode_stage(cast(Ops, ops), config, Weights(model.decoder_weights), stage, x)
    audio = x.rows.between([0], ops.end(drop=0, drop_at_last=x.surplus)).reshape(1, -1)
    return graph.finish({"audio": (audio, [1, "N"]), "next_state": (ops.next_state(), ["next_S"])}), x.lag


@dataclass(frozen=True)
class _Signal:
    ops: "_StreamingOps"
    rows: Value
    """This chunk's."""
    time: int = CHANNELS_FIRST
    lag: int = 0
    surplus: int = 0
    """The rows too many that odd rates leave at the end."""
    convolved: bool = False

    def then(self, rows: Value, lag: int = 0, convolved: bool = False) -> "_Signal":
        return replace(self, rows=rows, lag=self.lag + lag, convolved=convolved)

    def laid_out(self, time: int) -> "_Signal":
        return self if time == self.time else replace(self.then(self.rows.transpose(0, 2, 1)), time=time)

    def __add__(self, other: "_Signal") -> "_Signal":
        early, late = sorted((self, other), key=lambda signal: signal.lag)
        return late.then(late.rows + self.ops.delay(early.laid_out(late.time), late.lag - early.lag))

    def __mul__(self, factor: float) -> "_Signal":
        return self if factor == 1 else self.then(self.rows * factor)


class _StreamingOps:
    """The operations that the decoder uses. An empty `state` marks the first chunk."""

    def __init__(self, state: Value, last: Value) -> None:
        self._graph, self._state, self._last = state.graph, state, last
        self._first = state.size(0).apply("Equal", [0])
        self._kept: list[Value] = []
        self._state_size = 0

    def conv(self, x: _Signal, weight: Tensor, bias: Tensor, *, dilation: int = 1) -> _Signal:
        channels, _, taps = weight.shape
        reach = (taps - 1) // 2 * dilation
        x = x.laid_out(CHANNELS_LAST if winograd.pays(weight) else CHANNELS_FIRST)
        rows = self._after_history(x, 2 * reach, zeros_before=reach, zeros_after=reach)
        if x.time == CHANNELS_LAST:
            return x.then(winograd.convolve(rows, weight, dilation) + bias, reach)
        y = rows.apply("Conv", weight, bias, kernel_shape=[taps], dilations=[dilation])
        return x.then(y.with_channels(channels), reach, convolved=True)

    def conv_transpose(self, x: _Signal, weight: Tensor, bias: Tensor, *, rate: int) -> _Signal:
        _, channels, taps = weight.shape
        history, crop = math.ceil(taps / rate) - 1, (taps - rate) // 2
        rows = self._after_history(x.laid_out(CHANNELS_FIRST), history, zeros_before=history)
        y = rows.apply("ConvTranspose", weight, bias, kernel_shape=[taps], strides=[rate]).with_channels(channels)
        start = self._choose(self._first, history * rate + crop, history * rate)
        y = y.between(start, self.end(drop=taps - rate, drop_at_last=crop))
        upsampled = _Signal(self, y, lag=x.lag * rate + crop, surplus=x.surplus * rate + (taps - rate) % 2)
        return upsampled.laid_out(CHANNELS_LAST if channels >= winograd.MIN_CHANNELS else CHANNELS_FIRST)

    def leaky_relu(self, x: _Signal, slope: float) -> _Signal:
        # ONNX Runtime fuses LeakyRelu into a convolution. Anywhere else its WASM build runs PRelu six times faster.
        return x.then(x.rows.apply("LeakyRelu", alpha=slope) if x.convolved else x.rows.apply("PRelu", slope))

    def tanh(self, x: _Signal) -> _Signal:
        return x.then(x.rows.apply("Tanh"))

    def delay(self, x: _Signal, count: int) -> Value:
        if not count:
            return x.rows
        return self._after_history(x, count).between([0], self.end(drop=count, drop_at_last=0), x.time)

    def end(self, drop: int, drop_at_last: int) -> Value:
        """The end of a slice that leaves out so many rows."""
        return self._choose(self._last, -drop_at_last or TO_THE_END, -drop or TO_THE_END)

    def next_state(self) -> Value:
        return self._kept[0].apply("Concat", *self._kept[1:], axis=0)

    def _after_history(self, x: _Signal, count: int, zeros_before: int = 0, zeros_after: int = 0) -> Value:
        """`x` after the `count` rows that came before it, with zeros beyond the two ends of the piece."""
        if not count:
            return x.rows
        channels = x.rows.channels
        shape = (1, channels, -1) if x.time == CHANNELS_FIRST else (1, -1, channels)

        def zeros(flag: Value, rows: int) -> Value:
            many = self._choose(flag, rows * channels, 0).apply("ConstantOfShape")
            return replace(many, dtype=x.rows.dtype)

        start, self._state_size = self._state_size, self._state_size + channels * count
        kept = self._state.between([start], [self._state_size])
        history = kept.apply("Concat", zeros(self._first, zeros_before), axis=0).reshape(*shape)
        joined = history.apply("Concat", x.rows, zeros(self._last, zeros_after).reshape(*shape), axis=x.time)
        self._kept.append(joined.between([-count], [TO_THE_END], x.time).reshape(-1))
        return joined.with_channels(channels)

    def _choose(self, flag: Value, if_set: int, otherwise: int) -> Value:
        return replace(flag.apply("Where", [if_set], [otherwise]), dtype=np.dtype(np.int64))
