"""What the server adds to the engine, on loopback: first audio, every format, listeners and overload.

python -m bench.serve [--voice FOLDER] [--quick] [--only first-audio,formats,listeners]
"""

import argparse
import asyncio
import math
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import aclosing, suppress
from itertools import accumulate
from pathlib import Path
from statistics import median

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import av
import uvloop

from avaz import TTS
from bench import texts
from bench.serve_clients import Refused, arrivals, open_websocket, over_http, over_openai, over_websocket, over_wyoming
from tests.serve.running import running_server
from tests.serve.support import decode

FIRST_AUDIO = 0.2
MAX_ADDED_MS = 10
LISTENERS_PER_REAL_TIME = 0.6
PLAYER_BUFFER = 1.0  # a listener reads only while it has less than this left to play
BYTES_PER_SECOND = 2 * 24000


def time_to_sound(timed, bytes_per_second):
    sizes = accumulate(len(data) for _, data in timed)
    return next(at for (at, _), size in zip(timed, sizes, strict=True) if size >= FIRST_AUDIO * bytes_per_second)


def time_to_decoded_sound(timed):
    for count, (at, _) in enumerate(timed, 1):
        with suppress(av.FFmpegError, ValueError, IndexError):
            samples, rate = decode(b"".join(data for _, data in timed[:count]))
            if len(samples) >= FIRST_AUDIO * rate:
                return at
    raise AssertionError("no sound")


def engine_first_audio(tts, text, rate):
    started = time.perf_counter()
    timed = [(time.perf_counter() - started, chunk) for chunk in tts.stream(text, seed=0, sample_rate=rate)]
    return time_to_sound(timed, rate)


def engine_speed(tts):
    def once():
        started = time.perf_counter()
        return sum(speech.duration for speech in tts.say(texts.sentences(32), seed=0)) / (time.perf_counter() - started)

    return median(once() for _ in range(3))


async def first_audio(server, tts, options):
    print("\n| First audio, PCM | Library, ms | Server, ms | Added, ms | 95th percentile |\n|---|---|---|---|---|")
    met = True
    async with open_websocket(server) as websocket:
        ways = {
            "OpenAI, a new connection": (24000, texts.SENTENCE, lambda text: over_openai(server, text)),
            "The same, 4,000 characters": (24000, texts.prose(400)[:4000], lambda text: over_openai(server, text)),
            "An open WebSocket": (48000, texts.SENTENCE, lambda text: over_websocket(server, text, websocket)),
            "Wyoming, a new connection": (48000, texts.SENTENCE, lambda text: over_wyoming(server, text)),
        }
        for label, (rate, text, way) in ways.items():
            library, served = [], []
            for _ in range(options.rounds if text is texts.SENTENCE else max(1, options.rounds // 10)):
                library.append(1000 * engine_first_audio(tts, text, rate))
                served.append(1000 * time_to_sound(await arrivals(way(text)), 2 * rate))
            added, high = median(served) - median(library), sorted(served)[int(0.95 * len(served))]
            met &= added <= MAX_ADDED_MS
            print(f"| {label} | {median(library):.1f} | {median(served):.1f} | {added:.1f} | {high:.1f} |", flush=True)
    return met


async def formats(server, tts, options):
    print("\n| Format | First audio, ms | One long stream, × real time |\n|---|---|---|")
    text = texts.prose(20 if options.quick else 120)
    seconds = tts.say(text, seed=0).duration
    for format in ("pcm", "wav", "flac", "mp3", "opus", "aac", "ulaw", "alaw"):

        def speak(text, format=format):
            body = {"text": text, "format": format, "sample_rate": 24000, "seed": 0}
            return arrivals(over_http(server, "/v1/speech", body))

        runs = [await speak(texts.SENTENCE) for _ in range(max(1, options.rounds // 4))]
        raw_rate = {"pcm": BYTES_PER_SECOND, "ulaw": 8000, "alaw": 8000}.get(format)
        first = median(time_to_sound(run, raw_rate) if raw_rate else time_to_decoded_sound(run) for run in runs)
        print(f"| {format} | {1000 * first:.1f} | {seconds / (await speak(text))[-1][0]:.0f} |", flush=True)
    return True


async def listen(audio, delay, until, tally, waits):
    """Play from the first 200 ms on, and count each time that nothing is left."""
    await asyncio.sleep(delay)
    asked, held, dry_at = time.monotonic(), 0.0, None
    try:
        async with aclosing(audio):
            async for data in audio:
                now, seconds = time.monotonic(), len(data) / BYTES_PER_SECOND
                if dry_at is not None:
                    tally["underruns"] += now > dry_at
                    dry_at = max(dry_at, now) + seconds
                elif (held := held + seconds) >= FIRST_AUDIO:
                    dry_at = now + held
                    waits.append(now - asked)
                if now > until:
                    break
                if dry_at is not None:
                    await asyncio.sleep(dry_at - now - PLAYER_BUFFER)
    except Refused as refusal:
        assert refusal.code == "overloaded"
        tally["refused"] += 1


async def listeners(server, tts, options):
    speed = engine_speed(tts)
    print(f"\nThe engine makes {speed:.0f} times real time; the server measured {server.metric('avaz_capacity'):.0f}.")
    print("\n| Listeners | Refused | Underruns | First audio: median, ms | Worst, ms |\n|---|---|---|---|---|")
    text = texts.prose(400)[:4000]
    seconds = 8 if options.quick else 25
    ways = {
        "HTTP": lambda start: over_openai(server, text[start:]),
        "WebSocket": lambda start: over_websocket(server, text[start:], sample_rate=24000),
    }
    met = True
    for way, share in (("HTTP", LISTENERS_PER_REAL_TIME), ("WebSocket", LISTENERS_PER_REAL_TIME), ("HTTP", 1.5)):
        count, tally, waits, until = math.ceil(share * speed), Counter(), [], time.monotonic() + seconds
        arriving = seconds / 5 * share / LISTENERS_PER_REAL_TIME
        starts = [text.index(texts.SENTENCES[n % len(texts.SENTENCES)]) for n in range(count)]
        await asyncio.gather(
            *(listen(ways[way](start), arriving * n / count, until, tally, waits) for n, start in enumerate(starts))
        )
        met &= not tally["underruns"] and bool(tally["refused"]) == (share > 1)
        print(
            f"| {count} over {way} ({share:.0%}) | {tally['refused']} | {tally['underruns']} "
            f"| {1000 * median(waits):.0f} | {1000 * max(waits):.0f} |",
            flush=True,
        )
        server.wait_until_idle()
    print(
        f"\nThe server counted {server.metric('avaz_underruns_total'):.0f} underruns, "
        f"and now takes its speed for {server.metric('avaz_capacity'):.0f}."
    )
    return met


PARTS = {"first-audio": first_audio, "formats": formats, "listeners": listeners}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voice", help="Default: a full-size stand-in with random weights.")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", default=",".join(PARTS))
    options = parser.parse_args()
    options.rounds = 8 if options.quick else 40
    with tempfile.TemporaryDirectory() as scratch:
        if options.voice is None:
            from tests.standin import write_standin

            write_standin(Path(scratch))
        voice = options.voice or scratch
        tts = TTS(voice, device="cpu").lightning()
        with tts, running_server("--wyoming-port", 0, voices=[voice], capacity=None) as server:
            missed = [name for name in options.only.split(",") if not uvloop.run(PARTS[name](server, tts, options))]
    if missed:
        sys.exit(f"Missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
