"""What the library gives back."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Samples = NDArray[np.float32]
else:
    Samples = Any  # subtitles are also made in the browser, which has no NumPy


@dataclass(frozen=True, slots=True)
class Word:
    """One spoken word."""

    text: str
    """The spoken form, with its punctuation: "5," comes back as "beş,"."""
    start: float
    """Seconds from the start of the audio."""
    end: float
    span: tuple[int, int] = (0, 0)
    """Where it was written in the caller's string. The words that read one number share a span."""


@dataclass(frozen=True, slots=True)
class Mark:
    """An SSML `<mark>` and when it is reached, in seconds."""

    name: str
    time: float


@dataclass(frozen=True)
class Speech:
    """One spoken text: mono float32 audio in [-1, 1], and what made it."""

    audio: Samples = field(repr=False)
    sample_rate: int
    duration: float
    seed: int
    words: tuple[Word, ...] = field(default=(), repr=False)
    voice: str = ""
    marks: tuple[Mark, ...] = field(default=(), repr=False)
