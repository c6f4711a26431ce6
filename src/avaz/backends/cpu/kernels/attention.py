"""Attention, with queries along the lanes: keys and values are read where they lie, and softmax never crosses lanes."""

from collections.abc import Callable

from avaz.backends.cpu.kernels import OVERRUN_ROWS
from avaz.backends.cpu.kernels.blocks import block_product, share
from avaz.backends.cpu.simd import (
    Int,
    Vector,
    broadcast,
    emitted,
    exp,
    least,
    load,
    maximum,
    pointer,
    select,
    splat,
    sqrt,
    store,
    store_first,
    transposed,
)
from avaz.backends.cpu.target import LANES, TARGET

ROWS, VECTORS = TARGET.block_rows, TARGET.block_vectors
QUERIES = VECTORS * LANES
UNSEEN = -1e30
PLACE_STRIDE = 2  # a position and a word


def scratch_floats(head_size: int) -> tuple[int, int]:
    """A fixed amount, and so much for each key."""
    return QUERIES * (head_size + 4 * OVERRUN_ROWS), QUERIES


def value_rows(head_size: int) -> int:
    """The block height that wastes least on a head's channels."""
    return min(range(ROWS, ROWS * 2 // 3, -1), key=lambda rows: -(-head_size // rows) * rows)


@emitted()
def _transpose(out: Int, out_stride: Int, x: Int, x_stride: Int) -> None:
    x, out = pointer(x), pointer(out)
    for row, vector in enumerate(transposed([load(x + row * x_stride) for row in range(LANES)])):
        store(out + row * out_stride, vector)


@emitted("vector")
def _within_window(score: Vector, query: Int, key: Int, window: Int, head: Int) -> Vector:
    """`window` holds the words seen before and after, then each head's falloff."""
    distance, words = broadcast(key) - load(query), broadcast(key + 1) - load(query + QUERIES)
    score = score - distance * distance * broadcast(window + 2 + head)
    unseen = score.new(score.like(UNSEEN))
    return select(words > broadcast(window + 1), unseen, select(0.0 - words > broadcast(window), unseen, score))


def attention(height: int) -> Callable[..., int]:
    """`height` is from `value_rows`. Without a `window`, the places are not read."""
    score_product, value_product = block_product(ROWS, VECTORS), block_product(height, VECTORS)

    def kernel(
        part: int, parts: int, scratch: int, rows: int, keys: int, out: int,
        q: int, query_places: int, key_places: int, k: int, v: int, window: int, heads: int, size: int, stride: int,
    ) -> int:  # fmt: skip
        places, square = scratch, scratch + OVERRUN_ROWS * QUERIES
        channels = square + OVERRUN_ROWS * QUERIES  # a head's queries, and later its results: [channel, query]
        scores = channels + (size + OVERRUN_ROWS) * QUERIES  # [key, query]
        softness = sqrt(splat(1 / size))
        tasks = (rows + QUERIES - 1) // QUERIES * heads
        for task in range(share(tasks, 1, part, parts), share(tasks, 1, part + 1, parts)):
            top, head = task // heads * QUERIES, task % heads
            column = head * size
            for lane in range(0, QUERIES, LANES):
                for c in range(0, size, LANES):
                    _transpose(channels + c * QUERIES + lane, QUERIES, q + (top + lane) * stride + column + c, stride)
            for key in range(0, keys, ROWS):
                score_product(scores + key * QUERIES, k + key * stride + column, stride, 1, size, 0, 1, channels)

            for lane in range(0, QUERIES, LANES):
                if window:
                    _transpose(places + lane, QUERIES, query_places + (top + lane) * PLACE_STRIDE, PLACE_STRIDE)
                    for key in range(keys):
                        at, place = scores + key * QUERIES + lane, key_places + key * PLACE_STRIDE
                        store(at, _within_window(load(at) * softness, places + lane, place, window, head) / softness)
                highest, total = splat(UNSEEN), splat(0.0)
                for key in range(keys):
                    highest = maximum(highest, load(scores + key * QUERIES + lane))
                for key in range(keys):
                    weight = exp((load(scores + key * QUERIES + lane) - highest) * softness)
                    store(scores + key * QUERIES + lane, weight)
                    total = total + weight
                store(places + lane, splat(1.0) / total)

            for c in range(0, size, height):
                value_product(channels + c * QUERIES, v + column + c, 1, stride, keys, 0, 1, scores)
            for lane in range(0, QUERIES, LANES):
                for c in range(0, size, LANES):
                    _transpose(square, LANES, channels + c * QUERIES + lane, QUERIES)
                    for row in range(least(LANES, rows - top - lane)):
                        value = load(square + row * LANES) * broadcast(places + lane + row)
                        store_first(out + (top + lane + row) * stride + column + c, value, size - c)
        return 0

    return kernel
