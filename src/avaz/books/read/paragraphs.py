"""Joins printed lines into headings and paragraphs, across hyphens and pages."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from avaz.books.model import Block, Kind, blocks_of, has_words
from avaz.books.read.headings import MAX_HEADING_LETTERS, worded_level
from avaz.books.read.pages import LARGER, Body, Line

FULL_PAGE = 12  # lines, of which some surely reach the margin
NOTE_LABEL = re.compile(r"(?:\d{1,3}[.)]? |\(\d{1,3}\)|\[\d{1,3}\]|[*†‡]+) ?")

_ENDS_SENTENCE = re.compile(r"""[.!?…:]["”’»)]*$""")
_OPENS_PARAGRAPH = re.compile(r"[—–•▪◦-] ?\S")
_HYPHENS = ("-", "\xad", "‐")


class Joiner:
    """`lines` are all of a book's, in reading order."""

    def __init__(self, lines: Sequence[Line], body: Body, wrapped: bool = True) -> None:
        self._lines, self._body, self._wrapped = lines, body, wrapped
        pages: dict[int, list[Line]] = defaultdict(list)
        for line in lines:
            pages[line.page].append(line)
        usual = _margins(lines) if lines else (0, 0)
        self._margins = {page: _margins(own) if len(own) >= FULL_PAGE else usual for page, own in pages.items()}
        self._indents = 20 * sum(self._is_indented(*pair) for pair in pairwise(lines)) > len(lines)
        self._sizes = sorted({line.size for line in lines if line.size > LARGER * body.size}, reverse=True)
        # Turkish writes few words with a hyphen, and those that a book does turn up whole elsewhere in it.
        words = (word for line in lines if "-" in line.text[:-1] for word in line.text.split())
        self._compounds = {word.strip(""".,;:!?"“”()""").lower() for word in words if "-" in word}

    def blocks(self) -> Iterator[Block]:
        run: list[Line] = []
        notes: list[list[Line]] = []
        for line in self._lines:
            if line.is_note:
                if line.opens_note or not notes:
                    notes.append([])
                notes[-1].append(line)
                continue
            if run and (line.starts is not None or not self._continues(run[-1], line, len(run))):
                yield from self._emit(run, notes)
                if self._leaves_a_gap(run[-1], line):
                    yield Block(Kind.BREAK)
                run, notes = [], []
            run.append(line)
        yield from self._emit(run, notes)

    def _emit(self, run: Sequence[Line], notes: Sequence[Sequence[Line]]) -> Iterator[Block]:
        if run:
            if run[0].starts is not None:
                yield Block(Kind.START, run[0].starts)
            text = self._joined(run)
            if run[0].size in self._sizes and len(text) <= 2 * MAX_HEADING_LETTERS:
                yield from blocks_of(text, Kind.HEADING, 1 + self._sizes.index(run[0].size))
            else:
                yield from blocks_of(text)
        for note in notes:
            text = self._joined(note)
            yield from blocks_of(text[label.end() :] if (label := NOTE_LABEL.match(text)) else text, Kind.NOTE)

    def _continues(self, above: Line, line: Line, lines_so_far: int) -> bool:
        size = self._body.size
        if abs(above.size - line.size) > 0.08 * size or not (has_words(above.text) and has_words(line.text)):
            return False
        follows = above.page == line.page and line.y > above.y
        if above.size > LARGER * size:
            return follows and line.y - above.y < 1.7 * line.size and worded_level(above.text) is None
        ended = _ENDS_SENTENCE.search(above.text) is not None
        if not ended and line.text[0].islower() and worded_level(above.text) is None:
            return True
        if not self._wrapped or (follows and line.y - above.y > 1.25 * self._body.leading):
            return False
        if worded_level(line.text) or (lines_so_far == 1 and worded_level(above.text)):
            return False
        if ended and _OPENS_PARAGRAPH.match(line.text):
            return False
        if ended and self._is_indented(above, line):
            return False
        # A line that stops where the next word would have fitted was ended on purpose.
        room = (self._margins[above.page][1] - above.right) / _letter_width(above)
        return room < len(line.text.partition(" ")[0]) + (3 if ended and not self._indents else 12)

    def _is_indented(self, above: Line, line: Line) -> bool:
        reference = above.left if above.page == line.page else self._margins[line.page][0]
        return _letter_width(line) < line.left - reference < 12 * _letter_width(line)

    def _leaves_a_gap(self, above: Line, line: Line) -> bool:
        """Blank lines, where paragraphs don't usually have any."""
        in_body = above.size == line.size == self._body.size and above.page == line.page
        return in_body and line.y - above.y > 3.5 * self._body.leading and bool(_ENDS_SENTENCE.search(above.text))

    def _joined(self, run: Sequence[Line]) -> str:
        parts = [run[0].text]
        for line in run[1:]:
            above = parts[-1]
            if not above.endswith(_HYPHENS) or not above[-2:-1].strip():
                parts.append(" ")
            elif above.endswith("\xad") or self._is_one_word(above[:-1].rpartition(" ")[2], line.text):
                parts[-1] = above[:-1]
            parts.append(line.text)
        return "".join(parts)

    def _is_one_word(self, start: str, line: str) -> bool:
        """Not so for 1914-/1918 or Ankara-/İzmir."""
        end = line.partition(" ")[0].rstrip(""".,;:!?"”)""")
        same_case = end[:1].islower() or (start.isupper() and end.isupper())
        return same_case and not start[-1].isdigit() and f"{start}-{end}".lower() not in self._compounds


def _margins(lines: Sequence[Line]) -> tuple[float, float]:
    tenth = len(lines) // 10
    return sorted(line.left for line in lines)[tenth], sorted(line.right for line in lines)[-1 - tenth]


def _letter_width(line: Line) -> float:
    return max(0.01, (line.right - line.left) / len(line.text))
