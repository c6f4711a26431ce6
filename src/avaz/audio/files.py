"""Audio into files and pipes."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any, BinaryIO, Self

from avaz.atomic import StrPath, atomic_path
from avaz.audio.encode import Encoder
from avaz.audio.formats import check_audio_path, format_of
from avaz.speech import Samples

__all__ = ["AudioWriter", "check_audio_path", "encode_audio", "write_audio"]

_SLICE = 2**17  # samples encoded at a time, so that a long recording is never copied whole and Ctrl-C is prompt


class AudioWriter:
    """Writes mono audio chunk by chunk, inside a `with` block.

    A path gets the format of its extension, and appears only when the block ends without an error. A binary stream
    gets WAV, is flushed after every chunk and stays open. `format` overrides either. `rewind=False` never goes back
    to put the length in the header, which would damage a stream that was opened for appending.
    """

    def __init__(
        self, target: StrPath | BinaryIO, sample_rate: int, format: str | None = None, *, rewind: bool = True
    ) -> None:
        format = format or (format_of(target).name if isinstance(target, str | os.PathLike) else "wav")
        self._writing = self._open(target, sample_rate, format, rewind)

    def __enter__(self) -> Self:
        self._writing.__enter__()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._writing.__exit__(*failure)

    def write(self, samples: Samples) -> None:
        for at in range(0, len(samples), _SLICE):
            self._stream.write(self._encoder.encode(samples[at : at + _SLICE]))
        self._stream.flush()

    @contextmanager
    def _open(self, target: StrPath | BinaryIO, sample_rate: int, format: str, rewind: bool) -> Iterator[None]:
        with ExitStack() as stack:
            self._encoder = stack.enter_context(closing(Encoder(format, sample_rate)))
            if isinstance(target, str | os.PathLike):
                target = stack.enter_context(stack.enter_context(atomic_path(target)).open("wb"))
            self._stream = target
            start = target.tell() if rewind and target.seekable() else None
            yield
            target.write(self._encoder.finish())
            if start is not None:
                for offset, data in self._encoder.corrections():
                    target.seek(start + offset)
                    target.write(data)
                target.seek(0, io.SEEK_END)
            target.flush()


def write_audio(path: StrPath | BinaryIO, audio: Samples, sample_rate: int, format: str | None = None) -> None:
    """Write a whole recording, as `AudioWriter` does."""
    with AudioWriter(path, sample_rate, format) as writer:
        writer.write(audio)


def encode_audio(audio: Samples, sample_rate: int, format: str = "wav") -> bytes:
    """A whole recording as the bytes of a finished file."""
    buffer = io.BytesIO()
    write_audio(buffer, audio, sample_rate, format)
    return buffer.getvalue()
