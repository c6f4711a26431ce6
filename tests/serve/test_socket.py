import json
import random

import pytest
from websockets.exceptions import ConnectionClosed

from avaz.audio.pcm import alaw, pcm16, ulaw
from tests.serve.support import LONG_TEXT, TEXT, as_json, open_socket, receive_until, send


def speak(socket, text, **settings):
    send(socket, "start", **settings)
    send(socket, "text", text=text)
    send(socket, "end")


def test_however_a_text_is_cut_it_gives_the_librarys_audio_and_words(server, tts):
    speech = tts.say(TEXT, speed=1.2, seed=5, sample_rate=16000)
    chance = random.Random(0)
    with open_socket(server) as socket:
        for number in range(5):
            cuts = sorted(chance.choices(range(len(TEXT)), k=3 * number**2))
            send(socket, "start", id=number, speed=1.2, seed=5, sample_rate=16000)
            for start, end in zip([0, *cuts], [*cuts, None], strict=True):
                send(socket, "text", text=TEXT[start:end])
            send(socket, "end")
            (started, *timings, done), audio = receive_until(socket, "done")
            about = {"id": number, "voice": "mini", "seed": 5, "format": "pcm", "sample_rate": 16000}
            assert started == {"type": "started", **about}
            assert [word for event in timings for word in event["words"]] == as_json(speech.words)
            assert b"".join(audio) == pcm16(speech.audio)
            assert done == {"type": "done", "id": number, "duration": speech.duration}


@pytest.mark.parametrize(("format", "code", "silence"), [("ulaw", ulaw, b"\xff"), ("alaw", alaw, b"\xd5")])
def test_telephone_frames_are_20_ms(server, tts, format, code, silence):
    with open_socket(server) as socket:
        speak(socket, TEXT, format=format, seed=6)
        _, frames = receive_until(socket, "done")
    expected = code(tts.say(TEXT, seed=6, sample_rate=8000).audio)
    assert {len(frame) for frame in frames} == {160}
    assert b"".join(frames) == expected + silence * (-len(expected) % 160)


def test_flush_speaks_an_unfinished_sentence_and_words_come_before_their_audio(server):
    with open_socket(server) as socket:
        send(socket, "start")
        send(socket, "text", text="Bir saniye")
        send(socket, "flush")
        events, audio = receive_until(socket, "words")
        assert (audio, [word["span"] for word in events[-1]["words"]]) == ([], [[0, 3], [4, 10]])
        assert isinstance(socket.recv(60), bytes)


def test_a_cut_inside_an_emoji_changes_nothing(server, tts):
    """JavaScript's strings are cut by UTF-16 units."""
    with open_socket(server) as socket:
        send(socket, "start", seed=0)
        for half in ("Selam \ud83d", "\ude00 dünya \ude00 5."):
            send(socket, "text", text=half)
        send(socket, "end")
        events, _ = receive_until(socket, "done")
    words = [word for event in events for word in event.get("words", ())]
    assert words == as_json(tts.say("Selam 😀 dünya \ufffd 5.", seed=0).words)


def test_a_spare_end_or_flush_does_not_stop_the_speech(server, tts):
    with open_socket(server) as socket:
        speak(socket, TEXT, seed=0)
        send(socket, "flush")
        send(socket, "end")
        assert b"".join(receive_until(socket, "done")[1]) == pcm16(tts.say(TEXT, seed=0).audio)


def test_a_proxy_that_drops_the_upgrade_is_named(server):
    reply = server.http.get("/v1/stream")
    assert (reply.status_code, reply.headers["upgrade"]) == (426, "websocket")
    assert "proxy" in reply.json()["error"]["message"]


def test_nothing_older_follows_a_cancel(server, tts):
    with open_socket(server) as socket:
        speak(socket, LONG_TEXT * 10)
        speak(socket, "Bu hiç söylenmez.")
        receive_until(socket, "words")
        send(socket, "cancel")
        speak(socket, "Evet.", seed=0, id="next")
        events, _ = receive_until(socket, "cancelled")
        assert "done" not in [event["type"] for event in events]
        events, audio = receive_until(socket, "done")
        assert {event["id"] for event in events} == {"next"}
        assert b"".join(audio) == pcm16(tts.say("Evet.", seed=0).audio)
        server.wait_until_idle()


def test_utterances_wait_their_turn(server):
    with open_socket(server) as socket:
        for number in range(4):
            send(socket, "start", id=number)
            send(socket, "text", text="Evet")
        send(socket, "end")
        assert [receive_until(socket, "done")[0][-1]["id"] for _ in range(4)] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("text", "settings", "code"),
    [
        ("Evet.", {"voice": "../mini"}, "unknown_voice"),
        ("<speak>Evet.</p>", {"ssml": True}, "invalid_input"),
        ("a" * 4001, {}, "text_too_long"),
    ],
    ids=["voice", "ssml", "length"],
)
def test_a_refused_utterance_leaves_the_socket_usable(strict, text, settings, code):
    with open_socket(strict) as socket:
        speak(socket, text, id="bad", **settings)
        speak(socket, "Evet.")
        error = receive_until(socket)[0][-1]
        assert (error["id"], error["error"]["code"]) == ("bad", code)
        assert receive_until(socket, "done")[0][-1]["type"] == "done"


@pytest.mark.parametrize(
    "message",
    [
        *("{", "[]", "{}", b"\0", "[" * 100_000, "9" * 5000, '{"type": "text", "text": "a"}', '{"type": "\\ud800"}'),
        *('{"type": "start", "lexicon": "lexicon.txt"}', '{"type": "start", "id": "\\ud800"}'),
    ],
    ids=lambda message: repr(message[:30]),
)
def test_a_wrong_message_is_explained_and_closes_the_socket(server, message):
    with open_socket(server) as socket:
        socket.send(message)
        assert json.loads(socket.recv(60))["error"]["type"] == "invalid_request_error"
        with pytest.raises(ConnectionClosed):
            socket.recv(60)
        assert socket.close_code == 1008


def test_an_oversized_message_closes_the_socket(strict):
    with open_socket(strict) as socket:
        send(socket, "text", text="a" * 20_001)
        with pytest.raises(ConnectionClosed):
            socket.recv(60)
        assert socket.close_code == 1009


def test_a_silent_client_loses_its_seat(strict):
    with open_socket(strict) as socket:
        send(socket, "start")
        assert receive_until(socket)[0][-1]["error"]["code"] == "timeout"
        strict.wait_until_idle()
