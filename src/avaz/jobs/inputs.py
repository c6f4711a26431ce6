"""Limits on the files that jobs read. EPUB, DOCX and XLSX are all ZIP archives."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from avaz.errors import InputError

MB = 2**20
MAX_UNPACKED_BYTES = 2048 * MB
MAX_MEMBERS = 50_000

_OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"


def check_input(path: Path, limit: int) -> None:
    try:
        size = path.stat().st_size
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    if not size:
        raise InputError(f"{path} is empty.")
    if size > limit:
        raise InputError(f"{path} is {size // MB:,} MB, and the limit for its kind is {limit // MB:,} MB. Split it.")


@contextmanager
def open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """An archive within the limits. zipfile never unpacks more than the size that a member declares."""
    with path.open("rb") as file:
        if file.read(len(_OFFICE_CONTAINER)) == _OFFICE_CONTAINER:
            raise InputError(f"{path} has a password, or is in Office's old format. Save a plain {path.suffix} copy.")
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > MAX_MEMBERS:
                raise InputError(f"{path} holds {len(members):,} files, and the limit is {MAX_MEMBERS:,}. Split it.")
            check_unpacked(path, sum(member.file_size for member in members), MAX_UNPACKED_BYTES)
            if any(member.flag_bits & 1 for member in members):
                raise InputError(f"{path} is an archive with a password. Save a copy without one.")
            # The other methods are unpacked without a bound, and neither EPUB nor Office allows them.
            if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
                raise zipfile.BadZipFile("its compression is not Deflate")
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is a broken archive ({error}). Download or save it again.") from None


def check_unpacked(path: Path | str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{path} unpacks to {size // MB:,} MB, and the limit is {limit // MB:,} MB. Split it.")
