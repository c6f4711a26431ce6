"""What a job has made so far, in one SQLite file that survives a kill at any moment.

It knows each file that the job wrote by its content. Any other file is the user's, and is neither reused nor replaced.
"""

import hashlib
import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from avaz.atomic import atomic_path
from avaz.errors import AvazError, InputError

FORMAT_VERSION = 1
APPLICATION_ID = 0x6176617A  # "avaz"
FOLDER_JOURNAL = ".avaz-job"

_SCHEMA = f"""
BEGIN;
CREATE TABLE files (
    name TEXT, digest BLOB, size INTEGER, modified INTEGER, key TEXT, seconds REAL, PRIMARY KEY (name, digest)
) WITHOUT ROWID;
CREATE TABLE unfinished (name TEXT);
CREATE TABLE parts (key TEXT PRIMARY KEY, samples INTEGER, words TEXT, sizes BLOB, packets BLOB);
CREATE TABLE paragraphs (digest BLOB);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Record(NamedTuple):
    key: str
    seconds: float


class ForeignFileError(InputError):
    """A file that the job didn't write stands where one of its own should go."""


class Journal:
    def __init__(self, database: sqlite3.Connection, folder: Path, overwrite: bool) -> None:
        self.database = database
        self._folder = folder
        self._overwrite = overwrite

    def made(self, path: Path) -> Record | None:
        """How the file that is there now was made, if this job made it."""
        versions = self.database.execute(
            "SELECT digest, size, modified, key, seconds FROM files WHERE name = ?", (self._name(path),)
        ).fetchall()
        if not versions or not os.path.lexists(path) or not stat.S_ISREG((found := path.lstat()).st_mode):
            return None
        matches = [version for version in versions if version[1:3] == (found.st_size, found.st_mtime_ns)]
        if len(matches) != 1:  # copied, edited, or on a disk with a coarse clock
            digest = _digest(path)
            matches = [version for version in versions if version[0] == digest]
        return Record(*matches[0][3:]) if matches else None

    def check_free(self, path: Path) -> None:
        """Refuse to go on if writing `path` would destroy something of the user's."""
        if not os.path.lexists(path):
            return
        found = path.lstat()
        if stat.S_ISDIR(found.st_mode):
            raise ForeignFileError(f"{path} is a folder. Move it away.")
        if not (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)):
            raise ForeignFileError(f"{path} is not a plain file. Choose another name.")
        # A power cut can leave the newest files empty.
        if found.st_size and not self._overwrite and self.made(path) is None:
            raise ForeignFileError(
                f"{path} exists, and this job didn't make it or it was changed since. Move it, or add --overwrite."
            )

    @contextmanager
    def writing(self, path: Path, key: str = "", seconds: float = 0.0) -> Iterator[Path]:
        """Yield a temporary file that becomes `path`. It is on record before it gets there."""
        self.check_free(path)
        if path.is_symlink():  # writing through it could leave the folder
            path.unlink()
        with atomic_path(path) as temporary:
            self.database.execute(
                "REPLACE INTO unfinished (rowid, name) VALUES (1, ?)", (self._beside(path, temporary),)
            )
            yield temporary
            written = temporary.stat()
            self.database.execute(
                "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)",
                (self._name(path), _digest(temporary), written.st_size, written.st_mtime_ns, key, seconds),
            )

    def files(self) -> Iterator[str]:
        """The name of every file that the job has ever written, from the journal's folder."""
        return (name for (name,) in self.database.execute("SELECT DISTINCT name FROM files"))

    def sweep(self) -> None:
        """Remove the temporary file of a run that was killed."""
        for (name,) in self.database.execute("SELECT name FROM unfinished").fetchall():
            if (path := self._folder / name).name.startswith(".") and path.suffix == ".part":
                path.unlink(missing_ok=True)

    def _name(self, path: Path) -> str:
        # Relative, so that the folder can be moved.
        return path.name if path.parent == self._folder else Path(os.path.relpath(path, self._folder)).as_posix()

    def _beside(self, path: Path, temporary: Path) -> str:
        return self._name(path.with_name(temporary.name))


@contextmanager
def open_journal(path: Path, overwrite: bool = False) -> Iterator[Journal]:
    """Open or begin a journal, and hold it against other runs."""
    try:
        with closing(sqlite3.connect(path.absolute(), timeout=0, isolation_level=None)) as database:
            _prepare(database, path)
            journal = Journal(database, path.parent, overwrite)
            journal.sweep()
            yield journal
    except sqlite3.DatabaseError as error:
        cause = getattr(error, "sqlite_errorname", "")
        if cause.startswith("SQLITE_BUSY"):
            raise AvazError(f"Another avaz is working on {path}. Wait for it, or choose another output.") from None
        if cause.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            raise _unreadable(path) from None
        if cause.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
            raise AvazError(
                f"Can't write {path}: {error}. Check the space and permissions, and run the command again to resume."
            ) from None
        raise


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    # The lock lasts until the process ends, however it ends. It also lets the log do without shared memory, which
    # network disks lack.
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    database.executescript("BEGIN EXCLUSIVE; COMMIT")
    application, version, tables = (
        database.execute(query).fetchone()[0]
        for query in ("PRAGMA application_id", "PRAGMA user_version", "SELECT count(*) FROM sqlite_schema")
    )
    if tables and application != APPLICATION_ID:
        raise _unreadable(path)
    if version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer avaz (job format {version}). Upgrade avaz to resume it.")
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA temp_store = FILE")
    if not tables:
        database.executescript(_SCHEMA)


def _unreadable(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or is not the record of an avaz job. Move it away to start afresh.")


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:16]
