"""A loaded voice, and how a fault in one of its files is reported."""

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from avaz.atomic import StrPath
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


def quote(value: object) -> str:
    """A value from a file, made short and printable however large or nested it is."""
    shortener = reprlib.Repr()
    shortener.maxlevel, shortener.maxstring = 1, 80
    return shortener.repr(value)


@contextmanager
def reading(path: StrPath, remedy: str) -> Iterator[None]:
    """Turn a fault met inside the block into one line that names `path`."""
    try:
        yield
    except ContentError as error:
        raise VoiceError(f"{path}: {error}. {remedy}") from None
    except PermissionError:
        raise VoiceError(f"{path} can't be read: permission denied. Let this user read it.") from None
    except OSError as error:
        raise VoiceError(f"{path} can't be read: {error.strerror or error}. {remedy}") from None
