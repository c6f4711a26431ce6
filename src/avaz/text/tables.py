"""The word lists in `data/`, each read when first needed."""

from functools import cache
from pathlib import Path

from avaz.text.suffixes import is_suffix


def _lines(name: str) -> list[str]:
    text = (Path(__file__).parent / "data" / f"{name}.txt").read_text(encoding="utf-8")
    return [line for line in text.splitlines() if line and not line.startswith("# ")]


@cache
def table(name: str) -> dict[str, str]:
    """Lines of `form form ... = reading`."""
    entries = (line.rpartition(" = ") for line in _lines(name))
    return {form: reading for forms, _, reading in entries for form in forms.split()}


@cache
def _groups() -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for line in _lines("cues"):
        name, _, members = line.partition(": ")
        groups.setdefault(name, []).extend(members.split())
    return groups


@cache
def stems(name: str) -> tuple[str, ...]:
    """A group of `cues.txt`, for `str.startswith`."""
    return tuple(_groups()[name])


@cache
def words(name: str) -> frozenset[str]:
    """A group of `cues.txt`, as whole words."""
    return frozenset(_groups()[name])


def is_form(word: str, name: str) -> bool:
    """Whether a word is one of a group's nouns, with or without endings: "ayında", but not "ayrıca"."""
    word = word.removesuffix(".")
    return word.startswith(stems(name)) and any(word.startswith(s) and is_suffix(word[len(s) :]) for s in stems(name))
