import inspect
import itertools
import json
import subprocess
import sys

import ema_lightning
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import avaz
from avaz import EMA, TTS, noise, samples
from avaz.voices import load_voice
from tests.manual import examples
from tests.oracle import SMALL_ACOUSTIC
from tests.standin import write_standin


def test_public_names():
    assert all(getattr(avaz, name) is not None for name in avaz.__all__)
    assert set(avaz.__all__) >= {"TTS", "EMA", "Speech", "Word", "normalize", "noise"}


def test_words_know_their_times_and_their_place_in_the_text(tts):
    text = "Saat 14:30'da gel. Tamam mı?"
    speech = tts.say(text, seed=0)
    assert [word.text for word in speech.words] == ["saat", "on", "dört", "otuzda", "gel.", "tamam", "mı?"]
    assert [text[slice(*word.span)].rstrip(".?") for word in speech.words] == [
        "Saat",
        *["14:30'da"] * 3,
        "gel",
        "Tamam",
        "mı",
    ]
    gaps = [round(after.start - before.end, 3) for before, after in itertools.pairwise(speech.words)]
    assert gaps == [0, 0, 0, 0, 0.25, 0]
    assert speech.words[-1].end == pytest.approx(speech.duration)
    assert (speech.voice, speech.seed, speech.audio.dtype) == ("mini", 0, np.float32)


def test_a_piece_fades_out(standin):
    with TTS(standin, device="cpu") as tts:
        audio = tts.say("Evet.").audio
    assert audio[-1] == 0 and np.abs(audio[-20:]).max() < 0.05 * np.abs(audio[-960:-480]).max()


def test_the_seed_picks_the_take(tts):
    first, other = tts.say("Merhaba."), tts.say("Merhaba.")
    assert first.seed != other.seed and not np.array_equal(first.audio, other.audio)
    assert np.array_equal(tts.say("Merhaba.", seed=first.seed).audio, first.audio)


def test_a_list_is_said_and_written_like_its_texts_alone(tts, tmp_path):
    texts = [*samples.sentences(10), ""]
    speeches = tts.say(texts, 1.5, 4, 16000, tmp_path / "clips")
    assert sorted(path.name for path in (tmp_path / "clips").iterdir()) == [f"{i:02}.wav" for i in range(11)]
    for i in (0, 7, 10):
        assert np.array_equal(speeches[i].audio, tts.say(texts[i], 1.5, 4, 16000).audio)
        assert np.allclose(soundfile.read(tmp_path / "clips" / f"{i:02}.wav")[0], speeches[i].audio, atol=1e-4)
    assert tts.say([]) == []


def test_say_each_is_lazy(tts):
    speeches = tts.say_each(f"{number}." for number in itertools.count())
    assert [speech.words[0].text for speech in itertools.islice(speeches, 3)] == ["sıfır.", "bir.", "iki."]
    speeches.close()
    assert tts.open_requests == 0


def test_say_each_gives_the_texts_before_a_bad_one(tts):
    speeches = tts.say_each(["Bir.", "İki.", None], speed=np.int8(2))
    assert [next(speeches).words[0].text for _ in range(2)] == ["bir.", "iki."]
    with pytest.raises(TypeError, match="NoneType"):
        next(speeches)


def test_ssml_and_a_lexicon(tts):
    text = '<speak>AVZ <break time="1s"/><mark name="m"/><prosody volume="-6dB">açık.</prosody></speak>'
    speech = tts.say(text, seed=0, ssml=True, lexicon={"AVZ": "avaz"})
    first, second = speech.words
    assert (first.text.rstrip("."), second.start - first.end) == ("avaz", pytest.approx(1.0))
    assert speech.marks == (avaz.Mark("m", second.start),)
    loud = tts.say(text.replace("-6dB", "+0dB"), seed=0, ssml=True, lexicon={"AVZ": "avaz"})
    assert np.std(speech.audio[-20000:]) / np.std(loud.audio[-20000:]) == pytest.approx(0.501, abs=0.001)


def test_a_24_khz_voice_gives_every_rate(tmp_path):
    write_standin(tmp_path, 0, SMALL_ACOUSTIC, {"ch": 32, "rates": (8, 6, 5, 4), "kernels": (16, 12, 10, 8)})
    with TTS(tmp_path, device="cpu") as tts:
        for rate in (48000, 44100, 24000, 22050, 16000, 8000):
            speech = tts.say("Bir. İki.", sample_rate=rate)
            assert len(speech.audio) == pytest.approx(speech.words[-1].end * rate, abs=1)


@pytest.mark.parametrize(
    "bad",
    [{"speed": 0.2}, {"speed": 4.1}, {"speed": 10**400},
     {"speed": float("nan")}, {"speed": True}, {"speed": "1"}, {"seed": -1},
     {"seed": 1.5}, {"seed": True}, {"sample_rate": 11025}, {"sample_rate": "8000"}, {"style": "warm"},
     {"ssml": True}, {"lexicon": {"a": 5}}],
)  # fmt: skip
def test_bad_settings_are_refused_before_any_work(tts, bad):
    for speak in (tts.say, tts.stream):
        with pytest.raises(ValueError):
            speak("<speak>Merhaba.", **bad)
    assert tts.open_requests == 0


@pytest.mark.parametrize("bad", [{"device": "tpu"}, {"threads": 0}, {"threads": 1.5}, {"precision": "int4"}])
def test_a_bad_machine_is_refused(bad):
    with pytest.raises(ValueError):
        TTS("mini", **bad)


@pytest.mark.parametrize("text", ["", " \n\t", "...", "🙂", "\x00\ud800"])
def test_nothing_to_say_gives_empty_audio(tts, text):
    speech = tts.say(text)
    assert (len(speech.audio), speech.duration, speech.words) == (0, 0, ())
    assert list(tts.stream(text, sample_rate=8000)) == []


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.text(max_size=40) | st.text("aeı .,!?0123456789\n", max_size=40), st.floats(0.25, 4))
def test_any_text_gives_sound_and_ordered_words(tts, text, speed):
    speech = tts.say(text, speed)
    assert np.all(np.abs(speech.audio) <= 1)
    edges = [0, *(edge for word in speech.words for edge in (word.start, word.end)), speech.duration + 1e-3]
    assert edges == sorted(edges)


def test_a_program_for_ema_lightning_needs_only_its_import_changed(monkeypatch):
    for name in ("__init__", "say", "lightning", "best_batch_size"):
        theirs = inspect.signature(getattr(ema_lightning.EMA, name)).parameters.values()
        ours = inspect.signature(getattr(EMA, name)).parameters.values()
        assert [(each.name, each.default) for each in ours][: len(theirs)] == [
            (each.name, each.default) for each in theirs
        ]

    monkeypatch.setenv("AVAZ_VOICE", "another")
    monkeypatch.setattr("avaz.tts.load_voice", {"ema": load_voice("mini")}.get)
    with EMA("cpu") as tts:
        assert tts.lightning() is tts and tts.best_batch_size() >= 1
        assert np.array_equal(np.concatenate(list(tts.stream("Beş.", 2, 1, 8000))), tts.say("Beş.", 2, 1, 8000).audio)
        for speak, text in ((tts.stream, ["Bir.", "İki."]), (tts.say, ["Bir.", 2]), (tts.say, None)):
            with pytest.raises(TypeError):
                speak(text)


def restated_noise(seed, piece, index):
    """The recipe in the docs, in plain integers."""

    def scramble(x, mask):
        x = (x ^ x >> 16) * 0x7FEB352D % 2**32 ^ mask
        x = (x ^ x >> 15) * 0x846CA68B % 2**32
        return x ^ x >> 16

    key = [0x243F6A88, 0x85A308D3]
    for word in (piece, *(seed >> shift & 0xFFFFFFFF for shift in range(0, max(1, seed.bit_length()), 32))):
        key = [scramble((half + word) % 2**32, 0) for half in key]
    u, v = (((scramble((index // 2 * 2 + i + key[0]) % 2**32, key[1]) >> 9) + 0.5) / 2**23 for i in (0, 1))
    return np.sqrt(-2 * np.log(u)) * (np.sin if index % 2 else np.cos)(2 * np.pi * v)


@pytest.mark.parametrize(("seed", "piece"), [(0, 0), (1, 0), (0, 1), (2**31 - 1, 7), (2**80 + 5, 1000)])
def test_noise_follows_its_published_recipe(seed, piece):
    values = noise(seed, piece, (3, 5, 7))
    for (step, frame, channel), value in np.ndenumerate(values):
        assert value == pytest.approx(restated_noise(seed, piece, (frame * 3 + step) * 7 + channel), abs=1e-5)


def test_noise_is_normal_and_unrelated_between_seeds_pieces_and_neighbours():
    takes = np.stack([noise(seed, piece, (4, 500, 64)).ravel() for seed in range(3) for piece in range(3)])
    assert np.abs(np.corrcoef([*takes, np.roll(takes[0], 1), np.roll(takes[0], 64)]) - np.eye(11)).max() < 0.012
    assert [np.mean(takes**power) for power in (1, 2, 4)] == pytest.approx([0, 1, 3], abs=0.03)


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "avaz", *arguments], capture_output=True, text=True)


def test_bench_reports_its_figures():
    figures = json.loads(command("bench", "--voice", "mini", "--runs", "1", "--json").stdout)
    assert figures["voice"] == "mini"
    assert all(figures[key] > 0 for key in ("speed_sentence", "speed_text", "speed_list", "first_audio_long_ms"))


def test_voices_check_notices_weights_that_are_not_the_released_ones():
    from avaz.check import check_voice

    *agreements, word_times = check_voice(load_voice("mini").model, "cpu", released=True)
    assert [finding.passed for finding in agreements] == [True] * 4
    assert not word_times.passed and "0.60, 0.84, 1.12, 1.56, 2.12" in word_times.description
    assert command("voices", "check", "mini").returncode == 0


@pytest.mark.parametrize("page", ["docs/library.md", "README.md", "README.tr.md"])
def test_the_manuals_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AVAZ_VOICE", "mini")
    exec("\n".join(examples(page, "python")), {})
    assert soundfile.info(next(tmp_path.glob("*.wav"))).duration > 0.5
