"""The user's cache of things that are slow to work out, such as machine code. Losing it only costs time."""

import hashlib
import logging
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from avaz.atomic import atomic_path

DIGEST_BYTES = 32


def digest(text: str) -> str:
    """A short name for what a cached thing depends on."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def fetch(name: str) -> bytes | None:
    """What was kept under `name`, unless it is missing or damaged."""
    for folder in _folders(create=False):
        with suppress(OSError):
            data = (folder / name).read_bytes()
            if hashlib.sha256(data[DIGEST_BYTES:]).digest() == data[:DIGEST_BYTES]:
                return data[DIGEST_BYTES:]
    return None


def keep(name: str, content: bytes) -> None:
    for folder in _folders(create=True):
        with suppress(OSError):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(folder / name) as temporary:
                temporary.write_bytes(hashlib.sha256(content).digest() + content)
            return
    _warn_once()


def _folders(create: bool) -> Iterator[Path]:
    """The cache proper; then, for services whose home is missing or read-only, a private temporary folder."""
    with suppress(RuntimeError):  # no home
        yield Path(os.environ.get("AVAZ_CACHE") or user_cache_path("avaz", appauthor=False))
    if sys.platform != "win32":
        with suppress(OSError):
            folder = Path(tempfile.gettempdir()) / f"avaz-{os.getuid()}"
            if create:
                folder.mkdir(0o700, exist_ok=True)
            # What lies there will be run, so nobody else may have been able to put it there.
            status = folder.lstat()
            if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077:
                yield folder


@cache
def _warn_once() -> None:
    logging.getLogger(__name__).warning(
        "No cache folder can be written, so every start will be slow. Set AVAZ_CACHE to a folder of your own."
    )
