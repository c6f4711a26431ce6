"""The public interface."""

import copy
import secrets
import weakref
from collections import deque
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack, overload

import numpy as np

from avaz.atomic import StrPath
from avaz.audio.files import check_audio_path, write_audio
from avaz.backends.choose import open_backend
from avaz.engine.engine import Engine
from avaz.engine.request import Request, reader_for
from avaz.engine.scheduler import Pace
from avaz.engine.stream import Fragments, Stream
from avaz.errors import InputError
from avaz.files import load_lexicon
from avaz.samples import SENTENCE
from avaz.settings import DEFAULT_SAMPLE_RATE, check_machine, check_settings, is_whole_number
from avaz.speech import Speech
from avaz.text import Lexicon, check_ssml
from avaz.voices import Voice, load_voice


class Options(TypedDict, total=False):
    """The further keywords of `say`, `say_each` and `stream`."""

    lexicon: Lexicon | Mapping[str, str] | StrPath | None
    """Written words and how to say them: a mapping, or a lexicon file."""
    ssml: bool
    """Read the text as SSML."""


class TTS:
    """A loaded voice and the threads that play it. Any number of threads and asyncio tasks may share one.

    Args:
        voice: `ema`, `mini`, a folder, a Hub id or a loaded `Voice`. By default `AVAZ_VOICE`, or else `ema`.
        device: `auto`, `cpu` or `cuda`.
        threads: How many cores to use. By default, all that this process may.
        precision: `auto` uses narrower numbers where a check on the loaded weights allows; `float32` never does.
    """

    def __init__(
        self,
        voice: Voice | StrPath | None = None,
        device: str = "auto",
        threads: int | None = None,
        *,
        precision: str = "auto",
    ) -> None:
        check_machine(device, threads, precision)
        self._precision = precision
        self._first: TTS | None = None
        self._load(voice, str(device), threads)
        self._engine = Engine(self._backend.workers, self._backend.batch_size)
        self._close = weakref.finalize(self, self._engine.close)

    def _load(self, voice: Voice | StrPath | None, device: str, threads: int | None) -> None:
        self.voice = voice if isinstance(voice, Voice) else load_voice(voice)
        self._backend = open_backend(self.voice.model, device, threads, self._precision)

    def with_voice(self, voice: Voice | StrPath) -> Self:
        """Another voice on the same threads and scheduler, so that neither starves the other. They close together."""
        other = copy.copy(self)
        other._first = self  # whose collection would stop the threads
        other._load(voice, self.device, self.threads)
        return other

    @property
    def device(self) -> str:
        return self._backend.device

    @property
    def threads(self) -> int:
        return self._backend.workers

    @property
    def open_requests(self) -> int:
        """How many texts are not yet made, cancelled or failed."""
        return self._engine.open_requests

    @overload
    def say(
        self,
        text: str,
        speed: float = ...,
        seed: int | None = ...,
        sample_rate: int = ...,
        path: StrPath | None = ...,
        **options: Unpack[Options],
    ) -> Speech: ...

    @overload
    def say(
        self,
        text: list[str] | tuple[str, ...],
        speed: float = ...,
        seed: int | None = ...,
        sample_rate: int = ...,
        path: StrPath | None = ...,
        **options: Unpack[Options],
    ) -> list[Speech]: ...

    def say(
        self,
        text: str | list[str] | tuple[str, ...],
        speed: float = 1.0,
        seed: int | None = None,
        sample_rate: int = DEFAULT_SAMPLE_RATE,
        path: StrPath | None = None,
        **options: Unpack[Options],
    ) -> Speech | list[Speech]:
        """Speech for one text, or a list of Speech for a list of texts.

        Args:
            speed: 0.25 to 4.
            seed: Picks the take. Random by default; `Speech.seed` tells which.
            sample_rate: 48000, 44100, 24000, 22050, 16000 or 8000.
            path: A file to write, in the format of its extension. For a list, a folder for `0.wav`, `1.wav`…
        """
        options = _checked(speed, seed, sample_rate, options)
        if isinstance(text, str):
            if path is not None:
                check_audio_path(path, sample_rate)
            speech = self._gather(self._open(text, speed, seed, sample_rate, Pace.PROMPT, options))
            if path is not None:
                write_audio(path, speech.audio, speech.sample_rate)
            return speech

        if not isinstance(text, list | tuple) or not all(isinstance(each, str) for each in text):
            raise TypeError("text must be a string or a list of strings")
        if path is not None:
            Path(path).mkdir(parents=True, exist_ok=True)
        speeches: list[Speech] = []
        for speech in self.say_each(text, speed, seed, sample_rate, **options):
            if path is not None:
                name = f"{len(speeches):0{len(str(len(text) - 1))}}.wav"
                write_audio(Path(path) / name, speech.audio, speech.sample_rate)
            speeches.append(speech)
        return speeches

    def say_each(
        self,
        texts: Iterable[str],
        speed: float = 1.0,
        seed: int | None = None,
        sample_rate: int = DEFAULT_SAMPLE_RATE,
        **options: Unpack[Options],
    ) -> Iterator[Speech]:
        """Like `say` on a list, but lazy: texts are read, and Speech is kept, only a few ahead."""
        options = _checked(speed, seed, sample_rate, options)
        if isinstance(texts, str):
            raise TypeError("say_each() takes many texts; for one, call say()")
        return self._gather_each(
            self._open(_one_text(text), speed, seed, sample_rate, Pace.BULK, options) for text in texts
        )

    def stream(
        self,
        text: str | Fragments,
        speed: float = 1.0,
        seed: int | None = None,
        sample_rate: int = DEFAULT_SAMPLE_RATE,
        *,
        eager: bool = False,
        live: bool = True,
        **options: Unpack[Options],
    ) -> Stream:
        """Audio as it is made. Joined, the chunks are `say`'s audio, unless `eager` is set.

        Args:
            text: A string, or its fragments as they come: an iterable or an asynchronous one, with `FLUSH` if wanted.
            eager: Speak the first clause without waiting for the rest of its sentence.
            live: False if nobody listens as it is made. It then runs for throughput, and lets others go first.
        """
        options = _checked(speed, seed, sample_rate, options)
        if isinstance(text, bytes) or not isinstance(text, Iterable | AsyncIterable):
            raise TypeError("text must be a string, or an iterable of its fragments")
        return self._open(text, speed, seed, sample_rate, Pace.LIVE if live else Pace.BULK, options, eager)

    def lightning(self, batch_size: int | None = None) -> Self:
        """Warm every fast path now, so that the first request is as quick as the rest."""
        if batch_size is not None and not is_whole_number(batch_size, 0):
            raise InputError(f"batch_size must be a positive integer, not {batch_size!r}")
        self._backend.warm_up(batch_size or None)
        self._engine.set_batch_size(self._backend.batch_size)
        self.say([SENTENCE] * self.threads, seed=0)
        return self

    def best_batch_size(self) -> int:
        """How many texts at once keep this device busy."""
        return self.threads * self._backend.batch_size

    def close(self) -> None:
        """Stop the threads. Requests that are still open fail."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(
        self,
        text: str | Fragments,
        speed: float,
        seed: int | None,
        sample_rate: int,
        pace: Pace,
        options: Options,
        eager: bool = False,
    ) -> Stream:
        model, lexicon, ssml = self.voice.model, options.get("lexicon"), bool(options.get("ssml"))
        if ssml and isinstance(text, str):
            check_ssml(text)
        reader = reader_for(model, speed, None if lexicon is None else load_lexicon(lexicon), ssml=ssml, eager=eager)
        seed = secrets.randbelow(2**31) if seed is None else int(seed)
        request = Request(self._backend, reader, float(speed), seed, pace, model.decoder.sample_rate)
        return Stream(self._engine, request, int(sample_rate), text, owner=self)

    def _gather(self, stream: Stream) -> Speech:
        with stream:
            audio = np.concatenate([np.zeros(0, np.float32), *stream])
        words, marks, rate = tuple(stream.words), tuple(stream.marks), stream.sample_rate
        return Speech(audio, rate, len(audio) / rate, stream.seed, words, self.voice.name, marks)

    def _gather_each(self, streams: Iterator[Stream]) -> Iterator[Speech]:
        ahead: deque[Stream] = deque()
        try:
            while True:
                try:
                    ahead.extend(islice(streams, max(0, 4 * self.best_batch_size() - len(ahead))))
                except Exception:  # the texts before a bad one are still owed
                    while ahead:
                        yield self._gather(ahead.popleft())
                    raise
                if not ahead:
                    return
                yield self._gather(ahead.popleft())
        finally:
            for stream in ahead:
                stream.close()


class EMA(TTS):
    """A `TTS` with the `ema` voice, for programs written for ema-lightning."""

    def __init__(self, device: str = "auto") -> None:
        super().__init__("ema", device)

    def stream(self, text: str | Fragments, *settings: Any, **options: Any) -> Stream:
        if isinstance(text, list | tuple):  # such a program means many texts by a list, never fragments
            raise TypeError("stream() takes one text. For its fragments, pass iter(fragments).")
        return super().stream(text, *settings, **options)


def _one_text(text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"Each text must be a string, not {type(text).__name__}.")
    return text


def _checked(speed: float, seed: int | None, sample_rate: int, options: Options) -> Options:
    """Refuse bad settings, and load the lexicon once for all the texts."""
    check_settings(speed, seed, sample_rate)
    for name in options.keys() - Options.__annotations__.keys():
        raise InputError(f"There is no option {name!r} here. The options are: {', '.join(Options.__annotations__)}.")
    lexicon = options.get("lexicon")
    return options if lexicon is None else options | {"lexicon": load_lexicon(lexicon)}
