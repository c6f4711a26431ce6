"""10,000 mixed requests, with hang-ups, stalled readers and bad input. Memory must stay flat and no work be left.

python -m bench.soak [--voice VOICE] [--quick]
"""

import argparse
import asyncio
import random
import sys
import time
from collections import Counter
from contextlib import aclosing, suppress
from statistics import median

import psutil
import uvloop

from avaz.serve.process import TRIM_EVERY_SECONDS
from bench import texts
from bench.serve_clients import (
    Refused,
    connection,
    open_websocket,
    over_http,
    over_openai,
    over_websocket,
    over_wyoming,
)
from tests.serve.running import running_server
from tests.serve.support import http_request

CLIENTS = 12
ROUNDS = 10
MAX_GROWTH = 1.05  # from the median of rounds 2 to 4, when every path is warm, to that of the last three
LONG = texts.prose(200)


class Soak:
    def __init__(self, server):
        self.server, self.chance = server, random.Random(0)
        self.tally, self.stalling = Counter(), []
        self.kinds = {self.whole: 70, self.hang_up: 12, self.cancel: 4, self.explain: 5, self.bad: 8, self.stall: 1}

    async def run(self, count):
        kinds = iter(self.chance.choices(list(self.kinds), list(self.kinds.values()), k=count))

        async def client():
            for kind in kinds:
                try:
                    await kind()
                    self.tally[kind.__name__] += 1
                except Refused as refusal:
                    assert refusal.code == "overloaded", refusal.code
                    self.tally["overloaded"] += 1

        await asyncio.gather(*(client() for _ in range(CLIENTS)))

    def speech(self, text):
        server, pick = self.server, self.chance.choice
        compressed, rate = pick(["mp3", "opus", "aac", "flac", "wav", "pcm"]), pick([8000, 24000, 44100, 48000])
        body = {"text": text, "format": compressed, "sample_rate": rate, "lexicon": {f"k{self.chance.random()}": "ka"}}
        ways = [
            lambda: over_openai(server, text, compressed, stream_format=pick(["audio", "sse"])),
            lambda: over_http(server, "/v1/speech", body),
            lambda: over_websocket(server, text, format=pick(["pcm", "ulaw", "alaw"]), sample_rate=rate),
            lambda: over_wyoming(server, text),
            lambda: over_http(server, "/v1/speech/timed", body),
        ]
        return pick(ways[:-1] if text is LONG else ways)()

    async def whole(self):
        text = f"{self.chance.choice([texts.WORD, texts.SHORT, 'Sıra'])} {self.chance.randrange(100)}."
        assert sum([len(data) async for data in self.speech(text)]) > 500

    async def hang_up(self):
        with suppress(TimeoutError):
            async with asyncio.timeout(self.chance.uniform(0, 0.05)), aclosing(self.speech(LONG)) as audio:
                async for _ in audio:
                    pass

    async def cancel(self):
        async with open_websocket(self.server) as websocket:
            async with aclosing(over_websocket(self.server, LONG, websocket)) as audio:
                await anext(audio)
            await websocket.send('{"type": "cancel"}')
            while await websocket.recv() != '{"type": "cancelled"}':
                pass

    async def explain(self):
        assert [data async for data in over_http(self.server, "/v1/explain", {"text": texts.SENTENCE})]

    async def bad(self):
        faults = [{"speed": 9}, {"voice": "nobody"}, {"ssml": True, "text": "<speak><p>"}, {"text": "a" * 50_001}]
        try:
            await anext(over_http(self.server, "/v1/speech", {"text": texts.WORD, **self.chance.choice(faults)}))
        except Refused as refusal:
            assert refusal.code != "internal_error"
        else:
            raise AssertionError("bad input was taken")

    async def stall(self):
        """Ask for much, read none of it, and stay connected until the soak is over."""

        async def stalled():
            async with connection(self.server.port) as (_, writer):
                writer.write(http_request("/v1/speech", {"text": LONG}))
                await asyncio.Event().wait()

        self.stalling.append(asyncio.create_task(stalled()))


async def soak(server, requests):
    process, test = psutil.Process(server.process.pid), Soak(server)
    server.wait_for("avaz_connections", 1)
    files, memory, started = process.num_fds(), [], time.monotonic()
    print("| Requests | Seconds | Memory, MB | Threads | Open files |\n|---|---|---|---|---|")
    for done in range(1, ROUNDS + 1):
        await test.run(requests // ROUNDS)
        await asyncio.sleep(TRIM_EVERY_SECONDS + 0.1)  # so that every reading is taken at the same point of the cycle
        memory.append(process.memory_info().rss / 1e6)
        row = (done * requests // ROUNDS, round(time.monotonic() - started), round(memory[-1], 1))
        print("|", " | ".join(map(str, (*row, process.num_threads(), process.num_fds()))), "|", flush=True)
    server.wait_until_idle()
    server.wait_for("avaz_connections", 1)
    outcomes = ("done", "cancelled", "stalled", "refused", "failed")
    ends = {name: int(server.metric("avaz_requests_total", outcome=name)) for name in outcomes}
    print(f"\nSent: {dict(test.tally)}\nThe server's count: {ends}")
    odd = [line for line in server.log.splitlines() if not line.startswith((*outcomes, "The voice", "Wyo", "Ready"))]
    early, late = median(memory[1:4]), median(memory[-3:])
    faults = {
        f"memory grew from {early:.0f} to {late:.0f} MB": late > MAX_GROWTH * early,
        f"{process.num_fds() - files} files stayed open": process.num_fds() > files,
        f"{ends['failed']} requests failed": ends["failed"],
        f"the log has: {odd[:20]}": odd,
    }
    return [fault for fault, found in faults.items() if found]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voice", default="mini")
    parser.add_argument("--quick", action="store_true", help="1,000 requests")
    options = parser.parse_args()
    with running_server("--wyoming-port", 0, "--stall-timeout", 2, voices=[options.voice], capacity=None) as server:
        faults = uvloop.run(soak(server, 1000 if options.quick else 10_000))
    if faults:
        sys.exit("Missed: " + "; ".join(faults))
    print("No seat, engine request, connection or file was left.")


if __name__ == "__main__":
    main()
