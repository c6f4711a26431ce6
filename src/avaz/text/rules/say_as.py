"""SSML's <say-as>."""

import re

from avaz.text import numerals
from avaz.text.rules.amounts import SIGNS, parse
from avaz.text.rules.dates import full_date, say_date, say_time
from avaz.text.rules.identifiers import say_characters, say_phone
from avaz.text.tables import table


def _date(text: str, order: str) -> str | None:
    values, fields = re.findall(r"\d+", text), list(dict.fromkeys(re.findall("[dmy]", order.lower())))
    if len(values) != len(fields) or len(text) > 10 or re.search(r"[^-./\d ]", text):
        return full_date(text)
    named = dict(zip(fields, values, strict=True))
    return say_date(named.get("d", ""), named.get("m", ""), named.get("y", ""))


def say_as(text: str, kind: str, order: str) -> str | None:
    """The reading, or None if the text is not of that kind and should be read as usual."""
    if kind in ("characters", "spell-out", "verbatim", "digits"):
        names = (say_characters(c) if c.isdecimal() or c.isalpha() else table("address").get(c, "") for c in text)
        return " ".join(filter(None, names))
    if kind in ("cardinal", "number", "ordinal"):
        sign, digits = (text[0], text[1:]) if text[:1] in SIGNS else ("", text)
        digits = str(numerals.roman(digits) or digits).removesuffix(".")
        number = parse(digits) if digits.isascii() else None
        if number is None:
            return None
        whole = number._replace(whole=number.whole.lstrip("0") or "0")
        said = numerals.ordinal(number.whole) if kind == "ordinal" and not number.fraction else whole.said()
        return f"{SIGNS.get(sign, '')} {said}"
    if kind == "date":
        return _date(text, order)
    if kind == "time" and re.fullmatch(r"\d\d?(?:[:.]\d\d){1,2}", text):
        return say_time(text)
    if kind == "telephone" and re.fullmatch(r"[-+(). \d]+", text) and re.search(r"\d", text):
        return say_phone(text)
    return None
