import json
import re
import subprocess
import zipfile
from itertools import pairwise

import numpy as np
import pytest
from lxml import etree

from avaz.books.script import CHAPTER_PAUSE
from avaz.engine.request import Request
from avaz.files import load_lexicon, normalize
from tests.batch.commands import digests, kill_when, refusal, run
from tests.books import editions
from tests.books.novel import AUTHOR, CHAPTERS, SCENE_BREAK, TITLE, as_markdown, novel

RATE = 16000
NOVEL = novel(6)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return editions.epub3(tmp_path_factory.mktemp("source"), NOVEL)


@pytest.fixture(scope="module")
def made(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    run("book", source, "-o", folder / "roman.m4b", "--subtitles", "srt", "--read-along", folder / "roman.epub")
    return folder


@pytest.fixture(scope="module")
def probe(program):
    def ask(path):
        line = [program("ffprobe"), "-v", "error", "-of", "json", "-show_format", "-show_streams", "-show_chapters"]
        return json.loads(subprocess.check_output([*line, path]))

    return ask


@pytest.fixture(scope="module")
def decode(program):
    def samples(path):
        line = [program("ffmpeg"), "-v", "error", "-xerror", "-i", path, "-ar", str(RATE), "-f", "f32le", "-"]
        return np.frombuffer(subprocess.check_output(line), np.float32)

    return samples


@pytest.fixture
def spoken(monkeypatch):
    """The pieces that reach the voice, by request."""
    pieces, read = {}, Request.read

    def noting(request, *arguments, **options):
        if (passage := read(request, *arguments, **options)) is not None:
            pieces.setdefault(request, []).append(passage.piece.text)
        return passage

    monkeypatch.setattr(Request, "read", noting)
    return pieces


def sound_starts(audio, silence):
    """The seconds at which sound begins after at least this much silence."""
    loud = np.flatnonzero(np.abs(audio) > 1e-4)
    return np.array([loud[0], *loud[1:][np.diff(loud) > silence * RATE]]) / RATE


def subtitles(path):
    found = re.findall(r"(\d\d):(\d\d):(\d\d)[,.](\d+) --> .*\n((?:.+\n)+)", path.read_text(encoding="utf-8"))
    return [(3600 * int(h) + 60 * int(m) + float(f"{s}.{ms}"), " ".join(text.split())) for h, m, s, ms, text in found]


def written(chapters):
    return [text for title, paragraphs in chapters.items() for text in (title, *paragraphs) if text != SCENE_BREAK]


def check_level(program, path):
    line = [program("ffmpeg"), "-nostats", "-i", path, "-vn", "-af", "ebur128=peak=true", "-f", "null", "-"]
    summary = subprocess.run(line, capture_output=True, encoding="utf-8", check=True).stderr.rpartition("Summary")[2]
    assert float(re.search(r"I:\s+(\S+) LUFS", summary)[1]) == pytest.approx(-19, abs=0.3)
    assert float(re.search(r"Peak:\s+(\S+) dBFS", summary)[1]) < -3


def test_an_m4b_has_tags_chapters_and_a_cover(made, probe):
    about = probe(made / "roman.m4b")
    tags = about["format"]["tags"]
    assert (tags["title"], tags["artist"], tags["major_brand"]) == (TITLE, AUTHOR, "M4B ")
    assert "AI-generated" in tags["comment"]
    assert tuple(chapter["tags"]["title"] for chapter in about["chapters"]) == CHAPTERS
    assert float(about["chapters"][-1]["end_time"]) == pytest.approx(float(about["format"]["duration"]), abs=0.05)
    assert [stream["width"] for stream in about["streams"] if stream["disposition"]["attached_pic"]] == [60]


def test_an_m4b_is_at_the_right_level(made, program):
    check_level(program, made / "roman.m4b")


def test_chapter_marks_fall_where_the_chapters_sound(made, probe, decode):
    marks = [float(chapter["start_time"]) for chapter in probe(made / "roman.m4b")["chapters"]]
    assert sound_starts(decode(made / "roman.m4b"), CHAPTER_PAUSE - 0.3) == pytest.approx(marks, abs=0.05)


def test_subtitles_have_all_the_text_in_time_with_the_sound(made, decode):
    cues = subtitles(made / "roman.srt")
    assert " ".join(text for _, text in cues) == " ".join(written(NOVEL))
    # Each heading and paragraph follows a longer pause than a sentence does, in whichever part it lies.
    starts = sound_starts(decode(made / "roman.m4b"), 0.45)
    assert len(starts) == len(written(NOVEL))
    assert max(min(abs(start - time) for time, _ in cues) for start in starts) < 0.05


def test_a_scene_break_gets_a_longer_pause(made, decode):
    assert len(sound_starts(decode(made / "roman.m4b"), 1.0)) == 2 * len(NOVEL)


def test_epubcheck_accepts_the_read_along_book(made, program):
    line = [program("java"), "-XX:TieredStopAtLevel=1", "-jar", program("epubcheck"), "--failonwarnings"]
    result = subprocess.run([*line, made / "roman.epub"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_read_along_book_highlights_each_sentence_as_it_sounds(made, decode, tmp_path):
    with zipfile.ZipFile(made / "roman.epub") as epub:
        page, overlay = (etree.fromstring(epub.read(f"EPUB/chapter-2.{kind}")) for kind in ("xhtml", "smil"))
        audio = decode(epub.extract("EPUB/chapter-2.m4a", tmp_path))
    spans = {span.get("id"): span.text for span in page.iter("{*}span")}
    sentences = [spans[text.get("src").partition("#")[2]] for text in overlay.iter("{*}text")]
    texts = written({CHAPTERS[1]: NOVEL[CHAPTERS[1]]})
    assert sentences == [sentence for text in texts for sentence in re.split(r"(?<=\.) ", text)]

    def seconds(clock):
        return np.dot([float(part) for part in clock.split(":")], [3600, 60, 1])

    clips = [(seconds(clip.get("clipBegin")), seconds(clip.get("clipEnd"))) for clip in overlay.iter("{*}audio")]
    assert all(clip[1] == following[0] for clip, following in pairwise(clips))
    assert clips[-1][1] == pytest.approx(len(audio) / RATE, abs=0.05)
    assert max(min(abs(start - begin) for begin, _ in clips) for start in sound_starts(audio, 0.45)) < 0.05


@pytest.mark.parametrize("format", ["mp3", "opus"])
def test_a_folder_of_tagged_chapters(format, source, tmp_path, probe, decode, program):
    run("book", source, "-o", tmp_path, "--format", format, "--chapters", "2-", "--subtitles", "vtt")
    names = ["02 İkinci Bölüm", "03 Üçüncü Bölüm"]
    assert set(digests(tmp_path)) == {f"{name}.{kind}" for name in names for kind in (format, "vtt")}
    about = probe(path := tmp_path / f"{names[0]}.{format}")
    tags = about["format"].get("tags") or about["streams"][0]["tags"]
    assert [tags[name] for name in ("title", "album", "artist", "track")] == [CHAPTERS[1], TITLE, AUTHOR, "2/3"]
    assert "AI-generated" in tags["comment"]
    assert about["streams"][1]["width"] == 60
    check_level(program, path)
    times = [time for time, _ in subtitles(path.with_suffix(".vtt"))]
    assert max(min(abs(start - time) for time in times) for start in sound_starts(decode(path), 0.45)) < 0.05


def test_the_voice_gets_every_sentence_exactly_once(tmp_path, spoken):
    chapters = novel(3, CHAPTERS[:2]) | {"Uzun": [" ".join(written(novel(12, "a", seed=1))[1:])]}
    (path := tmp_path / "a.md").write_text(as_markdown(chapters), encoding="utf-8")
    run("book", path, "-o", tmp_path / "a.m4b", "--subtitles", "srt")
    said = [piece.rstrip(".") for pieces in spoken.values() for piece in pieces]
    wanted = [normalize(sentence).rstrip(".") for text in written(chapters) for sentence in text.split(". ")]
    assert sorted(said) == sorted(wanted)
    assert " ".join(text for _, text in subtitles(tmp_path / "a.srt")) == " ".join(written(chapters))


def test_a_dry_run_estimates_lengths_and_makes_no_audio(source, made, probe, tmp_path, capsys):
    run("book", source, "-o", tmp_path / "a.m4b", "--dry-run")
    rows = re.findall(r"^ +\d +(\d+):(\d\d) +(.+)$", capsys.readouterr().out, re.MULTILINE)
    chapters = probe(made / "roman.m4b")["chapters"]
    assert tuple(title for *_, title in rows) == CHAPTERS
    lengths = [float(chapter["end_time"]) - float(chapter["start_time"]) for chapter in chapters]
    assert [60 * int(minutes) + int(seconds) for minutes, seconds, _ in rows] == pytest.approx(lengths, rel=0.1)
    assert not list(tmp_path.iterdir())


def test_correcting_the_lexicon_remakes_only_the_chapter_with_that_word(tmp_path, capsys):
    chapters = novel(1)
    chapters[CHAPTERS[0]].append("Sonra XKCD okudu.")
    chapters[CHAPTERS[1]].append("Wittgenstein geldi, Wittgenstein'ın kitabı kaldı.")
    (path := tmp_path / "roman.md").write_text(as_markdown(chapters), encoding="utf-8")
    command = ("book", path, "-o", tmp_path / "out")
    run(*command)
    before = digests(tmp_path / "out")

    run(*command, "--dry-run")
    lexicon = tmp_path / "roman.lexicon.txt"
    assert list(load_lexicon(lexicon).entries) == ["Wittgenstein", "XKCD"]
    corrected = re.sub("Wittgenstein = .*", "Wittgenstein = vitgenştayn", lexicon.read_text(encoding="utf-8"))
    lexicon.write_text(corrected, encoding="utf-8")
    run(*command, "--dry-run")
    assert lexicon.read_text(encoding="utf-8") == corrected

    run(*command, "--lexicon", lexicon)
    assert "1 made, 2 already there" in capsys.readouterr().err
    assert [name for name, digest in digests(tmp_path / "out").items() if digest != before[name]] == [
        "02 İkinci Bölüm.mp3"
    ]


@pytest.mark.parametrize("change", [("--speed", "1.1"), ("--seed", "1"), ("--sample-rate", "44100"), ("--notes",)])
def test_changed_settings_give_what_a_fresh_run_gives(change, tmp_path):
    source = editions.epub3(tmp_path, novel(1, CHAPTERS[:2]))
    run("book", source, "-o", tmp_path / "old/a.m4b")
    before = digests(tmp_path / "old")
    for folder in ("old", "new"):
        run("book", source, "-o", tmp_path / folder / "a.m4b", *change)
    assert digests(tmp_path / "old") == digests(tmp_path / "new") != before


def test_a_new_title_speaks_nothing_again(tmp_path, probe, spoken):
    source = editions.markdown(tmp_path, novel(1))
    run("book", source, "-o", tmp_path / "a.m4b")
    spoken.clear()
    (cover := tmp_path / "cover.jpg").write_bytes(editions.COVER)
    run("book", source, "-o", tmp_path / "a.m4b", "--title", "Yeni = Ad; #1", "--cover", cover)
    assert probe(tmp_path / "a.m4b")["format"]["tags"]["title"] == "Yeni = Ad; #1"
    assert not spoken


def test_killed_while_speaking_and_while_writing_it_resumes_to_the_same_file(source, made, tmp_path, spoken):
    command = ("book", source, "-o", tmp_path / "roman.m4b", "--subtitles", "srt")
    assert kill_when(lambda: (tmp_path / "roman.m4b.avaz-wal").stat().st_size > 500_000, *command)
    kill_when(lambda: any(path.stat().st_size for path in tmp_path.glob(".roman.m4b*.part")), *command)
    run(*command)
    assert not spoken
    assert digests(tmp_path) == {name: digest for name, digest in digests(made).items() if name != "roman.epub"}


def test_the_users_files_are_never_replaced(tmp_path, spoken):
    source = editions.epub3(tmp_path, novel(1, CHAPTERS[:2]))
    (tmp_path / "a.srt").write_text("mine")
    command = ("book", source, "-o", tmp_path / "a.m4b", "--subtitles", "srt")
    assert "--overwrite" in refusal(*command)
    assert "already uses" in refusal(*command, "--overwrite", "--read-along", source)
    assert (tmp_path / "a.srt").read_text() == "mine"
    assert not spoken
    run(*command, "--overwrite")
    assert "-->" in (tmp_path / "a.srt").read_text(encoding="utf-8")


def test_a_title_cannot_lead_out_of_the_folder_and_old_chapters_stay(tmp_path, capsys):
    for title in ("Eski", "../../yeni: ne?"):
        (path := tmp_path / "a.md").write_text(as_markdown(novel(1, [title])), encoding="utf-8")
        run("book", path, "-o", tmp_path / "out")
    assert set(digests(tmp_path / "out")) == {"01 Eski.mp3", "01 .. .. yeni ne.mp3"}
    assert "no longer part of this job: 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--chapters", "4"), "from 1 to 3"),
        (("--chapters", "bir"), "numbers and ranges"),
        (("-o", "a.mp3"), "or a folder"),
        (("-o", "a.m4b", "--format", "mp3"), "writes a folder"),
        (("--format", "opus", "--read-along", "a.epub"), "Opus"),
        (("--subtitles", "a.srt"), "srt or vtt"),
        (("--cover", __file__), "not a JPEG"),
        (("--speed", "9"), "speed must be"),
    ],
)
def test_bad_options_are_refused_before_any_work(arguments, cause, source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in refusal("book", source, *arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["kitap.m4b", "kitap"])
def test_another_book_does_not_replace_the_first_ones_audio(name, tmp_path):
    source, output = tmp_path / "kitap.txt", tmp_path / "out" / name
    paragraphs = [f"Ali {number} dedi." for number in range(10)]
    source.write_text("\n\n".join(paragraphs), encoding="utf-8")
    run("book", source, "-o", output)
    source.write_text("\n\n".join([*paragraphs[3:], "Yeni son."]), encoding="utf-8")
    run("book", source, "-o", output)

    def audio():
        return [path.read_bytes() for path in output.parent.rglob("*.m[4p][b3]")]

    revised = audio()
    source.write_text("Bambaşka bir kitap.", encoding="utf-8")
    assert "another book" in refusal("book", source, "-o", output)
    assert audio() == revised
    run("book", source, "-o", output, "--overwrite")
    assert audio() != revised
