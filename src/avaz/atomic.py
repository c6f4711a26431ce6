"""Files that appear whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from avaz.errors import InputError

StrPath = str | os.PathLike[str]


def check_writable(path: StrPath) -> None:
    """Raise InputError if `atomic_path(path)` is bound to fail, so that no work is wasted."""
    name = os.fspath(path)
    try:
        if Path(name).is_dir() or name.endswith(("/", os.sep)):
            raise InputError(f"Can't write {name or repr(name)}: it is a folder. Give a file name.")
        if Path(name).exists() and not os.access(name, os.W_OK):
            raise InputError(f"Can't write {name}: it is read-only. Change its permissions or choose another name.")
        if not _is_stream(Path(name)):
            # Only an attempt tells the truth about ACLs, read-only mounts and network shares.
            probe = _sibling(Path(os.path.realpath(name)))
            try:
                probe.touch(exist_ok=False)
            finally:
                probe.unlink(missing_ok=True)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"Can't write {name}: its folder doesn't exist. Create it first.") from None
    except OSError as error:
        raise InputError(f"Can't write {name}: {error.strerror}. Choose another place.") from None


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield an empty temporary file that replaces `path` on success and vanishes on any failure.

    A symbolic link keeps pointing at the new file, and an older file hands on its owner and permissions.
    A device or named pipe can't be replaced, so it is yielded itself.
    """
    if _is_stream(Path(path)):
        with blamed_on(path):
            yield Path(path)
        return
    target = Path(os.path.realpath(path))
    temporary = _sibling(target)
    with blamed_on(path, temporary):
        older = target.stat() if target.exists() else None
        try:
            temporary.touch(0o600 if older else 0o666, exist_ok=False)
            yield temporary
            if older:
                _succeed(temporary, older)
            temporary.replace(target)
        except BaseException:
            with suppress(OSError):
                temporary.unlink()
            raise


def _is_stream(path: Path) -> bool:
    # /dev/stdout may lead to a plain file, but one that the shell holds open.
    if path.as_posix().startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")):
        return True
    return path.exists() and not path.is_file() and not path.is_dir()


def _sibling(target: Path) -> Path:
    # The name is cut so that it fits wherever the target's does.
    return target.with_name(f".{target.name[:24]}.{os.urandom(6).hex()}.part")


def _succeed(temporary: Path, older: os.stat_result) -> None:
    """Make `temporary` fit to take an older file's place."""
    with temporary.open("r+b") as file:
        os.fsync(file.fileno())  # or a power cut could lose both files
    if hasattr(os, "chown"):
        for owner, group in ((-1, older.st_gid), (older.st_uid, -1)):
            with suppress(OSError):
                os.chown(temporary, owner, group)
    with suppress(OSError):  # FAT and some network shares have no modes
        temporary.chmod(stat.S_IMODE(older.st_mode))


@contextmanager
def blamed_on(path: StrPath, written: Path | None = None) -> Iterator[None]:
    """Make errors name the user's file: a full disk names none, and the temporary name means nothing to them."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename in (None, written, str(written)):
            error.filename = os.fspath(path)
            del error.filename2
        raise
