"""The caller's end of a request: it pumps their fragments in, and hands their audio out."""

import asyncio
import contextlib
import threading
import weakref
from collections.abc import AsyncIterable, Callable, Iterable
from typing import Self

from avaz.audio.resample import Resampler
from avaz.engine.engine import Engine
from avaz.engine.request import Delivery, Request
from avaz.speech import Mark, Samples, Word
from avaz.text.pieces import Signal

Fragments = Iterable[str | Signal] | AsyncIterable[str | Signal]


class Stream:
    """float32 chunks as they are made, through `for` or `async for`.

    Work begins at once and keeps a few seconds ahead of the reader. Closing or dropping the stream cancels the rest.
    """

    def __init__(self, engine: Engine, request: Request, sample_rate: int, text: str | Fragments, owner: object):
        self.seed = request.seed
        self.sample_rate = sample_rate
        self.words: list[Word] = []
        """The words so far. A sentence's words are all here by the time its first chunk is handed out."""
        self.marks: list[Mark] = []
        self._engine, self._request = engine, request
        self._owner = owner  # whose threads stop when it is collected
        self._resampler = Resampler(request.sample_rate, sample_rate)
        self._exhausted = False
        self._unstarted: AsyncIterable[str | Signal] | None = None
        self._pump: asyncio.Task[None] | None = None

        if isinstance(text, str):
            request.fragments.extend((text, None))
        engine.submit(request)
        self._finalizer = weakref.finalize(self, engine.drop, request)
        if isinstance(text, AsyncIterable):
            self._unstarted = text
        elif not isinstance(text, str):
            threading.Thread(target=_pump, args=(engine, request, text), name="avaz-text", daemon=True).start()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Samples:
        if self._unstarted is not None:
            raise TypeError("This stream's text is asynchronous: read it with `async for`.")
        while not self._exhausted:
            changed = threading.Event()
            if (chunk := self._poll(changed.set)) is None:
                changed.wait()
            elif len(chunk):
                return chunk
        raise StopIteration

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Samples:
        if self._unstarted is not None:
            self._pump = asyncio.create_task(_pump_async(self._engine, self._request, self._unstarted))
            self._unstarted = None
        while not self._exhausted:
            changed = asyncio.Event()
            if (chunk := self._poll(_from_any_thread(changed.set))) is None:
                await changed.wait()
            elif len(chunk):
                return chunk
        raise StopAsyncIteration

    def close(self) -> None:
        """Drop the rest of the work. Any thread may call it; a reader who is waiting sees the stream end."""
        self._exhausted = True
        self._finalizer.detach()
        self._engine.cancel(self._request)

    async def aclose(self) -> None:
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def _poll(self, waiter: Callable[[], None]) -> Samples | None:
        try:
            received = self._engine.receive(self._request, waiter)
        except BaseException:
            self.close()
            raise
        if isinstance(received, Delivery):
            self.words += received.words
            self.marks += received.marks
            return self._resampler.push(received.audio)
        if not received:
            return None
        self.close()
        return self._resampler.flush()


def _pump(engine: Engine, request: Request, fragments: Iterable[str | Signal]) -> None:
    """On its own thread, because the caller's iterator may block while there is audio to hand out."""

    def feed(fragment: str | Signal | None) -> None:
        while not engine.feed(request, fragment, (changed := threading.Event()).set):
            changed.wait()

    try:
        for fragment in fragments:
            feed(_checked(fragment))
            if request.ended:
                return
        feed(None)
    except Exception as error:
        engine.fail(request, error)


async def _pump_async(engine: Engine, request: Request, fragments: AsyncIterable[str | Signal]) -> None:
    async def feed(fragment: str | Signal | None) -> None:
        while not engine.feed(request, fragment, _from_any_thread((changed := asyncio.Event()).set)):
            await changed.wait()

    task = asyncio.current_task()
    assert task is not None
    engine.when_ended(request, _from_any_thread(task.cancel))
    try:
        async for fragment in fragments:
            await feed(_checked(fragment))
        await feed(None)
    except Exception as error:
        engine.fail(request, error)
    except asyncio.CancelledError:
        if not request.ended:  # the source was cancelled, so no more text will come
            engine.cancel(request)
        raise


def _checked(fragment: object) -> str | Signal:
    if not isinstance(fragment, str | Signal):
        raise TypeError(f"A stream's fragments must be strings, not {type(fragment).__name__}.")
    return fragment


def _from_any_thread(callback: Callable[[], object]) -> Callable[[], None]:
    loop = asyncio.get_running_loop()

    def call() -> None:
        with contextlib.suppress(RuntimeError):  # the loop is closed, so nobody is waiting
            loop.call_soon_threadsafe(callback)

    return call
