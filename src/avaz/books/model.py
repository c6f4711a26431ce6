"""A book as it will be read: chapters of headings, paragraphs and scene breaks."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

MAX_TITLE_LETTERS = 200

_UNSEEN = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff\ufffe\uffff\ud800-\udfff]")
_LIGATURES = {0xFB00 + at: letters for at, letters in enumerate(("ff", "fi", "fl", "ffi", "ffl", "st", "st"))}
# After a word, [12] and ¹² point to notes. Not so in m², 10³ or x².
_NOTE_MARK = re.compile(
    r" ?\[(?:\d{1,3}|\*+)\]|[†‡]+"
    r"""|(?:(?<=[^\W\d⁰¹²³⁴-⁹]{2})(?<!\b[cdkm]m)|(?<=[.,;:!?…"”’»]))[⁰¹²³⁴-⁹]+"""
)
_TYPED_QUOTES = re.compile(r"<<([^<>]+)>>")  # or they would be read as "less than"
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


class Kind(Enum):
    HEADING = "heading"
    PARAGRAPH = "paragraph"
    BREAK = "scene break"
    NOTE = "footnote or endnote"
    START = "an entry of the book's own contents points here"


class Block(NamedTuple):
    kind: Kind
    text: str = ""
    level: int = 0
    """Of a heading: lower is more important."""


@dataclass
class Source:
    """What a reader found in a file."""

    blocks: list[Block]
    title: str = ""
    author: str = ""
    cover: bytes | None = None
    notices: list[str] = field(default_factory=list)
    """What the user should know was left out."""


@dataclass(frozen=True)
class Chapter:
    number: int
    title: str
    blocks: tuple[Block, ...]


@dataclass(frozen=True)
class Book:
    title: str
    author: str
    cover: bytes | None
    """A JPEG or PNG picture."""
    chapters: tuple[Chapter, ...]


def tidy(text: str) -> str:
    """One line, without what print doesn't show."""
    return " ".join(_UNSEEN.sub("", text).translate(_LIGATURES).split())


def has_words(text: str) -> bool:
    return _LETTER_OR_DIGIT.search(text) is not None


def blocks_of(text: str, kind: Kind = Kind.PARAGRAPH, level: int = 0) -> Iterator[Block]:
    """The block that a run of text makes, if any. A line of ornaments is a scene break."""
    text = tidy(_TYPED_QUOTES.sub(r"«\1»", _NOTE_MARK.sub("", text)))
    if has_words(text):
        yield Block(kind, text, level)
    elif text and kind is not Kind.NOTE:
        yield Block(Kind.BREAK)


def joined_titles(first: str, second: str) -> str:
    """ "Birinci Bölüm" and "Yolculuk" as one."""
    return f"{first}{' ' if first.endswith(tuple('.:!?…-–—,')) else ': '}{second}"


def chapters_of(blocks: Sequence[Block], book_title: str, notes: bool) -> tuple[Chapter, ...]:
    """Cut where the book's contents point, or else at its main headings. Notes go to the end of their chapter."""
    if sum(block.kind is Kind.START for block in blocks) < 2:
        blocks = list(_with_starts([block for block in blocks if block.kind is not Kind.START]))
    edges = [0, *(at for at, block in enumerate(blocks) if block.kind is Kind.START), len(blocks)]
    chapters: list[Chapter] = []
    for run in (blocks[start:end] for start, end in pairwise(edges) if start < end):
        body = [block for block in run if block.kind not in (Kind.START, Kind.NOTE)]
        if body and run[0].kind is Kind.START and body[0] == Block(Kind.PARAGRAPH, run[0].text):
            body[0] = Block(Kind.HEADING, run[0].text, 1)  # it only looks like one
        if notes:
            body += [Block(Kind.BREAK), *(Block(Kind.PARAGRAPH, each.text) for each in run if each.kind is Kind.NOTE)]
        if body := list(_without_stray_breaks(body)):
            named = next((block.text for block in (run[0], body[0]) if block.kind in (Kind.START, Kind.HEADING)), "")
            title = named or (f"Bölüm {len(chapters) + 1}" if chapters else book_title)
            chapters.append(Chapter(len(chapters) + 1, title[:MAX_TITLE_LETTERS], tuple(body)))
    return tuple(chapters)


def _with_starts(blocks: Sequence[Block]) -> Iterator[Block]:
    deepest = _chapter_level(blocks)
    for at, block in enumerate(blocks):
        if block.kind is Kind.HEADING and block.level <= deepest and not (at and _are_one(blocks[at - 1], block)):
            subtitled = at + 1 < len(blocks) and _are_one(block, blocks[at + 1])
            yield Block(Kind.START, joined_titles(block.text, blocks[at + 1].text) if subtitled else block.text)
        yield block


def _are_one(first: Block, second: Block) -> bool:
    return first.kind is second.kind is Kind.HEADING and first.level == second.level


def _chapter_level(blocks: Sequence[Block]) -> int:
    """The top level of heading, unless that is only the book's title, or parts that open straight into chapters."""
    counts = Counter(block.level for block in blocks if block.kind is Kind.HEADING)
    opening = Counter(
        block.level
        for block, following in pairwise(blocks)
        if block.kind is following.kind is Kind.HEADING and block.level < following.level
    )
    for level, lower in pairwise(sorted(counts)):
        if counts[level] > 1 and (2 * opening[level] <= counts[level] or counts[lower] <= counts[level]):
            return level
    return max(counts, default=0)


def _without_stray_breaks(blocks: Iterable[Block]) -> Iterator[Block]:
    """A break counts only between two texts."""
    begun = broken = False
    for block in blocks:
        if block.kind is Kind.BREAK:
            broken = begun
            continue
        if broken:
            yield Block(Kind.BREAK)
        yield block
        begun, broken = True, False
