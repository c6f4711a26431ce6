"""Samples as bytes, one code each: 16-bit PCM and the two G.711 telephone laws."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from avaz.speech import Samples


def to_int16(samples: Samples) -> NDArray[np.int16]:
    scaled = np.clip(samples, -1, 1) * np.float32(32767)
    whole: NDArray[np.int16] = np.rint(scaled, out=scaled).astype(np.int16)
    return whole


def pcm16(samples: Samples) -> bytes:
    """Signed 16-bit, little-endian."""
    return to_int16(samples).astype("<i2", copy=False).tobytes()


def ulaw(samples: Samples) -> bytes:
    """G.711 µ-law (PCMU). Telephones expect 8000 Hz."""
    return _ulaw_codes().take(to_int16(samples).view(np.uint16)).tobytes()


def alaw(samples: Samples) -> bytes:
    """G.711 A-law (PCMA). Telephones expect 8000 Hz."""
    return _alaw_codes().take(to_int16(samples).view(np.uint16)).tobytes()


def _every_level() -> NDArray[np.int32]:
    return np.arange(2**16, dtype=np.uint16).view(np.int16).astype(np.int32)


# Either law is a tiny float: a sign, three bits of segment and four bits within the segment.


@cache
def _ulaw_codes() -> NDArray[np.uint8]:
    level = _every_level()
    biased = np.minimum((np.abs(level) >> 2) + 33, 2**13 - 1)
    segment = np.frexp(biased)[1] - 6
    code = (level < 0) << 7 | segment << 4 | (biased >> (segment + 1)) & 15
    return np.asarray(code ^ 0xFF, np.uint8)


@cache
def _alaw_codes() -> NDArray[np.uint8]:
    level = _every_level()
    size = np.minimum(np.abs(level) >> 4, 2**11 - 1)
    segment = np.maximum(np.frexp(size)[1] - 4, 0)
    code = (level >= 0) << 7 | segment << 4 | (size >> np.maximum(segment - 1, 0)) & 15
    return np.asarray(code ^ 0x55, np.uint8)
