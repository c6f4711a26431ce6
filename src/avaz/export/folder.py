"""Puts exported files into a folder."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from avaz.atomic import atomic_path
from avaz.errors import InputError


def check_folder(folder: Path, names: Iterable[str], overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"Can't export into {folder}: it is a file. Name a folder.")
    for name in () if overwrite else names:
        if (folder / name).exists():
            raise InputError(f"{folder / name} is already there. Choose another folder, or add --overwrite.")


def write_folder(folder: Path, files: Mapping[str, bytes], overwrite: bool = False) -> None:
    """Other files in the folder stay. No file takes its place until all have been written."""
    check_folder(folder, files, overwrite)
    with ExitStack() as drafts:
        for name in reversed(list(files)):  # the stack unwinds in their own order
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            drafts.enter_context(atomic_path(folder / name)).write_bytes(files[name])
