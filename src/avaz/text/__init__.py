"""Written Turkish to spoken pieces that know their place in the text. Standard library only."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from avaz.errors import InputError
from avaz.text.interpreter import Interpreter, Phrase
from avaz.text.letters import ALPHABET, CIRCUMFLEXES, Alphabet
from avaz.text.lexicon import Lexicon
from avaz.text.reader import Reader, Transcriber
from avaz.text.tokens import Pause

__all__ = ["Explanation", "Lexicon", "Reader", "check_ssml", "explain", "normalize"]


class Explanation(NamedTuple):
    span: tuple[int, int]
    written: str
    spoken: str
    rule: str
    doubtful: bool
    """A guess, such as a foreign-looking word or an unknown acronym. A lexicon entry settles it."""


def _compiled(lexicon: Lexicon | Mapping[str, str] | None) -> Lexicon | None:
    return lexicon if lexicon is None or isinstance(lexicon, Lexicon) else Lexicon(lexicon)


def _check_text(text: object) -> None:
    if not isinstance(text, str):
        raise InputError(f"The text must be a str, not {type(text).__name__}. Decode or convert it first.")


def check_ssml(text: str) -> None:
    """Raise `InputError`, with a line and column, unless a reader will accept the whole document."""
    from avaz.text.ssml import Ssml

    document = Ssml(None)
    document.write(text)
    document.close()


def normalize(text: str, *, lexicon: Lexicon | Mapping[str, str] | None = None, ssml: bool = False) -> str:
    """Return `text` as it will be said, with a line for each paragraph, heading and list item."""
    _check_text(text)
    reader = Transcriber(alphabet=ALPHABET + CIRCUMFLEXES, lexicon=_compiled(lexicon), ssml=ssml)
    reader.feed(text)
    reader.close()
    pieces = (piece for piece in iter(reader.next_piece, None) if piece.words)
    return "".join(("\n" if piece.pause >= Pause.LINE else " ") + piece.text for piece in pieces)[1:]


def explain(
    text: str, *, lexicon: Lexicon | Mapping[str, str] | None = None, ssml: bool = False
) -> Iterator[Explanation]:
    """Each written span in order, with its reading and the rule that read it. Plain words have the rule "word"."""
    _check_text(text)
    interpreter = Interpreter(_compiled(lexicon), ssml=ssml)
    interpreter.feed(text)
    interpreter.end(closing=True)
    alphabet = Alphabet(ALPHABET + CIRCUMFLEXES)
    for phrase in iter(interpreter.next, None):
        if isinstance(phrase, Phrase) and any(map(str.isalnum, phrase.spoken)):
            start, end = phrase.span
            spoken = " ".join(phrase.spoken.translate(alphabet).split()).strip(", ")
            yield Explanation(phrase.span, text[start:end], spoken, phrase.reading.rule, phrase.reading.doubtful)
