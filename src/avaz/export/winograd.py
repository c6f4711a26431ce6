"""Convolution with a third to a half of the multiplications (Winograd's minimal filtering), as matrix products.

ONNX Runtime's WASM build is bound by arithmetic, so on wide layers the saving outweighs the transforms.
"""

import numpy as np
from numpy.typing import NDArray

from avaz.export.graph import Value

MIN_CHANNELS = 32
# Points near 1, with their reciprocals, round least. One more lies at infinity.
POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 4 / 3, -4 / 3, 3 / 4, -3 / 4)
TILE_ROWS = {3: 8, 5: 8, 7: 12, 9: 12}  # how many rows a tile reads, by the kernel's taps

Matrix = NDArray[np.floating]


def pays(weight: NDArray[np.float32]) -> bool:
    channels, inputs, taps = weight.shape
    return bool(channels == inputs >= MIN_CHANNELS and taps in TILE_ROWS)


def convolve(rows: Value, weight: NDArray[np.float32], dilation: int) -> Value:
    """`[1, time, channels]`, without padding or bias."""
    graph, (channels, _, taps) = rows.graph, weight.shape
    size = TILE_ROWS[taps]
    outputs = size - taps + 1
    of_rows, of_taps, to_outputs = (graph.constant(each.astype(np.float32)) for each in _transforms(size, taps))
    # The runtime folds this when it loads the graph, which keeps the file small.
    kernels = of_taps.apply("MatMul", weight.transpose(2, 1, 0).reshape(taps, -1)).reshape(size, channels, channels)

    # A block is `dilation` interleaved tiles. The last block may run past the end, where any rows will do.
    length = rows.size(1)
    count, block = length - (taps - 1) * dilation, outputs * dilation
    starts = graph.constant(np.array(0)).apply("Range", count.apply("Squeeze"), block)
    reads = starts.reshape(1, -1, 1) + np.arange(size * dilation).reshape(size, 1, dilation)
    tiles = rows.apply("Gather", reads.apply("Min", length - 1), axis=1).reshape(size, -1)

    products = of_rows.apply("MatMul", tiles).reshape(size, -1, channels).apply("MatMul", kernels)
    made = to_outputs.apply("MatMul", products.reshape(size, -1)).reshape(outputs, -1, dilation * channels)
    return made.transpose(1, 0, 2).reshape(1, -1, channels).between([0], count, axis=1).with_channels(channels)


def _transforms(size: int, taps: int) -> tuple[Matrix, Matrix, Matrix]:
    """Toom-Cook's product of polynomials, transposed: what takes rows and taps to points, and points to outputs."""

    def values_at_points(terms: int) -> Matrix:
        return np.vstack([np.vander(POINTS[: size - 1], terms, increasing=True), np.eye(terms)[-1]])

    return np.linalg.inv(values_at_points(size)).T, values_at_points(taps), values_at_points(size - taps + 1).T
