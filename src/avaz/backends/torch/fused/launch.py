"""Turns traced steps into kernel launches."""

# mypy: disable-error-code="import-untyped"

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import singledispatchmethod
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from triton import cdiv, next_power_of_2

from avaz.backends.torch.device import Device
from avaz.backends.torch.fused import kernels, steps
from avaz.backends.torch.fused.steps import NARROWEST, Rows, Step
from avaz.backends.torch.fused.taps import Array, padded
from avaz.backends.torch.fused.trace import TEXT
from avaz.backends.torch.runner import MAX_PIECES

# Tiles depend on the layer and never on the batch, because another tile could round differently.
# They are small, so that a single sentence still spreads over the whole card.
TILE_ROWS = 32
TILE_COLUMNS = 64
TILE_DEPTH = 32
TILE_KEYS = 64
FAST_RATE = 32  # with this many rows for each frame there are enough for taller tiles
CHANNELWISE_VALUES = 2048
BLOCKS_PER_MULTIPROCESSOR = 2


@dataclass(frozen=True)
class Layout:
    """Where the pieces lie among `capacity` rows. The last `gap` rows of each are not its own."""

    capacity: int
    owner: Tensor
    starts: Tensor
    gap: int = 0


@dataclass(frozen=True)
class Precision:
    """What products are made of. Their sums, and everything between layers, are always float32."""

    usual: str = "bf16x3"
    """`bf16x3` keeps 16 bits and float32's range, in three products on tensor cores. `ieee` is float32."""
    half: frozenset[str] = frozenset()
    """The parts that take float16."""

    def of(self, part: str) -> str:
        if part == TEXT:  # it decides how long words are
            return "ieee"
        return "half" if part in self.half else self.usual


class Constants:
    """Weights on the device, each uploaded when it is first used."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._tensors: dict[Hashable, Tensor] = {}

    def get(self, key: Hashable, make: Callable[[], NDArray[Any] | Tensor]) -> Tensor:
        if key not in self._tensors:
            made = make()
            tensor = made if isinstance(made, Tensor) else torch.from_numpy(np.array(made, order="C"))
            self._tensors[key] = tensor.to(self.device.place)
        return self._tensors[key]


class Pass:
    """One run through some steps."""

    def __init__(self, constants: Constants, precision: Precision, layouts: Mapping[str, Layout]) -> None:
        self._constants, self._precision, self._layouts = constants, precision.of, layouts
        self._values: dict[Step, Tensor] = {}

    def run(self, results: Sequence[Step], inputs: Mapping[Step, Tensor]) -> list[Tensor]:
        order = [step for step in steps.in_order(*results) if step not in inputs]
        last_reader = {source: step for step in order for source in step.sources() if source not in results}
        self._values = dict(inputs)
        for step in order:
            self._values[step] = self._launch(step)
            for source in set(step.sources()):
                if last_reader.get(source) is step:
                    del self._values[source]
        return [self._values[step] for step in results]

    @singledispatchmethod
    def _launch(self, step: Step) -> Tensor:
        raise KeyError("an input of the network was not given")

    @_launch.register
    def _call(self, step: steps.Call) -> Tensor:
        result: Tensor = step.function(*map(self._argument, step.arguments))
        return result

    @_launch.register
    def _layer(self, step: steps.Layer) -> Tensor:
        x, out, fold, before = self._dense(step.source), self._empty(step), step.fold, step.adjustment
        precision, rows = self._precision(step.part), len(x) // fold
        width, out_width = step.source.width * fold, out.numel() // rows
        computed = out_width * (2 if step.partner else 1)
        columns, depth = _span(min(computed, TILE_COLUMNS)), _span(min(width, TILE_DEPTH))
        tile_rows = TILE_ROWS * (2 if step.source.rows.rate >= FAST_RATE else 1) * (2 if columns == NARROWEST else 1)

        (taps, bias), constant = step.prepared, self._constants.get
        weight = constant((taps, precision), lambda: _operand(padded(taps.matrices, depth, columns), precision))
        owner, *bounds = self._bounds(step.source.rows, fold)
        kernels.layer[cdiv(rows, tile_rows), cdiv(computed, columns)](
            x, out, weight, self._row(step, "bias", bias, computed, columns),
            self._row(step, "gate", step.gate, out_width, columns), *self._addends(step),
            owner if step.taps.reach else None, *bounds, len(taps.matrices), taps.first, taps.step,
            width, out_width, weight.shape[-1], weight.stride(1), before.norm_eps or 0.0, before.slope,
            NORM_SPAN=0 if before.norm_eps is None else _span(width),
            ACTIVATION="swiglu" if step.partner else step.activation, PRECISION=precision,
            ROWS=tile_rows, COLUMNS=columns, DEPTH=depth, num_warps=4, num_stages=3,
        )  # fmt: skip
        return out

    @_launch.register
    def _block(self, step: steps.Block) -> Tensor:
        x, out, precision = self._dense(step.source), self._empty(step), self._precision(step.part)
        width, convs = step.width * step.fold, [taps for taps, _ in step.convs]

        def plan() -> NDArray[np.int32]:
            firsts = accumulate((len(taps.matrices) for taps in convs), initial=0)
            return np.array([(i, t.first, t.step, len(t.matrices)) for i, t in zip(firsts, convs, strict=False)], "i4")

        constant = self._constants.get
        weights = constant((step, precision), lambda: _operand(np.concatenate([t.matrices for t in convs]), precision))
        biases = constant((step, "bias"), lambda: np.stack([bias for _, bias in step.convs]))
        pitch = weights.stride(1)
        tiles = cdiv(len(x) // step.fold, step.tile_rows - 2 * step.reach)
        programs = min(tiles, BLOCKS_PER_MULTIPROCESSOR * self._constants.device.multiprocessors)
        kernels.residual_block[programs,](
            x, out, weights.new_empty(programs, 2, step.tile_rows, pitch), weights, biases,
            constant((step, "plan"), plan), self._row(step, "gate", step.gate, width, width), *self._addends(step),
            *self._bounds(step.rows, step.fold), len(convs), step.reach, step.slope,
            PRECISION=precision, ROWS=step.tile_rows, WIDTH=width, PITCH=pitch, num_warps=8, num_stages=2,
        )  # fmt: skip
        return out

    @_launch.register
    def _attention(self, step: steps.Attention) -> Tensor:
        out, window, values = self._empty(step), step.window, self._values
        queries, keys = self._layouts[step.rows.layout], self._layouts[step.v.rows.layout]
        half = step.width // step.heads // 2
        q, k = ((values[x.source], values[x.source].stride(0), values[x.cos], values[x.sin]) for x in (step.q, step.k))
        nearness: tuple[Any, ...] = (None,) * 5 + (0, 0)
        if window:
            places = (window.queries.position, window.queries.word, window.keys.position, window.keys.word)
            nearness = (*map(self._argument, (*places, window.falloff)), window.words_before, window.words_after)
        kernels.attention[cdiv(len(out), TILE_ROWS), step.heads](
            *q, *k, values[step.v], values[step.v].stride(0), out, queries.owner, queries.starts, keys.starts,
            1 / math.sqrt(2 * half), *nearness, HALF=half, SPAN=_span(half), PRECISION=self._precision(step.part),
            ROWS=TILE_ROWS, KEYS=TILE_KEYS * NARROWEST // min(_span(half), 2 * NARROWEST), num_warps=4, num_stages=2,
        )  # fmt: skip
        return out

    @_launch.register
    def _adjusted(self, step: steps.Adjusted) -> Tensor:
        own = step.adjustment
        scale = np.resize(np.float32(own.scale), (1, step.width))
        return self._channelwise(step, scale, own.shift, own.norm_eps, own.slope)

    @_launch.register
    def _depthwise(self, step: steps.Depthwise) -> Tensor:
        return self._channelwise(step, step.weight, step.bias, None, 1.0)

    @_launch.register
    def _sequence_norm(self, step: steps.SequenceNorm) -> Tensor:
        x, out, starts = self._dense(step.source), self._empty(step), self._layouts[step.rows.layout].starts
        kernels.sequence_norm[MAX_PIECES,](x, out, starts, step.width, step.eps, SIZE=8192, num_warps=16)
        return out

    def _channelwise(
        self,
        step: steps.Adjusted | steps.Depthwise,
        weight: Array,
        bias: Array | float,
        eps: float | None,
        slope: float,
    ) -> Tensor:
        x, out, span = self._dense(step.source), self._empty(step), _span(step.width)
        rows = max(CHANNELWISE_VALUES // span, 1)
        kernels.channelwise[cdiv(len(x), rows),](
            x, out, self._constants.get((step, "weight"), lambda: padded(weight, span)),
            self._row(step, "bias", bias, step.width, span), *self._bounds(step.rows, 1), step.width, eps or 0.0, slope,
            TAPS=len(weight), NORM=eps is not None, ROWS=rows, SPAN=span,
        )  # fmt: skip
        return out

    def _argument(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return self._constants.get(id(value), lambda: value)  # its step keeps the array, and so its id
        return self._values[value] if isinstance(value, Step) else value

    def _dense(self, step: Step) -> Tensor:
        return self._values[step].contiguous()

    def _empty(self, step: Step) -> Tensor:
        rows = self._layouts[step.rows.layout].capacity * step.rows.rate
        return torch.empty(rows, step.width, dtype=torch.float32, device=self._constants.device.place)

    def _row(self, step: Step, name: str, values: Array | float, width: int, multiple: int) -> Tensor:
        """A number, or one for each channel, repeated across `width`."""
        return self._constants.get((step, name), lambda: padded(np.resize(np.float32(values), width), multiple))

    def _bounds(self, rows: Rows, fold: int) -> tuple[Tensor, Tensor, int, int]:
        layout = self._layouts[rows.layout]
        return layout.owner, layout.starts, rows.rate // fold, (rows.extra - layout.gap * rows.rate) // fold

    def _addends(self, step: steps.Product) -> list[Tensor | float | None]:
        given = [each for addend, share in step.addends for each in (self._dense(addend), share)]
        return [*given, *(None, 0.0) * (steps.MAX_ADDENDS - len(step.addends))]


def _span(size: int) -> int:
    return int(max(next_power_of_2(size), NARROWEST))


def _operand(matrices: Array, precision: str) -> Tensor:
    """`[taps, in, out]` to `[taps, in, parts, out]`, in the numbers that the kernels multiply."""
    whole = torch.from_numpy(np.ascontiguousarray(matrices))
    if precision == "bf16x3":
        return torch.stack([whole.bfloat16(), (whole - whole.bfloat16()).bfloat16()], dim=2)
    return whole.to(torch.float16 if precision == "half" else torch.float32).unsqueeze(2)
