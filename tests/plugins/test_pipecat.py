"""The service in a real pipecat pipeline."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from pipecat.frames import frames as f
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMAssistantAggregator
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.tts_service import TextAggregationMode
from pipecat.workers.runner import WorkerRunner

from avaz import FLUSH, TTS
from avaz.plugins.pipecat import AvazTTSService
from tests.plugins.replies import LONG_REPLY, REPLY, SEED, assert_same_sound, expected, start_of, tokens, until


class Tap(FrameProcessor):
    def __init__(self):
        super().__init__()
        self.frames = []

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        self.frames.append(frame)
        await self.push_frame(frame, direction)

    def of(self, kind):
        return [frame for frame in self.frames if isinstance(frame, kind)]

    @property
    def pcm(self):
        return b"".join(frame.audio for frame in self.of(f.TTSAudioRawFrame))


@asynccontextmanager
async def call(tts, rate=16000, **options):
    """A running pipeline. The tap after the service also holds `errors` and the conversation's `context`."""
    before, tap = Tap(), Tap()
    tap.context = LLMContext()
    service = AvazTTSService(tts, seed=SEED, **options)
    worker = PipelineWorker(
        Pipeline([before, service, tap, LLMAssistantAggregator(tap.context)]),
        params=PipelineParams(audio_out_sample_rate=rate, enable_metrics=True),
        enable_rtvi=False,
    )
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    running = asyncio.create_task(runner.run())
    await until(lambda: tap.of(f.StartFrame))
    try:
        yield worker, tap
    finally:
        await worker.queue_frame(f.EndFrame())
        await asyncio.wait_for(running, 60)
    tap.errors = before.of(f.ErrorFrame)


def turn(text):
    return [f.LLMFullResponseStartFrame(), *map(f.LLMTextFrame, tokens(text)), f.LLMFullResponseEndFrame()]


def heard(tts, frames, **options):
    async def run():
        async with call(tts, **options) as (worker, tap):
            await worker.queue_frames(frames)
        return tap

    return asyncio.run(run())


@pytest.mark.parametrize("rate", [8000, 24000])
def test_a_turn_is_the_librarys_audio_with_its_written_words(tts, rate):
    tap = heard(tts, turn(REPLY), rate=rate)
    samples, words = expected(tts, REPLY, rate)
    assert_same_sound(tap.pcm, samples)
    assert {frame.sample_rate for frame in tap.of(f.TTSAudioRawFrame)} == {rate}
    assert len(tap.of(f.TTSStartedFrame)) == len(tap.of(f.TTSStoppedFrame)) == 1
    assert not tap.errors

    times = {frame.text: frame.pts / 1e9 for frame in tap.of(f.TTSTextFrame)}
    assert list(times) == REPLY.split()
    late = {word: times[word] - times["Merhaba,"] - start_of(word, REPLY, words) for word in times}
    assert min(late.values()) > -0.002  # later only if this machine left the listener waiting
    assert late["gelin!"] == pytest.approx(late["saat"], abs=0.002)
    assert tap.context.messages == [{"role": "assistant", "content": REPLY}]


def test_markdown_and_emoji_stay_in_the_conversation(tts):
    text = "Tabii 😊 Sipariş **yarın** gelir:\n\n- Ankara-İzmir: 5 kg\n- Bursa (2 gün) 👍"
    tap = heard(tts, turn(text))
    assert tap.context.messages[0]["content"].split() == text.split()
    assert len({frame.pts for frame in tap.of(f.TTSTextFrame)}) >= 8


def test_speech_starts_before_the_reply_ends_and_words_allow_for_the_wait(tts):
    first, rest = "Evet. Bir", " de şu var."

    async def run():
        async with call(tts) as (worker, tap):
            await worker.queue_frames(turn(first + " ")[:-1])
            await until(lambda: tap.pcm)
            await asyncio.sleep(3.3)  # past the pause at which pipecat would end the turn
            await worker.queue_frames(turn(rest[1:])[1:])
        return tap

    tap = asyncio.run(run())
    assert_same_sound(tap.pcm, expected(tts, first + rest, 16000)[0])
    assert len(tap.of(f.TTSStoppedFrame)) == 1
    times = {frame.text: frame.pts / 1e9 for frame in tap.of(f.TTSTextFrame)}
    assert times["Bir"] - times["Evet."] > 3.3


def test_an_interruption_stops_the_work_and_the_next_turn_is_whole(tts):
    async def run():
        async with call(tts) as (worker, tap):
            await worker.queue_frames([f.LLMFullResponseStartFrame(), f.LLMTextFrame(LONG_REPLY)])
            await until(lambda: tap.pcm)
            await worker.queue_frame(f.InterruptionFrame())
            await until(lambda: tap.of(f.InterruptionFrame) and tts.open_requests == 0)
            del tap.frames[: tap.frames.index(tap.of(f.InterruptionFrame)[0])]
            await worker.queue_frames(turn("Buyurun, dinliyorum."))
        return tap

    tap = asyncio.run(run())
    assert_same_sound(tap.pcm, expected(tts, "Buyurun, dinliyorum.", 16000)[0])
    assert [frame.text for frame in tap.of(f.TTSTextFrame)] == ["Buyurun,", "dinliyorum."]


def test_hanging_up_leaves_no_work(tts):
    async def run():
        async with call(tts) as (worker, tap):
            await worker.queue_frames([f.LLMFullResponseStartFrame(), f.LLMTextFrame(LONG_REPLY)])
            await until(lambda: tap.pcm)
            await worker.cancel()
        await until(lambda: tts.open_requests == 0)

    asyncio.run(run())


def test_a_greeting_takes_the_settings(tts):
    options = {"speed": 1.3, "lexicon": {"Acme": "akme"}, "eager": False}
    tap = heard(tts, [f.TTSSpeakFrame("Merhaba, burası Acme.")], **options)
    assert_same_sound(tap.pcm, expected(tts, "Merhaba, burası Acme.", 16000, **options)[0])


def test_whole_sentences_are_spoken_as_they_come(tts):
    tap = heard(tts, turn("Günaydın. Nasılsınız?"), text_aggregation_mode=TextAggregationMode.SENTENCE)
    assert_same_sound(tap.pcm, expected(tts, ["Günaydın. ", FLUSH, "Nasılsınız? "], 16000)[0])
    assert [frame.text for frame in tap.of(f.TTSTextFrame)] == ["Günaydın.", "Nasılsınız?"]


@pytest.mark.parametrize("frames", [[f.TextFrame("Hoş geldiniz.")], turn("Hoş geldiniz.")[:-1]])
def test_text_whose_turn_never_ends_is_still_spoken(tts, frames):
    assert_same_sound(heard(tts, frames).pcm, expected(tts, "Hoş geldiniz.", 16000)[0])


def test_a_rate_that_avaz_lacks_is_left_to_the_transport(tts):
    tap = heard(tts, turn("Evet."), rate=32000)
    assert {frame.sample_rate for frame in tap.of(f.TTSAudioRawFrame)} == {48000}


def test_replies_with_nothing_to_say_do_not_disable_the_service(tts):
    tap = heard(tts, [frame for text in ("👍", "...", "🙂", "👍", "Tamam.") for frame in turn(text)])
    assert not tap.errors
    samples = expected(tts, "Tamam.", 16000)[0]
    assert_same_sound(tap.pcm[-2 * len(samples) :], samples)


def test_a_failure_reaches_the_pipeline():
    with TTS("mini", threads=1) as closed:
        pass
    assert "avaz could not speak" in heard(closed, turn("Merhaba.")).errors[0].error
