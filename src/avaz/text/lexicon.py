"""A user's own readings, and their file format."""

import re
from collections.abc import Mapping

from avaz.errors import InputError
from avaz.text.letters import fold, lower
from avaz.text.suffixes import is_suffix
from avaz.text.tokenizer import Tokenizer
from avaz.text.tokens import Cursor, Reading, Token

VERSION = 1
LONGEST_ENTRY = 500  # characters on either side
MOST_ENTRIES = 200_000
_SHORTEST_STEM = 4  # shorter entries would match the start of unrelated words


def _tokens(written: str) -> list[Token]:
    tokenizer = Tokenizer()
    tokenizer.write(written, 0, complete=True)
    return [token for token in tokenizer.tokens if token.core]


def _fault(written: object, spoken: object) -> str | None:
    if not isinstance(written, str) or not isinstance(spoken, str):
        return "both the written form and the reading must be text"
    if max(len(written), len(spoken)) > LONGEST_ENTRY:
        return f"a side is longer than {LONGEST_ENTRY} characters. Shorten it"
    if not _tokens(written):
        return "the written form has no word. Give one"
    return None if any(map(str.isalnum, spoken)) else "the reading has no word. Give one"


def _form(token: Token) -> str:
    return f"{token.core}'{token.suffix}" if token.suffix else token.core


def _matches(form: str, written: str) -> bool:
    """An entry in capitals matches only capitals, so that US leaves "us" alone. Others match in any case."""
    if form.isupper():
        return form == written
    return lower(written) == lower(form) or ("I" in written + form and fold(written) == fold(form))


class Lexicon:
    """Written words or phrases and their readings. It never changes, so threads can share it."""

    def __init__(self, mapping: Mapping[str, str]) -> None:
        if not isinstance(mapping, Mapping):
            raise InputError("A lexicon must map written forms to their readings. Give a mapping.")
        if len(mapping) > MOST_ENTRIES:
            raise InputError(f"A lexicon may hold at most {MOST_ENTRIES} entries. Remove some.")
        self.entries = dict(mapping)
        self._by_first_word: dict[str, list[tuple[list[Token], str]]] = {}
        for written, spoken in self.entries.items():
            if fault := _fault(written, spoken):
                raise InputError(f"Lexicon entry {str(written)[:40]!r}: {fault}.")
            tokens = _tokens(written)
            self._by_first_word.setdefault(fold(tokens[0].core).removesuffix("."), []).append((tokens, spoken))
        for entries in self._by_first_word.values():
            entries.sort(key=lambda entry: (-len(entry[0]), not entry[0][-1].suffix, not entry[0][-1].trail))

    @classmethod
    def parse(cls, text: str, source_name: str = "lexicon") -> "Lexicon":
        """Read lines of `written = spoken`. A tab may stand for the equals sign."""
        entries: dict[str, str] = {}
        for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1):
            line = line.strip()
            if (header := re.fullmatch(r"(?i)#\s*avaz lexicon (\d{1,9})", line)) and int(header[1]) > VERSION:
                raise InputError(f"{source_name}, line {number}: lexicon version {header[1]} is too new. Upgrade avaz.")
            if not line or (line[0] == "#" and (line[1:2] in "# " or "=" not in line)):
                continue
            separator = next((mark for mark in (" = ", "=", "\t") if mark in line), "=")
            written, _, spoken = (part.strip(" \t\xa0") for part in line.rpartition(separator))
            fault = _fault(written, spoken) if separator in line else "there is no '='. Write 'written = spoken'"
            if not fault and entries.setdefault(written, spoken) != spoken:
                fault = f"{written!r} already has another reading. Keep one"
            if fault:
                raise InputError(f"{source_name}, line {number}: {fault}.")
        return cls(entries)

    def dumps(self) -> str:
        """The text of a file that `parse` reads back."""
        lines = (
            f"{' '.join(written.split())} = {' '.join(spoken.split())}\n" for written, spoken in self.entries.items()
        )
        return f"# avaz lexicon {VERSION}\n" + "".join(lines)

    def read(self, cursor: Cursor, token: Token) -> tuple[Reading, str] | None:
        """The longest entry at the cursor, with its reading still as the user wrote it, and the suffix to attach."""
        key = fold(token.core).removesuffix(".")
        for size in (len(key), *range(min(len(key) - 1, 60), _SHORTEST_STEM - 1, -1)):
            entries = self._by_first_word.get(key[:size], ())
            # Of entries that differ only in case, the one spelt like the text wins.
            for tokens, spoken in sorted(entries, key=lambda entry: (-len(entry[0]), entry[0][0].core != token.core)):
                suffix = self._suffix(cursor, tokens)
                if suffix is not None:
                    last = len(tokens) - 1
                    dotted = tokens[last].trail == "." and cursor.peek(last).trail[:1] == "."
                    takes_dot = dotted and bool(cursor.peek(last + 1).core)
                    return Reading(spoken, "lexicon", len(tokens), takes_dot, inflected=True), suffix
        return None

    @staticmethod
    def _suffix(cursor: Cursor, entry: list[Token]) -> str | None:
        """What follows the entry on its last word, or None if the text doesn't match."""
        for at, wanted in enumerate(entry[:-1]):
            found = cursor.peek(at)
            trails = (wanted.trail,) if wanted.core[-1].isdigit() else ("", wanted.trail)
            if not _matches(_form(wanted), _form(found)) or found.trail not in trails:
                return None
        wanted, found = entry[-1], cursor.peek(len(entry) - 1)
        if wanted.trail[:1] == "." and found.trail[:1] != "." and not found.core.endswith("."):
            return None  # "3." is not "3", nor "Av." a hunt
        if wanted.suffix:
            return "" if _matches(wanted.core, found.core) and wanted.suffix == found.suffix else None
        size = len(wanted.core)
        ending = lower(found.core[size:]).removeprefix("." if found.suffix else "")  # "Cad.'de"
        if not _matches(wanted.core, found.core[:size]):
            return None
        if ending and (size < _SHORTEST_STEM or not is_suffix(ending)):
            return None
        return ending + found.suffix
