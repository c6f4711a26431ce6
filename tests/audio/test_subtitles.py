import json
import random
import re
from itertools import pairwise

import pytest

from avaz.audio.subtitles import Cue, cues, srt, vtt, words_json
from avaz.speech import Mark, Word
from tests.audio.programs import ffmpeg


def spoken(marked, seconds=0.2):
    """The words and source of a text whose spans are marked ‹like this›."""
    source, words = "", []
    for at, part in enumerate(re.split("[‹›]", marked)):
        if at % 2:
            start = len(words) * seconds
            words.append(Word(part, start, start + seconds, (len(source), len(source) + len(part))))
        source += part
    return words, source


@pytest.mark.parametrize(
    ("marked", "shown"),
    [
        ('"‹Gel›," ‹dedi› (‹yine›)!', '"Gel," dedi (yine)!'),
        ("‹Ankara›-‹İzmir› — ‹hızlı› 🙂 ‹tren›…", "Ankara-İzmir — hızlı tren…"),
        ("— ‹Kim› ‹o›?", "— Kim o?"),
        ("# ‹Başlık›\n\n- **‹kalın›**, _‹eğik›_\n> `‹kod›`", "Başlık kalın, eğik kod"),
        ("‹**kalın**› ‹*eğik*› ‹5** TL›", "kalın eğik 5 TL"),
        ("[‹Burada›](https://a.example/x_(y)), ![‹resim›](a.png).", "Burada, resim."),
        ("‹Kod›:\n```\nf(x); y = g(1, 2)\n```\n‹bitti›", "Kod: bitti"),
        ("‹Şu› ‹<gizli>› ‹söz›.", "Şu <gizli> söz."),
        ("‹3*4› ‹*123#› ‹ali_veli@a.com› ‹-5›", "3*4 *123# ali_veli@a.com -5"),
        ('<?xml version="1.0"?><speak><s>‹Bir›</s><s>‹iki›<break time="1s"/>‹üç›.</s></speak>', "Bir iki üç."),
        ('<speak>‹<sub alias="a b">A&amp;B</sub>›<!-- not, bu --> ‹&lt;b&gt;›</speak>', "A&B <b>"),
        ("‹s\u0327e\xadker›\r\n‹1\xa0kg›", "şeker 1 kg"),
    ],
)
def test_cues_show_the_written_form_without_markup(marked, shown):
    assert " ".join(cue.text for cue in cues(*spoken(marked))) == shown


def test_words_that_share_a_span_show_it_once():
    words = [Word("on", 0, 0.5, (0, 8)), Word("dört", 0.5, 1, (0, 8)), Word("otuzda.", 1, 1.5, (0, 8))]
    assert cues(words, "14:30'da.") == [Cue(0, 1.5, "14:30'da.")]


def test_a_sentence_ends_a_cue_but_an_abbreviation_does_not():
    words = [Word("doktor", 0, 0.2, (0, 3)), Word("ak.", 0.2, 0.4, (4, 7)), Word("evet.", 3, 3.5, (8, 13))]
    assert cues(words, "Dr. Ak. Evet.") == [Cue(0, 1, "Dr. Ak."), Cue(3, 3.5, "Evet.")]


def test_a_long_sentence_is_cut_at_its_clause():
    text = "Yarın sabah erkenden yola çıkacağız, çünkü öğleden sonra dağ yolunda yoğun kar yağışı bekleniyor."
    assert cues(*spoken(re.sub(r"\S+", r"‹\g<0>›", text)))[0].text == "Yarın sabah erkenden yola çıkacağız,"


@pytest.mark.parametrize("seed", range(10))
def test_cues_keep_every_word_and_their_limits(seed):
    rng = random.Random(seed)
    tokens = ["ş" * rng.randint(1, 20) + rng.choice([""] * 20 + [",", ",", "."]) for _ in range(400)]
    made = cues(*spoken(" ".join(f"‹{token}›" for token in tokens), rng.uniform(0.1, 1.5)))
    assert " ".join(cue.text for cue in made).split() == tokens
    assert all(cue.end <= following.start for cue, following in pairwise(made))
    for cue in made:
        assert 0 < cue.end - cue.start <= 7
        assert cue.text.count("\n") <= 1
        assert max(map(len, cue.text.split("\n"))) <= 42


@pytest.mark.parametrize("render", [srt, vtt])
def test_ffmpeg_reads_the_times_and_takes_no_text_for_markup(render, program):
    program("ffmpeg")
    text = "<i>a</i> & <font> b --> c"
    converted = ffmpeg(render([Cue(3661.5, 3662.9996, text)]).encode(), "-f", "ass").decode()
    [line] = [line for line in converted.splitlines() if line.startswith("Dialogue")]
    assert "1:01:01.50,1:01:03.00" in line
    assert line.replace("\u2060", "").endswith(text)


def test_words_json():
    words, source = [Word("beş", 0.1, 0.40004, (2, 3))], "**5**"
    assert json.loads(words_json(words, source, [Mark('"m"', 0.1)], seed=7)) == {
        "version": 1,
        "seed": 7,
        "words": [{"text": "beş", "start": 0.1, "end": 0.4, "span": [2, 3], "written": "5"}],
        "marks": [{"name": '"m"', "time": 0.1}],
    }


def test_no_words_give_no_cues():
    assert srt(cues([], "...")) == ""
