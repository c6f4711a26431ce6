"""Written Turkish to spoken pieces."""

import re
from collections.abc import Mapping

from avaz.text.numerals import cardinal
from avaz.text.pieces import Piece, SpokenWord


class Lexicon:
    def __init__(self, mapping: Mapping[str, str]) -> None:
        self.entries = dict(mapping)

    @classmethod
    def parse(cls, text: str, source_name: str = "lexicon") -> "Lexicon":
        return cls({a.strip(): b.strip() for a, _, b in (line.partition("=") for line in text.splitlines()) if b})


def check_ssml(text: str) -> None:
    pass


class Reader:
    def __init__(self, *, alphabet: str | None = None, max_letters: int = 180, lexicon: Lexicon | None = None, ssml: bool = False, eager: bool = False) -> None:
        self._text, self._at, self._ended, self._limit, self._pause = "", 0, 0, min(250, max_letters), 0.0

    def feed(self, fragment: str) -> None:
        self._text += fragment

    def flush(self) -> None:
        self._ended = len(self._text)

    def close(self) -> None:
        self.flush()

    @property
    def pending(self) -> int:
        return len(self._text) - self._at

    def next_piece(self) -> Piece | None:
        words: list[SpokenWord] = []
        size, end, pause = 0, self._at, 0.25
        for match in re.compile(r"\S{1,12}").finditer(self._text, self._at):
            if match.end() == len(self._text) > self._ended:
                return None
            said = re.sub(r"[0-9]+", lambda m: f" {cardinal(m[0])} ", match[0].replace("I", "ı").replace("İ", "i").lower())
            new = [w for w in re.sub(r"[^a-zçöüğış,.!? ]", "", said).split() if w.strip(",.!?")]
            size += sum(len(w) + 1 for w in new)
            if size > self._limit and words:
                pause = 0.12
                break
            words += [SpokenWord(w, match.span()) for w in new]
            end = match.end()
            if words and match[0][-1] in ".!?":
                break
        else:
            if self._ended < len(self._text):
                return None
            end = len(self._text)
        self._at = end
        if not words:
            return None
        if words[-1].text[-1] not in ".!?":
            words[-1] = SpokenWord(words[-1].text.rstrip(",") + ".", words[-1].span)
        piece, self._pause = Piece(tuple(words), self._pause), pause
        return piece


def normalize(text: str, *, lexicon: Lexicon | Mapping[str, str] | None = None, ssml: bool = False) -> str:
    reader = Reader()
    reader.feed(text)
    reader.close()
    return " ".join(piece.text for piece in iter(reader.next_piece, None))
