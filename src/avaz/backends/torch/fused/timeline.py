"""`models.ema.timeline` and `randomness` as Triton kernels, so that the card never waits for the host."""

# Triton has no types for mypy, and reads a kernel's annotations as instructions to its compiler.
# mypy: disable-error-code="import-untyped, no-untyped-def, untyped-decorator"

import triton
import triton.language as tl

from avaz import randomness
from avaz.backends.torch.fused.kernels import TOTAL
from avaz.models.ema import timeline

MAX_WORD_FRAMES = tl.constexpr(float(timeline.MAX_WORD_FRAMES))
FIRST_MULTIPLIER = tl.constexpr(randomness.FIRST_MULTIPLIER)
SECOND_MULTIPLIER = tl.constexpr(randomness.SECOND_MULTIPLIER)


@triton.jit
def _position(share, letter, mask, word_of, word_start, word_end, piece_start, LETTER_POS: tl.constexpr):
    """The position that is this share of the way through a letter's word."""
    if LETTER_POS:
        start = tl.load(word_start + letter, mask=mask, other=0)
        width = tl.load(word_end + letter, mask=mask, other=0) - start
        position = (start - piece_start).to(tl.float32) + share * width.to(tl.float32)
    else:
        position = tl.load(word_of + letter, mask=mask, other=0).to(tl.float32) + share
    return position


@triton.jit
def place_letters(
    durations, speeds, owner, starts, word_of, word_start, word_end, position, word_frames,
    LETTER_POS: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    """Each letter's position. `word_frames` gets each word's frames at its first letter, and zero elsewhere."""
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    present = rows < tl.load(starts + TOTAL)
    piece = tl.load(owner + rows, mask=present, other=0)
    speed = tl.load(speeds + piece, mask=present, other=1.0)
    start = tl.load(word_start + rows, mask=present, other=0)
    end = tl.load(word_end + rows, mask=present, other=0)

    whole = tl.zeros((ROWS,), tl.float32)
    middle = tl.zeros((ROWS,), tl.float32)
    for i in range(tl.max(end - start, 0)):
        duration = tl.div_rn(tl.load(durations + start + i, mask=start + i < end, other=0.0), speed)
        middle = tl.where(start + i == rows, whole + 0.5 * duration, middle)
        whole += duration
    share = tl.div_rn(middle, tl.where(present, whole, 1.0))
    piece_start = tl.load(starts + piece)
    tl.store(position + rows, _position(share, rows, present, word_of, word_start, word_end, piece_start, LETTER_POS))

    # Past 2**23 a float32 has no fraction, so adding it rounds half to even.
    frames = (tl.minimum(tl.maximum(whole, 1.0), MAX_WORD_FRAMES) + 8388608.0).to(tl.int32) - 8388608
    tl.store(word_frames + rows, tl.where(present & (rows == start), frames, 0))


@triton.jit
def _frames_before(letter, ends):
    return tl.load(ends + letter - 1, mask=letter > 0, other=0)


@triton.jit(do_not_specialize=["capacity"])
def place_frames(
    ends, letter_owner, letter_starts, word_of, word_start, word_end, owner, starts, place, position, word, capacity,
    LETTER_POS: tl.constexpr, HALVINGS: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    """The frames' layout and positions, from the running sum of `word_frames`. Frames past `capacity` are left out."""
    letters = tl.load(letter_starts + TOTAL)
    if tl.program_id(0) == 0:
        pieces = tl.arange(0, 2 * TOTAL)
        firsts = _frames_before(tl.load(letter_starts + pieces, mask=pieces <= TOTAL, other=0), ends)
        tl.store(starts + pieces, tl.minimum(firsts, capacity), mask=pieces <= TOTAL)

    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    letter = tl.zeros((ROWS,), tl.int32)  # becomes the first letter of the frame's word
    for i in tl.static_range(HALVINGS):
        further = letter + (1 << (HALVINGS - 1 - i))
        passed = tl.load(ends + further - 1, mask=further <= letters, other=0x7FFFFFFF) <= rows
        letter = tl.where(passed, further, letter)
    present = letter < letters
    letter = tl.where(present, letter, 0)
    begin = _frames_before(letter, ends)
    length = tl.load(ends + letter, mask=present, other=1) - begin
    share = tl.div_rn((rows - begin).to(tl.float32), length.to(tl.float32))
    piece = tl.load(letter_owner + letter)
    piece_start = tl.load(letter_starts + piece)
    tl.store(owner + rows, piece)
    tl.store(place + rows, (rows - _frames_before(piece_start, ends)).to(tl.float32))
    tl.store(word + rows, tl.load(word_of + letter))
    tl.store(position + rows, _position(share, letter, present, word_of, word_start, word_end, piece_start, LETTER_POS))


@triton.jit
def _uniform(x, mask):
    x ^= x >> 16
    x = x * tl.full((1, 1), FIRST_MULTIPLIER, tl.uint32) ^ mask
    x ^= x >> 15
    x *= tl.full((1, 1), SECOND_MULTIPLIER, tl.uint32)
    x ^= x >> 16
    return ((x >> 9).to(tl.float32) + 0.5) * 1.1920928955078125e-07


@triton.jit(do_not_specialize=["capacity"])
def draw_noise(out, key_offsets, key_masks, owner, starts, capacity, size, ROWS: tl.constexpr, SPAN: tl.constexpr):
    """`[steps, capacity, size]`. The second axis of the grid is the step."""
    count = tl.load(starts + TOTAL)
    top, step = tl.program_id(0) * ROWS, tl.program_id(1)
    if top >= count:
        return
    rows, channels = top + tl.arange(0, ROWS)[:, None], tl.arange(0, SPAN)[None, :]
    piece = tl.load(owner + rows, mask=rows < count, other=0)
    index = ((rows - tl.load(starts + piece)) * tl.num_programs(1) + step) * size + channels
    pair = (index - (index & 1)).to(tl.uint32) + tl.load(key_offsets + piece).to(tl.uint32, bitcast=True)
    mask = tl.load(key_masks + piece).to(tl.uint32, bitcast=True)
    radius = tl.sqrt_rn(-2.0 * tl.log(_uniform(pair, mask)))
    angle = 6.283185307179586 * _uniform(pair + 1, mask)
    values = radius * tl.where((index & 1) == 0, tl.cos(angle), tl.sin(angle))
    tl.store(out + (step * capacity + rows) * size + channels, values, mask=(rows < count) & (channels < size))
