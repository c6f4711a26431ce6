import asyncio
import random
from itertools import pairwise

import pytest

from avaz.plugins.reply import Speaker
from tests.plugins.replies import tokens

BITS = ["merhaba", "Ankara-İzmir", "**çok**", "😊", "14:30'da", "5 kg", "(evet)", "bitti.", "\n\n- ", "—", "Ne?", "3."]


@pytest.mark.parametrize("seed", range(8))
def test_captions_join_into_the_reply_and_keep_time(tts, seed):
    chance = random.Random(seed)
    text = "".join(chance.choice(BITS) + chance.choice([" ", " ", "  ", ", "]) for _ in range(7))

    async def fragments():
        for token in tokens(text, seed):
            yield token
            await asyncio.sleep(0)

    async def parts():
        return [part async for part in Speaker(tts, 2.0, seed, None, eager=seed % 2 == 0).reply(fragments(), 8000)]

    said = asyncio.run(parts())
    captions = [caption for part in said for caption in part.captions]
    assert "".join(caption.text for caption in captions) == text
    assert all(first.start <= first.end <= second.start + 1e-3 for first, second in pairwise(captions))
    assert captions[-1].end <= sum(len(part.pcm) for part in said) / 2 / 8000 + 1e-3


def test_bad_settings_are_refused_before_any_call(tts):
    with pytest.raises(ValueError, match="speed"):
        Speaker(tts, 9, None, None, eager=True)
    with pytest.raises(TypeError, match="loaded voice"):
        Speaker("mini", 1, None, None, eager=True)
