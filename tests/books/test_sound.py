import random
import subprocess

import numpy as np
import pytest

from avaz.audio.resample import resample
from avaz.books.formats import BOOK_FORMATS
from avaz.books.loudness import CEILING_DB, TARGET_LUFS, loudness, master
from avaz.books.model import Block, Kind, chapters_of
from avaz.books.packets import Coding, write_packets
from avaz.books.script import PART_LETTERS, parts_of
from avaz.settings import SAMPLE_RATES
from tests.books.novel import sentences


@pytest.mark.parametrize("rate", SAMPLE_RATES)
def test_a_full_scale_kilohertz_reads_as_the_standard_says(rate):
    tone = np.sin(2 * np.pi * 997 * np.arange(3 * rate) / rate).astype(np.float32)
    assert loudness(tone, rate) == pytest.approx(-3.01, abs=0.05)
    assert loudness(np.pad(tone, (0, 20 * rate)), rate) == pytest.approx(-3.01, abs=0.3)


@pytest.mark.parametrize("seed", range(5))
def test_any_level_and_any_clicks_end_at_the_target_under_the_ceiling(seed, tts):
    chance = np.random.default_rng(seed)
    audio = tts.say(" ".join(sentences(2, seed)), seed=seed, sample_rate=24000).audio
    audio[chance.integers(len(audio), size=8)] = chance.uniform(-3, 3, 8)
    result = master(audio * np.float32(10 ** chance.uniform(-2, 0)), 24000)
    assert loudness(result, 24000) == pytest.approx(TARGET_LUFS, abs=0.1)
    assert np.abs(result).max() <= 10 ** (CEILING_DB / 20) + 1e-6
    assert np.abs(resample(result, 24000, 96000)).max() < 10 ** ((CEILING_DB + 0.7) / 20)


def test_silence_stays_silent():
    assert not master(np.zeros(1000, np.float32), 24000).any()


@pytest.mark.parametrize("rate", [22050, 24000, 48000])
@pytest.mark.parametrize("format", BOOK_FORMATS.values(), ids=BOOK_FORMATS)
def test_joined_parts_keep_time_to_the_sample(format, rate, tmp_path, program):
    coding = Coding(format, format.sample_rate if format.name == "opus" else rate)
    click = np.zeros(20_000, np.float32)
    click[5000] = 0.8
    packets = coding.encode(click)
    write_packets(path := tmp_path / f"a.{format.name}", coding, packets * 20, {})
    decoded = subprocess.check_output([program("ffmpeg"), "-v", "error", "-i", path, "-f", "f32le", "-"])
    audio, length = np.frombuffer(decoded, np.float32), len(packets) * coding.frame
    assert [np.argmax(audio[at * length :][:length]) for at in range(20)] == [5000] * 20


@pytest.mark.parametrize("seed", range(20))
def test_parts_are_short_and_hold_all_the_text(seed):
    chance = random.Random(seed)

    def block():
        text = " ".join(sentences(chance.choice([1, 2, 5, 60]), chance.random()))
        text = chance.choice([text, text, text.replace(".", "")])
        return chance.choice([Block(Kind.PARAGRAPH, text)] * 4 + [Block(Kind.HEADING, "Yol", 2), Block(Kind.BREAK)])

    (chapter,) = chapters_of([Block(Kind.START), *(block() for _ in range(12)), Block(Kind.START)], "", notes=False)
    parts = parts_of(chapter.blocks)
    assert " ".join(each.text for part in parts for each in part.blocks).split() == (
        " ".join(each.text for each in chapter.blocks).split()
    )
    breaks = sum(part.ends_scene + sum(each.kind is Kind.BREAK for each in part.blocks) for part in parts)
    assert breaks == sum(each.kind is Kind.BREAK for each in chapter.blocks)
    for part in parts:
        assert len(part.text) < 4 * PART_LETTERS
        assert all(part.text[at:].startswith(each.text) for each, at in part.offsets())
