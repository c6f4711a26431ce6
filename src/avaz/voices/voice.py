"""A loaded voice, and how a fault in one of its files is reported."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from avaz.errors import VoiceError
from avaz.models.ema import EmaModel

UNKNOWN_LICENSE = "unknown"


@dataclass(frozen=True)
class Voice:
    """A network, with the terms that it comes under."""

    name: str
    model: EmaModel
    license: str = UNKNOWN_LICENSE
    credit: str = ""


class ContentError(Exception):
    """What is wrong inside a file. `reading` adds the file's name."""


@contextmanager
def reading(path: Path, remedy: str = "Get a fresh copy of the voice.") -> Iterator[None]:
    """Turn a fault met inside the block into one line that names `path`."""
    try:
        yield
    except ContentError as error:
        raise VoiceError(f"{path}: {error}. {remedy}") from None
    except OSError as error:
        raise VoiceError(f"{path} can't be read: {error.strerror or error}. {remedy}") from None
