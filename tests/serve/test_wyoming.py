import asyncio
import json

import pytest
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeVoice

from avaz.audio.pcm import pcm16
from tests.serve.support import LONG_TEXT, SECOND_VOICE, TEXT, read_to_end, small_socket


def converse(server, *steps):
    """Send each event; at each string, read up to an event of that type."""

    async def run():
        events = []
        async with AsyncTcpClient("127.0.0.1", server.wyoming_port) as client:
            for step in steps:
                if not isinstance(step, str):
                    await client.write_event(step.event())
                    continue
                while True:
                    events.append(await client.read_event())
                    if events[-1].type == step:
                        break
        return events

    return asyncio.run(asyncio.wait_for(run(), 60))


def library_audio(tts, text):
    return pcm16(tts.say(text, seed=0).audio)


def audio_of(events):
    return b"".join(event.payload for event in events if event.type == "audio-chunk")


def test_describe(server):
    (program,) = Info.from_event(converse(server, Describe(), "info")[0]).tts
    assert program.installed
    assert program.supports_synthesize_streaming
    assert [voice.name for voice in program.voices if voice.installed] == ["mini", SECOND_VOICE]
    assert "tr" in program.voices[0].languages


def test_a_whole_text_is_one_start_and_stop_and_a_connection_takes_several(server, tts):
    second = Synthesize("<speak>Evet.</speak>", SynthesizeVoice(SECOND_VOICE), "ssml")
    events = converse(server, Synthesize(TEXT, SynthesizeVoice(language="tr")), second, "audio-stop", "audio-stop")
    assert [event.type for event in events if event.type != "audio-chunk"] == ["audio-start", "audio-stop"] * 2
    assert [events[0].data[name] for name in ("rate", "width", "channels")] == [48000, 2, 1]
    assert audio_of(events) == library_audio(tts, TEXT) + library_audio(tts, "Evet.")


def test_a_stream_is_heard_before_its_text_ends_and_only_once(server, tts):
    events = converse(
        server,
        *(SynthesizeStart(), SynthesizeChunk(TEXT[:20]), SynthesizeChunk(TEXT[20:60]), "audio-chunk"),
        *(SynthesizeChunk(TEXT[60:]), Synthesize(TEXT), SynthesizeStop(), "synthesize-stopped"),
    )
    assert [event.type for event in events[-2:]] == ["audio-stop", "synthesize-stopped"]
    assert audio_of(events) == library_audio(tts, TEXT)


def test_hanging_up_stops_the_work(server):
    before = server.metric("avaz_requests_total", api="wyoming", outcome="cancelled")
    converse(server, Synthesize(LONG_TEXT * 10), "audio-chunk")
    server.wait_for("avaz_requests_total", before + 1, api="wyoming", outcome="cancelled")
    server.wait_until_idle()


@pytest.mark.parametrize(
    ("steps", "code"),
    [
        ([Synthesize("Evet.", SynthesizeVoice("owner/name"))], "unknown_voice"),
        ([Synthesize("a" * 4001)], "text_too_long"),
        ([SynthesizeStart(), *[SynthesizeChunk(" " * 1500)] * 3], "text_too_long"),
        ([], "timeout"),
    ],
)
def test_errors(strict, steps, code):
    assert converse(strict, *steps, "error")[-1].data["code"] == code


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        (b'{"type": "synthesize", "data_length": 10000000000}\n', "too_large"),
        (b'{"type": "audio-chunk", "payload_length": 20001}\n', "too_large"),
        (b"a" * 20_001, "too_large"),
        (b'{"type": "synthesize", "data_length": 2}\n[]', "invalid_json"),
        (b'{"type": "synthesize", "data": {"text": 5}}\n', "invalid_value"),
        (b'POST / HTTP/1.1\r\n\r\n{"type": "describe"}\n', "invalid_json"),  # as a web page would send it
    ],
    ids=range(6),
)
def test_a_bad_event_is_answered_and_ends_the_connection(strict, sent, code):
    with small_socket(strict.wyoming_port) as client:
        client.sendall(sent)
        header, _, data = read_to_end(client).partition(b"\n")
    assert (json.loads(header)["type"], json.loads(data)["code"]) == ("error", code)
