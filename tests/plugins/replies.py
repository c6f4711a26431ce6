"""What a language model might answer, and what the library makes of it."""

import asyncio
import random

import numpy as np

from avaz.audio.pcm import to_int16

REPLY = "Merhaba, Dr. Ayşe sizi 3. katta bekliyor. Ücret 1.250,50 TL, saat 14:30'da gelin!"
LONG_REPLY = "Bugün hava çok güzel, biraz yürüyelim mi? " * 400
SEED = 7


def tokens(text, seed=0):
    chance, at = random.Random(seed), 0
    while at < len(text):
        yield text[at : (at := at + chance.randint(1, 6))]


def expected(tts, text, rate, **options):
    """The library's samples and words."""
    stream = tts.stream(text, seed=SEED, sample_rate=rate, **{"eager": True, **options})
    return to_int16(np.concatenate(list(stream))), stream.words


def assert_same_sound(pcm, samples):
    heard = np.frombuffer(pcm, "<i2")
    assert len(heard) >= len(samples) and not heard[len(samples) :].any()  # LiveKit may end with 10 ms of silence
    assert np.abs(heard[: len(samples)].astype(int) - samples).max() <= 2


def start_of(written, text, words):
    return next(word.start for word in words if word.span[1] > text.index(written))


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)
