"""Linear layers, convolutions and upsampling in the one form that the kernels know."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Taps:
    """Row `r` of the result is the sum over `t` of `x[r + first + t * step] @ matrices[t]`."""

    matrices: Array
    first: int = 0
    step: int = 1

    @property
    def offsets(self) -> range:
        return range(self.first, self.first + len(self.matrices) * self.step, self.step)

    @property
    def reach(self) -> int:
        return max(-self.offsets[0], self.offsets[-1])


def of_linear(weight: Array) -> Taps:
    return Taps(weight.T[None])


def of_conv(weight: Array, dilation: int) -> Taps:
    return Taps(weight.transpose(2, 1, 0), -(weight.shape[-1] // 2) * dilation, dilation)


def of_transposed(weight: Array, rate: int) -> Taps:
    """Polyphase: one row of the result holds `rate` upsampled rows, side by side."""
    crop = (weight.shape[-1] - rate) // 2
    blocks = {}
    for tap in range(weight.shape[-1]):
        ahead, phase = divmod(tap - crop, rate)
        blocks[-ahead, 0, phase] = weight[:, :, tap]
    return _assemble(blocks, 1, rate)


def folded(taps: Taps, fold: int) -> Taps:
    """The same layer, with `fold` rows read and written as one: narrow stages then fill a tensor core."""
    if fold == 1:
        return taps
    blocks = {
        (*divmod(row + offset, fold), row): matrix
        for offset, matrix in zip(taps.offsets, taps.matrices, strict=True)
        for row in range(fold)
    }
    return _assemble(blocks, fold, fold)


def paired(first: Taps, second: Taps) -> Taps:
    """Two linear layers with their outputs interleaved."""
    return Taps(np.stack([first.matrices, second.matrices], axis=-1).reshape(*first.matrices.shape[:2], -1))


def padded(values: Array, *multiples: int) -> Array:
    """Zeros added to each of the last axes, up to a multiple."""
    multiples = (1,) * (values.ndim - len(multiples)) + multiples
    return np.pad(values, [(0, -size % multiple) for size, multiple in zip(values.shape, multiples, strict=True)])


def _assemble(blocks: Mapping[tuple[int, int, int], Array], inputs: int, outputs: int) -> Taps:
    """From matrices keyed by their row offset, and their place among the `inputs` and the `outputs`."""
    offsets = sorted({offset for offset, _, _ in blocks})
    first = offsets[0]
    step = math.gcd(*(offset - first for offset in offsets)) or 1
    height, width = next(iter(blocks.values())).shape
    matrices = np.zeros(((offsets[-1] - first) // step + 1, inputs, height, outputs, width), np.float32)
    for (offset, source, target), block in blocks.items():
        matrices[(offset - first) // step, source, :, target] = block
    return Taps(matrices.reshape(-1, inputs * height, outputs * width), first, step)
