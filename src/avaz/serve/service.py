"""What every protocol shares: the loaded voices, the seats, the limits and the metrics."""

import asyncio
import reprlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from avaz.errors import InputError
from avaz.files import load_lexicon
from avaz.samples import SENTENCE
from avaz.serve.admission import Admission
from avaz.serve.capacity import MEASURED_RATE, Gauge, measure_speed
from avaz.serve.config import Config
from avaz.serve.encoding import COMPRESSED, measure_cost
from avaz.serve.lexicons import layered
from avaz.serve.metrics import Metrics
from avaz.serve.refusals import Refusal, log, overloaded, refusal_for
from avaz.text import Lexicon
from avaz.tts import TTS

T = TypeVar("T")

MAX_TEXT_JOBS = 64


class Service:
    """Making one loads, warms and times the voices. After that it belongs to one event loop."""

    def __init__(self, config: Config) -> None:
        self.config, self.limits = config, config.limits
        self.draining = False
        self._lexicon = None if config.lexicon is None else load_lexicon(config.lexicon)
        self.voices = _load_voices(config)
        self.default = next(iter(self.voices.values()))
        self._speeds = {name: config.capacity or measure_speed(tts) for name, tts in self.voices.items()}

        self.encoders = ThreadPoolExecutor(max(2, self.default.threads), "avaz-encode")
        sample = self.default.say(SENTENCE, seed=0, sample_rate=MEASURED_RATE).audio
        self._encoding_costs = {
            name: self.encoders.submit(measure_cost, name, sample, MEASURED_RATE).result() for name in COMPRESSED
        }
        self._desk = ThreadPoolExecutor(1, "avaz-text")  # pure Python, so a second thread would only take the GIL
        self._text_jobs = 0
        gauge = Gauge(self.default.best_batch_size(), fixed=config.capacity is not None)
        self.admission = Admission(gauge, self.limits.queue)

        self.metrics = metrics = Metrics()
        metrics.queue.set_function(lambda: len(self.admission.queue))
        metrics.streams.set_function(lambda: len(self.admission.seats))
        metrics.load.set_function(lambda: self.admission.load)
        metrics.engine_requests.set_function(lambda: self.default.open_requests)
        for name in self.voices:
            metrics.capacity.labels(name).set_function(partial(self.speed, name))

    def voice(self, name: str | None) -> TTS:
        """A voice that the operator loaded. A request's name goes nowhere else."""
        if name is None:
            return self.default
        if name not in self.voices:
            message = f"There is no voice {reprlib.repr(name)} here. Choose one of: {', '.join(self.voices)}."
            raise Refusal(400, "unknown_voice", message, "voice")
        return self.voices[name]

    def speed(self, voice: str) -> float:
        """Times real time."""
        return self._speeds[voice] * self.admission.gauge.speed

    def cost(self, voice: str, format: str, sample_rate: int) -> float:
        encoding = self._encoding_costs.get(format, 0.0) * max(1, sample_rate / MEASURED_RATE)
        return 1 / self._speeds[voice] + encoding / self.default.threads

    def check_length(self, characters: int) -> None:
        if characters > self.limits.text_characters:
            message = f"The text is over {self.limits.text_characters:,} characters. Send it in parts."
            raise Refusal(413, "text_too_long", message, "text")

    def check_open(self) -> None:
        if self.draining:
            raise Refusal(503, "shutting_down", "The server is shutting down. Try again shortly.", retry_after=1)

    async def lexicon(self, entries: Mapping[str, str] | None) -> Lexicon | None:
        """The operator's readings, with a request's over them."""
        if not entries:
            return self._lexicon
        return await self.off_loop(partial(layered, tuple(entries.items()), self._lexicon))

    async def off_loop(self, job: Callable[[], T]) -> T:
        """Do work on text whose size the client chose."""
        if self._text_jobs >= MAX_TEXT_JOBS:
            raise overloaded()
        self._text_jobs += 1
        try:
            return await asyncio.wrap_future(self._desk.submit(job))
        finally:
            self._text_jobs -= 1

    def refuse(self, error: BaseException) -> Refusal:
        """Count and log an error on its way to a client."""
        refusal = refusal_for(error)
        self.metrics.refusals.labels(refusal.code).inc()
        log.info("refused status=%d code=%s", refusal.status, refusal.code)
        return refusal

    def close(self) -> None:
        self.default.close()
        self._desk.shutdown(cancel_futures=True)
        self.encoders.shutdown()


def _load_voices(config: Config) -> dict[str, TTS]:
    """They share the first one's threads and scheduler."""
    places = list(dict.fromkeys(config.voices))
    first = TTS(places[0] if places else None, config.device, config.threads)
    voices = {first.voice.name: first}
    for tts in map(first.with_voice, places[1:]):
        if voices.setdefault(tts.voice.name, tts) is not tts:
            raise InputError(f"Two of the voices are called {tts.voice.name!r}. Leave one out, or rename it.")
    return {name: tts.lightning() for name, tts in voices.items()}
