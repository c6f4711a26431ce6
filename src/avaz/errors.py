"""The errors that users are meant to read: one line with the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class AvazError(Exception):
    """A problem that the user can mend. Commands print it without a traceback."""


class VoiceError(AvazError):
    """A voice is missing, damaged or not in a layout that avaz reads."""


class VoiceUnavailableError(VoiceError):
    """A voice could not be downloaded: offline, refused or missing."""


class InputError(AvazError, ValueError):
    """A setting, lexicon, SSML document or input file is not valid."""


class BusyError(AvazError):
    """More requests are open than the engine admits."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise AvazError(
            f"This needs the '{extra}' extra ({error.name} is missing). "
            f'In the avaz checkout, run: pip install ".[{extra}]"'
        ) from None
