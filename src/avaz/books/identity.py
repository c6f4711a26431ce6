"""Tells a revised book from another one, so that a second kitap.epub doesn't replace the first one's audio."""

import hashlib
import heapq
from pathlib import Path

from avaz.books.model import Book
from avaz.errors import InputError
from avaz.jobs.journal import Journal

SAMPLE = 64  # paragraphs
FEWEST = 8  # a shorter text may be rewritten whole


def claim(journal: Journal, book: Book, output: Path, overwrite: bool) -> None:
    """Refuse if the job's files hold a book of which under a quarter is in this one. Otherwise, note this one."""
    digests = {
        hashlib.sha256(block.text.encode()).digest()[:8] for chapter in book.chapters for block in chapter.blocks
    }
    earlier = {digest for (digest,) in journal.database.execute("SELECT digest FROM paragraphs")}
    is_another = len(earlier) >= FEWEST and 4 * len(earlier & digests) < len(earlier)
    folder = output if output.is_dir() else output.parent
    if is_another and not overwrite and any((folder / name).exists() for name in journal.files()):
        raise InputError(f"{output} holds another book. Choose another output with -o, or add --overwrite.")
    sample = [(digest,) for digest in heapq.nsmallest(SAMPLE, digests)]
    with journal.database:
        journal.database.execute("BEGIN")
        journal.database.execute("DELETE FROM paragraphs")
        journal.database.executemany("INSERT INTO paragraphs VALUES (?)", sample)
