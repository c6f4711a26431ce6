import base64
import json

import openai
import pytest

from avaz.audio.pcm import pcm16
from tests.serve.support import SECOND_VOICE, TEXT, agreement_db, decode


@pytest.fixture(scope="module")
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0) as opened:
        yield opened


def create(client, **fields):
    return client.audio.speech.create(
        **{"model": "tts-1", "voice": "alloy", "input": TEXT} | fields, extra_body={"seed": 1}
    )


@pytest.mark.parametrize(
    ("format", "media_type", "least_db"),
    [
        ("wav", "audio/wav", 70),
        ("flac", "audio/flac", 70),
        ("mp3", "audio/mpeg", 15),
        ("aac", "audio/aac", 15),
        ("opus", "audio/opus", 10),
    ],
)
def test_each_format_is_streamed_and_decodes_to_the_librarys_audio(client, tts, format, media_type, least_db):
    reply = create(client, response_format=format)
    assert reply.response.headers["content-type"] == media_type
    assert reply.response.headers["transfer-encoding"] == "chunked"
    heard, rate = decode(reply.content)
    assert rate == (48000 if format == "opus" else 24000)
    expected = tts.say(TEXT, seed=1, sample_rate=24000).audio
    heard = heard[:: rate // 24000]
    assert agreement_db(heard, expected) > least_db
    assert len(heard) - len(expected) < 0.15 * 24000


def test_pcm_is_the_librarys_audio_exactly(client, tts):
    expected = tts.say(TEXT, speed=1.5, seed=1, sample_rate=24000).audio
    assert create(client, response_format="pcm", speed=1.5).content == pcm16(expected)


def test_sse_deltas_join_into_the_same_file(client):
    reply = create(client, stream_format="sse", instructions="Cheerful.")
    assert reply.response.headers["content-type"] == "text/event-stream"
    *deltas, done = [json.loads(block.removeprefix("data: ")) for block in reply.text.split("\n\n") if block]
    assert len(deltas) > 1
    assert {delta["type"] for delta in deltas} == {"speech.audio.delta"}
    assert b"".join(base64.b64decode(delta["audio"]) for delta in deltas) == create(client).content
    assert done["type"] == "speech.audio.done"
    assert done["usage"].keys() == {"input_tokens", "output_tokens", "total_tokens"}


@pytest.mark.parametrize(
    ("asked", "used"), [("nova", "mini"), ("mini", "mini"), (SECOND_VOICE, "ikinci%20ses"), ({"id": "mini"}, "mini")]
)
def test_voices(client, asked, used):
    assert create(client, voice=asked, input="Evet.").response.headers["x-avaz-voice"] == used


def test_what_open_webui_sends(server):
    assert server.http.get("/v1/audio/voices").json()["voices"][1] == {"id": SECOND_VOICE, "name": SECOND_VOICE}
    model = server.http.get("/v1/audio/models").json()["models"][0]["id"]
    reply = server.http.post("/v1/audio/speech", json={"model": model, "input": "Evet.", "voice": "mini", "extra": 1})
    assert reply.headers["content-type"] == "audio/mpeg"
    assert decode(reply.content)[0].any()


def test_null_is_a_field_left_out(server):
    fields = dict.fromkeys(["model", "voice", "instructions", "response_format", "speed", "stream_format", "seed"])
    assert server.http.post("/v1/audio/speech", json={"input": "Evet.", **fields}).headers["x-avaz-voice"] == "mini"


def test_a_base_url_without_v1_is_explained(client, server):
    with pytest.raises(openai.NotFoundError, match="base URL ends in /v1"):
        create(client.with_options(base_url=server.url))


def test_a_reply_has_a_request_id_that_the_log_repeats(client, server):
    """LiveKit warns about each sentence that comes without one."""
    first, second = (create(client, input="Evet.").response.headers["x-request-id"] for _ in range(2))
    assert first != second
    server.wait_until_idle()
    assert f"id={first}" in server.log


def test_models(client):
    assert "tts-1" in [model.id for model in client.models.list()]
    assert client.models.retrieve("tts-1").owned_by == "avaz"


@pytest.mark.parametrize("format", ["mp3", "opus", "aac", "flac", "wav"])
def test_a_text_with_nothing_to_say_is_brief_silence(client, format):
    heard, rate = decode(create(client, input="…", response_format=format).content)
    assert 0.09 < len(heard) / rate < 0.3
    assert abs(heard).max() < 1e-3


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"input": ""}, "input"),
        ({"input": "a" * 4097}, "input"),
        ({"speed": 4.1}, "speed"),
        ({"response_format": "ulaw"}, "response_format"),
        ({"voice": "ema"}, "voice"),
        ({"voice": "./mini"}, "voice"),
        ({"voice": "owner/name"}, "voice"),
    ],
)
def test_bad_input_raises_the_sdks_own_error(client, fields, param):
    with pytest.raises(openai.BadRequestError) as caught:
        create(client, **fields)
    assert caught.value.body.keys() == {"message", "type", "param", "code"}
    assert (caught.value.type, caught.value.param) == ("invalid_request_error", param)


def test_a_wrong_key_raises_the_sdks_own_error(strict):
    with (
        openai.OpenAI(base_url=f"{strict.url}/v1", api_key="wrong") as client,
        pytest.raises(openai.AuthenticationError),
    ):
        create(client)
