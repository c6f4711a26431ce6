"""What is heard, lit and downloaded, against the library."""

import random
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from avaz.audio import subtitles
from tests.studio.driver import RATE, assert_same_sound

TEXT = "Merhaba 😊👍 dünya. Vapur 🚢 saat 14:30'da kalkıyor, sakın kaçırma."
HOUR_OF_TEXT = "".join(f"Bugün {day}. gün, hava çok güzel ve deniz sakin. " for day in range(1100))[:50_000]


def start_of(written, speech, text=TEXT):
    return next(word.start for word in speech.words if word.span[1] > text.index(written))


def test_the_loudspeaker_gets_the_librarys_audio_without_a_gap(studio, tts):
    studio.page.fill("#seed", "5")
    studio.page.fill("#speed", "1.5")
    studio.listen(TEXT)
    studio.wait("idle")
    played = studio.played()
    assert_same_sound(np.concatenate([samples for _, samples in played]), tts.say(TEXT, 1.5, 5).audio)
    gaps = [later - (when + len(samples)) for (when, samples), (later, _) in pairwise(played)]
    assert len(gaps) > 2 and all(gap > -0.01 for gap in gaps)
    # Only a machine too busy to keep up leaves one, and then the page waits for a second of audio.
    assert sum(gap > 0.01 for gap in gaps) <= 1

    studio.listen()  # now that all of it is here
    studio.wait("idle")
    assert all(abs(later - when - len(samples)) < 0.01 for (when, samples), (later, _) in pairwise(studio.played()))


def test_words_light_in_order_after_emoji_and_show_their_reading(studio):
    studio.page.fill("#speed", "0.7")
    studio.listen(TEXT)
    for word in ("dünya", "saat", "14:30'da"):
        studio.expect_lit(word)
    expect(studio.page.locator("#gloss")).to_have_text("on dört otuzda")
    expect(studio.page.locator("#readings .current")).to_contain_text("14:30'da")
    studio.expect_lit("kaçırma")
    expect(studio.page.locator("#gloss")).to_be_empty()


def test_clicking_a_word_plays_from_it(studio, tts):
    speech = tts.say(TEXT, seed=0)
    studio.listen(TEXT)
    for word in ("kalkıyor", "dünya"):
        studio.press("Pause")
        studio.played()
        studio.click_word(word)
        studio.wait("playing")
        first, at = studio.played()[0][1], round(start_of(word, speech) * RATE)
        assert_same_sound(first, speech.audio[at : at + len(first)])


def test_the_keyboard_alone_plays_steps_and_edits(studio, tts):
    page, speech = studio.page, tts.say(TEXT, seed=0)
    page.fill("#text", TEXT)
    page.keyboard.press("Control+Enter")
    studio.wait("playing")
    expect(page.locator("#transcript")).to_be_focused()
    page.keyboard.press("Space")
    studio.wait("paused")
    expect(page.locator("#position")).to_have_attribute("max", str(speech.duration))

    page.locator("#position").press("End")
    assert studio.position == pytest.approx(speech.duration)
    page.locator("#position").press("ArrowLeft")
    assert studio.position == pytest.approx(max(0, speech.duration - 5))
    page.locator("#position").press("Home")
    studio.expect_lit("Merhaba")
    for key, word in [("ArrowRight", "dünya"), ("ArrowRight", "Vapur"), ("ArrowLeft", "dünya")]:
        page.locator("#transcript").press(key)
        studio.expect_lit(word)
        assert studio.position == pytest.approx(start_of(word, speech))
    page.keyboard.press("Enter")
    expect(page.get_by_label("Written")).to_have_value("dünya")
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    expect(page.locator("#text")).to_be_focused()
    page.keyboard.type("güzel ")
    expect(page.locator("#text")).to_have_value(TEXT.replace("dünya", "güzel dünya"))


def test_another_speed_goes_on_from_the_same_word(studio, tts):
    studio.listen(TEXT)
    studio.click_word("14:30'da")
    studio.expect_lit("14:30'da")
    studio.page.keyboard.press("Space")
    studio.wait("paused")
    studio.page.fill("#speed", "1.4")
    faster = tts.say(TEXT, 1.4, 0)
    expect(studio.page.locator("#position")).to_have_attribute("max", str(faster.duration))
    assert studio.position == pytest.approx(start_of("14:30'da", faster))


def test_downloads_are_the_librarys_audio_and_subtitles(studio, tts):
    studio.page.fill("#text", TEXT)
    studio.press("Try another seed")
    speech = tts.say(TEXT, seed=int(studio.page.input_value("#seed")))
    assert speech.seed != 0
    for name in ("WAV", "FLAC", "MP3", "OPUS"):
        download = studio.download(name)
        assert download.suggested_filename == f"avaz.{name.lower()}"
        audio, rate = soundfile.read(download.path(), dtype="float32")
        assert rate == RATE
        if name in ("WAV", "FLAC"):
            assert_same_sound(audio, speech.audio)
        else:
            assert len(audio) == pytest.approx(len(speech.audio), abs=RATE / 10)
            assert np.corrcoef(audio[: 2 * RATE], speech.audio[: 2 * RATE])[0, 1] > 0.9
    cues = subtitles.cues(speech.words, TEXT)
    assert studio.download("SRT").path().read_text("utf-8") == subtitles.srt(cues)
    assert studio.download("VTT").path().read_text("utf-8") == subtitles.vtt(cues)
    assert studio.played() == []


def test_a_long_text_plays_before_it_is_made_and_a_new_one_stops_it(studio, studio_server):
    page = studio.page
    studio.listen(HOUR_OF_TEXT)
    assert studio_server.metric("avaz_engine_requests") == 1
    assert page.locator("#passages").text_content() == HOUR_OF_TEXT
    assert page.locator("*").count() < 600
    studio.press("Edit")
    page.fill("#text", "Kısa.")
    studio_server.wait_until_idle()


def test_passages_and_offsets_fit_any_text(studio):
    chance = random.Random(0)
    bits = ["a", "ş", "😊", "𝒜", " ", "\n", ". ", "söz" * 700, "😊" * 1500]
    texts = ["".join(chance.choices(bits, k=chance.randint(1, 40))) for _ in range(30)]
    results = studio.page.evaluate(
        """async (texts) => {
          const {Transcript} = await import("./studio/transcript.js");
          const {unitOffsets} = await import("./studio/text.js");
          const transcript = new Transcript(() => {});
          return texts.map((text) => {
            transcript.show(text);
            const passages = Array.from(document.querySelectorAll("#passages p"), (p) => p.textContent);
            return [passages, passages.every((p) => p.isWellFormed()), unitOffsets(text)[[...text].length >> 1]];
          });
        }""",
        texts,
    )
    for text, (passages, whole_letters, middle) in zip(texts, results, strict=True):
        assert "".join(passages) == text and whole_letters and max(map(len, passages)) <= 4001
        assert middle == len(text[: len(text) // 2].encode("utf-16-le")) // 2
