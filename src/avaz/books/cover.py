"""Cover pictures, in the two formats that players show."""

from fractions import Fraction
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

MAX_PIXELS = 50_000_000

_DECODERS = {b"\xff\xd8\xff": "mjpeg", b"\x89PNG": "png", b"GIF8": "gif", b"RIFF": "webp"}


def as_cover(data: bytes) -> bytes | None:
    """A JPEG or PNG as it is, a WebP or GIF as JPEG, and None for anything else."""
    if (frame := decoded(data)) is None:
        return None
    return data if coding_of(data) in ("mjpeg", "png") else jpeg_of(frame.to_ndarray(format="rgb24"))


def coding_of(data: bytes) -> str | None:
    return next((name for magic, name in _DECODERS.items() if data.startswith(magic)), None)


def media_type(cover: bytes) -> str:
    return "image/png" if coding_of(cover) == "png" else "image/jpeg"


def decoded(data: bytes) -> Any:
    """The picture as a video frame, or None."""
    if (coding := coding_of(data)) is None:
        return None
    decoder: Any = av.CodecContext.create(coding, "r")
    decoder.options = {"max_pixels": str(MAX_PIXELS)}
    try:
        frames = decoder.decode(av.Packet(data)) or decoder.decode(None)
    except av.FFmpegError:
        return None
    return frames[0] if frames else None


def jpeg_of(pixels: NDArray[Any]) -> bytes:
    """`pixels` is (height, width, RGB)."""
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels, np.uint8), format="rgb24")
    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, "yuvj420p"
    encoder.time_base = Fraction(1)
    encoder.options = {"qmin": "3", "qmax": "3", "flags": "+bitexact"}
    return b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None)))
