import base64
import io
import json
import random
import re
import wave

import pytest
from pydantic import ValidationError

from avaz.audio import subtitles
from avaz.audio.pcm import pcm16
from avaz.serve import schemas
from avaz.settings import SAMPLE_RATES
from tests.serve.support import SECOND_VOICE, TEXT, agreement_db, as_json, decode

SSML = '<speak>Bir <break time="500ms"/><mark name="orta"/> iki.</speak>'


@pytest.mark.parametrize("rate", SAMPLE_RATES)
def test_pcm_is_the_librarys_audio_at_each_rate(server, tts, rate):
    reply = server.http.post("/v1/speech", json={"text": TEXT, "format": "pcm", "sample_rate": rate})
    assert reply.headers["x-avaz-sample-rate"] == str(rate)
    assert reply.content == pcm16(tts.say(TEXT, seed=int(reply.headers["x-avaz-seed"]), sample_rate=rate).audio)


@pytest.mark.parametrize("rate", SAMPLE_RATES)
@pytest.mark.parametrize("format", ["mp3", "opus", "aac", "flac"])
def test_each_compressed_format_takes_each_rate(server, tts, format, rate):
    body = {"text": "Evet.", "seed": 0, "format": format, "sample_rate": rate, "stream": False}
    heard, heard_rate = decode(server.http.post("/v1/speech", json=body).content)
    assert 0 <= len(heard) / heard_rate - tts.say("Evet.", seed=0).duration + 1e-3 < 0.3


@pytest.mark.parametrize(("format", "ffmpeg_name"), [("ulaw", "mulaw"), ("alaw", "alaw")])
def test_telephone_audio_is_whole_frames(server, tts, format, ffmpeg_name):
    data = server.http.post("/v1/speech", json={"text": TEXT, "seed": 2, "format": format}).content
    assert len(data) % 160 == 0
    assert agreement_db(decode(data, ffmpeg_name)[0], tts.say(TEXT, seed=2, sample_rate=8000).audio) > 30


def test_a_whole_file_knows_its_length(server, tts):
    text = TEXT * 4  # more than is kept in memory
    reply = server.http.post("/v1/speech", json={"text": text, "seed": 3, "stream": False})
    assert int(reply.headers["content-length"]) == len(reply.content)
    expected = tts.say(text, seed=3).audio
    with wave.open(io.BytesIO(reply.content)) as file:
        assert file.getnframes() == len(expected)
        assert file.readframes(len(expected)) == pcm16(expected)


def test_word_times_and_subtitles_are_the_librarys(server, tts):
    timed = server.http.post("/v1/speech/timed", json={"text": TEXT, "seed": 4, "format": "pcm"}).json()
    speech = tts.say(TEXT, seed=4)
    assert (timed["words"], timed["duration"], timed["seed"]) == (as_json(speech.words), speech.duration, 4)
    assert base64.b64decode(timed["audio"]) == pcm16(speech.audio)
    for format, write in (("srt", subtitles.srt), ("vtt", subtitles.vtt)):
        reply = server.http.post("/v1/subtitles", json={"text": TEXT, "words": timed["words"], "format": format})
        assert reply.text == write(subtitles.cues(speech.words, TEXT))
    assert server.http.post("/v1/subtitles", json={"text": "Kısa.", "words": timed["words"]}).status_code == 400


def test_markup_in_a_text_stays_text_in_subtitles(server):
    text = "3 < 5 --> &lt;b&gt;kalın"
    words = server.http.post("/v1/speech/timed", json={"text": text}).json()["words"]
    vtt = server.http.post("/v1/subtitles", json={"text": text, "words": words, "format": "vtt"}).text
    assert "<" not in vtt
    assert vtt.count("-->") == 1


@pytest.mark.parametrize("padding", [0, 3000])
def test_ssml(server, tts, padding):
    text = SSML.replace("Bir", "Bir" + " " * padding)
    timed = server.http.post("/v1/speech/timed", json={"text": text, "ssml": True, "seed": 0}).json()
    speech = tts.say(text, ssml=True, seed=0)
    assert timed["marks"] == [{"name": "orta", "time": speech.marks[0].time}]
    assert timed["words"] == as_json(speech.words)
    assert server.http.post("/v1/speech", json={"text": text[:-3], "ssml": True}).status_code == 400


def test_a_requests_lexicon_lies_over_the_operators(server):
    def spoken(**fields):
        words = server.http.post("/v1/speech/timed", json={"text": "XQZ ve WJK", **fields}).json()["words"]
        return " ".join(word["text"] for word in words)

    assert spoken().startswith("firmamız ve")
    assert spoken(lexicon={"WJK": "ortağı"}) == "firmamız ve ortağı."
    assert spoken(lexicon={"XQZ": "biz", "WJK": "siz"}) == "biz ve siz."


def test_explain(server):
    text = "😀 5 kg WJK"
    items = server.http.post("/v1/explain", json={"text": text, "lexicon": {"WJK": "elma"}}).json()["items"]
    assert all(text[slice(*item["span"])] == item["written"] for item in items)
    assert re.search("beş kilogram.*elma", " ".join(item["spoken"] for item in items))


def test_voices(server):
    listed = server.http.get("/v1/voices").json()
    assert (listed["default"], [voice["id"] for voice in listed["voices"]]) == ("mini", ["mini", SECOND_VOICE])


@pytest.mark.parametrize("path", ["/v1/speech", "/v1/speech/timed", "/v1/explain"])
def test_a_lexicon_is_never_a_path(server, tmp_path, path):
    (tmp_path / "lexicon.txt").write_text("a = b")
    reply = server.http.post(path, json={"text": "a", "lexicon": str(tmp_path / "lexicon.txt")})
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, "lexicon")


@pytest.mark.parametrize(
    "content",
    [b"", b"{", b"[]", b"\xff\xfe{", b"[" * 100_000, b'{"text": "\\ud800"}', b'{"text": "a", "speed": NaN}'],
    ids=lambda content: repr(content[:20]),
)
def test_a_broken_body_is_a_400(server, content):
    reply = server.http.post("/v1/speech", content=content, headers={"Content-Type": "application/json"})
    assert (reply.status_code, reply.json()["error"]["type"]) == (400, "invalid_request_error")


@pytest.mark.parametrize(
    ("content", "media_type", "cause"),
    [
        (b'{"text": "a"}', "application/x-www-form-urlencoded", "Add the header 'Content-Type: application/json'"),
        ('{"text": "ş"}'.encode("cp1254"), "application/json", "not UTF-8"),
        (b'{"text": "a\nb"}', "application/json", "Invalid control character at character 12"),
        (b'{"text": "a", "sample_rate": 1}', "application/json", "sample_rate: choose one of 48000"),
    ],
)
def test_a_common_slip_is_named(server, content, media_type, cause):
    reply = server.http.post("/v1/speech", content=content, headers={"Content-Type": media_type})
    assert reply.status_code == 400
    assert cause in reply.json()["error"]["message"]


def test_a_wrong_method_is_told_the_right_one(server):
    reply = server.http.get("/v1/speech")
    assert (reply.status_code, reply.headers["allow"]) == (405, "POST")


def test_no_value_in_any_field_is_a_server_error(server):
    values = [None, True, -1, 0, 1.5, 10**30, 1e300, "", " ", "\0", "\ud800", "a\r\nb: c", "<", [], [{}], {}, {"": ""}]
    values += [{"\ud800": "a"}, {"a": 1}, {"id": []}, [{"text": "", "start": 0, "end": 0, "span": [0, 0]}]]
    settings = ["text", "voice", "speed", "seed", "sample_rate", "format", "lexicon", "ssml"]
    routes = [
        ("/v1/speech", {"text": "a"}, [*settings, "stream", "\ud800"]),
        ("/v1/speech/timed", {"text": "a"}, settings),
        ("/v1/explain", {"text": "a"}, ["text", "lexicon", "ssml"]),
        ("/v1/subtitles", {"text": "a", "words": []}, ["text", "words", "format"]),
        ("/v1/audio/speech", {"input": "a"}, ["input", "voice", "speed", "seed", "response_format", "stream_format"]),
    ]
    chance = random.Random(0)
    for _ in range(400):
        path, body, names = chance.choice(routes)
        body = body | {chance.choice(names): chance.choice(values)}
        reply = server.http.post(path, content=json.dumps(body), headers={"Content-Type": "application/json"})
        assert reply.status_code in (200, 400), (path, ascii(body))


@pytest.mark.parametrize(
    ("model", "fields"),
    [
        (schemas.SubtitlesRequest, {"words": [{}] * 10_000}),
        (schemas.SpeechRequest, {"lexicon": dict.fromkeys(map(str, range(10_000)))}),
        (schemas.SpeechRequest, dict.fromkeys(map(str, range(10_000)))),
    ],
)
def test_a_body_full_of_faults_is_refused_at_its_first(model, fields):
    with pytest.raises(ValidationError) as caught:
        model.model_validate({"text": "a", **fields})
    assert caught.value.error_count() < 5


def test_the_pages_need_no_key_and_no_other_site(strict):
    anonymous = {"Authorization": ""}
    page = strict.http.get("/", headers=anonymous)
    assert page.headers["content-type"].startswith("text/html")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe-inline" not in page.headers["content-security-policy"]
    links = re.findall(r'(?:src|href)="([^"]+)"', strict.http.get("/docs", headers=anonymous).text)
    assert len(links) == 3
    for link in links:
        assert re.match(r"/\w", link)
        assert strict.http.get(link, headers=anonymous).status_code == 200
    assert "/v1/speech/timed" in strict.http.get("/openapi.json", headers=anonymous).json()["paths"]


@pytest.mark.parametrize("path", ["/%2e%2e/tts.py", "/studio/%2e%2e/%2e%2e/tts.py", "/%00", "/" + "a" * 5000])
def test_only_the_web_folder_is_served(server, path):
    assert server.http.get(path).status_code == 404
