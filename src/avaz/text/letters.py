"""Turkish letter case, letter names, and fitting words to a voice's alphabet."""

import re
import unicodedata

from avaz.text.tables import table

ALPHABET = " !\"%&'(),-./:;?abcdefghijklmnopqrstuvwxyzçöüğış"
CIRCUMFLEXES = "âîû"

_STAND_INS = {"q": "k", "w": "v", "x": "ks", "!": ".", "?": ".", ";": ",", ":": ",", "ı": "i"}


def lower(text: str) -> str:
    return text.replace("İ", "i").replace("I", "ı").lower()


def fold(text: str) -> str:
    """A key under which ONLINE, Online and online meet."""
    return lower(text).replace("ı", "i")


def spell(letters: str) -> str:
    names = table("letters")
    return " ".join([names.get(letter, letter) for letter in lower(letters.replace("I", "i"))])


def is_pronounceable(word: str) -> bool:
    """Whether lower-case letters fall into syllables that Turkish allows, its loan words included."""
    vowel, consonant = "[aeıioöuüâîû]", "[^aeıioöuüâîû]"
    onset = f"(?:[bdfgkpt]r|[bfgkp]l|s[kmpt]r?|ps|{consonant})?"
    coda = f"(?:[lnry]{consonant}|[fhksş]t|[sşv]k|[kp]s|m[pbt]|[zt]m|sp|kt|{consonant})?"
    return re.fullmatch(f"{onset}{vowel}(?:(?>{coda}{onset}{vowel}))*{coda}", word) is not None


class Alphabet(dict[int, str]):
    """A table for `str.translate` that finds each character's nearest spelling when first asked."""

    def __init__(self, characters: str) -> None:
        self._characters = frozenset(characters) | {" "}

    def __missing__(self, point: int) -> str:
        letter = chr(point)
        if letter not in self._characters:
            other = _STAND_INS.get(letter) or table("transliteration").get(letter)
            other = other or lower(unicodedata.normalize("NFKD", letter))
            letter = "" if other == letter else other.translate(self)
        self[point] = letter
        return letter
