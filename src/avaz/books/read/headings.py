"""Finds the headings of a book that doesn't mark them, by their wording."""

import re
from collections.abc import Sequence

from avaz.books.model import Block, Kind
from avaz.jobs.names import folded

MAX_HEADING_LETTERS = 80

_ORDINAL = r"(?:[a-z]+ )?[a-z]+n[c][iu]|ilk|son"
_CARDINAL = r"(?:(?:on|yirmi|otuz|kirk|elli) ?)?(?:bir|iki|uc|dort|bes|alti|yedi|sekiz|dokuz)?"
_NUMBER = r"\d{1,3}|[ivxlc]{1,7}"
_NAMED = {
    level: re.compile(rf"(?:{_ORDINAL}|{_NUMBER}) (?:{unit})|(?:{unit}) (?:{_NUMBER}|{_CARDINAL})")
    for level, unit in ((1, "kisim|kitap|cilt"), (2, "bolum|fasil|chapter"))
}
_SECTIONS = re.compile(r"on ?soz|son ?soz|giris|sunus|prolog|epilog|tesekkur(?:ler)?|sonuc|baslarken")
_BARE_NUMBER = re.compile(r"[-–— ]*(?:\d{1,3}|[IVXL]{1,7})[-–—. ]*")


def worded_level(line: str) -> int | None:
    """1 for a line that names a part, and 2 for a chapter: "BİRİNCİ BÖLÜM", "Bölüm 3: Yol", "Önsöz"."""
    if len(line) > MAX_HEADING_LETTERS or not (line[0].isupper() or line[0].isdigit()):
        return None
    label = folded(re.split(r":| [-–—] |(?<=[mM\d])\. (?![bBkK][öÖıIiİ])", line, maxsplit=1)[0])
    if line.endswith((",", ";", "!")) or (line.endswith(".") and not line.isupper() and not line[-2:-1].isdigit()):
        return None
    if _SECTIONS.fullmatch(label):
        return 2
    return next((level for level, pattern in _NAMED.items() if pattern.fullmatch(label)), None)


def with_guessed_headings(blocks: Sequence[Block]) -> list[Block]:
    """Unchanged if the book marks two headings or more itself."""
    if sum(block.kind in (Kind.HEADING, Kind.START) for block in blocks) > 2:
        return list(blocks)
    levels = [worded_level(block.text) if block.kind is Kind.PARAGRAPH else None for block in blocks]
    if sum(level is not None for level in levels) < 2 and not any(block.kind is Kind.HEADING for block in blocks[1:]):
        levels = [level or _bare_level(block) for block, level in zip(blocks, levels, strict=True)]
    return [
        block if level is None else Block(Kind.HEADING, block.text, level + 10)
        for block, level in zip(blocks, levels, strict=True)
    ]


def _bare_level(block: Block) -> int | None:
    is_capitals = (
        block.text.isupper() and len(block.text) <= 50 and block.text[0].isalnum() and block.text[-1].isalnum()
    )
    return 2 if block.kind is Kind.PARAGRAPH and (is_capitals or _BARE_NUMBER.fullmatch(block.text)) else None
