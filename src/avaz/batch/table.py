"""Reads rows from CSV, XLSX, JSON Lines and plain lists, as people save them."""

import csv
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from avaz.errors import InputError, needs_extra
from avaz.files import read_text
from avaz.jobs.inputs import MB, check_input
from avaz.jobs.names import folded

MAX_BYTES = 256 * MB
HEADER_WITHIN = 50  # rows that aren't blank

# In each tuple, an earlier name wins.
NAMES = {
    "text": ("text", "metin", "cumle", "sentence", "anons", "prompt", "mesaj", "message"),
    "id": ("id", "kimlik", "dosya adi", "dosya", "filename", "file name", "file"),
    "voice": ("voice", "ses"),
    "speed": ("speed", "hiz"),
    "seed": ("seed", "tohum"),
}
_SEPARATORS = (",", ";", "\t", "|")
_NO_SEPARATOR = "\x1f"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


@dataclass(frozen=True, slots=True)
class Row:
    """A row's cells as text. An empty one means the default."""

    line: int
    text: str = ""
    id: str = ""
    voice: str = ""
    speed: str = ""
    seed: str = ""
    error: str = ""


class Record(NamedTuple):
    line: int
    cells: Sequence[str]
    error: str = ""
    ragged: bool = False
    """Cells past the header's last are remarks, and not a text that a separator cut in two."""


Columns = Mapping[str, Sequence[str]]
"""For each field of a Row, the folded names that its column may have."""


def read_rows(
    path: Path, text_column: str | None = None, id_column: str | None = None, sheet: str | None = None
) -> Iterator[Row]:
    check_input(path, MAX_BYTES)
    chosen = {field: (folded(name),) for field, name in (("text", text_column), ("id", id_column)) if name is not None}
    taken = set(chain(*chosen.values()))
    columns = {field: [name for name in names if name not in taken] for field, names in NAMES.items()} | chosen
    kind = path.suffix.lower()
    if sheet is not None and kind not in (".xlsx", ".xlsm"):
        raise InputError(f"--sheet is for .xlsx files, and {path} isn't one.")
    if kind in (".xlsx", ".xlsm"):
        with needs_extra("books"):
            from avaz.batch.workbook import open_sheets
        with open_sheets(path, sheet) as sheets:
            headed = {name: records for name, records in sheets.items() if _header(records(), columns)}
            if len(headed) > 1:
                raise InputError(f"{path} has texts on several sheets: {', '.join(headed)}. Choose one with --sheet.")
            yield from _rows(next(iter((headed or sheets).values()))(), columns, path, id_column)
        return
    if kind in (".xls", ".ods", ".numbers", ".json", ".parquet", ".docx", ".pdf"):
        raise InputError(f"avaz batch doesn't read {kind} files. Save {path} as .xlsx, .csv or .jsonl.")
    text = read_text(path).removeprefix("\ufeff").removesuffix("\x1a")
    if kind in (".jsonl", ".ndjson"):
        yield from (_json_row(number, line, columns) for number, line in _lines(text) if line.strip())
        return
    separator, header = _separator(text, columns)
    # Excel's "Unicode Text" is a table with tabs, in a .txt file.
    if kind in (".csv", ".tsv") or chosen or (header and _heads_a_table(header, _records(text, separator))):
        yield from _rows(_records(text, separator), columns, path, id_column)
    else:
        yield from (Row(number, line.strip()) for number, line in _lines(text) if line.strip())


class _Header(NamedTuple):
    record: Record
    places: dict[str, int]


def _header(records: Iterable[Record], columns: Columns) -> _Header | None:
    """The first row that names the most columns, the text's among them."""
    headers = [_Header(record, _places(record.cells, columns)) for record in islice(records, HEADER_WITHIN)]
    return max((each for each in headers if "text" in each.places), key=lambda each: len(each.places), default=None)


def _heads_a_table(header: _Header, records: Iterable[Record]) -> bool:
    """Not so for "Ses, mesaj" in a list of texts, where few of the lines below have several cells."""
    if len(header.places) < 2 or header.record.cells[-1].endswith((".", "!", "?")):
        return False
    below = list(islice((record for record in records if record.line > header.record.line), HEADER_WITHIN))
    if not below:
        return header.record.line == 1
    return 2 * sum(len(record.cells) != 1 for record in below) > len(below)


def _places(cells: Iterable[str], columns: Columns) -> dict[str, int]:
    names = [folded(cell) if len(cell) < 100 else "" for cell in cells]
    return {field: names.index(name) for field, wanted in columns.items() for name in reversed(wanted) if name in names}


def _rows(records: Iterator[Record], columns: Columns, path: Path, id_column: str | None) -> Iterator[Row]:
    top = list(islice(records, HEADER_WITHIN))
    if (header := _header(top, columns)) is None:
        raise InputError(
            f"{path} has no column called {' or '.join(columns['text'][:2])}. Add that header, name the column with "
            "--text-column, or save one text to a line as .txt."
        )
    if id_column is not None and "id" not in header.places:
        raise InputError(f"{path} has no column called {id_column!r}. It has: {', '.join(header.record.cells)}.")
    names = [folded(cell) for cell in header.record.cells]
    for field, place in header.places.items():
        if names.count(names[place]) > 1:
            raise InputError(f"{path} has two columns called {names[place]!r}. Rename the one that isn't the {field}.")
    for record in chain(top, records):
        cells = record.cells
        if record.line <= header.record.line or (len(cells) > 1 and cells == header.record.cells):
            continue
        error = record.error
        if any(cells[len(names) :]) and not record.ragged:
            error = f"It has more cells than the header's {len(names)}. Put a text with a separator in it in quotes."
        fields = {field: cells[place] for field, place in header.places.items() if place < len(cells)}
        yield Row(record.line, **fields, error=error)


def _separator(text: str, columns: Columns) -> tuple[str, _Header | None]:
    """The one that the header uses. A single column has none, so its texts keep their commas."""
    found = [(mark, _header(_records(text, mark), columns)) for mark in (_NO_SEPARATOR, *_SEPARATORS)]
    return max(found, key=lambda each: (len(each[1].places), -each[1].record.line) if each[1] else (0, 0))


def _lines(text: str) -> Iterator[tuple[int, str]]:
    return enumerate((match[0] for match in _LINE.finditer(text)), 1)


def _records(text: str, separator: str) -> Iterator[Record]:
    """A stray quote costs its own row only: the lines that it swallowed are read again."""
    lines = _lines(text)
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        while line := (again.popleft() if again else next(lines, None)):
            taken.append(line)
            yield line[1].rstrip(" \t\r\n".replace(separator, "")) + "\n"

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=True):
                if any(cells := [cell.strip() for cell in cells]):
                    yield Record(taken[0][0], cells)
                taken.clear()
            return
        except csv.Error as error:
            cause = "A cell is too long." if "limit" in str(error) else "A quotation mark is out of place."
            number, line = taken[0]
            # Many programs quote nothing between tabs, so '"Gel" dedi.' is as it was typed.
            if separator in ("\t", _NO_SEPARATOR) and line.count('"') % 2 == 0 and "limit" not in str(error):
                yield Record(number, [cell.strip() for cell in line.split(separator)])
            else:
                yield Record(number, (), f'{cause} In CSV, quote the whole cell and write a quote inside it as "".')
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def _json_row(number: int, line: str, columns: Columns) -> Row:
    try:
        item = json.loads(line, parse_int=str, parse_float=str)
    except (ValueError, RecursionError) as error:
        return Row(number, error=f"It isn't JSON ({getattr(error, 'msg', 'nested too deeply')}).")
    item = {columns["text"][0]: item} if isinstance(item, str) else item
    if not isinstance(item, dict):
        return Row(number, error='It isn\'t a JSON object, such as {"text": "Merhaba"}.')
    values = list(item.values())
    fields = {field: values[place] for field, place in _places(item, columns).items() if values[place] is not None}
    for field, value in fields.items():
        if not isinstance(value, str) or re.search("[\ud800-\udfff]", value):
            return Row(number, error=f"Its {field} is neither valid text nor a number.")
    return Row(number, **{field: value.strip() for field, value in fields.items()})
