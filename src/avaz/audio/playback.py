"""Sound through the default output device, by way of miniaudio, which needs no system package."""

import os
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Self

import miniaudio

from avaz.audio.pcm import pcm16
from avaz.errors import AvazError
from avaz.speech import Samples

_PERIOD_MS = 40
_PERIODS = 3
_QUEUED_SECONDS = 1
_STALL_SECONDS = 10


class NoSoundError(AvazError):
    """There is no sound device, or it stopped."""


class Player:
    """Plays chunks as they are written. Leaving the `with` block waits for the last, unless an error ends it."""

    def __init__(self, sample_rate: int) -> None:
        self._queued = bytearray()
        self._limit = 2 * sample_rate * _QUEUED_SECONDS
        self._taken = threading.Condition()
        # The null back end would play to nobody and report success.
        backends = sorted(miniaudio.get_enabled_backends() - {miniaudio.Backend.NULL}, key=lambda each: each.value)
        feed = self._feed()
        next(feed)
        try:
            with _quiet_stderr():
                self._device = miniaudio.PlaybackDevice(
                    nchannels=1,
                    sample_rate=sample_rate,
                    buffersize_msec=_PERIOD_MS,
                    callback_periods=_PERIODS,
                    backends=backends,
                    app_name="avaz",
                )
                self._device.start(feed)
        except miniaudio.MiniaudioError:
            raise NoSoundError("No sound device was found.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self._wait_until_queued(0)
                time.sleep(2 * _PERIODS * _PERIOD_MS / 1000)  # closing drops what the device still holds
        finally:
            self._device.close()

    def write(self, samples: Samples) -> None:
        """Queue a chunk, and wait while more than a second is queued."""
        with self._taken:
            self._queued += pcm16(samples)
        self._wait_until_queued(self._limit)

    def _wait_until_queued(self, most: int) -> None:
        with self._taken:
            while len(self._queued) > most:
                if not self._taken.wait(_STALL_SECONDS):
                    raise NoSoundError("The sound device stopped playing.")

    def _feed(self) -> Generator[bytes, int, None]:
        data = b""
        while True:
            size = 2 * (yield data)
            with self._taken:
                data = bytes(self._queued[:size]).ljust(size, b"\0")
                del self._queued[:size]
                self._taken.notify()


@contextmanager
def _quiet_stderr() -> Iterator[None]:
    """ALSA prints a screenful while it looks for a card."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
