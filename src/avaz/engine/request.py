"""One caller's text on its way in, and their audio on its way out."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from avaz.backends.base import Backend, Take
from avaz.engine.scheduler import Job, Pace
from avaz.models.ema import EmaModel
from avaz.models.ema.config import FRAME_RATE
from avaz.models.ema.timeline import LETTERS_PER_PIECE
from avaz.settings import MAX_SPEED, MIN_SPEED
from avaz.speech import Mark, Samples, Word
from avaz.text import Lexicon, Reader
from avaz.text.pieces import Piece, Signal

FADE_SECONDS = 0.008  # voices stop mid-wave, which clicks

Fragment = str | Signal | BaseException | None
"""None ends a text. An error cuts it short: its whole sentences are spoken, and then the error is raised."""


def reader_for(
    model: EmaModel, speed: float, lexicon: Lexicon | None, *, ssml: bool = False, eager: bool = False
) -> Reader:
    """Cuts text into the pieces that this voice can say at this speed."""
    alphabet = "".join(letter for letter in model.acoustic.vocab if len(letter) == 1)
    max_letters = int(LETTERS_PER_PIECE * float(speed))
    return Reader(alphabet=alphabet, max_letters=max_letters, lexicon=lexicon, ssml=ssml, eager=eager)


@dataclass(frozen=True)
class Delivery:
    """Audio at the voice's own rate, with the words and marks that are known by the time it is heard."""

    audio: Samples
    words: tuple[Word, ...] = ()
    marks: tuple[Mark, ...] = ()


class Passage:
    """A piece being spoken. It gives the back end's audio its pause, level and fade."""

    def __init__(self, piece: Piece, take: Take, sample_rate: int) -> None:
        self.piece, self.take = piece, take
        self.held: list[Samples] = []
        self.pause = round(piece.pause * sample_rate)
        self.announced = False
        self._paused = False
        self._made = 0
        self._sample_rate = sample_rate

    def collect(self) -> list[Samples]:
        """What the last step made."""
        take = self.take
        made, take.audio = take.audio, []
        for chunk in made:
            self._shape(chunk)
        if not self._paused and (made or take.finished) and (self.pause or not made):
            made.insert(0, np.zeros(self.pause, np.float32))
        self._paused = self._paused or bool(made)
        return made

    def _shape(self, chunk: Samples) -> None:
        if self.piece.gain_db:
            np.clip(chunk * np.float32(10 ** (self.piece.gain_db / 20)), -1, 1, out=chunk)
        self._made += len(chunk)
        left = sum(self.take.word_frames) * self._sample_rate // FRAME_RATE - self._made
        fade = round(FADE_SECONDS * self._sample_rate)
        count = min(fade - left, len(chunk))
        if count > 0:
            to_end = np.arange(left + count - 1, left - 1, -1)
            chunk[-count:] *= np.sin(0.5 * math.pi * to_end / fade) ** 2

    def timings(self, start: float) -> tuple[tuple[Word, ...], tuple[Mark, ...]]:
        """Its words and marks, when its pause begins `start` seconds into the audio."""
        start += self.pause / self._sample_rate
        edges = [round(start + frames / FRAME_RATE, 3) for frames in accumulate(self.take.word_frames, initial=0)]
        words = tuple(Word(word.text, edges[i], edges[i + 1], word.span) for i, word in enumerate(self.piece.words))
        return words, tuple(Mark(name, edges[before]) for name, before in self.piece.marks)


@dataclass(eq=False)
class Request:
    """The engine's lock guards all of it but the reader, which one worker at a time uses."""

    backend: Backend
    reader: Reader
    speed: float
    seed: int
    pace: Pace
    sample_rate: int
    """The voice's own."""
    fragments: deque[Fragment] = field(default_factory=deque)
    """Text that the reader has not been given yet."""
    text_waits: bool = False
    text_ended: bool = False
    text_error: BaseException | None = None
    passages: dict[Job, Passage] = field(default_factory=dict)
    outbox: deque[Delivery] = field(default_factory=deque)
    ended: bool = False
    error: BaseException | None = None
    waiters: list[Callable[[], None]] = field(default_factory=list)
    """Each is called once, at the next change."""
    on_end: Callable[[], None] = lambda: None
    _spoken: int = 0
    _delivered: int = 0

    def read(self, urgent: bool) -> Passage | None:
        """The next piece, if the text so far holds one."""
        while (piece := self.reader.next_piece()) is None:
            if not self.fragments:
                return None
            fragment = self.fragments.popleft()
            if isinstance(fragment, str):
                self.reader.feed(fragment)
            elif fragment is None:
                self.reader.close()
                self.text_ended = True
            elif isinstance(fragment, BaseException):
                self.text_ended, self.text_error = True, fragment
            else:
                self.reader.flush()
        speed = min(max(self.speed * piece.rate, MIN_SPEED), MAX_SPEED)
        take = Take(piece.text, speed, self.seed, self._spoken, urgent, finished=not piece.words)
        self._spoken += bool(piece.words)
        return Passage(piece, take, self.sample_rate)

    def deliver(self, passage: Passage) -> None:
        chunks, passage.held = passage.held, []
        for chunk in chunks:
            timings = ((), ()) if passage.announced else passage.timings(self._delivered / self.sample_rate)
            passage.announced = True
            self.outbox.append(Delivery(chunk, *timings))
            self._delivered += len(chunk)

    def wake(self) -> None:
        waiters, self.waiters = self.waiters, []
        for waiter in waiters:
            waiter()
