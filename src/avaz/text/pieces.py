"""What the text reader hands to a voice."""

from dataclasses import dataclass
from enum import Enum
from typing import Final, NamedTuple


class Signal(Enum):
    FLUSH = "flush"


FLUSH: Final = Signal.FLUSH
"""Among the fragments of a stream: speak what has arrived, without waiting for its sentence to end."""


class SpokenWord(NamedTuple):
    text: str
    """Lower case, in the voice's alphabet, without spaces, with its punctuation attached."""
    span: tuple[int, int]
    """Character offsets in the caller's text, counted across all its fragments."""


@dataclass(frozen=True, slots=True)
class Piece:
    """What a voice says in one breath: a sentence, or a part of one that is too long.

    A piece without words carries only its pause and marks.
    """

    words: tuple[SpokenWord, ...]
    pause: float = 0.0
    """Seconds of silence before it. A sentence is released before anyone knows what follows it."""
    rate: float = 1.0
    """Multiplies the request's speed."""
    gain_db: float = 0.0
    marks: tuple[tuple[str, int], ...] = ()
    """Each mark's name and the index of the word that it precedes; `len(words)` is the end."""

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)
