"""Spoken words traced back to what the caller wrote, without its SSML or Markdown."""

import html
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from avaz.speech import Word

_BREAKING_TAG = re.compile(r"</?(?:p|s|br|break|li|div)(?:\s[^<>]*)?/?>")
_MARKUP = re.compile(
    r"""</?[A-Za-z][\w:-]*(?:\s[^<>]*)?/?> | <\?[^<>]*> | <!--.*?(?:-->|$) | <!\[CDATA\[ | \]\]>
    | !(?=\[) | \]\((?:[^()\[\]]|\([^()]*\))*\)  # an image's mark and a link's target
    | \\(?=[^\w\s]|_)  # an escape
    | `+ | ~~ | (?<![\d*])\*\*+ | \*\*+(?![\d*]) | __+
    | (?<![^\W_])[*_](?=[^\W\d_]) | (?<=[^\W\d])[*_](?![^\W_])  # not 3*4, *123# or ali_veli
    | [\x00-\x08\x0e-\x1f\x7f\xad\u200b-\u200f\u2060\ufeff\ud800-\udfff]""",
    re.VERBOSE | re.DOTALL,
)
_LINE_MARKER = re.compile(r"^[-+*>#=|: \t]+", re.MULTILINE)
_NOT_PUNCTUATION = re.compile(r"""[^\s.,;:!?…"'“”„‘’«»()/&—–-]+""")
_UNSPOKEN = re.compile(r"(?<!\S)\S*?[^\W_]\S*")


@dataclass(slots=True)
class Written:
    """What one span reads as, such as "14:30'da," with the times of all the words that say it."""

    text: str
    start: float
    end: float
    spoken: str
    """The last of those words."""
    spaced: bool = True
    """False in the second half of "Ankara-İzmir"."""


def plain(written: str) -> str:
    """One span's text as a reader should see it."""
    if written.isalnum():
        return unicodedata.normalize("NFC", written)
    # What was spoken is no markup, however much "<gizli>" looks like it.
    return " ".join(unicodedata.normalize("NFC", _without_markup(written) or written).split())


def written_forms(words: Iterable[Word], source: str) -> list[Written]:
    """Each span once, in order, with the punctuation that stands around it."""
    forms: list[Written] = []
    reached = 0
    for word in words:
        start, end = word.span
        if start == end:  # it has no place in the source
            forms.append(Written(word.text, word.start, word.end, word.text))
        elif forms and start < reached:
            forms[-1].end, forms[-1].spoken = word.end, word.text
            if end > reached:
                forms[-1].text += _without_markup(source[reached:end])
        else:
            closing, spaced, opening = _punctuation(source[reached:start] if forms else "\n" + source[:start])
            if forms:
                forms[-1].text += closing
            forms.append(Written(opening + plain(source[start:end]), word.start, word.end, word.text, spaced))
        reached = max(reached, end)
    if forms:
        forms[-1].text += _punctuation(source[reached:])[0]
    return forms


def _without_markup(text: str) -> str:
    return html.unescape(_MARKUP.sub("", _BREAKING_TAG.sub("\n", text)))


def _punctuation(gap: str) -> tuple[str, bool, str]:
    """Of the text between two spans: what closes the first, whether a space follows, and what opens the second."""
    if gap == " ":
        return "", True, ""
    first_line, newline, later_lines = _without_markup(gap).partition("\n")
    gap = first_line + newline + _LINE_MARKER.sub(" ", later_lines)
    # What wasn't spoken, such as a code block, takes its own punctuation with it.
    gap = _NOT_PUNCTUATION.sub("", _UNSPOKEN.sub(" ", gap))
    parts = re.split(r"\s+", gap)
    if len(parts) == 1:
        return gap, False, ""
    dash = next((f"{part} " for part in parts[1:-1] if part in ("—", "–", "-", "/", "&")), "")
    return parts[0], True, dash + parts[-1]
