"""Plain text: wrapped or a paragraph to a line, typed or saved from printed pages."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

from avaz.books.model import Source
from avaz.books.read.headings import with_guessed_headings
from avaz.books.read.pages import Body, Line, without_furniture, without_titled_contents
from avaz.books.read.paragraphs import Joiner
from avaz.files import read_text

WIDEST_WRAPPED_LINE = 130

_LONE_NUMBER = re.compile(r"[-–—\[( ]*(?:[Ss]ayfa |SAYFA )?(\d{1,4})[-–—\]) ]*")
_NOTE = re.compile(r"\[(?:\d{1,3}|\*+)\] \S")


def read(path: Path) -> Source:
    text = read_text(path).removeprefix("\ufeff")
    pages = [_lines(page, number) for number, page in enumerate(text.split("\f"))]
    if len(pages) == 1:
        pages = _cut_at_page_numbers(pages[0])
    body = Body(size=1, leading=1)
    lines = without_furniture(pages, body, {}, exact=False) if len(pages) > 1 else without_titled_contents(pages[0])
    _mark_notes(lines)
    widths = sorted(line.right for line in lines)
    wrapped = bool(widths) and widths[len(widths) * 9 // 10] <= WIDEST_WRAPPED_LINE and _runs_on(lines)
    return Source(with_guessed_headings(list(Joiner(lines, body, wrapped).blocks())))


def _lines(page: str, number: int) -> list[Line]:
    rows = (row.expandtabs(4).rstrip() for row in page.splitlines())
    return [Line(row.lstrip(), number, y, len(row) - len(row.lstrip()), len(row)) for y, row in enumerate(rows) if row]


def _runs_on(lines: list[Line]) -> bool:
    """Whether sentences cross line ends, as they don't in a file with a paragraph to each line."""
    return 10 * sum(line.text[0].islower() for line in lines) >= len(lines)


def _cut_at_page_numbers(lines: list[Line]) -> list[list[Line]]:
    """Lone numbers that count up are pages if some fall inside a sentence. Otherwise they number chapters."""
    numbers = [(at, int(found[1])) for at, line in enumerate(lines) if (found := _LONE_NUMBER.fullmatch(line.text))]
    counting = sorted({at for pair in pairwise(numbers) if 0 < pair[1][1] - pair[0][1] <= 2 for at, _ in pair})
    signs = Counter(
        "sayfa" in lines[at].text.lower() or any(line.text[0].islower() for line in _openers(lines, at))
        for at in counting
    )
    if 5 * signs[True] < len(counting) or not counting:
        return [lines]
    pages = [lines[start + 1 : end] for start, end in pairwise([-1, *counting, len(lines)])]
    for number, page in enumerate(pages):
        for line in page:
            line.page = number
    return pages


def _openers(lines: list[Line], at: int) -> list[Line]:
    """The line after a page's number, and the next too if that one stands alone, as a running head does."""
    after = lines[at + 1 : at + 3]
    return after if len(after) == 2 and after[1].y - after[0].y > 1 else after[:1]


def _mark_notes(lines: list[Line]) -> None:
    """A paragraph that opens with [1]."""
    for above, line in pairwise(lines):
        follows = above.page == line.page and line.y - above.y == 1
        line.opens_note = bool(_NOTE.match(line.text)) and (above.is_note or not follows)
        line.is_note = line.opens_note or (above.is_note and follows and not above.text.endswith("."))
