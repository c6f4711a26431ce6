"""Readings to pieces: sentences, cut to the length that a voice can take."""

import re
from collections import deque
from functools import lru_cache

from avaz.text.interpreter import Interpreter, Phrase
from avaz.text.letters import ALPHABET, Alphabet
from avaz.text.lexicon import Lexicon
from avaz.text.pieces import Piece, SpokenWord
from avaz.text.suffixes import attach
from avaz.text.tables import words as cue_words
from avaz.text.tokens import Kind, Pause, Token

LONGEST_PIECE = 250
_SHORTEST_TAIL = 24  # a cut tries to leave this many characters, so that no word is said alone
_PUNCTUATION = '.,;:!?")('

_alphabet = lru_cache(maxsize=16)(Alphabet)


@lru_cache(maxsize=1024)
def _tidy(trail: str) -> str:
    """At most one stop, two closers and a comma: all that a voice can make use of."""
    if not trail:
        return ""
    trail = trail.replace("--", ",").translate(str.maketrans("]}—|", ")),,", "'-*_\\([{"))
    closers = "".join(dict.fromkeys(re.findall(r'[")]', trail)))
    stop = next((mark for mark in ("?", "!", "...", ".") if mark in trail), "")
    comma = next((mark for mark in ";:," if mark in trail), "")
    return stop + closers + (comma if closers or not stop else "")


def _with_stop(word: str) -> str:
    word = word.rstrip(",;:")
    bare = word.rstrip('")')
    return word if bare.endswith((".", "!", "?")) else bare.rstrip(",;:") + "." + word[len(bare) :]


class Reader:
    """Takes text in fragments and gives pieces, reading no further than the next piece needs.

    `alphabet` holds the voice's characters. A piece has at most `min(250, max_letters * piece.rate)` characters.
    With `eager`, the first clause of the text, and the first after each flush, is a piece of its own.
    """

    def __init__(
        self,
        *,
        alphabet: str | None = None,
        max_letters: int = 180,
        lexicon: Lexicon | None = None,
        ssml: bool = False,
        eager: bool = False,
    ) -> None:
        self._interpreter = Interpreter(lexicon, ssml=ssml)
        self._alphabet = _alphabet(alphabet or ALPHABET)
        self._max_letters = max_letters
        self._ssml = ssml
        self._eager = self._hurry = eager
        self._ready: deque[Piece] = deque()
        self._words: list[SpokenWord] = []
        self._size = 0  # of the words, with a space after each
        self._marks: list[tuple[str, int]] = []
        self._rate, self._gain_db = 1.0, 0.0
        self._limit = self._longest()
        self._pause = 0.0
        self._silence: float | None = None  # asked for in SSML; it replaces the pause
        self._begun = False

    def feed(self, fragment: str) -> None:
        self._interpreter.feed(fragment)

    def flush(self) -> None:
        """Treat what has arrived as ended. More may follow."""
        self._interpreter.end(closing=False)

    def close(self) -> None:
        self._interpreter.end(closing=True)

    @property
    def pending(self) -> int:
        """Characters fed and not yet read. It is 0 whenever `next_piece` has returned None."""
        return self._interpreter.fed - self._interpreter.taken

    def next_piece(self) -> Piece | None:
        """None means that more text is needed or, once closed, that all is read."""
        while not self._ready:
            item = self._interpreter.next()
            if item is None:
                return None
            if isinstance(item, Token):
                self._control(item)
            else:
                self._phrase(item)
        return self._ready.popleft()

    def _longest(self) -> int:
        return max(2, int(min(LONGEST_PIECE, self._max_letters * self._rate)))

    def _finished(self, word: str) -> str:
        return _with_stop(word)

    def _control(self, token: Token) -> None:
        self._marks += [(name, len(self._words)) for name in token.marks]
        kind = token.kind
        self._release(Pause.SENTENCE if kind is Kind.END else Pause.CLAUSE)
        if kind is Kind.BOUNDARY:
            self._pause = max(self._pause, token.value) if self._begun else 0.0
        elif kind is Kind.PROSODY:
            self._rate, self._gain_db = token.value, token.gain_db
            self._limit = self._longest()
        else:
            if self._marks or (kind is Kind.END and self._silence):
                self._ready.append(Piece((), self._silence or 0.0, marks=tuple(self._marks)))
                self._marks, self._silence = [], None
            if kind is Kind.END:
                self._hurry = self._eager
            else:
                self._silence = (self._silence or 0.0) + token.value

    def _phrase(self, phrase: Phrase) -> None:
        first, words = phrase.first, self._words
        if first.after_picture and words and first.core[0].isupper() and words[-1].text[-1].isalpha():
            self._release(Pause.SENTENCE)
        if phrase.marks:
            self._marks += [(name, len(words)) for name in phrase.marks]
        said = phrase.spoken.translate(self._alphabet)
        if said.isalpha():
            new = [said]
        else:
            if said.startswith(","):
                self._punctuate(",")
            new = [word for word in said.split() if word.strip(_PUNCTUATION)]
        if first.lead and new:
            if (
                self._ssml and first.lead == "'" and first.glued and first.core.isalpha() and words
            ):  # a suffix after an SSML tag
                self._rewrite(attach(words[-1].text, new.pop(0)), phrase.span[1])
            else:
                if "—" in first.lead or "|" in first.lead or "--" in first.lead:
                    self._punctuate(",")
                openers = "(" * ("(" in first.lead) + '"' * ('"' in first.lead)
                new[0] = openers.translate(self._alphabet) + new[0]
        for word in new:
            words.append(SpokenWord(word, phrase.span))
            self._size += len(word) + 1
        if phrase.trail:
            self._punctuate(phrase.trail)
            if phrase.ends_sentence:
                if not words and self._begun:
                    self._pause = max(self._pause, Pause.SENTENCE)
                self._release(Pause.SENTENCE)
            elif self._hurry and words and words[-1].text[-1] in ",;:" and phrase.reading.rule != "list number":
                self._release(Pause.CLAUSE)
        while self._size > self._limit + _SHORTEST_TAIL:
            self._cut()

    def _rewrite(self, text: str, end: int | None = None) -> None:
        old = self._words[-1]
        self._words[-1] = SpokenWord(text, old.span if end is None else (old.span[0], end))
        self._size += len(text) - len(old.text)

    def _punctuate(self, trail: str) -> None:
        if self._words:
            text = self._words[-1].text
            bare = text.rstrip(_PUNCTUATION)
            self._rewrite(bare + _tidy(text[len(bare) :] + trail).translate(self._alphabet))

    def _release(self, pause: float) -> None:
        """Make pieces of all the words in hand; `pause` will follow them."""
        words = self._words
        if not words:
            return
        while words and self._size - 1 - len(words[-1].text) + len(self._finished(words[-1].text)) > self._limit:
            self._cut()
        if words:
            self._emit(len(words))
        self._pause = pause

    def _cut(self) -> None:
        """Make a piece of the words up to the best joint within the limit."""
        words, limit = self._words, self._limit
        joints = cue_words("joint")
        best, count, size = -1, 0, -1
        for at, word in enumerate(words[: min(limit, len(words) - 1)], 1):
            size += len(word.text) + 1
            if size > limit:
                break
            if size == limit and len(self._finished(word.text)) > len(word.text):
                break
            roomy = size >= limit // 4
            if word.span == words[at].span:
                merit = int(word.text[-1] == ",")
            elif roomy and not word.text[-1].isalpha():
                merit = 6
            else:
                merit = 4 if size >= limit // 2 and words[at].text in joints else 2
            merit += merit > 1 and roomy and self._size - size > _SHORTEST_TAIL // 2
            if merit >= best:
                best, count = merit, at
        if not count:
            self._split_word()
        self._emit(count or 1)
        self._pause = Pause.CLAUSE

    def _split_word(self) -> None:
        text, span = self._words[0]
        bare = text.lstrip('("').rstrip(_PUNCTUATION)
        head = bare[: self._limit - 1]
        parts = [head, text.lstrip('("')[len(head) :]] if head != bare else [bare]
        self._words[:1] = [SpokenWord(part, span) for part in parts]
        self._size += sum(len(part) + 1 for part in parts) - len(text) - 1
        self._marks = [(name, at + (len(parts) - 1) * (at > 0)) for name, at in self._marks]

    def _emit(self, count: int) -> None:
        words = self._words[:count]
        del self._words[:count]
        self._size = self._size - sum([len(word.text) + 1 for word in words]) if self._words else 0
        words[-1] = SpokenWord(self._finished(words[-1].text), words[-1].span)
        marks = tuple(mark for mark in self._marks if mark[1] < count or not self._words)
        self._marks = [(name, at - count) for name, at in self._marks[len(marks) :]]
        pause = self._pause if self._silence is None else self._silence
        self._ready.append(Piece(tuple(words), pause, self._rate, self._gain_db, marks))
        self._silence, self._begun, self._hurry = None, True, False


class Transcriber(Reader):
    """Gives whole sentences with only the punctuation that was written, for reading by eye."""

    def _longest(self) -> int:
        return 1 << 62

    def _finished(self, word: str) -> str:
        return word
