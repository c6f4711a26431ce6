"""The user's cache of things that are slow to work out, such as machine code. Losing it only costs time."""

import hashlib
import logging
import os
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from avaz.atomic import atomic_path

DIGEST_BYTES = 32


def folder() -> Path:
    return Path(os.environ.get("AVAZ_CACHE") or user_cache_path("avaz", appauthor=False))


def fetch(name: str) -> bytes | None:
    """What was kept under `name`, unless it is missing or damaged."""
    try:
        data = (folder() / name).read_bytes()
    except OSError:
        return None
    content = data[DIGEST_BYTES:]
    return content if hashlib.sha256(content).digest() == data[:DIGEST_BYTES] else None


def keep(name: str, content: bytes) -> None:
    path = folder() / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as temporary:
            temporary.write_bytes(hashlib.sha256(content).digest() + content)
    except OSError as error:
        _warn_once(folder(), error.strerror)


@cache
def _warn_once(path: Path, cause: str) -> None:
    logging.getLogger(__name__).warning(
        "Can't write to %s (%s), so every start will be slow. Set AVAZ_CACHE to a folder of your own.", path, cause
    )
