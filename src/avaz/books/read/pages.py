"""Takes off what printing put on each page: its number, running heads and footnotes."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from avaz.jobs.names import folded

EDGE_LINES = 2
NEARBY_PAGES = 4
LARGER = 1.12  # type this much above the body's is a heading's
SMALLER = 0.93

_PAGE_NUMBER = re.compile(r"(?:(?:sayfa|page|s) )?(?:\d{1,4}(?: (?:of )?\d{1,4})?|[ivxl]{1,6})")
_CONTENTS_LINE = re.compile(r"(?:[.·…] ?){5}\s*(?:\d{1,4}|[ivxl]{1,6})$")


@dataclass(slots=True, eq=False)
class Line:
    """A PDF measures in points, and plain text in letters and lines."""

    text: str
    page: int
    y: float
    """Down from the top of the page."""
    left: float
    right: float
    size: float = 1.0
    opens_note: bool = False
    """It begins with what could be a note's label."""
    opens_raised: bool = False
    is_note: bool = False
    starts: str | None = None
    """The title of the chapter that the book's contents begin here."""


@dataclass(frozen=True)
class Body:
    """How most of the text is set."""

    size: float
    leading: float


def body_of(pages: Sequence[Sequence[Line]]) -> Body:
    letters: Counter[float] = Counter()
    for page in pages:
        for line in page:
            letters[line.size] += len(line.text)
    size = max(letters, key=letters.__getitem__, default=1.0)
    steps = sorted(
        below.y - above.y
        for page in pages
        for above, below in pairwise(page)
        if above.size == below.size == size and below.y > above.y
    )
    return Body(size, steps[len(steps) // 5] if steps else size)


def without_furniture(pages: Sequence[list[Line]], body: Body, titles: Collection[str], exact: bool) -> list[Line]:
    """The lines of the text itself, with footnotes marked. With `exact`, equal heights on two pages are one place."""
    edges = [edge for page in pages for edge in _edge_lines(page, body)]
    names = {_wording(title) for title in titles}
    names |= {_wording(line.text) for page in pages for line in page if line.size > LARGER * body.size}
    furniture = _repeated(edges) | {line for line in edges if _is_page_number(line, exact)}
    if exact:
        named = {line for line in edges if line.size <= body.size and _wording(line.text) in names}
        furniture = _by_place(edges, furniture | named)
    lines: list[Line] = []
    for page in pages:
        kept = [line for line in page if line not in furniture]
        _mark_notes(kept, body, note_runs_on=bool(lines) and lines[-1].is_note)
        lines += _without_contents(kept)
    return lines


def _edge_lines(page: Sequence[Line], body: Body) -> Iterator[Line]:
    """The top and bottom lines that stand apart from the rest, or are only a number."""
    heights = sorted({round(line.y) for line in page})
    edges: set[int] = set()
    for inward in (heights, heights[::-1]):
        gaps = [abs(inner - outer) for outer, inner in pairwise(inward[: EDGE_LINES + 1])] + [math.inf]
        for count, gap in enumerate(gaps[: min(EDGE_LINES, len(inward))], 1):
            if gap > 1.3 * body.leading:
                edges.update(inward[:count])
                break
    for line in page:
        height = round(line.y)
        outermost = height in (heights[0], heights[-1])
        if line.size <= LARGER * body.size and (height in edges or (outermost and line.text.isdecimal())):
            yield line


def _repeated(edges: Sequence[Line]) -> set[Line]:
    """Lines that come back within a few pages, unchanged but for a number that counts the pages."""
    alike: dict[str, list[Line]] = defaultdict(list)
    for line in edges:
        wording = folded(line.text)
        alike[wording].append(line)
        for number in re.finditer(r"\b\d{1,4}\b", wording):
            rest = (wording[: number.start()] + wording[number.end() :]).strip()
            alike[f"{int(number[0]) - line.page}|{rest}"].append(line)
    alike.pop("", None)
    return {
        line
        for lines in alike.values()
        for pair in pairwise(lines)
        if 0 < pair[1].page - pair[0].page <= NEARBY_PAGES
        for line in pair
        if not _is_speech(line.text)
    }


def _by_place(edges: Sequence[Line], suspects: set[Line]) -> set[Line]:
    """Where most lines at one height are furniture, all are: a short chapter's head is printed only once.

    Where few are, they are chance repeats in the text.
    """
    places: dict[int, list[Line]] = defaultdict(list)
    for line in edges:
        places[round(line.y)].append(line)
    furniture = {line for line in suspects if _is_page_number(line, exact=False)}
    for lines in places.values():
        if 2 * (count := sum(line in suspects for line in lines)) >= len(lines) and count > 1:
            furniture.update(line for line in lines if line in suspects or not line.text.endswith("."))
    return furniture


def _is_page_number(line: Line, exact: bool) -> bool:
    wording = folded(line.text)
    # Capital Roman numerals are more often a chapter's, unless they keep a page number's place.
    return bool(_PAGE_NUMBER.fullmatch(wording)) and (exact or not (wording.isalpha() and line.text.isupper()))


def _is_speech(text: str) -> bool:
    return text.startswith(("—", "–", "-", "“", '"')) and text.endswith((".", "?", "!", "…", "”", '"'))


def _wording(text: str) -> str:
    return re.sub(r"^\d+ | \d+$", "", folded(text))


def _mark_notes(page: Sequence[Line], body: Body, note_runs_on: bool) -> None:
    """The foot of a page, from a line that opens with a raised mark after a gap, or with any label in small type."""
    lowest = max((line.y for line in page if line.size > SMALLER * body.size), default=math.inf)
    tops = [line.y for line in page if line.y > lowest and (line.opens_note or note_runs_on)]
    for above, line in pairwise(sorted(page, key=lambda line: line.y)):
        if line.opens_raised and line.y - above.y > 1.25 * body.leading and 2 * line.y > page[0].y + lowest:
            tops.append(line.y)
    for line in page:
        line.is_note = line.y >= min(tops, default=math.inf)


def _without_contents(page: list[Line]) -> list[Line]:
    """A printed table of contents is little but page numbers."""
    entries = {line for line in page if _CONTENTS_LINE.search(line.text[-40:])}
    if not entries:
        return page
    return [line for line in page if line not in entries and folded(line.text) not in ("icindekiler", "contents")]
