"""The numbers that Word shows before paragraphs, but doesn't keep in their text: "Bölüm 3", "2.1", "19."."""

import re
from collections import defaultdict
from typing import NamedTuple

from avaz.books.read.xml import Element, attribute_of, value_of

LEVELS = 9

_LETTERS = "abcdefghijklmnopqrstuvwxyz"


class _Level(NamedTuple):
    start: int = 1
    form: str = "decimal"
    wording: str = ""
    """With %1 for the top level's number, %2 for the next one's, and so on."""
    style: str | None = None


class Numbering:
    """Counts a document's paragraphs, which must come in order."""

    def __init__(self, root: Element | None) -> None:
        self._lists: dict[str | None, tuple[str | None, dict[int, _Level]]] = {}
        self._restarts: dict[str | None, dict[int, int]] = defaultdict(dict)
        self._counts: dict[str | None, dict[int, int]] = defaultdict(dict)
        if root is None:
            return
        shapes = {attribute_of(each, "abstractNumId"): _levels(each) for each in root.iter("{*}abstractNum")}
        for each in root.iter("{*}num"):
            name, shape = attribute_of(each, "numId"), value_of(each, "{*}abstractNumId")
            self._lists[name] = shape, shapes.get(shape, {}) | _levels(each)
            for override in each.iter("{*}lvlOverride"):
                if (start := value_of(override, "{*}startOverride")) is not None:
                    self._restarts[name][_whole(attribute_of(override, "ilvl"))] = _whole(start)

    def next_label(self, name: str | None, depth: str | None, style: str | None) -> str:
        """For the next paragraph of the list `name`. Empty for a bullet."""
        shape, levels = self._lists.get(name, (None, {}))
        of_style = next((at for at, level in levels.items() if style and level.style == style), 0)
        if (at := of_style if depth is None else _whole(depth)) not in levels:
            return ""
        counts = self._counts[shape]  # lists of one shape count on from each other
        counts[at] = self._restarts[name].pop(at, counts.get(at, levels[at].start - 1) + 1)
        for deeper in range(at + 1, LEVELS):
            counts.pop(deeper, None)

        def shown(place: re.Match[str]) -> str:
            level = levels.get(depth := int(place[1]) - 1, _Level())
            return _written(counts.get(depth, level.start), level.form)

        return "" if levels[at].form == "bullet" else re.sub(r"%([1-9])", shown, levels[at].wording)


def _levels(parent: Element) -> dict[int, _Level]:
    return {
        _whole(attribute_of(level, "ilvl")): _Level(
            _whole(value_of(level, "{*}start")),
            value_of(level, ".//{*}numFmt") or "decimal",
            (value_of(level, "{*}lvlText") or "")[:100],
            value_of(level, "{*}pStyle"),
        )
        for level in parent.iter("{*}lvl")
    }


def _whole(text: str | None) -> int:
    return int(text) if text and text.isdecimal() and len(text) < 10 else 0


def _written(number: int, form: str) -> str:
    """Roman numerals sound as digits do."""
    if form.endswith("Letter"):
        return _LETTERS[(number - 1) % len(_LETTERS)]
    if form == "none":
        return ""
    return f"{number}." if form.startswith("ordinal") else str(number)
