"""Records a network as a graph. Whatever depends only on the weights is computed on the spot."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from avaz.backends.plain import PlainOps, rotary_table
from avaz.models.ops import Tensor, Window

Feeds = Mapping[str, Any]
_serial = count()


@dataclass(eq=False)
class Node:
    op: str
    inputs: list["Node"]
    channels: int
    args: dict[str, Any] = field(default_factory=dict)
    feed: str = ""
    """The input that it is as long as, or that it was upsampled from."""
    order: int = field(default_factory=lambda: next(_serial))

    # What `fuse` folds in. The node's value is leaky_relu(op(inputs) * scale + bias + residual, slope).
    scale: Any = 1.0
    bias: Any = 0.0
    residual: "Node | None" = None
    slope: float = 1.0

    __array_ufunc__ = None  # so that `array * node` comes here

    def then(self, op: str, *others: "Node", channels: int | None = None, **args: Any) -> "Node":
        return Node(op, [self, *others], channels or self.channels, args, self.feed)

    def derive(self, function: Callable[[Any], Any], channels: int) -> "Node":
        """A source that NumPy makes from this one before each run."""
        make = self.args["make"]
        return Node("source", [], channels, {"make": lambda feeds: function(make(feeds))}, self.feed)

    def __add__(self, other: Any) -> "Node":
        return self.then("add", other) if isinstance(other, Node) else self.then("shift", by=other)

    def __mul__(self, other: Any) -> "Node":
        if isinstance(other, Node):
            return self.then("multiply", other)
        if self.op == "source":
            return self.derive(lambda values: values * np.float32(other), self.channels)
        return self.then("scale", by=other)

    __radd__, __rmul__ = __add__, __mul__


def source(name: str, channels: int = 1) -> Node:
    return Node("source", [], channels, {"make": lambda feeds: feeds[name]}, name)


class Tracer(PlainOps):
    def __init__(self) -> None:
        self._shared: dict[tuple[Any, ...], Node] = {}

    def _once(self, key: tuple[Any, ...], node: Node) -> Node:
        return self._shared.setdefault(key, node)

    def embed(self, ids: Tensor, table: Tensor) -> Tensor:
        return ids.derive(lambda values: table[values], table.shape[1])

    def positions(self, x: Tensor) -> Tensor:
        return self._once(("positions", x.feed), source(x.feed).derive(super().positions, 1))

    def repeat(self, row: Tensor, positions: Tensor) -> Tensor:
        return positions.derive(lambda values: PlainOps().repeat(row, values), len(row))

    def split(self, x: Tensor, parts: int) -> Sequence[Tensor]:
        if not isinstance(x, Node):
            return super().split(x, parts)
        if x.op != "conv" or np.ndim(x.bias):
            raise NotImplementedError("only a linear layer without a bias can be split")
        return [self.conv(x.inputs[0], weight, None) for weight in np.split(x.args["weight"], parts)]

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return self.conv(x, weight[:, :, None], bias) if isinstance(x, Node) else super().linear(x, weight, bias)

    def conv(self, x: Tensor, weight: Tensor, bias: Tensor, *, dilation: int = 1) -> Tensor:
        return _with_bias(x.then("conv", channels=len(weight), weight=weight, dilation=dilation), bias)

    def depthwise_conv(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return _with_bias(x.then("depthwise_conv", weight=weight), bias)

    def conv_transpose(self, x: Tensor, weight: Tensor, bias: Tensor, *, rate: int) -> Tensor:
        return _with_bias(x.then("conv_transpose", channels=weight.shape[1], weight=weight, rate=rate), bias)

    def layer_norm(self, x: Tensor, eps: float) -> Tensor:
        return x.then("norm", eps=eps, whole=False)

    def sequence_norm(self, x: Tensor, eps: float) -> Tensor:
        return x.then("norm", eps=eps, whole=True)

    def rope(self, x: Tensor, positions: Tensor, heads: int) -> Tensor:
        half = x.channels // heads // 2
        table = positions.derive(lambda values: rotary_table(values, half), 2 * half)
        return x.then("rope", self._once(("rope", positions, half), table), heads=heads)

    def attention(self, q: Tensor, k: Tensor, v: Tensor, heads: int, window: Window | None = None) -> Tensor:
        places = [q, k] if window is None else [_pair(at.position, at.word) for at in (window.queries, window.keys)]
        return q.then("attention", *places, k, v, heads=heads, window=window)

    def leaky_relu(self, x: Tensor, slope: float) -> Tensor:
        return self._once(("leaky_relu", x, slope), x.then("leaky_relu", slope=slope))

    def silu(self, x: Tensor) -> Tensor:
        return x.then("silu") if isinstance(x, Node) else super().silu(x)

    def gelu(self, x: Tensor) -> Tensor:
        return x.then("gelu")

    def tanh(self, x: Tensor) -> Tensor:
        return x.then("tanh")


def _with_bias(node: Node, bias: Tensor | None) -> Node:
    node.bias = 0.0 if bias is None else bias
    return node


def _pair(first: Node, second: Node) -> Node:
    def make(feeds: Feeds) -> Any:
        return np.stack([first.args["make"](feeds), second.args["make"](feeds)], axis=1)

    return Node("source", [], 2, {"make": make}, first.feed)
