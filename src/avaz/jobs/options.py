"""What `avaz book` and `avaz batch` have in common on the command line."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from avaz.errors import InputError

SeedOption = Annotated[int, typer.Option("--seed", help="Picks the take. It is fixed, so that a job can be resumed.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace files that this job didn't make.")]
RayOption = Annotated[
    str | None, typer.Option("--ray", metavar="ADDRESS", help="Run on a Ray cluster: auto, or its head's HOST:PORT.")
]


def check_apart(written: Iterable[Path | None], read: Iterable[Path | None]) -> None:
    """No output may replace an input or another output, even with --overwrite."""
    used = {os.path.realpath(path) for path in read if path is not None}
    for path in filter(None, written):
        if (place := os.path.realpath(path)) in used:
            raise InputError(f"{path} would be written, but the command already uses that file. Choose another output.")
        used.add(place)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"Can't make the folder {folder}: a file is in the way. Choose another name.") from None


def left_over_notice(count: int, folder: Path) -> str:
    return f"Files of earlier runs that are no longer part of this job: {count:,}. They are still in {folder}."
