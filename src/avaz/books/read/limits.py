"""How large a book may be."""

import zipfile
from pathlib import Path

from avaz.errors import InputError
from avaz.jobs.inputs import MB, check_unpacked

MAX_FILE_BYTES = 2048 * MB
MAX_TEXT_BYTES = 128 * MB  # of a text file, or of all the markup in an archive
MAX_IMAGE_BYTES = 32 * MB
MAX_LETTERS = 20_000_000  # about 370 hours
MAX_PAGES = 20_000


def check_letters(path: Path, letters: int) -> None:
    if letters > MAX_LETTERS:
        raise InputError(f"{path} has more than {MAX_LETTERS:,} letters, which is the limit. Split it into volumes.")


def markup_member(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    """A member that the book can't do without."""
    try:
        member = archive.getinfo(name)
    except KeyError:
        raise zipfile.BadZipFile(f"{name} is missing") from None
    check_unpacked(f"{name} in {archive.filename}", member.file_size, MAX_TEXT_BYTES)
    return member
