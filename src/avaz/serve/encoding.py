"""The server's encoders: the library's, with AAC and telephone frames, and compression kept off the event loop."""

import asyncio
import io
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Literal

import av
import numpy as np

from avaz.audio.encode import Encoder
from avaz.audio.formats import FORMATS
from avaz.speech import Samples

FormatName = Literal["wav", "mp3", "opus", "aac", "flac", "pcm", "ulaw", "alaw", "wav-ulaw", "wav-alaw"]
COMPRESSED = ("mp3", "opus", "aac", "flac")
TELEPHONE_FRAME_BYTES = 160  # 20 ms
TELEPHONE_SILENCE = {"ulaw": b"\xff", "alaw": b"\xd5"}


def media_type(format: str) -> str:
    return "audio/aac" if format == "aac" else FORMATS[format].media_type


def rate_for(format: str, sample_rate: int) -> int:
    return sample_rate if format == "aac" else FORMATS[format].rate_for(sample_rate)


def measure_cost(format: str, audio: Samples, sample_rate: int) -> float:
    """Seconds of one core for a second of audio."""
    encoder = _open(format, sample_rate)
    started = time.thread_time()
    encoder.encode(audio)
    encoder.finish()
    return (time.thread_time() - started) * sample_rate / len(audio)


class StreamEncoder:
    """Raw G.711 comes out in whole 20 ms frames, the last padded with silence."""

    def __init__(self, format: str, sample_rate: int, pool: Executor) -> None:
        self._format, self._sample_rate = format, sample_rate
        self._pool = pool if format in COMPRESSED else None
        self._encoder: Encoder | _Aac | None = None
        self._lock = threading.Lock()  # a cancelled call goes on in its thread
        self._closed = False
        self._remainder = b""

    async def encode(self, samples: Samples) -> bytes:
        data = await self._call(lambda encoder: encoder.encode(samples))
        if self._format not in TELEPHONE_SILENCE:
            return data
        data = self._remainder + data
        whole = len(data) - len(data) % TELEPHONE_FRAME_BYTES
        self._remainder = data[whole:]
        return data[:whole]

    async def finish(self) -> bytes:
        data = self._remainder + await self._call(lambda encoder: encoder.finish())
        return data + TELEPHONE_SILENCE.get(self._format, b"") * (-len(data) % TELEPHONE_FRAME_BYTES)

    def corrections(self) -> list[tuple[int, bytes]]:
        return self._encoder.corrections() if self._encoder else []

    def close(self) -> None:
        self._closed = True
        if self._pool:
            self._pool.submit(self._release)

    def _release(self) -> None:
        with self._lock:
            if self._encoder:
                self._encoder.close()

    async def _call(self, step: Callable[["Encoder | _Aac"], bytes]) -> bytes:
        def run() -> bytes:
            with self._lock:
                if self._closed:
                    return b""
                self._encoder = self._encoder or _open(self._format, self._sample_rate)
                return step(self._encoder)

        return await asyncio.wrap_future(self._pool.submit(run)) if self._pool else run()


def _open(format: str, sample_rate: int) -> "Encoder | _Aac":
    return _Aac(sample_rate) if format == "aac" else Encoder(format, sample_rate)


class _Aac:
    """AAC in ADTS, which libsndfile lacks."""

    def __init__(self, sample_rate: int) -> None:
        self._sink = io.BytesIO()
        self._container = av.open(self._sink, "w", "adts", container_options={"flush_packets": "1"})
        self._stream = self._container.add_stream("aac", sample_rate, {"aac_coder": "fast"}, layout="mono")
        self._stream.bit_rate = min(96_000, 8 * sample_rate // 3)
        self._sample_rate = sample_rate

    def encode(self, samples: Samples) -> bytes:
        if len(samples):
            frame = av.AudioFrame.from_ndarray(np.clip(samples, -1, 1)[None], "fltp", "mono")
            frame.sample_rate = self._sample_rate
            self._container.mux(self._stream.encode(frame))
        return self._take()

    def finish(self) -> bytes:
        self._container.mux(self._stream.encode(None))
        self.close()
        return self._take()

    def corrections(self) -> list[tuple[int, bytes]]:
        return []

    def close(self) -> None:
        self._container.close()

    def _take(self) -> bytes:
        data = self._sink.getvalue()
        self._sink.seek(0)
        self._sink.truncate()
        return data
