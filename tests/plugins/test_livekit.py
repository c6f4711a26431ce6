"""The voice under LiveKit's real streams and a real session, without a room."""

import asyncio

import pytest
from livekit.agents import Agent, AgentSession, APIError
from livekit.agents.types import USERDATA_TIMED_TRANSCRIPT
from livekit.agents.voice import io

from avaz import TTS
from avaz.errors import BusyError
from avaz.plugins.livekit import AvazTTS
from tests.plugins.replies import LONG_REPLY, REPLY, SEED, assert_same_sound, expected, start_of, tokens, until


def pcm_of(frames):
    return b"".join(frame.data.tobytes() for frame in frames)


async def streamed(voice, text):
    async with voice.stream() as stream:
        for token in tokens(text):
            stream.push_text(token)
        stream.end_input()
        return [event async for event in stream]


async def whole(voice, text):
    async with voice.synthesize(text) as stream:
        return [event async for event in stream]


@pytest.mark.parametrize(("speak", "rate"), [(streamed, 24000), (whole, 48000)])
def test_a_reply_is_the_librarys_audio_with_its_written_words(tts, speak, rate):
    voice, metrics = AvazTTS(tts, seed=SEED, sample_rate=rate), []
    voice.on("metrics_collected", metrics.append)
    events = asyncio.run(speak(voice, REPLY))
    samples, words = expected(tts, REPLY, rate)
    assert_same_sound(pcm_of(event.frame for event in events), samples)
    assert [event.is_final for event in events] == [False] * (len(events) - 1) + [True]

    timed = [word for event in events for word in event.frame.userdata[USERDATA_TIMED_TRANSCRIPT]]
    assert "".join(timed) == REPLY and len(timed) >= 10
    assert [word.start_time for word in timed] == [start_of(word.strip(), REPLY, words) for word in timed]
    assert timed[-1].end_time == words[-1].end
    assert metrics[0].ttfb > 0 and metrics[0].metadata.model_name == "mini"


def test_speech_starts_before_the_reply_ends_and_closing_stops_the_work(tts):
    async def run():
        async with AvazTTS(tts).stream() as stream:
            stream.push_text(LONG_REPLY)
            assert (await anext(stream)).frame.duration > 0
            assert tts.open_requests == 1
        await until(lambda: tts.open_requests == 0)

    asyncio.run(run())


@pytest.mark.parametrize("speak", [streamed, whole])
@pytest.mark.parametrize("text", ["", " ", "👍"])
def test_nothing_to_say_is_no_error(tts, speak, text):
    pcm = pcm_of(event.frame for event in asyncio.run(speak(AvazTTS(tts), text)))
    assert bool(pcm) == bool(text.strip()) and not any(pcm)


def test_a_busy_voice_is_tried_again(tts, monkeypatch):
    stream = tts.stream

    def refuse_once(*arguments, **options):
        monkeypatch.setattr(tts, "stream", stream)
        raise BusyError("busy")

    samples = expected(tts, "Evet, buyurun.", 24000)[0]
    monkeypatch.setattr(tts, "stream", refuse_once)
    events = asyncio.run(streamed(AvazTTS(tts, seed=SEED), "Evet, buyurun."))
    assert_same_sound(pcm_of(event.frame for event in events), samples)


def test_a_failure_is_livekits_own_error():
    with TTS("mini", threads=1) as closed:
        pass
    with pytest.raises(APIError, match="closed"):
        asyncio.run(streamed(AvazTTS(closed), "Merhaba."))


class Loudspeaker(io.AudioOutput):
    def __init__(self):
        super().__init__(label="test", capabilities=io.AudioOutputCapabilities(pause=False), sample_rate=24000)
        self.frames, self.playing = [], False

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        self.frames.append(frame)
        self.playing = True

    def flush(self):
        super().flush()
        self._finish(interrupted=False)

    def clear_buffer(self):
        self._finish(interrupted=True)

    def _finish(self, interrupted):
        if self.playing:
            self.playing = False
            position = sum(frame.duration for frame in self.frames)
            self.on_playback_finished(playback_position=position, interrupted=interrupted)


def test_a_session_is_interrupted_and_speaks_again(tts):
    async def run():
        voice = AvazTTS(tts, seed=SEED)
        # Without these, a session would set up speech detection, some of it hosted.
        deaf = {"vad": None, "turn_handling": {"turn_detection": "manual"}}
        async with AgentSession(tts=voice, use_tts_aligned_transcript=True, **deaf) as session:
            session.output.audio = loudspeaker = Loudspeaker()
            await session.start(Agent(instructions=""), record=False)
            session.say(LONG_REPLY)
            await until(lambda: loudspeaker.frames)
            await session.interrupt()
            await until(lambda: tts.open_requests == 0)
            loudspeaker.frames.clear()
            await session.say(REPLY)
            return loudspeaker.frames, session.history.messages()[-1].text_content

    frames, remembered = asyncio.run(run())
    assert_same_sound(pcm_of(frames), expected(tts, REPLY, 24000)[0])
    assert remembered == REPLY
