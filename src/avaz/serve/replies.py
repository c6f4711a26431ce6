"""Speech as an HTTP reply: streamed as it is made, or whole."""

import asyncio
import base64
import json
from collections.abc import Awaitable, Callable
from tempfile import SpooledTemporaryFile
from urllib.parse import quote

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from avaz.serve.peer import Peer
from avaz.serve.refusals import Refusal
from avaz.serve.utterance import Utterance

SPEECH_HEADERS = ("X-Avaz-Voice", "X-Avaz-Seed", "X-Avaz-Sample-Rate", "X-Request-Id")
MAX_FILE_SECONDS = 2 * 3600
_FILE_IN_MEMORY_BYTES = 2**20
_BLOCK_BYTES = 3 * 2**15  # a multiple of three, so that blocks of base64 join


class _SpeechReply(Response):
    """Nothing is sent until there is audio, so that a refusal still gets its status. A hang-up stops the work."""

    def __init__(self, utterance: Utterance, media_type: str) -> None:
        super().__init__()
        self._utterance, self._media_type = utterance, media_type

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def hang_up() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            limit.reschedule(0)

        async def write(data: bytes) -> None:
            if data:
                await send({"type": "http.response.body", "body": data, "more_body": True})

        try:
            async with asyncio.timeout(None) as limit:
                watcher = asyncio.create_task(hang_up())
                try:
                    await self._speak(scope["state"]["peer"], send, write)
                finally:
                    watcher.cancel()
        except TimeoutError:
            raise ConnectionResetError from None
        await send({"type": "http.response.body"})

    async def _speak(self, peer: Peer, send: Send, write: Callable[[bytes], Awaitable[None]]) -> None:
        raise NotImplementedError

    async def _start(self, send: Send, length: int | None = None) -> None:
        about = self._utterance.about()
        values = (quote(about["voice"]), about["seed"], about["sample_rate"], self._utterance.id)
        headers = dict(zip(SPEECH_HEADERS, values, strict=True))
        headers |= {"Content-Type": self._media_type, "Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        if length is not None:
            headers["Content-Length"] = length
        raw = [(name.lower().encode(), str(value).encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": 200, "headers": raw})


class StreamedSpeech(_SpeechReply):
    """`wrap` dresses each run of bytes, and `ending` follows the last."""

    def __init__(
        self, utterance: Utterance, media_type: str, wrap: Callable[[bytes], bytes] = bytes, ending: bytes = b""
    ) -> None:
        super().__init__(utterance, media_type)
        self._wrap, self._ending = wrap, ending

    async def _speak(self, peer: Peer, send: Send, write: Callable[[bytes], Awaitable[None]]) -> None:
        started = False
        async with self._utterance as utterance:
            async for data in utterance:
                if not started:
                    started = True
                    await self._start(send)
                if data:
                    await write(self._wrap(data))
        await write(self._ending)


class WholeSpeech(_SpeechReply):
    """A finished file; or, if the media type is JSON, its word times and the file in base64."""

    async def _speak(self, peer: Peer, send: Send, write: Callable[[bytes], Awaitable[None]]) -> None:
        with SpooledTemporaryFile(_FILE_IN_MEMORY_BYTES) as file:
            async with self._utterance as utterance:
                async for data in utterance:
                    if utterance.duration > MAX_FILE_SECONDS:
                        message = f"The audio is over {MAX_FILE_SECONDS // 3600} hours. Stream it, or send it in parts."
                        raise Refusal(413, "audio_too_long", message, "text")
                    file.write(data)
                for offset, data in utterance.encoder.corrections():
                    file.seek(offset)
                    file.write(data)
            size = file.seek(0, 2)
            file.seek(0)
            as_json = self._media_type == "application/json"
            opening = closing = b""
            if as_json:
                fields = {**utterance.about(), "duration": utterance.duration, **utterance.new_timings(), "audio": ""}
                opening, closing = json.dumps(fields).encode().removesuffix(b'"}'), b'"}'
            await self._start(send, len(opening + closing) + (4 * -(-size // 3) if as_json else size))
            await write(opening)
            while block := file.read(_BLOCK_BYTES):
                peer.sent_audio(utterance.duration * len(block) / size)
                await write(base64.b64encode(block) if as_json else block)
                await asyncio.sleep(0)
            await write(closing)
