"""Digits to Turkish words. Everything takes strings, so no length is too long."""

import re

from avaz.text.suffixes import attach

ONES = ("sıfır", "bir", "iki", "üç", "dört", "beş", "altı", "yedi", "sekiz", "dokuz")
TENS = ("", "on", "yirmi", "otuz", "kırk", "elli", "altmış", "yetmiş", "seksen", "doksan")
SCALES = ("", "bin", "milyon", "milyar", "trilyon", "katrilyon", "kentilyon")

_ROMAN = re.compile(r"M{0,3}(?:CM|CD|D?C{0,3})(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})")
_ROMAN_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}


def _below_thousand(value: int) -> list[str]:
    hundreds, tens, ones = value // 100, value // 10 % 10, value % 10
    words = [ONES[hundreds]] if hundreds > 1 else []
    if hundreds:
        words.append("yüz")
    if tens:
        words.append(TENS[tens])
    if ones:
        words.append(ONES[ones])
    return words


def one_by_one(digits: str) -> str:
    return " ".join([ONES[int(digit)] for digit in digits])


def cardinal(digits: str) -> str:
    digits = digits.lstrip("0")
    if not digits:
        return ONES[0]
    if len(digits) > 3 * len(SCALES):
        return one_by_one(digits)
    value = int(digits)
    words: list[str] = []
    for scale in range((len(digits) - 1) // 3, -1, -1):
        group = value // 1000**scale % 1000
        if group and (group, scale) != (1, 1):  # "bin", never "bir bin"
            words += _below_thousand(group)
        if group and scale:
            words.append(SCALES[scale])
    return " ".join(words)


def with_zeros(digits: str) -> str:
    """Say each leading zero: 007 is "sıfır sıfır yedi"."""
    rest = digits.lstrip("0")
    return " ".join([ONES[0]] * (len(digits) - len(rest)) + ([cardinal(rest)] if rest else []))


def code(digits: str) -> str:
    """Digits that name something: a short run as a number, a long one digit by digit."""
    return with_zeros(digits) if len(digits) <= 4 else one_by_one(digits)


def decimals(digits: str) -> str:
    return with_zeros(digits) if len(digits.lstrip("0")) <= 4 else one_by_one(digits)


def ordinal(digits: str) -> str:
    return attach(cardinal(digits), "inci")


def roman(letters: str) -> int:
    """The value of a Roman numeral, or 0 if it isn't one."""
    if not _ROMAN.fullmatch(letters):
        return 0
    values = [_ROMAN_VALUES[letter] for letter in letters]
    return sum(-value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=False))
