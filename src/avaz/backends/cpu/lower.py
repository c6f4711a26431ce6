"""Picks a kernel for each node of a fused graph, and packs its weights in the order that the kernel reads them."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from avaz.backends.cpu import native
from avaz.backends.cpu.fuse import MIX_INPUTS, fuse, reachable
from avaz.backends.cpu.kernels import attention, direct, rows, toom_cook
from avaz.backends.cpu.memory import Floats, address, aligned, round_up, stride_for
from avaz.backends.cpu.target import LANES, TARGET
from avaz.backends.cpu.trace import Node

LEAST_TOOM_COOK_CHANNELS = 8  # below this its transforms cost what it saves
MOST_NARROW_CHANNELS = 8  # each takes a register for every vector of rows
TOOM_COOK_SWEEP = 512 * LANES  # tiles times channels: more for wide layers, whose weights don't fit in L1


@dataclass(eq=False)
class Step:
    """One kernel with its settings, or a source."""

    channels: int
    stride: int
    inputs: list["Step | None"] = field(default_factory=list)
    kernel: int = 0
    settings: list[int] = field(default_factory=list)
    make: Callable[..., Any] | None = None
    """For a source: its rows, from the feeds."""
    before: int = 0
    after: int = 0
    """The rows of its first input that it reads on each side."""
    group: int = 1
    """It takes that input in whole groups of this many rows."""
    rate: int = 1
    crop: int = 0
    extra: int = 0
    """It makes `rate` rows for each, less `crop` at the start, and `extra` more in all."""
    cost: int = 0
    """Roughly the multiplications for each row taken."""
    scratch: tuple[int, int] = (0, 0)
    """Floats for each thread: so many, and so many for each row of the longest source."""


class Lowering:
    """Owns the packed weights, which its steps point into. Graphs that share a weight share its packing."""

    def __init__(self) -> None:
        self._packed: dict[tuple[Any, ...], Any] = {}
        self._constants: list[Floats] = []

    def lower(self, outputs: Sequence[Node]) -> tuple[list[Step], list[Step]]:
        """All the steps in order, and the outputs'."""
        outputs = fuse(outputs)
        steps: list[Step] = []
        stored: dict[Node, Step] = {}
        rounded: dict[Step, Step] = {}

        def read(node: Node) -> Step:
            if node.slope != 1:
                raise NotImplementedError("only a residual can read a tensor that is stored activated")
            return stored[node]

        for node in reachable(outputs):
            if node.op == "leaky_relu":
                stored[node] = stored[node.inputs[0]]
                continue
            inputs, residual = [read(x) for x in node.inputs], stored[node.residual] if node.residual else None
            if node.args.get("integers"):
                if inputs[0] not in rounded:
                    steps.append(rounded.setdefault(inputs[0], self._to_integers(inputs[0])))
                stored[node] = self._integer_linear(node, rounded[inputs[0]], residual)
            elif node.op == "conv":
                stored[node] = self._conv(node, inputs[0], residual)
            else:
                stored[node] = getattr(self, "_activation" if node.op in rows.ACTIVATIONS else f"_{node.op}")(
                    node, *inputs
                )
            steps.append(stored[node])
        return steps, [read(node) for node in outputs]

    def _source(self, node: Node) -> Step:
        return Step(node.channels, stride_for(node.channels), make=node.args["make"])

    def _conv(self, node: Node, x: Step, residual: Step | None) -> Step:
        weight, dilation = node.args["weight"], node.args["dilation"]
        channels, _, taps = weight.shape
        # A last layer with fewer channels than its narrow input is padded to the same width.
        stride = x.stride if channels < x.stride < LANES and residual is None else stride_for(channels)
        step = Step(channels, stride, [x, residual], before=taps // 2 * dilation, after=taps // 2 * dilation)
        square = channels == x.channels >= LEAST_TOOM_COOK_CHANNELS and channels % LANES == 0
        if square and taps in toom_cook.PLANS and np.all(node.scale == 1):
            return self._toom_cook(node, step)
        return self._direct(node, step, weight, node.scale, node.bias, dilation)

    def _conv_transpose(self, node: Node, x: Step) -> Step:
        """As a plain convolution whose output row holds `rate` rows, one for each phase."""
        weight, rate, stride = node.args["weight"], node.args["rate"], stride_for(node.channels)
        length, taps = weight.shape[2], -(-weight.shape[2] // rate)
        padded = _padded(weight, x.channels, stride, taps * rate).reshape(x.channels, stride, taps, rate)
        phases = padded[:, :, ::-1].transpose(3, 1, 0, 2).reshape(rate * stride, x.channels, taps)
        crop, extra = divmod(length - rate, 2)
        step = Step(node.channels, stride, [x, None], before=taps - 1, rate=rate, crop=crop, extra=extra)
        return self._direct(node, step, phases, 1.0, np.tile(_padded(node.bias, stride), rate), 1)

    def _direct(self, node: Node, step: Step, weight: Floats, scale: Any, bias: Any, dilation: int) -> Step:
        (columns, depth, taps), width, x = weight.shape, step.stride * step.rate, step.inputs[0]
        assert x is not None
        step.cost = weight.size
        shared = {"bias": self._vector(bias, columns), "slopes": self._slopes(node), "taps": taps, "dilation": dilation}
        if width == x.stride == depth <= MOST_NARROW_CHANNELS and LANES % width == 0:
            lane, turn = np.arange(LANES) % width, np.arange(width)[:, None]
            square = _padded(weight * np.reshape(scale, (-1, 1, 1)), width, width, taps)
            shared["bias"] = self._keep(_padded(np.broadcast_to(bias, columns), width)[lane])
            weights = self._keep(square[lane ^ turn, lane].transpose(2, 0, 1))
            return _bind(step, direct.narrow_conv, (width,), weights=weights, **shared)

        vectors = 1 if width <= LANES else TARGET.block_vectors
        weights = self._once(weight, "floats", lambda: self._keep(_panels(weight, vectors)))
        step.scratch = (direct.ROWS * vectors * LANES, 0)
        sizes = {"depth": depth, "x_stride": x.stride, "width": width}
        scale = self._vector(scale, columns)
        return _bind(step, direct.wide_conv, (vectors, 0), weights=weights, scale=scale, **shared, **sizes)

    def _toom_cook(self, node: Node, step: Step) -> Step:
        weight, dilation = node.args["weight"], node.args["dilation"]
        channels, _, taps = weight.shape
        vectors = next(n for n in (TARGET.block_vectors, 2, 1) if channels % (n * LANES) == 0)
        transform, panel = toom_cook.weight_transform(taps), vectors * LANES
        by_tap = weight.reshape(-1, panel, channels, taps).transpose(3, 0, 2, 1).astype(np.float64, order="C")
        # One product for each row of a panel is small enough that BLAS keeps it on this thread.
        at_points = (transform @ by_tap.reshape(taps, -1, channels).transpose(1, 0, 2)).transpose(1, 0, 2)
        tile = toom_cook.PLANS[taps][0]
        sweep = round_up(TOOM_COOK_SWEEP // channels if channels > 32 else 1, toom_cook.block_rows(vectors))
        step.group, step.cost = tile * dilation, at_points.size // tile + 16 * channels
        step.scratch = (toom_cook.scratch_floats(taps, channels, sweep), 0)
        arrays = {
            "weights": self._keep(at_points),
            "bias": self._vector(node.bias, channels),
            "slopes": self._slopes(node),
        }
        return _bind(
            step, toom_cook.toom_cook_conv, (taps, vectors), channels=channels, dilation=dilation, sweep=sweep, **arrays
        )

    def _to_integers(self, x: Step) -> Step:
        words = -(-x.channels // 2)
        step = Step(words, round_up(round_up(x.channels, LANES) // 2 + 1, LANES), [x], cost=4 * x.channels)
        return _bind(
            step, rows.to_integers, (), channels=x.channels, x_stride=x.stride, words=words, stride=step.stride
        )

    def _integer_linear(self, node: Node, x: Step, residual: Step | None) -> Step:
        weight, vectors = node.args["weight"], TARGET.block_vectors

        def pack() -> tuple[int, Floats]:
            matrix = weight[:, :, 0]
            lengths = np.sqrt(np.einsum("oi,oi->o", matrix, matrix))
            units = np.maximum(lengths / rows.INTEGER_LENGTH, np.abs(matrix).max(1) / rows.INTEGER_PEAK) + 1e-30
            whole = np.zeros((len(matrix), 2 * x.channels), np.int16)
            whole[:, : matrix.shape[1]] = np.rint(matrix / units[:, None])
            return self._keep(_panels(whole.view(np.float32)[:, :, None], vectors)), units

        weights, units = self._once(weight, "integers", pack)
        step = Step(node.channels, stride_for(node.channels), [x, residual], cost=weight.size // 2)
        step.scratch = (direct.ROWS * vectors * LANES, 0)
        scale, bias = self._vector(units * node.scale, node.channels), self._vector(node.bias, node.channels)
        sizes = {"depth": x.channels, "x_stride": x.stride, "taps": 1, "dilation": 1, "width": step.stride}
        arrays = {"weights": weights, "scale": scale, "bias": bias, "slopes": self._slopes(node)}
        return _bind(step, direct.wide_conv, (vectors, 1), **arrays, **sizes)

    def _depthwise_conv(self, node: Node, x: Step) -> Step:
        weight, taps = node.args["weight"], node.args["weight"].shape[2]
        step = Step(x.channels, x.stride, [x], before=taps // 2, after=taps // 2, cost=weight.size)
        weights, bias = self._keep(_padded(weight[:, 0].T, taps, x.stride)), self._vector(node.bias, x.channels)
        return _bind(step, direct.depthwise_conv, (), weights=weights, bias=bias, stride=x.stride, taps=taps)

    def _activation(self, node: Node, x: Step, y: Step | None = None) -> Step:
        return _bind(_like(x, y or x), rows.activation, (node.op,), stride=x.stride)

    def _mix(self, node: Node, x: Step, *others: Step) -> Step:
        spare = MIX_INPUTS - 1 - len(others)
        numbers = self._keep(np.array([*node.args["weights"], *[0] * spare, node.slope]))
        return _bind(_like(x, *others, *[x] * spare), rows.mix, (), numbers=numbers, stride=x.stride)

    def _norm(self, node: Node, x: Step) -> Step:
        scale, bias = self._vector(node.scale, x.channels), self._vector(node.bias, x.channels)
        sizes = {"channels": x.channels, "stride": x.stride, "whole": node.args["whole"]}
        return _bind(_like(x), rows.norm, (), scale=scale, bias=bias, eps=self._vector(node.args["eps"], 1), **sizes)

    def _rope(self, node: Node, x: Step, table: Step) -> Step:
        sizes = {"heads": node.args["heads"], "half": table.channels // 2, "table_stride": table.stride}
        return _bind(_like(x, table), rows.rope, (), stride=x.stride, **sizes)

    def _attention(self, node: Node, q: Step, *others: Step) -> Step:
        heads, window, step = node.args["heads"], node.args["window"], _like(q, *others)
        size = q.channels // heads
        step.scratch, step.cost = attention.scratch_floats(size), 400 * q.channels
        window = self._keep(np.array([window.words_before, window.words_after, *window.falloff])) if window else 0
        sizes = {"heads": heads, "size": size, "stride": q.stride}
        return _bind(step, attention.attention, (attention.value_rows(size),), window=window, **sizes)

    def _slopes(self, node: Node) -> int:
        return self._keep(np.array([node.slope, 1 / node.residual.slope if node.residual else 1]))

    def _vector(self, values: Any, channels: int) -> int:
        return self._keep(np.broadcast_to(values, channels))

    def _keep(self, values: Any) -> int:
        self._constants.append(aligned(*values.shape))
        self._constants[-1][...] = values
        return address(self._constants[-1])

    def _once(self, weight: Floats, kind: str, pack: Callable[[], Any]) -> Any:
        key = (address(weight), weight.shape, kind)
        if key not in self._packed:
            self._packed[key] = pack(), weight  # while the weight lives, nothing else can have its address
        return self._packed[key][0]


def _like(x: Step, *others: Step) -> Step:
    return Step(x.channels, x.stride, [x, *others], cost=8 * x.channels)


def _padded(values: Any, *shape: int) -> Any:
    padded = np.zeros(shape, values.dtype)
    padded[tuple(map(slice, values.shape))] = values
    return padded


def _panels(weight: Floats, vectors: int) -> Floats:
    """`[out, in, tap]` to `[panel, tap, in, out]`."""
    (columns, depth, taps), panel = weight.shape, vectors * LANES
    if columns % panel:
        weight = _padded(weight, round_up(columns, panel), depth, taps)
    return weight.reshape(-1, panel, depth, taps).transpose(0, 3, 2, 1)


def _bind(step: Step, factory: native.Factory, constants: tuple[int | str, ...], **settings: int) -> Step:
    step.kernel = native.address_of(factory, *constants)
    step.settings = [settings[name] for name in _parameters(factory, constants)[-len(settings) :]]
    return step


@cache
def _parameters(factory: native.Factory, constants: tuple[int | str, ...]) -> list[str]:
    return list(inspect.signature(factory(*constants)).parameters)
