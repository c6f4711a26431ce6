"""Runs tasks on this machine, encoding some while the engine speaks the next."""

import os
from collections import deque
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, NamedTuple

from avaz.engine.stream import Stream
from avaz.jobs.task import Result, Task
from avaz.text import Lexicon
from avaz.tts import TTS
from avaz.voices import Voice

LETTERS_PER_ENCODER = 1000  # about a minute of audio; with the count of tasks, this bounds the audio in memory


class _Begun(NamedTuple, Generic[Result]):
    task: Task[Result]
    stream: Stream
    result: Future[Result]


class Machine:
    """One engine for all the voices, each loaded on first use."""

    def __init__(self, voices: Mapping[str, Voice], lexicon: Lexicon | None, device: str, threads: int | None) -> None:
        self._voices, self._lexicon = voices, lexicon
        self._device, self._threads = device, threads
        self._engines: dict[str, TTS] = {}

    def run(self, tasks: Iterable[Task[Result]]) -> Generator[tuple[Task[Result], Result], None, None]:
        """Each task with its result, in order. Tasks are read only a few ahead."""
        begun: deque[_Begun[Result]] = deque()
        pool: ThreadPoolExecutor | None = None
        encoders = letters = 0
        try:
            for task in tasks:
                tts = self._engine(task.voice)
                if pool is None:
                    encoders = _encoders(tts)
                    pool = ThreadPoolExecutor(encoders, "avaz-job")
                stream = tts.stream(
                    task.text, task.speed, task.seed, task.sample_rate, live=False, lexicon=self._lexicon
                )
                begun.append(_Begun(task, stream, pool.submit(task.finish, stream)))
                letters += len(task.text)
                while len(begun) > encoders and (
                    len(begun) > encoders + 3 * tts.best_batch_size() or letters > encoders * LETTERS_PER_ENCODER
                ):
                    done = begun[0].task, begun[0].result.result()
                    letters -= len(begun.popleft().task.text)
                    yield done
            while begun:
                yield begun[0].task, begun[0].result.result()
                begun.popleft()
        finally:
            for unwanted in begun:
                unwanted.result.cancel()
                unwanted.stream.close()
            if pool is not None:
                pool.shutdown()

    def close(self) -> None:
        while self._engines:
            self._engines.popitem()[1].close()

    def _engine(self, voice: str) -> TTS:
        if not self._engines:
            self._engines[voice] = TTS(self._voices[voice], self._device, self._threads)
        elif voice not in self._engines:
            self._engines[voice] = next(iter(self._engines.values())).with_voice(self._voices[voice])
        return self._engines[voice]


def _encoders(tts: TTS) -> int:
    """Encoding costs about a third of speaking on a CPU. Behind a GPU it is all that the cores have to do."""
    return 2 + tts.threads // 3 if tts.device == "cpu" else max(2, os.cpu_count() or 1)
