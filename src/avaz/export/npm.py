"""Pinned releases from the npm registry, checked against their digests and kept for the next export."""

import base64
import hashlib
import io
import os
import tarfile
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

import httpx
from platformdirs import user_cache_path

from avaz.atomic import atomic_path
from avaz.errors import AvazError

PUBLIC_REGISTRY = "https://registry.npmjs.org"
MAX_RELEASE_BYTES = 200 << 20
PATIENCE_SECONDS = 30

OnProgress = Callable[[str, float], None]
"""Gets a file's name and the share of it that has come."""


def release_files(
    name: str, version: str, integrity: str, paths: Collection[str], on_progress: OnProgress
) -> dict[str, bytes]:
    """Some files of one release, by their paths in it."""
    with tarfile.open(fileobj=io.BytesIO(_tarball(name, version, integrity, on_progress)), mode="r|gz") as archive:
        return {
            path: file.read()
            for member in archive
            if (path := member.name.partition("/")[2]) in paths and (file := archive.extractfile(member))
        }


def integrity_of(content: bytes) -> str:
    """As npm and browsers write it."""
    return "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode()


def _tarball(name: str, version: str, integrity: str, on_progress: OnProgress) -> bytes:
    home = os.environ.get("AVAZ_HOME")
    kept = (Path(home).expanduser() if home else user_cache_path("avaz", appauthor=False)) / "npm"
    kept /= f"{name}-{version}.tgz"
    with suppress(OSError):
        if integrity_of(content := kept.read_bytes()) == integrity:
            return content

    content = _download(name, kept.name, on_progress)
    if integrity_of(content) != integrity:
        raise AvazError(f"{kept.name} doesn't have its pinned digest, so it was not used. Check your proxy or mirror.")
    with suppress(OSError):  # that only costs another download
        kept.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(kept) as draft:
            draft.write_bytes(content)
    return content


def _download(package: str, file: str, on_progress: OnProgress) -> bytes:
    registry = os.environ.get("npm_config_registry") or os.environ.get("NPM_CONFIG_REGISTRY") or PUBLIC_REGISTRY  # noqa: SIM112
    content = bytearray()
    try:
        url = f"{registry.rstrip('/')}/{package}/-/{file}"
        with httpx.stream("GET", url, follow_redirects=True, timeout=PATIENCE_SECONDS) as response:
            if response.status_code != 200:
                raise httpx.HTTPError(f"the registry answered with HTTP {response.status_code}")
            size = int(response.headers.get("content-length", 0))
            for block in response.iter_bytes():
                content += block
                if len(content) > MAX_RELEASE_BYTES:
                    raise httpx.HTTPError(f"it is over {MAX_RELEASE_BYTES >> 20} MB")
                on_progress(file, response.num_bytes_downloaded / size if size else 0)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        remedy = "Check the connection, or name a mirror in npm_config_registry."
        raise AvazError(f"{file} can't be downloaded: {str(error).rstrip('.') or 'timed out'}. {remedy}") from None
    return bytes(content)
