"""The network's Triton kernels.

Pieces lie end to end. `owner` gives each row's piece, `starts` each piece's first row, and `starts[MAX_PIECES]` the
rows in use. Programs past those rows stop at once, so one CUDA graph serves every length up to its capacity. No
kernel lets one piece's rows into another's sums, or orders a sum by where a piece lies: batching changes no bit.
"""

# Triton has no types for mypy, and reads a kernel's annotations as instructions to its compiler.
# mypy: disable-error-code="import-untyped, no-untyped-def, untyped-decorator"

import triton
import triton.language as tl

from avaz.backends.torch import runner

TOTAL = tl.constexpr(runner.MAX_PIECES)


# An operand of a product is a pair. In "bf16x3" it is a number's first 8 bits and its next 8; otherwise the second is
# unused. Triton has that precision built in, but would split the weights again, and each tile for every tap.


@triton.jit
def _operand(values, PRECISION: tl.constexpr):
    if PRECISION == "bf16x3":
        rounded = ((values.to(tl.uint32, bitcast=True) + 0x8000) >> 16 << 16).to(tl.float32, bitcast=True)
        high, low = rounded.to(tl.bfloat16), (values - rounded).to(tl.bfloat16)
    else:
        high = values.to(tl.float16 if PRECISION == "half" else tl.float32)
        low = high
    return high, low


@triton.jit
def _load_operand(places, apart, mask, PRECISION: tl.constexpr):
    high = tl.load(places) if mask is None else tl.load(places, mask=mask, other=0.0)
    low = high
    if PRECISION == "bf16x3":
        low = tl.load(places + apart) if mask is None else tl.load(places + apart, mask=mask, other=0.0)
    return high, low


@triton.jit
def _product(a, b, total, PRECISION: tl.constexpr):
    if PRECISION == "bf16x3":
        total = tl.dot(a[0], b[1], tl.dot(a[1], b[0], total))
    return tl.dot(a[0], b[0], total, input_precision="ieee")


@triton.jit
def _bounds(rows, present, owner, starts, rate, overhang):
    """The first row of each row's piece, and the row after its last."""
    piece = tl.load(owner + rows // rate, mask=present, other=0)
    low = tl.load(starts + piece) * rate
    high = tl.load(starts + piece + 1) * rate + overhang
    return low, tl.where(present, high, low)


@triton.jit
def _moments(x, rows, present, width, eps, SPAN: tl.constexpr):
    """Each row's mean, and the reciprocal of its deviation."""
    channels = tl.arange(0, SPAN)[None, :]
    mask = present[:, None] & (channels < width)
    values = tl.load(x + rows[:, None] * width + channels, mask=mask, other=0.0)
    mean = tl.sum(values, 1)[:, None] / width
    centred = tl.where(mask, values - mean, 0.0)
    return mean, tl.rsqrt(tl.sum(centred * centred, 1)[:, None] / width + eps)


@triton.jit
def _store_sum(out, places, mask, values, first, first_share, second, second_share):
    if first is not None:
        values += first_share * tl.load(first + places, mask=mask, other=0.0)
    if second is not None:
        values += second_share * tl.load(second + places, mask=mask, other=0.0)
    tl.store(out + places, values, mask=mask)


@triton.jit(do_not_specialize=["rate", "overhang", "taps", "first_tap", "tap_step"])
def layer(
    x, out, weight, bias, gate, first, first_share, second, second_share,
    owner, starts, rate, overhang, taps, first_tap, tap_step, width, out_width, weight_width, weight_pitch, eps, slope,
    NORM_SPAN: tl.constexpr, ACTIVATION: tl.constexpr, PRECISION: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    """Leaky ReLU; a sum of products over taps; the rest of a norm, bias, activation, gate and residuals."""
    count = tl.load(starts + TOTAL) * rate
    top = tl.program_id(0) * ROWS
    if top >= count:
        return
    rows = top + tl.arange(0, ROWS)
    present = rows < count
    if owner is not None:
        low, high = _bounds(rows, present, owner, starts, rate, overhang)
    if NORM_SPAN > 0:
        _, spread = _moments(x, rows, present, width, eps, NORM_SPAN)

    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    depth = tl.arange(0, DEPTH)
    slices = (width + DEPTH - 1) // DEPTH
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for i in range(taps * slices):
        channels = i % slices * DEPTH + depth
        read = rows + first_tap + i // slices * tap_step
        inside = present
        if owner is not None:
            inside = (read >= low) & (read < high)
        mask = inside[:, None] & (channels < width)[None, :]
        values = tl.load(x + read[:, None] * width + channels[None, :], mask=mask, other=0.0)
        matrix = weight + (i * DEPTH + depth)[:, None] * weight_pitch + columns[None, :]
        left = _operand(tl.maximum(values, values * slope), PRECISION)
        total = _product(left, _load_operand(matrix, weight_width, None, PRECISION), total, PRECISION)

    if NORM_SPAN > 0:
        total *= spread
    total += tl.load(bias + columns)[None, :]
    if ACTIVATION == "swiglu":
        gated, linear = tl.split(tl.reshape(total, (ROWS, COLUMNS // 2, 2)))
        result = gated / (1 + tl.exp(-gated)) * linear
        written = tl.program_id(1) * (COLUMNS // 2) + tl.arange(0, COLUMNS // 2)
    else:
        result = total
        written = columns
    if ACTIVATION == "silu":
        result = result / (1 + tl.exp(-result))
    if ACTIVATION == "gelu":
        result = result * (0.5 + 0.5 * tl.erf(result * 0.7071067811865476))
    if ACTIVATION == "tanh":
        # The last term keeps an overflow of half precision visible, as a NaN.
        result = 1 - 2 / (1 + tl.exp(2 * result)) + 0 * result
    result *= tl.load(gate + written)[None, :]
    places = rows[:, None] * out_width + written[None, :]
    kept = present[:, None] & (written < out_width)[None, :]
    _store_sum(out, places, kept, result, first, first_share, second, second_share)


@triton.jit
def _tile_conv(
    values, scratch, conv, common,
    PRECISION: tl.constexpr, ROWS: tl.constexpr, WIDTH: tl.constexpr, PITCH: tl.constexpr,
):  # fmt: skip
    weights, biases, plan, low, high, slope = common
    # Triton can't shift a tile in registers, so it goes through a corner of memory that stays in the cache.
    rows, channels = tl.arange(0, ROWS), tl.arange(0, WIDTH)
    tile = scratch + rows[:, None] * PITCH + channels[None, :]
    operand = _operand(tl.maximum(values, values * slope), PRECISION)
    tl.store(tile, operand[0])
    if PRECISION == "bf16x3":
        tl.store(tile + WIDTH, operand[1])
    tl.debug_barrier()

    first_matrix = tl.load(plan + 4 * conv)
    first_tap = tl.load(plan + 4 * conv + 1)
    tap_step = tl.load(plan + 4 * conv + 2)
    matrices = weights + (first_matrix * WIDTH + channels[:, None]) * PITCH + channels[None, :]
    total = tl.zeros((ROWS, WIDTH), tl.float32)
    for tap in range(tl.load(plan + 4 * conv + 3)):
        offset = first_tap + tap * tap_step
        inside = (rows + offset >= low) & (rows + offset < high)
        shifted = _load_operand(tile + offset * PITCH, WIDTH, inside[:, None], PRECISION)
        matrix = _load_operand(matrices + tap * (WIDTH * PITCH), WIDTH, None, PRECISION)
        total = _product(shifted, matrix, total, PRECISION)
    return total + tl.load(biases + conv * WIDTH + channels)[None, :]


@triton.jit(do_not_specialize=["rate", "overhang", "convs", "reach"])
def residual_block(
    x, out, scratch, weights, biases, plan, gate, first, first_share, second, second_share,
    owner, starts, rate, overhang, convs, reach, slope,
    PRECISION: tl.constexpr, ROWS: tl.constexpr, WIDTH: tl.constexpr, PITCH: tl.constexpr,
):  # fmt: skip
    """Takes tiles through every convolution of a block, with the residual in registers.

    `plan` has each convolution's first matrix, first tap, tap step and number of taps. A program has two tiles of
    `scratch` and uses them in turn, so one barrier for each convolution also keeps a write from overtaking a read.
    """
    count = tl.load(starts + TOTAL) * rate
    even = scratch + tl.program_id(0) * (2 * ROWS * PITCH)
    odd = even + ROWS * PITCH
    own, channels = tl.arange(0, ROWS), tl.arange(0, WIDTH)
    stride = ROWS - 2 * reach
    for tile in range(tl.program_id(0), (count + stride - 1) // stride, tl.num_programs(0)):
        top = tile * stride - reach
        rows = top + own
        present = (rows >= 0) & (rows < count)
        low, high = _bounds(rows, present, owner, starts, rate, overhang)
        low, high = tl.maximum(low - top, 0), tl.minimum(high - top, ROWS)
        places = rows[:, None] * WIDTH + channels[None, :]
        values = tl.load(x + places, mask=present[:, None], other=0.0)
        common = (weights, biases, plan, low, high, slope)
        for conv in range(0, convs, 2):
            inner = _tile_conv(values, even, conv, common, PRECISION, ROWS, WIDTH, PITCH)
            values += _tile_conv(inner, odd, conv + 1, common, PRECISION, ROWS, WIDTH, PITCH)
        kept = present & (own >= reach) & (own < ROWS - reach)
        values *= tl.load(gate + channels)[None, :]
        _store_sum(out, places, kept[:, None], values, first, first_share, second, second_share)


@triton.jit
def _turned(x, pitch, cos, sin, rows, present, HALF: tl.constexpr, SPAN: tl.constexpr):
    """The two halves of one head, after the rotary turn."""
    channels = tl.arange(0, SPAN)[None, :]
    mask = present[:, None] & (channels < HALF)
    first = tl.load(x + rows[:, None] * pitch + channels, mask=mask, other=0.0)
    second = tl.load(x + rows[:, None] * pitch + HALF + channels, mask=mask, other=0.0)
    cosine = tl.load(cos + rows[:, None] * HALF + channels, mask=mask, other=0.0)
    sine = tl.load(sin + rows[:, None] * HALF + channels, mask=mask, other=0.0)
    return first * cosine - second * sine, second * cosine + first * sine


@triton.jit(do_not_specialize=["words_before", "words_after"])
def attention(
    q, q_pitch, q_cos, q_sin, k, k_pitch, k_cos, k_sin, v, v_pitch, out, owner, starts, key_starts, scale,
    q_position, q_word, k_position, k_word, falloff, words_before, words_after,
    HALF: tl.constexpr, SPAN: tl.constexpr, PRECISION: tl.constexpr, ROWS: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    """One head of a tile of queries, with a running softmax over the keys of each piece that the tile touches."""
    count = tl.load(starts + TOTAL)
    top = tl.program_id(0) * ROWS
    if top >= count:
        return
    head = tl.program_id(1) * (2 * HALF)
    rows = top + tl.arange(0, ROWS)
    present = rows < count
    pieces = tl.load(owner + rows, mask=present, other=-1)
    q_first, q_second = _turned(q + head, q_pitch, q_cos, q_sin, rows, present, HALF, SPAN)
    q_first, q_second = _operand(q_first, PRECISION), _operand(q_second, PRECISION)
    if falloff is not None:
        here = tl.load(q_position + rows, mask=present, other=0.0)[:, None]
        word = tl.load(q_word + rows, mask=present, other=0)[:, None]
        cost = tl.load(falloff + tl.program_id(1))

    channels = tl.arange(0, 2 * SPAN)[None, :]
    result = tl.zeros((ROWS, 2 * SPAN), tl.float32)
    for piece in range(tl.load(owner + top), tl.max(pieces, 0) + 1):
        best = tl.full((ROWS,), -1e30, tl.float32)
        mass = tl.zeros((ROWS,), tl.float32)
        total = tl.zeros((ROWS, 2 * SPAN), tl.float32)
        end = tl.load(key_starts + piece + 1)
        for start in range(tl.load(key_starts + piece), end, KEYS):
            keys = start + tl.arange(0, KEYS)
            real = keys < end
            k_first, k_second = _turned(k + head, k_pitch, k_cos, k_sin, keys, real, HALF, SPAN)
            scores = tl.zeros((ROWS, KEYS), tl.float32)
            scores = _product(q_first, _operand(tl.trans(k_first), PRECISION), scores, PRECISION)
            scores = _product(q_second, _operand(tl.trans(k_second), PRECISION), scores, PRECISION) * scale
            if falloff is not None:
                distance = tl.load(k_position + keys, mask=real, other=0.0)[None, :] - here
                words = tl.load(k_word + keys, mask=real, other=0)[None, :] - word
                near = (words >= -words_before) & (words <= words_after)
                scores = tl.where(near, scores - cost * (distance * distance), -float("inf"))
            scores = tl.where(real[None, :], scores, -float("inf"))
            better = tl.maximum(best, tl.max(scores, 1))
            shares, fade = tl.exp(scores - better[:, None]), tl.exp(best - better)
            mask = real[:, None] & (channels < 2 * HALF)
            values = tl.load(v + head + keys[:, None] * v_pitch + channels, mask=mask, other=0.0)
            total = _product(_operand(shares, PRECISION), _operand(values, PRECISION), total * fade[:, None], PRECISION)
            mass = mass * fade + tl.sum(shares, 1)
            best = better
        result = tl.where((pieces == piece)[:, None], total / mass[:, None], result)
    places = rows[:, None] * (tl.num_programs(1) * (2 * HALF)) + head + channels
    tl.store(out + places, result, mask=present[:, None] & (channels < 2 * HALF))


@triton.jit(do_not_specialize=["rate", "overhang"])
def channelwise(
    x, out, weight, bias, owner, starts, rate, overhang, width, eps, slope,
    TAPS: tl.constexpr, NORM: tl.constexpr, ROWS: tl.constexpr, SPAN: tl.constexpr,
):  # fmt: skip
    """A depthwise convolution. With one tap, it is the norm, scale and shift that no layer could take in."""
    count = tl.load(starts + TOTAL) * rate
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    present = rows < count
    low, high = _bounds(rows, present, owner, starts, rate, overhang)
    channels = tl.arange(0, SPAN)[None, :]
    total = tl.zeros((ROWS, SPAN), tl.float32) + tl.load(bias + channels)
    for tap in tl.static_range(TAPS):
        read = rows + (tap - TAPS // 2)
        mask = ((read >= low) & (read < high))[:, None] & (channels < width)
        values = tl.load(x + read[:, None] * width + channels, mask=mask, other=0.0)
        if NORM:
            mean, spread = _moments(x, rows, present, width, eps, SPAN)
            values = (values - mean) * spread
        total += values * tl.load(weight + tap * SPAN + channels)
    kept = present[:, None] & (channels < width)
    tl.store(out + rows[:, None] * width + channels, tl.maximum(total, total * slope), mask=kept)


@triton.jit
def sequence_norm(x, out, starts, width, eps, SIZE: tl.constexpr):
    """One program for each piece."""
    begin = tl.load(starts + tl.program_id(0)) * width
    end = tl.load(starts + tl.program_id(0) + 1) * width
    if begin == end:
        return
    own = tl.arange(0, SIZE)
    sums = tl.zeros((SIZE,), tl.float32)
    for start in range(begin, end, SIZE):
        sums += tl.load(x + start + own, mask=start + own < end, other=0.0)
    mean = tl.sum(sums, 0) / (end - begin)
    squares = tl.zeros((SIZE,), tl.float32)
    for start in range(begin, end, SIZE):
        centred = tl.where(start + own < end, tl.load(x + start + own, mask=start + own < end) - mean, 0.0)
        squares += centred * centred
    spread = tl.rsqrt(tl.sum(squares, 0) / (end - begin) + eps)
    for start in range(begin, end, SIZE):
        values = tl.load(x + start + own, mask=start + own < end, other=0.0)
        tl.store(out + start + own, (values - mean) * spread, mask=start + own < end)
