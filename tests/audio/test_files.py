import errno
import io
import os
import signal
import threading
import time
import tracemalloc
import wave

import numpy as np
import pytest
import soundfile

from avaz.audio import pcm
from avaz.audio.encode import Encoder
from avaz.audio.files import AudioWriter, check_audio_path, encode_audio, write_audio
from avaz.audio.formats import AI_TAG, FORMATS
from avaz.audio.resample import resample
from avaz.audio.wav import wav_header
from avaz.errors import InputError
from avaz.settings import SAMPLE_RATES
from tests.audio.programs import decode, probe

CODECS = {
    "wav": "pcm_s16le",
    "flac": "flac",
    "mp3": "mp3",
    "opus": "opus",
    "wav-ulaw": "pcm_mulaw",
    "wav-alaw": "pcm_alaw",
}


def chirp(rate, seconds=1.0):
    at = np.arange(round(rate * seconds)) / rate
    return (0.5 * np.sin(2 * np.pi * (200 + 100 * at) * at)).astype(np.float32)


@pytest.mark.parametrize("rate", SAMPLE_RATES)
@pytest.mark.parametrize("format", CODECS)
def test_every_format_keeps_the_sound_and_length_at_every_rate(tmp_path, format, rate):
    write_audio(tmp_path / "a", chirp(rate), rate, format)
    audio, stored_rate = soundfile.read(tmp_path / "a")
    assert stored_rate == FORMATS[format].rate_for(rate)
    assert len(audio) == stored_rate
    assert np.corrcoef(audio, chirp(stored_rate))[0, 1] > 0.98


@pytest.mark.parametrize("format", CODECS)
def test_ffprobe_finds_the_codec_and_the_ai_tag(tmp_path, format, program):
    program("ffprobe")
    write_audio(tmp_path / "a", chirp(22050), 22050, format)
    found = probe(tmp_path / "a")
    assert (found["codec_name"], found["channels"], found["tags"]["comment"]) == (CODECS[format], 1, AI_TAG)


@pytest.mark.parametrize("format", CODECS)
def test_a_stream_plays_without_its_corrections(format, program):
    program("ffmpeg")
    encoder = Encoder(format, 24000)
    parts = [encoder.encode(chunk) for chunk in np.split(chirp(24000, 3), 15)]
    data = b"".join(parts) + encoder.finish()
    assert sum(map(len, parts)) > len(data) / 2
    assert AI_TAG.encode() in data[:1000]
    assert len(decode(data, 24000)) == pytest.approx(3 * 24000, abs=2400 if format == "mp3" else 0)


@pytest.mark.parametrize("format", ["wav", "flac", "pcm", "alaw", "wav-ulaw"])
def test_chunks_give_the_same_file_as_the_whole(format):
    audio, buffer = chirp(48000)[:-7], io.BytesIO()
    with AudioWriter(buffer, 48000, format) as writer:
        for chunk in np.array_split(audio, 13):
            writer.write(chunk)
    assert buffer.getvalue() == encode_audio(audio, 48000, format)


@pytest.mark.parametrize("format", CODECS)
def test_empty_audio_is_a_valid_file(format):
    assert soundfile.info(io.BytesIO(encode_audio(chirp(8000, 0), 8000, format))).frames <= 1


def test_the_standard_library_reads_our_wav_and_overloads_are_clipped():
    with wave.open(io.BytesIO(encode_audio(np.float32([0, 0.5, 1, -1, 3, -3]), 16000))) as file:
        assert np.frombuffer(file.readframes(99), "<i2").tolist() == [0, 16384, 32767, -32767, 32767, -32767]


@pytest.mark.parametrize(("encode", "subtype", "silence"), [(pcm.ulaw, "ULAW", b"\xff"), (pcm.alaw, "ALAW", b"\xd5")])
def test_g711_equals_libsndfile_at_every_level(encode, subtype, silence):
    levels, expected = np.arange(-32767, 32768, dtype=np.int16), io.BytesIO()
    soundfile.write(expected, levels, 8000, subtype, format="RAW")
    assert encode(levels / np.float32(32767)) == expected.getvalue()
    assert encode(np.zeros(1, np.float32)) == silence


def test_raw_g711_is_always_at_the_telephone_rate(tmp_path):
    write_audio(tmp_path / "a.alaw", chirp(48000), 48000)
    assert (tmp_path / "a.alaw").read_bytes() == pcm.alaw(resample(chirp(48000), 48000, 8000))


def test_an_odd_telephone_wav_is_padded_and_counted():
    data = encode_audio(chirp(8000)[:101], 8000, "wav-ulaw")
    assert int.from_bytes(data[4:8], "little") + 8 == len(data)
    assert soundfile.info(io.BytesIO(data)).frames == 101


@pytest.mark.skipif(os.name == "nt", reason="needs sparse files")
@pytest.mark.parametrize(("data_bytes", "kind"), [(2**32 - 1000, "WAV"), (2**32 - 20, "RF64"), (5 * 2**30, "RF64")])
def test_a_wav_past_4_gb_becomes_rf64(tmp_path, data_bytes, kind, program):
    program("ffprobe")
    header, path = wav_header(48000, "pcm", data_bytes), tmp_path / "huge.wav"
    assert len(header) == len(wav_header(48000))
    path.write_bytes(header)
    os.truncate(path, len(header) + data_bytes)
    info, found = soundfile.info(path), probe(path)
    path.unlink()
    assert (info.format, info.frames, found["duration_ts"]) == (kind, data_bytes // 2, data_bytes // 2)


@pytest.mark.parametrize(
    ("name", "format", "expected"),
    [
        ("a.MP3", None, "mp3"),
        ("a.ogg", None, "opus"),
        ("a", None, "wav"),
        ("take.1", None, "wav"),
        ("a.wav", "ulaw", "wav-ulaw"),
        ("a.raw", "alaw", "alaw"),
        ("a.sln", "PCM", "pcm"),
    ],
)
def test_the_name_picks_the_format(tmp_path, name, format, expected):
    assert check_audio_path(tmp_path / name, 8000, format).name == expected
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "format", "cause"),
    [("a.m4a", None, "no .m4a"), ("a.mp3", "wav", "named like mp3"), ("a", "aac", "no audio format")],
)
def test_formats_that_cannot_be_written_are_refused(tmp_path, name, format, cause):
    with pytest.raises(InputError, match=cause):
        write_audio(tmp_path / name, chirp(8000), 8000, format)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ["wav", "flac", "mp3", "opus"])
def test_a_disk_that_fills_at_the_last_byte_is_noticed(tmp_path, format):
    resource = pytest.importorskip("resource")
    path, audio = tmp_path / f"a.{format}", chirp(16000)
    path.write_bytes(b"older")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(encode_audio(audio, 16000, format)) - 1, limits[1]))
    try:
        with pytest.raises(OSError) as caught:
            write_audio(path, audio, 16000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(path))
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"older"]


def test_ctrl_c_inside_the_compressor_is_not_lost(tmp_path):
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), AudioWriter(tmp_path / "a.mp3", 48000) as writer:
        timer.start()
        for _ in range(1000):
            writer.write(chirp(48000))
    signal.signal(signal.SIGINT, previous)
    assert not list(tmp_path.iterdir())


def test_ctrl_c_while_the_compressors_thread_starts_does_not_close_the_file_under_it(tmp_path, monkeypatch):
    writing, write, start = threading.Event(), soundfile.SoundFile.write, threading.Thread.start
    threads, closed_while_writing = [], []

    def slow_write(file, data):
        writing.set()
        time.sleep(0.1)
        closed_while_writing.append(file.closed)
        write(file, data)

    def interrupted_start(thread):
        monkeypatch.setattr(threading.Thread, "start", start)
        threads.append(thread)
        start(thread)
        writing.wait()
        raise KeyboardInterrupt

    monkeypatch.setattr(soundfile.SoundFile, "write", slow_write)
    with pytest.raises(KeyboardInterrupt), AudioWriter(tmp_path / "a.mp3", 8000) as writer:
        monkeypatch.setattr(threading.Thread, "start", interrupted_start)
        writer.write(chirp(8000))
    threads[0].join()
    assert closed_while_writing == [False]


@pytest.mark.parametrize("format", ["wav", "flac", "wav-alaw"])
def test_memory_does_not_grow_with_the_audio(format):
    second = np.random.default_rng(0).uniform(-1, 1, 48000).astype(np.float32)
    with AudioWriter(os.devnull, 48000, format) as writer:
        tracemalloc.start()
        for _ in range(100):
            writer.write(second)
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert held < 400_000


def test_a_stream_opened_for_appending_is_not_rewound(tmp_path):
    with (tmp_path / "a.wav").open("ab") as file:
        write_audio(file, chirp(8000), 8000)
    assert (tmp_path / "a.wav").read_bytes() == wav_header(8000) + pcm.pcm16(chirp(8000))
