"""Lets several voices take turns on one set of cores. Each has threads of its own, and they would all run at once."""

import threading
from collections import Counter, deque
from collections.abc import Sequence

from avaz.backends.base import Alone, Backend, Crew, Take
from avaz.tts import TTS


def share_cores(voices: Sequence[TTS]) -> None:
    turns = _Turns(max(tts.threads for tts in voices))
    for tts in voices:
        tts._engine.backend = _TakingTurns(tts._engine.backend, turns)


class _Turns:
    """A semaphore that serves in order. Python's lets the thread that has just left go straight back in."""

    def __init__(self, cores: int) -> None:
        self._lock = threading.Lock()
        self._free = cores
        self._waiting: deque[threading.Event] = deque()
        self._present: Counter[object] = Counter()

    def take(self, voice: object) -> bool:
        """Wait for a core. Returns whether no other voice has or wants one."""
        turn = None
        with self._lock:
            self._present[voice] += 1
            if self._free:
                self._free -= 1
            else:
                self._waiting.append(turn := threading.Event())
        if turn:
            turn.wait()
        with self._lock:
            return self._present[voice] == self._present.total()

    def give_back(self, voice: object) -> None:
        with self._lock:
            self._present[voice] -= 1
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1


class _TakingTurns:
    def __init__(self, backend: Backend, turns: _Turns) -> None:
        self._backend, self._turns = backend, turns
        self.device, self.workers, self.batch_size = backend.device, backend.workers, backend.batch_size

    def warm_up(self, batch_size: int | None) -> None:
        self._backend.warm_up(batch_size)

    def advance(self, takes: Sequence[Take], crew: Crew) -> None:
        alone = self._turns.take(self)
        try:
            self._backend.advance(takes, crew if alone else Alone())
        finally:
            self._turns.give_back(self)
