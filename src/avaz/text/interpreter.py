"""Fragments of text to readings, one at a time and only as far as asked."""

from collections import deque
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from avaz.errors import InputError
from avaz.text import rules
from avaz.text.lexicon import Lexicon
from avaz.text.suffixes import attach
from avaz.text.tokenizer import Tokenizer
from avaz.text.tokens import NOTHING, Cursor, Kind, Reading, Starved, Token, control

if TYPE_CHECKING:
    from avaz.text.ssml import Ssml

_WINDOW = 256  # characters tokenised at a time


class Phrase(NamedTuple):
    """A reading in its place."""

    first: Token
    span: tuple[int, int]
    spoken: str
    trail: str
    ends_sentence: bool
    marks: tuple[str, ...]
    reading: Reading


@lru_cache(maxsize=4096)
def _respell(text: str) -> str:
    """Read what a user gave as a reading, which may itself hold digits or capitals."""
    interpreter = Interpreter(None, ssml=False)
    interpreter.feed(text)
    interpreter.end(closing=True)
    phrases = (item for item in iter(interpreter.next, None) if isinstance(item, Phrase))
    return " ".join(phrase.spoken + "," * ("," in phrase.trail) for phrase in phrases if phrase.spoken).rstrip(",")


class Interpreter:
    def __init__(self, lexicon: Lexicon | None, *, ssml: bool) -> None:
        self._lexicon = lexicon
        self._tokenizer = Tokenizer()
        self._ssml: Ssml | None = None
        if ssml:
            from avaz.text import ssml as markup

            self._ssml = markup.Ssml(self._tokenizer)
        self._cursor = Cursor(self._tokenizer.tokens, self._fetch)
        self._fragments: deque[str | bool] = deque()  # False is a flush and True the close
        self._offset = 0  # in the first fragment
        self._error: InputError | None = None
        self.fed = 0
        self.taken = 0

    def feed(self, fragment: str) -> None:
        self.fed += len(fragment)
        self._fragments.append(fragment)

    def end(self, *, closing: bool) -> None:
        self._fragments.append(closing)

    def _fetch(self) -> bool:
        if self._error is not None:
            raise self._error
        if not self._fragments:
            return False
        try:
            self._take(self._fragments[0])
        except InputError as error:
            self._error = error
            raise
        return True

    def _take(self, fragment: str | bool) -> None:
        if isinstance(fragment, bool):
            self._fragments.popleft()
            if fragment and self._ssml is not None:
                self._ssml.close()
            self._tokenizer.settle()
            self._tokenizer.add(control(Kind.END))
            return
        text = fragment[self._offset : self._offset + _WINDOW]
        self._offset += len(text)
        if self._offset == len(fragment):
            self._fragments.popleft()
            self._offset = 0
        if self._ssml is not None:
            self._ssml.write(text)
        else:
            self._tokenizer.write(text, self.taken)
        self.taken += len(text)

    def next(self) -> Phrase | Token | None:
        """The next phrase or control token, or None until more text comes."""
        cursor = self._cursor
        tokens = cursor.tokens
        try:
            first = tokens[0] if tokens else cursor.peek(0)
            if first.kind is not Kind.TEXT:
                if first.kind is not Kind.PROSODY and first.kind is not Kind.SILENCE:
                    self._forget(keep_label=first.kind is Kind.BOUNDARY)
                return tokens.popleft()
            reading = self._read(first)
            last = tokens[reading.tokens - 1]
            trail = last.trail[1:] if reading.takes_dot else last.trail
            ends_sentence = bool(trail) and self._ends_sentence(last, trail, reading.tokens)
        except Starved:
            return None
        marks: tuple[str, ...] = ()
        for _ in range(reading.tokens):
            token = tokens.popleft()
            marks += token.marks
            if token.core:
                cursor.before.append(token.low)
        cursor.last = last
        if reading.rule == "list number" and first.core.isdigit():
            cursor.list_number = int(first.core)
        if ends_sentence:
            self._forget()
        spoken = attach(reading.spoken, last.suffix) if last.suffix and not reading.inflected else reading.spoken
        return Phrase(first, (first.start, last.end), spoken, trail, ends_sentence, marks, reading)

    def _forget(self, keep_label: bool = False) -> None:
        # "Kodunuz:" speaks of the line below it too.
        if not (keep_label and self._cursor.last.trail == ":"):
            self._cursor.before.clear()
            self._cursor.last = NOTHING

    def _read(self, token: Token) -> Reading:
        if token.said is not None:
            return Reading(_respell(token.said), "ssml")
        if self._lexicon is not None and token.core and (found := self._lexicon.read(self._cursor, token)):
            reading, suffix = found
            return reading._replace(spoken=attach(_respell(reading.spoken), suffix))
        return rules.read(self._cursor, token)

    def _ends_sentence(self, last: Token, trail: str, count: int) -> bool:
        stop = trail.rstrip("\"')]}|—-")
        if not stop.endswith((".", "!", "?")):
            return False
        # After a quotation, an ellipsis or a line of dialogue, "dedi" may carry the sentence on.
        after_number = stop == "." and last.core[-1:].isdigit()
        if stop != trail or after_number or stop.endswith("..") or (last.in_dialogue and stop[-1] != "."):
            return not self._cursor.peek(count).core[:1].islower()
        return True
