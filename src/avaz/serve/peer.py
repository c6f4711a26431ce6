"""How long to wait for a client."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from avaz.serve.config import Limits
from avaz.serve.refusals import Stalled, timed_out

MAX_CREDIT_SECONDS = 120.0


class Peer:
    """One client. While it has audio left to play, its silence is not held against it."""

    def __init__(self, limits: Limits, abort: Callable[[], None]) -> None:
        self.abort = abort
        self._limits = limits
        self._busy_until = 0.0

    def sent_audio(self, seconds: float) -> None:
        now = time.monotonic()
        self._busy_until = min(max(self._busy_until, now) + seconds, now + MAX_CREDIT_SECONDS)

    async def deliver(self, sending: Awaitable[None]) -> None:
        try:
            async with self._patience(self._limits.stall_seconds):
                await sending
        except TimeoutError:
            self.abort()
            raise Stalled from None

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        """Around the wait for its next message."""
        try:
            async with self._patience(self._limits.idle_seconds):
                yield
        except TimeoutError:
            raise timed_out(self._limits.idle_seconds) from None

    @asynccontextmanager
    async def _patience(self, seconds: float) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            if (left := self._busy_until + seconds - time.monotonic()) > 0:
                timer = loop.call_later(left, check)
            else:
                limit.reschedule(loop.time())

        async with asyncio.timeout(None) as limit:
            timer = loop.call_later(seconds, check)
            try:
                yield
            finally:
                timer.cancel()
