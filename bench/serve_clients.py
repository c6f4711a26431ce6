"""Clients light enough to share the cores with the server that they time."""

import asyncio
import json
import socket
import time
from contextlib import aclosing, asynccontextmanager

from websockets.asyncio.client import connect

from tests.serve.support import http_request


class Refused(Exception):
    def __init__(self, code):
        self.code = code


@asynccontextmanager
async def connection(port):
    """It reads little ahead, so that a slow reader is one to the server too."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
    client.setblocking(False)
    await asyncio.get_running_loop().sock_connect(client, ("127.0.0.1", port))
    reader, writer = await asyncio.open_connection(sock=client, limit=2**15)
    try:
        yield reader, writer
    finally:
        writer.transport.abort()


async def over_http(server, path, body):
    async with connection(server.port) as (reader, writer):
        writer.write(http_request(path, body))
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = dict(line.split(": ", 1) for line in lines)
        if "content-length" in headers:
            content = await reader.readexactly(int(headers["content-length"]))
            if first.split()[1] != "200":
                raise Refused(json.loads(content)["error"]["code"])
            yield content
            return
        while size := int(await reader.readuntil(), 16):
            yield (await reader.readexactly(size + 2))[:-2]


def over_openai(server, text, format="pcm", **fields):
    return over_http(server, "/v1/audio/speech", {"input": text, "response_format": format, "seed": 0, **fields})


def open_websocket(server):
    return connect(server.socket_url, proxy=None, max_queue=1, ping_interval=None, close_timeout=0)


async def over_websocket(server, text, websocket=None, **settings):
    if websocket is None:
        async with (
            open_websocket(server) as opened,
            aclosing(over_websocket(server, text, opened, **settings)) as audio,
        ):
            async for data in audio:
                yield data
        return
    for message in ({"type": "start", "seed": 0, **settings}, {"type": "text", "text": text}, {"type": "end"}):
        await websocket.send(json.dumps(message))
    while True:
        message = await websocket.recv()
        if isinstance(message, bytes):
            yield message
        elif (event := json.loads(message))["type"] == "error":
            raise Refused(event["error"]["code"])
        elif event["type"] == "done":
            return


async def over_wyoming(server, text):
    async with connection(server.wyoming_port) as (reader, writer):
        writer.write(json.dumps({"type": "synthesize", "data": {"text": text}}).encode() + b"\n")
        while (header := json.loads(await reader.readuntil()))["type"] != "audio-stop":
            data = await reader.readexactly(header.get("data_length", 0))
            if header["type"] == "error":
                raise Refused(json.loads(data)["code"])
            yield await reader.readexactly(header.get("payload_length", 0))


async def arrivals(audio):
    """Each run of bytes, with its seconds since the call."""
    started = time.perf_counter()
    return [(time.perf_counter() - started, data) async for data in audio]
