"""Reads a book from any of its formats."""

from importlib import import_module
from pathlib import Path

from avaz.books.cover import as_cover
from avaz.books.model import MAX_TITLE_LETTERS, Book, Kind, Source, chapters_of, tidy
from avaz.books.read.limits import MAX_FILE_BYTES, MAX_IMAGE_BYTES, MAX_TEXT_BYTES, check_letters
from avaz.errors import InputError, needs_extra
from avaz.jobs.inputs import check_input

# Each is a module of this package, with a function `read`.
_READERS = {
    "epub": (".epub", ".kepub"),
    "pdf": (".pdf",),
    "docx": (".docx", ".docm"),
    "markdown": (".md", ".markdown"),
    "html": (".html", ".htm", ".xhtml"),
    "plain": (".txt", ".text", ""),
}


def read_book(
    path: Path, title: str | None = None, author: str | None = None, cover: Path | None = None, notes: bool = False
) -> tuple[Book, list[str]]:
    """The book, and notices of what it leaves out. The title, author and cover replace the file's own."""
    kind = path.suffix.lower()
    if kind == ".acsm":
        raise InputError(f"{path} is a ticket for a book locked with DRM. avaz reads only books without it.")
    if (reader := next((name for name, kinds in _READERS.items() if kind in kinds), None)) is None:
        raise InputError(f"avaz book doesn't read {kind} files. Save it as EPUB, PDF, DOCX, Markdown, HTML or .txt.")
    check_input(path, MAX_FILE_BYTES if reader in ("epub", "pdf", "docx") else MAX_TEXT_BYTES)
    with needs_extra("books"):
        source: Source = import_module(f"{__name__}.{reader}").read(path)
    check_letters(path, sum(len(block.text) for block in source.blocks))

    title = tidy(title or source.title or _opening_title(source) or path.stem)[:MAX_TITLE_LETTERS]
    if not (chapters := chapters_of(source.blocks, title, notes)):
        raise InputError(f"{path} has no text to read. If its pages are pictures, run OCR on them first.")
    notices = source.notices
    if not notes and (count := sum(block.kind is Kind.NOTE for block in source.blocks)):
        notices.append(f"Paragraphs of notes left out: {count:,}. --notes reads them at the end of their chapter.")
    picture = None
    if cover is not None:
        check_input(cover, MAX_IMAGE_BYTES)
        if (picture := as_cover(cover.read_bytes())) is None:
            raise InputError(f"The cover {cover} is not a JPEG, PNG, WebP or GIF picture of up to 50 megapixels.")
    elif source.cover is not None and (picture := as_cover(source.cover)) is None:
        notices.append("The book's cover is not a picture that players show. Give one with --cover.")
    return Book(title, tidy(author or source.author)[:MAX_TITLE_LETTERS], picture, chapters), notices


def _opening_title(source: Source) -> str:
    """A first heading that outranks all the others."""
    blocks = [block for block in source.blocks if block.kind is not Kind.START]
    levels = [block.level for block in blocks if block.kind is Kind.HEADING]
    is_title = levels and blocks[0].kind is Kind.HEADING and all(level > levels[0] for level in levels[1:])
    return blocks[0].text if is_title else ""
