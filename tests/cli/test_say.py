import io
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile

from avaz.audio.pcm import to_int16
from avaz.audio.wav import wav_header
from tests.audio import sound
from tests.audio.programs import decode
from tests.manual import examples

AVAZ = [sys.executable, "-m", "avaz"]
TEXT = "Şu ağaçta 25 kuş var. İyi günler!"
BOOK = "Yarın sabah erkenden yola çıkacağız. " * 20_000

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, terminals or limits")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AVAZ_VOICE", "mini")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return tmp_path


@pytest.fixture(scope="module", autouse=True)
def compiled(tts):
    """So that no command under test compiles kernels and says so."""
    tts.say("Merhaba.")


@pytest.fixture
def sound_folder(tmp_path_factory, monkeypatch):
    place = tmp_path_factory.mktemp("sound")
    for name, value in sound.isolated(place).items():
        monkeypatch.setenv(name, value)
    return place


def say(*arguments, stdin=b"", status=0, **settings):
    result = subprocess.run([*AVAZ, "say", "--device", "cpu", *arguments], input=stdin, capture_output=True, **settings)
    assert result.returncode == status, result.stderr.decode()
    return result


def refusal(*arguments, **settings):
    result = say(*arguments, status=1, **settings)
    assert not result.stdout
    [line] = result.stderr.decode().splitlines()
    return line


def start_book(*arguments, **settings):
    Path("book.txt").write_text(BOOK, "utf-8")
    return subprocess.Popen([*AVAZ, "say", "-f", "book.txt", *arguments], **settings)


def names():
    return sorted(path.name for path in Path().iterdir())


def is_writing():
    with suppress(FileNotFoundError):  # the probe for a writable folder comes and goes
        return any(part.stat().st_size for part in Path().glob(".*.part"))


def test_the_file_holds_what_the_library_says(tts):
    Path("own.txt").write_text("kuş = serçe\n", "utf-8")
    result = say(TEXT, "-o", "a.wav", "--seed", "3", "--speed", "1.5", "--sample-rate", "16000", "--lexicon", "own.txt")
    assert result.stdout == result.stderr == b""
    audio, rate = soundfile.read("a.wav", dtype="int16")
    expected = tts.say(TEXT, seed=3, speed=1.5, sample_rate=16000, lexicon={"kuş": "serçe"})
    assert rate == 16000
    assert np.array_equal(audio, to_int16(expected.audio))


def test_a_file_and_standard_input_in_any_encoding_give_the_same_speech(tts):
    Path("a.txt").write_text(TEXT, "utf-16")
    expected = to_int16(tts.say(TEXT, seed=0).audio).tobytes()
    assert say("-f", "a.txt", "-o", "-", "--seed", "0").stdout == wav_header(48000) + expected
    assert say("-o", "-", "--format", "pcm", "--seed", "0", stdin=TEXT.encode("cp1254")).stdout == expected


def test_a_compressed_pipe_plays(tts, program):
    program("ffmpeg")
    data = say(TEXT, "-o", "-", "--format", "opus", "--sample-rate", "22050", "--seed", "0").stdout
    assert len(decode(data, 24000)) / 24000 == pytest.approx(tts.say(TEXT, seed=0).duration, abs=0.01)


def test_output_redirected_to_a_file_gets_its_length():
    with Path("a.wav").open("wb") as file:
        subprocess.run([*AVAZ, "say", TEXT, "-o", "-"], stdout=file, check=True)
    data = Path("a.wav").read_bytes()
    assert int.from_bytes(data[4:8], "little") + 8 == len(data)


def test_subtitles_and_words_show_the_written_form(tts):
    say(TEXT, "-o", "a.flac", "--subtitles", "a.srt", "--words", "a.json")
    lines = Path("a.srt").read_text("utf-8").splitlines()
    assert lines[2::4] == ["Şu ağaçta 25 kuş var.", "İyi günler!"]
    times = json.loads(Path("a.json").read_bytes())
    assert [word["text"] for word in times["words"] if word["written"] == "25"] == ["yirmi", "beş"]
    assert np.array_equal(soundfile.read("a.flac", dtype="int16")[0], to_int16(tts.say(TEXT, seed=times["seed"]).audio))


def test_ssml_gives_marks_and_clean_subtitles():
    ssml = '<speak>Bir <mark name="m"/><sub alias="te be me me">TBMM</sub><break time="50ms"/>üyesi.</speak>'
    times = json.loads(say(ssml, "--ssml", "--subtitles", "a.vtt", "--words", "-").stdout)
    assert [mark["name"] for mark in times["marks"]] == ["m"]
    assert " ".join(Path("a.vtt").read_text("utf-8").splitlines()[5::3]) == "Bir TBMM üyesi."


def test_mini_stands_in_when_no_voice_was_chosen_and_ema_is_out_of_reach(monkeypatch, tmp_path_factory):
    monkeypatch.delenv("AVAZ_VOICE")
    monkeypatch.setenv("AVAZ_HOME", str(tmp_path_factory.mktemp("home")))
    result = say(TEXT, "-o", "-")
    assert b"mini" in result.stderr
    assert soundfile.info(io.BytesIO(result.stdout)).duration > 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a -o a.wav --speed 9", "speed"),
        ("a -o a.wav --seed -1", "seed"),
        ("a -o a.wav --sample-rate 11025", "sample_rate"),
        ("a -o a.wav --threads 0", "threads"),
        ("a -o a.wav --device tpu", "device"),
        ("a -o a.m4a", "no .m4a"),
        ("a -o a.txt", "no .txt"),
        ("a -o - --format aac", "no audio format"),
        ("a --format mp3", "-o"),
        ("a -o missing/a.wav", "folder doesn't exist"),
        ("a -o a.wav --words missing/a.json", "folder doesn't exist"),
        ("a -o a.wav --subtitles a.sub", ".srt or .vtt"),
        ("a -o - --words -", "both name"),
        ("-f a.json -o a.wav --words ./a.json", "both name"),
        ("a -f a.txt -o a.wav", "one of them"),
        ("-f missing.txt -o a.wav", "missing.txt"),
        ("a -o a.wav --lexicon missing.txt", "missing.txt"),
        ("' ' -o a.wav", "nothing to say"),
    ],
)
def test_bad_arguments_are_refused_before_anything_heavy_loads(arguments, cause):
    lines = say(*shlex.split(arguments), status=1, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr.decode()
    [message] = [line for line in lines.splitlines() if not line.startswith("import time:")]
    assert cause in message
    assert not re.search(r"\| +(numpy|numba|rich)$", lines, re.MULTILINE)
    assert not names()


@pytest.mark.parametrize("output", ["a.wav", "-"])
def test_text_with_nothing_to_say_writes_nothing(output):
    assert "nothing to say" in refusal("🙂 ...", "-o", output, "--words", "a.json")
    assert not names()


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_leaves_the_older_files_whole(name):
    number = getattr(signal, name)
    for older in ("a.mp3", "a.srt"):
        Path(older).write_text("older")
    settings = {"stderr": subprocess.PIPE, "preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with start_book("-o", "a.mp3", "--subtitles", "a.srt", **settings) as process:
        sound.wait_for(is_writing)
        process.send_signal(number)
        assert process.wait(30) == 128 + number
        assert b"Traceback" not in process.stderr.read()
    assert names() == ["a.mp3", "a.srt", "book.txt"]
    assert Path("a.mp3").read_text() == Path("a.srt").read_text() == "older"


@posix_only
def test_a_full_disk_leaves_the_older_files_whole():
    import resource

    for older in ("a.wav", "a.srt"):
        Path(older).write_text("older")
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))}
    assert "a.wav" in refusal(TEXT, "-o", "a.wav", "--subtitles", "a.srt", **limit)
    assert [path.read_text() for path in Path().iterdir()] == ["older", "older"]


@posix_only
def test_a_pipe_gets_audio_at_once_and_may_close():
    with start_book("-o", "-", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert len(process.stdout.read(100_000)) == 100_000
        process.stdout.close()
        assert process.wait(30) == 141
        assert process.stderr.read() == b""


@posix_only
def test_a_stalled_pipe_does_not_hold_up_termination():
    with start_book("-o", "-", "--format", "ulaw", stdout=subprocess.PIPE) as process:
        process.stdout.read(1)
        time.sleep(0.5)
        process.terminate()
        assert process.wait(30) == 143


@posix_only
def test_audio_is_not_printed_on_a_terminal():
    screen, terminal = os.openpty()
    result = subprocess.run([*AVAZ, "say", TEXT, "-o", "-"], stdout=terminal, stderr=subprocess.PIPE)
    os.close(screen)
    os.close(terminal)
    assert result.returncode == 1
    assert b"terminal" in result.stderr


@posix_only
def test_long_text_shows_a_bar_with_the_time_left(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = os.openpty()
    with start_book("-o", os.devnull, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while not re.search(rb"Speaking.*\d%.*\d:\d\d left", shown):
            shown += os.read(screen, 4096)
        process.terminate()
        while b"\x1b[?25h" not in shown:  # the cursor comes back
            shown += os.read(screen, 4096)
    os.close(screen)


def test_without_an_output_it_plays_every_sample(tts, sound_folder, program):
    program("pulseaudio")
    program("parec")
    with sound.loudspeaker(sound_folder, 24000) as heard:
        say("Merhaba.", "--seed", "0", "--sample-rate", "24000")
        played = heard()
    expected = to_int16(tts.say("Merhaba.", seed=0, sample_rate=24000).audio)
    # A busy machine may add silence, but may lose nothing.
    assert np.array_equal(played[played != 0], expected[expected != 0])


def test_without_a_sound_device_it_says_what_to_do(sound_folder):
    assert re.search(r"No sound device.*-o speech\.wav", refusal(TEXT, "--play", "-o", "a.wav"))
    assert not names()


@posix_only
def test_the_examples_in_the_docs_run(program):
    program("ffmpeg")
    script = "".join(examples("docs/say.md", "sh"))
    subprocess.run(["sh", "-ec", f'avaz() {{ {shlex.join(AVAZ)} "$@"; }}\n{script}'], check=True)
    written = re.findall(r"(?:-o|--subtitles|--words) (\w+\.\w+)", script)
    assert written
    assert all(Path(name).stat().st_size for name in written)
