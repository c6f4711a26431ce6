"""The only source of randomness in an EMA-family voice. It never changes: a seed names a take for good.

Everything is 32-bit integer arithmetic on a counter, so any language can restate it. docs/library.md has the recipe.
"""

import numpy as np
from numpy.typing import NDArray

MASK = 0xFFFFFFFF
FIRST_MULTIPLIER = 0x7FEB352D
SECOND_MULTIPLIER = 0x846CA68B
KEY_STARTS = (0x243F6A88, 0x85A308D3)


def noise(seed: int, piece: int, shape: tuple[int, int, int]) -> NDArray[np.float32]:
    """Standard normal noise, `(steps, frames, latent size)`, for the `piece`-th piece of a text.

    A frame's noise does not depend on how many frames follow it.
    """
    steps, frames, size = shape
    count = steps * frames * size
    offset, mask = noise_key(seed, piece)
    pairs = np.arange(0, count, 2, dtype=np.uint32) + np.uint32(offset)
    radius = np.sqrt(np.float32(-2) * np.log(_uniform(pairs, mask)))
    angle = np.float32(2 * np.pi) * _uniform(pairs + np.uint32(1), mask)
    values = np.empty((len(pairs), 2), np.float32)
    np.multiply(radius, np.cos(angle), out=values[:, 0])
    np.multiply(radius, np.sin(angle), out=values[:, 1])
    return values.reshape(-1)[:count].reshape(frames, steps, size).transpose(1, 0, 2)


def noise_key(seed: int, piece: int) -> tuple[int, int]:
    """Two 32-bit words that stand for a seed of any size and a piece."""
    if seed < 0 or piece < 0:
        raise ValueError("seed and piece must be non-negative integers")
    seed = int(seed)
    key = np.array(KEY_STARTS, np.uint32)
    for word in (piece & MASK, *(seed >> shift & MASK for shift in range(0, max(seed.bit_length(), 1), 32))):
        key = _scramble(key + np.uint32(word), 0)
    return int(key[0]), int(key[1])


def _uniform(counters: NDArray[np.uint32], mask: int) -> NDArray[np.float32]:
    """23 random bits, centred so that neither 0 nor 1 comes up."""
    bits = (_scramble(counters, mask) >> np.uint32(9)).view(np.int32)
    return (bits.astype(np.float32) + np.float32(0.5)) * np.float32(2**-23)


def _scramble(x: NDArray[np.uint32], mask: int) -> NDArray[np.uint32]:
    x = x ^ (x >> np.uint32(16))
    x *= np.uint32(FIRST_MULTIPLIER)
    x ^= np.uint32(mask)
    x ^= x >> np.uint32(15)
    x *= np.uint32(SECOND_MULTIPLIER)
    x ^= x >> np.uint32(16)
    return x
