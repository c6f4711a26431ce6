"""The steps of a traced network. Arithmetic on a step folds into it where its kernel allows, so most of it is free."""

import itertools
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from avaz.backends.torch.fused.taps import Array, Taps, folded, padded, paired
from avaz.models.ops import Window

NARROWEST = 16  # channels that a tensor core takes at once
BLOCK_WIDTHS = (16, 32)  # wider stages have too few rows to fill a card with whole residual blocks
BLOCK_VALUES = 8192  # what one program of the block kernel keeps in registers
MAX_ADDENDS = 2

_serials = itertools.count()


@dataclass(frozen=True)
class Rows:
    """How a step's rows lie: `rate` for each row of a layout, and `extra` more at the end of each piece."""

    layout: str
    rate: int = 1
    extra: int = 0

    def fold(self, width: int) -> int:
        """How many rows of this width to treat as one."""
        return math.gcd(max(NARROWEST // width, 1), self.rate, self.extra)


@dataclass(eq=False)
class Step:
    """`[rows, width]`, or `[rows]` if the width is 0. A bare `Step` is an input."""

    rows: Rows
    width: int
    serial: int = field(init=False, default_factory=_serials.__next__)
    read: bool = field(init=False, default=False)
    """Another step reads it, so folding more into it would compute it twice."""

    __array_ufunc__ = None  # NumPy leaves `array * step` to the step

    def __post_init__(self) -> None:
        for source in self.sources():
            source.read = True

    def sources(self) -> Iterator["Step"]:
        return _steps_in([getattr(self, each.name) for each in fields(self)])

    def __mul__(self, other: Any) -> "Step":
        if isinstance(other, Step) or not self.width:
            return self.call(operator.mul, other)
        return Adjusted(self.rows, self.width, self, Adjustment(scale=other))

    def __add__(self, other: Any) -> "Step":
        if not self.width:
            return self.call(operator.add, other)
        if not isinstance(other, Step):
            return Adjusted(self.rows, self.width, self, Adjustment(shift=other))
        if block := _as_block(self, other):
            return block
        for product, addend in ((self, other), (other, self)):
            if isinstance(product, Product) and not product.read and len(product.addends) < MAX_ADDENDS:
                return replace(product, addends=(*product.addends, _with_share(addend)))
        return self.call(operator.add, other)

    def __sub__(self, other: float) -> "Step":
        return self + -other

    def __getitem__(self, index: Any) -> "Step":
        """Only for taking one channel."""
        return Call(self.rows, 0, operator.getitem, (self, index))

    def call(self, function: Callable[..., Any], *others: Any) -> "Step":
        return Call(self.rows, self.width, function, (self, *others))


@dataclass(eq=False)
class Call(Step):
    """Left to PyTorch. Arrays among the arguments are put on the device."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Adjustment:
    """What is done to rows, in this order, on their way into another step. A slope never comes with the others."""

    norm_eps: float | None = None
    scale: Array | float = 1.0
    shift: Array | float = 0.0
    slope: float = 1.0

    @property
    def is_affine(self) -> bool:
        return bool(np.any(self.scale != 1) or np.any(self.shift != 0))


@dataclass(eq=False)
class Adjusted(Step):
    source: Step
    adjustment: Adjustment

    def __mul__(self, other: Any) -> Step:
        own = self.adjustment
        if isinstance(other, Step) or own.slope != 1:
            return super().__mul__(other)
        return replace(self, adjustment=replace(own, scale=own.scale * other, shift=own.shift * other))

    def __add__(self, other: Any) -> Step:
        if isinstance(other, Step) or self.adjustment.slope != 1:
            return super().__add__(other)
        return replace(self, adjustment=replace(self.adjustment, shift=self.adjustment.shift + other))


@dataclass(eq=False, kw_only=True)
class Product(Step):
    """A step on tensor cores. Its result is multiplied by `gate`, and the addends, each times its share, are added."""

    source: Step
    part: str
    """Which part of the network it belongs to. Each part has its own precision."""
    gate: Array | float = 1.0
    addends: tuple[tuple[Step, float], ...] = ()

    @property
    def is_bare(self) -> bool:
        return not self.addends and not np.any(self.gate != 1)

    def __mul__(self, other: Any) -> Step:
        if isinstance(other, Step) or self.read or (self.addends and np.ndim(other)):
            return super().__mul__(other)
        addends = tuple((addend, share * other) for addend, share in self.addends)
        return replace(self, gate=self.gate * other, addends=addends)


@dataclass(eq=False, kw_only=True)
class Layer(Product):
    adjustment: Adjustment
    taps: Taps
    bias: Array
    activation: str = ""
    partner: "tuple[Taps, Array] | None" = None
    """A second linear layer on the same rows, by which this one is multiplied."""

    def __mul__(self, other: Any) -> Step:
        if (
            isinstance(other, Layer)
            and (self.activation, other.activation) == ("silu", "")
            and (self.source, self.adjustment) == (other.source, other.adjustment)
            and all(each.is_bare and not each.partner and not each.taps.reach for each in (self, other))
        ):
            # Padded, so that the next layer's loads are aligned.
            return replace(self, width=self.width + -self.width % NARROWEST, partner=(other.taps, other.bias))
        return super().__mul__(other)

    @property
    def fold(self) -> int:
        return 1 if self.partner or self.adjustment.norm_eps is not None else self.source.rows.fold(self.source.width)

    @cached_property
    def prepared(self) -> tuple[Taps, Array]:
        """The taps and bias that its kernel gets, with all of the adjustment that they can hold."""
        taps, bias, before = self.taps, self.bias, self.adjustment
        if self.partner:
            taps, bias = paired(taps, self.partner[0]), np.stack([bias, self.partner[1]], axis=-1).ravel()
            bias = padded(bias, 2 * self.width)
        if before.norm_eps is not None or before.is_affine:
            (matrix,) = taps.matrices
            scale, shift = (np.resize(np.float32(each), (len(matrix), 1)) for each in (before.scale, before.shift))
            bias = bias + padded((matrix * shift).sum(0), len(bias))
            matrix = matrix * scale
            if before.norm_eps is not None:  # columns that sum to zero take a row's mean away
                matrix = matrix - matrix.mean(0, dtype=np.float64).astype(np.float32)
            taps = Taps(matrix[None])
        return folded(taps, self.fold), np.tile(bias, self.fold)


@dataclass(eq=False, kw_only=True)
class Block(Product):
    """A whole residual block: for each pair of convolutions, `x + second(leaky(first(leaky(x))))`."""

    convs: tuple[tuple[Taps, Array], ...]
    """Folded, with their biases."""
    slope: float

    @property
    def fold(self) -> int:
        return self.rows.fold(self.width)

    @property
    def tile_rows(self) -> int:
        return BLOCK_VALUES // (self.fold * self.width)

    @property
    def reach(self) -> int:
        return sum(taps.reach for taps, _ in self.convs)


@dataclass(eq=False)
class Depthwise(Step):
    source: Step
    weight: Array
    bias: Array


@dataclass(eq=False)
class SequenceNorm(Step):
    source: Step
    eps: float


@dataclass(frozen=True)
class Rotated:
    """Queries or keys, which the attention kernel turns as it loads them."""

    source: Step
    cos: Step
    sin: Step


@dataclass(eq=False)
class Attention(Step):
    q: Rotated
    k: Rotated
    v: Step
    heads: int
    window: Window | None
    part: str


def in_order(*results: Step) -> list[Step]:
    """The steps that these results need, each after its sources."""
    needed, waiting = set(results), list(results)
    while waiting:
        sources = set(waiting.pop().sources()) - needed
        needed |= sources
        waiting += sources
    return sorted(needed, key=lambda step: step.serial)


def _steps_in(value: Any) -> Iterator[Step]:
    if isinstance(value, Step):
        yield value
    elif isinstance(value, Rotated):
        yield from (value.source, value.cos, value.sin)
    elif isinstance(value, Window):
        yield from (value.queries.position, value.queries.word, value.keys.position, value.keys.word)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _steps_in(each)


def _with_share(step: Step) -> tuple[Step, float]:
    if isinstance(step, Adjusted):
        own = step.adjustment
        if own.norm_eps is None and own.slope == 1 and not np.ndim(own.scale) and not np.any(own.shift):
            return step.source, float(own.scale)
    return step, 1.0


def _as_block(x: Step, second: Step) -> Block | None:
    """`x + second` as a residual block, or as more of the one that made `x`."""
    if not isinstance(second, Layer) or not isinstance(first := second.source, Layer) or first.source is not x:
        return None
    slope, fold = first.adjustment.slope, x.rows.fold(x.width)
    if fold * x.width not in BLOCK_WIDTHS or not all(
        (layer.rows, layer.width, layer.activation, layer.is_bare) == (x.rows, x.width, "", True)
        and layer.adjustment.slope == slope != 1
        for layer in (first, second)
    ):
        return None
    pair = (first.prepared, second.prepared)
    choices = [Block(x.rows, x.width, source=x, part=second.part, convs=pair, slope=slope)]
    if isinstance(x, Block) and x.is_bare and x.slope == slope:
        choices.insert(0, replace(x, convs=x.convs + pair))
    # A tile's edges are computed twice. Past this, they would be most of it.
    return next((block for block in choices if 4 * block.reach <= block.tile_rows), None)
