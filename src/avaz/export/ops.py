"""The networks' operations as ONNX nodes. What depends on the weights alone is computed now, in NumPy."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from avaz.backends.plain import PlainOps
from avaz.export.graph import Graph, Value
from avaz.models.ops import Tensor, Window, rotary_frequencies

UNSEEN = -1e30  # the score of a key outside the window
TURN = 2 * math.pi
ROUND_TURN = 6.28125  # few enough bits that its multiples are exact in float32


class OnnxOps(PlainOps):
    """`Ops` on `[1, time, channels]`, for a graph whose self-attention runs along the time of `sequence`."""

    def __init__(self, sequence: Value) -> None:
        self._sequence = sequence
        self._graph: Graph = sequence.graph

    def embed(self, ids: Tensor, table: Tensor) -> Tensor:
        return self._graph.constant(table).apply("Gather", ids).with_channels(table.shape[1])

    def positions(self, x: Tensor) -> Tensor:
        count = self._sequence.size(1).apply("Squeeze")
        return self._graph.constant(np.array(0)).apply("Range", count, 1).cast(np.float32).unsqueeze(0)

    def repeat(self, row: Tensor, positions: Tensor) -> Tensor:
        return (positions.unsqueeze(2) * 0 + row).with_channels(len(row))

    def split(self, x: Tensor, parts: int) -> Sequence[Tensor]:
        if not isinstance(x, Value):
            return super().split(x, parts)
        names = self._graph.node("Split", [x], x.dtype, parts, axis=-1)
        return [replace(x, name=name, channels=x.channels // parts) for name in names]

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if not isinstance(x, Value):
            return super().linear(x, weight, bias)
        y = x.apply("MatMul", weight.T).with_channels(len(weight))
        return y if bias is None else y + bias

    def conv(self, x: Tensor, weight: Tensor, bias: Tensor, *, dilation: int = 1) -> Tensor:
        return _padded_conv(x.transpose(0, 2, 1), weight, bias, dilation).transpose(0, 2, 1)

    def depthwise_conv(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return self.conv(x, weight, bias)

    def layer_norm(self, x: Tensor, eps: float) -> Tensor:
        return x.apply("LayerNormalization", np.ones(x.channels), np.zeros(x.channels), axis=-1, epsilon=eps)

    def sequence_norm(self, x: Tensor, eps: float) -> Tensor:
        def mean(y: Value) -> Value:  # in two steps, as one long float32 sum drifts
            return y.apply("ReduceMean", axes=[2]).apply("ReduceMean", axes=[1])

        centred = x - mean(x)
        return centred / (mean(centred * centred) + eps).apply("Sqrt")

    def rope(self, x: Tensor, positions: Tensor, heads: int) -> Tensor:
        half = x.channels // heads // 2
        angles = positions.unsqueeze(2) * rotary_frequencies(half)
        turns = (angles * (1 / TURN) + 0.5).apply("Floor")  # a GPU's sine is accurate only from -π to π
        angles = angles - turns * ROUND_TURN - turns * (TURN - ROUND_TURN)
        cos, sin = angles.apply("Cos"), angles.apply("Sin")
        straight = cos.apply("Tile", [1, 1, 2 * heads]).cast(x.dtype)
        crossed = sin.apply("Neg").apply("Concat", sin, axis=-1).apply("Tile", [1, 1, heads]).cast(x.dtype)
        first, second = self.split(x.reshape(0, 0, heads, -1), 2)
        return x * straight + second.apply("Concat", first, axis=-1).reshape(0, 0, -1) * crossed

    def attention(self, q: Tensor, k: Tensor, v: Tensor, heads: int, window: Window | None = None) -> Tensor:
        q, k, v = (x.reshape(0, 0, heads, -1) for x in (q * (q.channels // heads) ** -0.5, k, v))
        scores = q.transpose(0, 2, 1, 3).apply("MatMul", k.transpose(0, 2, 3, 1))
        if window is not None:
            scores = scores + _window_scores(window)
        attended = scores.apply("Softmax", axis=-1).apply("MatMul", v.transpose(0, 2, 1, 3))
        return attended.transpose(0, 2, 1, 3).reshape(0, 0, -1)

    def leaky_relu(self, x: Tensor, slope: float) -> Tensor:
        return x.apply("LeakyRelu", alpha=slope)

    def silu(self, x: Tensor) -> Tensor:
        return x * x.apply("Sigmoid") if isinstance(x, Value) else super().silu(x)

    def gelu(self, x: Tensor) -> Tensor:
        return x * ((x / math.sqrt(2)).apply("Erf") + 1) * 0.5

    def tanh(self, x: Tensor) -> Tensor:
        return x.apply("Tanh")

    def exp(self, x: Tensor) -> Tensor:
        return x.apply("Exp") if isinstance(x, Value) else super().exp(x)

    def clip(self, x: Tensor, low: float | None, high: float | None) -> Tensor:
        limit = float(np.finfo(x.dtype).max)
        return x.apply("Clip", -limit if low is None else float(low), limit if high is None else float(high))


class ChannelsFirstOps(OnnxOps):
    """For a network of convolutions alone, on `[1, channels, time]` as ONNX has them."""

    def conv(self, x: Tensor, weight: Tensor, bias: Tensor, *, dilation: int = 1) -> Tensor:
        return _padded_conv(x, weight, bias, dilation)

    def conv_transpose(self, x: Tensor, weight: Tensor, bias: Tensor, *, rate: int) -> Tensor:
        _, channels, taps = weight.shape
        pads = [(taps - rate) // 2] * 2
        return x.apply("ConvTranspose", weight, bias, kernel_shape=[taps], strides=[rate], pads=pads).with_channels(
            channels
        )


def _padded_conv(x: Value, weight: Tensor, bias: Tensor, dilation: int) -> Value:
    channels, inputs, taps = weight.shape
    shape = {"kernel_shape": [taps], "dilations": [dilation], "pads": [(taps - 1) // 2 * dilation] * 2}
    return x.apply("Conv", weight, bias, group=x.channels // inputs, **shape).with_channels(channels)


def _window_scores(window: Window) -> Value:
    """What each head adds to the score of each query and key, `[1, heads, queries, keys]`."""

    def apart(keys: Value, queries: Value) -> Value:
        return keys.cast(np.float32).unsqueeze(1, 2) - queries.cast(np.float32).unsqueeze(1, 3)

    distance = apart(window.keys.position, window.queries.position)
    words = apart(window.keys.word, window.queries.word)
    outside = (words - words.apply("Clip", float(-window.words_before), float(window.words_after))).apply("Abs")
    falloff: NDArray[np.float32] = window.falloff[:, None, None]
    return outside * UNSEEN - distance * distance * falloff
