"""Streams one file from the Hugging Face Hub, giving up when the Hub falls silent.

`hf_hub_download` would retry and wait for as long as its settings say, and nothing can interrupt it. This uses
the same client, so the endpoint, token, proxies and offline mode are the user's own.
"""

import re
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from queue import Empty, Queue
from typing import Any

from huggingface_hub import constants, get_session, get_token, hf_hub_url

from avaz import __version__

_QUEUED_BLOCKS = 64


class HubError(Exception):
    """Why a file can't be had, as a phrase."""


class NotFoundError(HubError):
    """The Hub answered, and has no such file."""


@dataclass(frozen=True)
class RemoteFile:
    blocks: Iterator[bytes]
    size: int | None
    commit: str | None
    sha256: str | None  # the Hub publishes one for each large file


@contextmanager
def open_remote(repo: str, revision: str, name: str, patience: float) -> Iterator[RemoteFile]:
    """`patience` is the longest silence to bear, in seconds."""
    if constants.HF_HUB_OFFLINE:
        raise HubError("HF_HUB_OFFLINE is set")
    with closing(_watched(_get(repo, revision, name, patience), patience)) as items:
        response = next(items)
        if response.status_code == 404:
            raise NotFoundError(f"the Hub has no {name} in {repo} at {revision}")
        if response.status_code in (401, 403):
            raise HubError(f"the Hub refused with HTTP {response.status_code}; if {repo} is private, set HF_TOKEN")
        if response.status_code != 200:
            raise HubError(f"the Hub answered with HTTP {response.status_code}")
        size = _header([response], "content-length", r"\d{1,18}")
        hops = [*response.history, response]  # the Hub describes a large file, then redirects to its storage
        yield RemoteFile(
            blocks=items,
            size=int(size) if size else None,
            commit=_header(hops, "x-repo-commit", "[0-9a-f]{40}"),
            sha256=_header(hops, "x-linked-etag", "[0-9a-f]{64}"),
        )


def _header(responses: list[Any], name: str, pattern: str) -> str | None:
    values = (response.headers.get(name, "").removeprefix("W/").strip('"') for response in responses)
    return next((value for value in values if re.fullmatch(pattern, value)), None)


def _get(repo: str, revision: str, name: str, patience: float) -> Generator[Any]:
    """The response, then its body in blocks."""
    headers = {"user-agent": f"avaz/{__version__}", "accept-encoding": "identity"}
    if not constants.HF_HUB_DISABLE_IMPLICIT_TOKEN and (token := get_token()):
        headers["authorization"] = f"Bearer {token}"
    url = hf_hub_url(repo, name, revision=revision)
    # This timeout only ends a thread that `_watched` has already left behind.
    with get_session().stream("GET", url, headers=headers, timeout=patience + 1, follow_redirects=True) as response:
        yield response
        yield from response.iter_bytes()


def _watched(items: Generator[Any], patience: float) -> Generator[Any]:
    """Run `items` in a thread that can be abandoned, as no socket timeout covers a stuck name lookup."""
    queue: Queue[Any] = Queue(_QUEUED_BLOCKS)
    abandoned = threading.Event()

    def produce() -> None:
        try:
            with closing(items):
                for item in items:
                    if abandoned.is_set():
                        return
                    queue.put(item)
            queue.put(None)
        except Exception as error:
            queue.put(error)

    threading.Thread(target=produce, name="avaz-download", daemon=True).start()
    try:
        while (item := queue.get(timeout=patience)) is not None:
            if isinstance(item, Exception):
                cause = " ".join(str(item).split()) or type(item).__name__
                raise HubError(f"the connection to the Hub failed: {cause}") from item
            yield item
    except Empty:
        raise HubError(f"the Hub was silent for {patience:g} s") from None
    finally:
        abandoned.set()
        with suppress(Empty):  # frees a producer that is waiting for room
            while True:
                queue.get_nowait()
