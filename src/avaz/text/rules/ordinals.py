"""Ordinals against sentence-final dots, list numbers, and Roman numerals."""

import re

from avaz.text import numerals
from avaz.text.letters import spell
from avaz.text.suffixes import attach
from avaz.text.tables import is_form, stems, words
from avaz.text.tokens import Cursor, Reading, Token


def _needs_more(cursor: Cursor) -> bool:
    """Whether the word before the number, such as a genitive, can't lead to the end of a sentence."""
    return cursor.after_genitive() or (not cursor.last.trail and cursor.last.low in words("leading"))


def _names_something(cursor: Cursor) -> bool:
    """Whether capitalised words after the dot are a name, as in "35. İstanbul Film Festivali"."""
    first = cursor.peek(1)
    if first.low in words("opener") or first.opens_line or cursor.previous().startswith(stems("label")):
        return False
    if not first.core[:1].isupper():
        return False
    second = cursor.follow(2)
    # A genitive needs its possessed noun. Without one it was "your", as in "kazancın 500. Harika!"
    possessed = any(re.search(r"...[ıiuü](?:n[ıiuü]|nd[ae]n?)?$", word.low + word.suffix) for word in (first, second))
    if (possessed and _needs_more(cursor)) or (first.suffix and not cursor.before):
        return True
    personal = is_form(second.low, "honorific") or (second.suffix and cursor.before)
    return second.core[:1].isupper() and not personal


def _is_ordinal(cursor: Cursor, token: Token) -> bool:
    if token.trail[:2] == ".,":
        return True
    if token.trail != ".":
        return False
    following = cursor.peek(1)
    if following.lead and following.core.islower():
        return following.lead == '"' or _needs_more(cursor)
    if following.lead or not following.core or (following.low in words("opener") and following.low != "bir"):
        return False
    if (
        following.core[0].islower()
        or following.core in ("-", "/")
        or (following.core.isdigit() and following.trail[:1] == ".")
    ):
        year_or_code = re.fullmatch(r"(?:19|20)\d\d|\d{5,}", token.core)
        return not year_or_code or is_form(following.low, "ranked") or _needs_more(cursor)
    if len(token.core) > 3 and token.core.isdigit():
        return following.low.startswith(("sok", "sk", "cad", "cd"))
    ruler = following.low in words("ruler") and not is_form(cursor.follow(2).low, "honorific")
    if ruler or is_form(following.low, "ranked"):
        return not cursor.previous().startswith(stems("label")) or token.glued
    return _names_something(cursor)


def _heads_ordinals(cursor: Cursor) -> bool:
    """In "5,6 ve 7. sınıflar" the comma is not a decimal mark."""
    if cursor.follow(1).low != "ve" or not cursor.follow(2).core.isdigit():
        return False
    return cursor.dot_inside_sentence(2)


def numbered(cursor: Cursor, token: Token) -> Reading | None:
    core = token.core
    if re.fullmatch(r"[1-9]\d{0,2}(?:\.\d{3})+", core) and token.trail == "." and cursor.dot_inside_sentence():
        if core.endswith("000") or is_form(cursor.peek(1).low, "ranked"):
            return Reading(numerals.ordinal(core.replace(".", "")), "ordinal", takes_dot=True)
    elif match := re.fullmatch(r"(\d+)\.?-(\d+)", core):
        if token.trail == "." and is_form(cursor.peek(1).low, "ranked") and cursor.dot_inside_sentence():
            return Reading(f"{numerals.ordinal(match[1])} ila {numerals.ordinal(match[2])}", "ordinal", takes_dot=True)
    elif match := re.fullmatch(r"(\d+)\.?'?([ıiuü]?nc[ıiuü]\w*)", token.low):
        return Reading(attach(numerals.cardinal(match[1]), match[2]), "ordinal")
    elif match := re.fullmatch(r"(\d+)([/+]|\.(?=\d\d?$))(\d+|[IVX]+)", core):  # "125/1. maddesi"
        if token.trail == "." and cursor.dot_inside_sentence() and is_form(cursor.peek(1).low, "ranked"):
            joint = {"/": "bölü", "+": "artı", ".": "nokta"}[match[2]]
            last = match[3] if match[3].isdigit() else str(numerals.roman(match[3]))
            return Reading(f"{numerals.cardinal(match[1])} {joint} {numerals.ordinal(last)}", "ordinal", takes_dot=True)
    elif match := re.fullmatch(r"(\d+)\.(?:c[ıiuü](\w*)|(l[ıiuü][kğ]\w*|s[ıiuü]\w*|[dy][ıiuüae]\w*))", token.low):
        return Reading(attach(numerals.ordinal(match[1]), match[2] or match[3] or ""), "ordinal")
    elif re.fullmatch(r"\d\d?(?:,\d\d?)+", core) and _heads_ordinals(cursor):
        return Reading(", ".join(map(numerals.cardinal, core.split(","))), "number")
    elif re.fullmatch(r"-\d", core) and token.trail == "." and cursor.peek(1).low.startswith(("kat", "bodrum")):
        return Reading(f"eksi {numerals.ordinal(core[1:])}", "ordinal", takes_dot=True)
    elif re.fullmatch(r"\d+\.", core) and token.suffix:  # "2.'si"
        return Reading(numerals.ordinal(core[:-1]), "ordinal")
    if not core.isdigit() or token.suffix:
        return None
    if token.opens_line and len(core) <= 2 and token.trail in (".", ")", ".)", "-") and cursor.peek(1).core:
        following = cursor.peek(1)
        in_list = cursor.list_number > 0 and int(core) == cursor.list_number + 1
        starts_list = not following.core[0].islower() and not is_form(following.low, "ranked_title")
        named = following.low in words("ruler") or (core != "1" and token.trail == "." and _names_something(cursor))
        named = named or (core != "1" and (bool(following.suffix) or is_form(following.low, "ranked")))
        heading = token.trail == "." and following.low in words("ranked") and following.trail == ":"  # "1. Gün:"
        if not heading and (in_list or token.trail != "." or (starts_list and not named)):
            return Reading(numerals.cardinal(core) + ",", "list number", takes_dot=True)
    if token.trail[:1] == "." and _is_ordinal(cursor, token):
        return Reading(numerals.ordinal(core), "ordinal", takes_dot=True)
    return None


def roman(cursor: Cursor, token: Token) -> Reading | None:
    core = token.core
    if token.trail[:1] == ")" and re.fullmatch("i{2,3}|iv|vi{1,3}|ix", core):
        return Reading(numerals.cardinal(str(numerals.roman(core.upper()))), "Roman numeral")
    if (stage := re.fullmatch("(I{1,3}|IV)([ABCabc])", core)) and cursor.previous() in words("numbered"):
        return Reading(f"{numerals.cardinal(str(numerals.roman(stage[1])))} {spell(stage[2])}", "Roman numeral")
    if not re.fullmatch(r"[IVXLCDM]+(?:\.?-[IVX]+)?", core) or (core == "IV" and cursor.cue_after("infusion")):
        return None
    values = [str(numerals.roman(part)) for part in re.split(r"\.?-", core)]
    labelled = cursor.previous() in words("numbered")
    common = re.fullmatch(r"[-.IVX]+|(?:XL|L)[IVX]+|M[CM][CDILMVX]{2,}", core) is not None
    if "0" in values or not (common or (labelled and len(core) > 1)):
        return None
    if token.trail[:1] == "." and not labelled and (following := cursor.peek(1)).core:
        known = following.low in words("ruler") or is_form(following.low, "ranked")
        if known or core not in ("V", "X") or cursor.dot_inside_sentence():
            return Reading(" ila ".join(map(numerals.ordinal, values)), "Roman numeral", takes_dot=True)
    alone = core == "I" and token.opens_line and not cursor.peek(1).core
    sequel = core == "V" and (
        cursor.previous() in words("ruler") or (cursor.last.core.isupper() and not cursor.last.trail)
    )
    if labelled or alone or sequel or (len(core) > 1 and core != "XXX") or token.suffix[1:3] == "nc":
        return Reading(" ila ".join(map(numerals.cardinal, values)), "Roman numeral")
    return None
