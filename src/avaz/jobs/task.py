"""A unit of work that gives the same result wherever and whenever it runs, and the key that names that result."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np

from avaz.engine.request import reader_for
from avaz.engine.stream import Stream
from avaz.text import Lexicon, Reader
from avaz.text.pieces import Piece
from avaz.voices import Voice

Result = TypeVar("Result")


@dataclass(frozen=True)
class Task(ABC, Generic[Result]):
    """A text to speak, and what to make of its audio. It may be pickled and sent to another machine."""

    key: str
    voice: str
    """Its name among the job's voices."""
    text: str
    speed: float
    seed: int
    sample_rate: int

    @abstractmethod
    def finish(self, stream: Stream) -> Result:
        """Read the stream to its end. Several tasks do this at once, each on a thread."""


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def speech_key(voice: Voice, pieces: Iterable[Piece], *settings: object) -> str:
    """Changes with the voice's weights, the text as it will be spoken, and any of the settings."""
    spoken = [(piece.text, piece.pause, piece.rate, piece.gain_db) for piece in pieces]
    return key_of(_fingerprint(voice), spoken, settings)


def pieces_of(text: str, voice: Voice, speed: float, lexicon: Lexicon | None) -> list[Piece]:
    """What the engine will hand to the voice."""
    return list(read_pieces(reader_for(voice.model, speed, lexicon), text))


def read_pieces(reader: Reader, text: str) -> Iterator[Piece]:
    reader.feed(text)
    reader.close()
    return iter(reader.next_piece, None)


@lru_cache(maxsize=64)
def _fingerprint(voice: Voice) -> str:
    model = voice.model
    digest = hashlib.sha256(json.dumps([asdict(model.acoustic), asdict(model.decoder)], sort_keys=True).encode())
    for weights in (model.acoustic_weights, model.decoder_weights):
        for name in sorted(weights):
            digest.update(name.encode())
            digest.update(np.ascontiguousarray(weights[name], np.float32).data)
    return digest.hexdigest()
