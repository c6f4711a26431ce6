"""The SSML subset. Expat checks the document; tags are found here, so that offsets stay the caller's."""

import re
from html import unescape
from typing import NamedTuple, NoReturn
from xml.parsers import expat

from avaz.errors import InputError
from avaz.text.rules.say_as import say_as
from avaz.text.tokenizer import Tokenizer
from avaz.text.tokens import Kind, Pause, Token, control

DEEPEST = 32
LONGEST_MARKUP = 10_000  # characters in one tag or comment, or inside <sub> or <say-as>
LONGEST_BREAK = 10.0

_MARKUP = re.compile(r"""<!--.*?-->|<!\[CDATA\[(.*?)\]\]>|<\?.*?\?>|<(?![!?])(?:[^<>"']|"[^"<]*"|'[^'<]*')*+>""", re.S)
_STRENGTHS = {"none": 0.0, "x-weak": 0.1, "weak": 0.2, "medium": 0.4, "strong": 0.7, "x-strong": 1.2}
_RATES = {"x-slow": 0.6, "slow": 0.8, "medium": 1.0, "default": 1.0, "fast": 1.25, "x-fast": 1.5}
_VOLUMES = {"silent": -120.0, "x-soft": -12.0, "soft": -6.0, "medium": 0.0, "default": 0.0, "loud": 3.0, "x-loud": 6.0}
_NUMBER = r"(\d{1,9}(?:\.\d{0,9})?|\.\d{1,9})"


class _Element(NamedTuple):
    name: str
    attributes: dict[str, str]
    rate: float
    gain_db: float
    start: int


class Ssml:
    """Stands before a tokenizer, and takes text in fragments as it does."""

    def __init__(self, tokenizer: Tokenizer | None) -> None:
        self._out = tokenizer
        self._checker = expat.ParserCreate("utf-8")
        self._rest = ""
        self._at = 0
        self._line, self._column = 1, 1
        self._open = [_Element("", {}, 1.0, 0.0, 0)]
        self._holder: _Element | None = None  # the <sub> or <say-as> whose text is being gathered
        self._held = ""

    def write(self, text: str) -> None:
        text = self._rest + text
        done = 0
        while done < len(text):
            if text[done] != "<":
                end = text.find("<", done)
                part = text[done:] if end < 0 else text[done:end]
                self._check(part)
                self._text(part, self._at)
            elif match := _MARKUP.match(text, done, done + LONGEST_MARKUP):
                part = match[0]
                self._check(part)
                if match[1]:
                    self._text(match[1], self._at + len("<![CDATA["))
                elif part[1] not in "!?":
                    self._tag(part)
            else:
                if text[done : done + 9].upper() == "<!DOCTYPE":
                    self._refuse("a DTD is not allowed. Remove it")
                if len(text) - done >= LONGEST_MARKUP:
                    self._refuse(f"a tag is unclosed or longer than {LONGEST_MARKUP} characters. Write < as &lt;")
                break
            done += len(part)
            self._at += len(part)
            self._line += part.count("\n")
            self._column = len(part) - part.rfind("\n") if "\n" in part else self._column + len(part)
        self._rest = text[done:]

    def close(self) -> None:
        self._check(self._rest, final=True)

    def _refuse(self, reason: str) -> NoReturn:
        raise InputError(f"SSML, line {self._line}, column {self._column}: {reason}.")

    def _check(self, part: str, final: bool = False) -> None:
        try:
            self._checker.Parse(part.encode("utf-8", "surrogatepass"), final)
        except expat.ExpatError as error:
            self._line, self._column = error.lineno, error.offset + 1
            remedy = "Wrap the text in <speak>, close every tag, and write & as &amp; and < as &lt;"
            self._refuse(f"{expat.ErrorString(error.code)}. {remedy}")

    def _text(self, text: str, at: int) -> None:
        if self._holder is not None:
            self._held += text
            if len(self._held) > LONGEST_MARKUP:
                self._refuse(f"<{self._holder.name}> holds more than {LONGEST_MARKUP} characters. Split it")
        elif self._out is not None:
            # In XML a line break is only a space.
            self._out.write(text.replace("\n", " ").replace("\r", " "), at)

    def _tag(self, tag: str) -> None:
        if self._out is not None:
            self._out.settle()
        if tag[1] != "/":
            pairs = re.findall(r"""\s([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""", tag)
            name = re.split(r"[\s/>]", tag[1:], maxsplit=1)[0]
            self._start(name, {key: unescape(value[1:-1]) for key, value in pairs}, self._at + len(tag))
        if (tag[1] == "/" or tag[-2] == "/") and len(self._open) > 1:
            self._end(self._open.pop())

    def _start(self, name: str, attributes: dict[str, str], content_at: int) -> None:
        if len(self._open) > DEEPEST:
            self._refuse(f"elements are nested more than {DEEPEST} deep. Flatten them")
        if len(self._open) == 1 and name != "speak":
            self._refuse("the root element must be <speak>. Wrap the text in it")
        needed = {"mark": "name", "sub": "alias", "say-as": "interpret-as"}.get(name)
        if needed and needed not in attributes:
            self._refuse(f"<{name}> has no {needed}. Add it")
        rate, gain_db = self._open[-1].rate, self._open[-1].gain_db
        if name == "prosody":
            rate = min(4.0, max(0.25, rate * self._rate(attributes.get("rate", "default").strip())))
            gain_db = min(20.0, max(-120.0, gain_db + self._volume(attributes.get("volume", "default").strip())))
        element = _Element(name, attributes, rate, gain_db, content_at)
        self._open.append(element)
        if name in ("sub", "say-as") and self._holder is None:
            self._holder, self._held = element, ""
        elif name == "break":
            seconds = self._silence(attributes)
            if self._out is not None and (seconds or "time" in attributes):
                self._out.add(control(Kind.SILENCE, seconds))
        elif name == "mark" and self._out is not None:
            self._out.mark(attributes["name"])
        else:
            self._edge(element, self._open[-2])

    def _end(self, element: _Element) -> None:
        if element is not self._holder:
            self._edge(self._open[-1], element, element.name)
            return
        self._holder = None
        if self._out is None:
            return
        written, attributes = unescape(self._held).strip(), element.attributes
        if element.name == "sub":
            said: str | None = attributes["alias"]
        else:
            said = say_as(written, attributes["interpret-as"], attributes.get("format", ""))
        if said is None:
            self._text(self._held, element.start)
            self._out.settle()
        else:
            token = Token(written or " ", "", element.start, self._at)
            token.said = said
            self._out.add_said(token)

    def _edge(self, now: _Element, was: _Element, closed: str = "") -> None:
        """Tell the tokenizer what changes at an element's start or end."""
        if self._out is None:
            return
        if (name := closed or now.name) in ("p", "s"):
            self._out.add(control(Kind.BOUNDARY, Pause.PARAGRAPH if name == "p" else Pause.SENTENCE))
        if (now.rate, now.gain_db) != (was.rate, was.gain_db):
            token = control(Kind.PROSODY, now.rate)
            token.gain_db = now.gain_db
            self._out.add(token)

    def _silence(self, attributes: dict[str, str]) -> float:
        if "time" not in attributes:
            strength = attributes.get("strength", "medium")
            if strength not in _STRENGTHS:
                self._refuse(f"{strength!r} is not a strength. Use one of {', '.join(_STRENGTHS)}")
            return _STRENGTHS[strength]
        match = re.fullmatch(_NUMBER + r" ?(m?s)", attributes["time"].strip())
        if match is None:
            self._refuse(f"{attributes['time']!r} is not a time. Write it like 500ms or 2s")
        seconds = float(match[1]) / (1000 if match[2] == "ms" else 1)
        if seconds > LONGEST_BREAK:
            self._refuse(f"a break may last at most {LONGEST_BREAK:g} s. Use several")
        return seconds

    def _rate(self, value: str) -> float:
        if value in _RATES:
            return _RATES[value]
        match = re.fullmatch(rf"([-+]?){_NUMBER}(%?)", value)
        if match is None:
            self._refuse(f"{value!r} is not a rate. Write it like 80%, or use one of {', '.join(_RATES)}")
        amount = float(match[1] + match[2]) / (100 if match[3] else 1)
        return 1 + amount if match[1] else amount

    def _volume(self, value: str) -> float:
        if value in _VOLUMES:
            return _VOLUMES[value]
        if not re.fullmatch(rf"[-+]?{_NUMBER} ?d[bB]", value):
            self._refuse(f"{value!r} is not a volume. Write it like -6dB, or use one of {', '.join(_VOLUMES)}")
        return float(value[:-2])
