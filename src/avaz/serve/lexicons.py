"""A request's readings over the operator's, without compiling the operator's again."""

from functools import lru_cache

from avaz.text import Lexicon
from avaz.text.tokens import Cursor, Reading, Token


@lru_cache(maxsize=8)  # an agent sends the same one with every turn
def layered(entries: tuple[tuple[str, str], ...], base: Lexicon | None) -> Lexicon:
    return Lexicon(dict(entries)) if base is None else _Layered(dict(entries), base)


class _Layered(Lexicon):
    def __init__(self, entries: dict[str, str], base: Lexicon) -> None:
        super().__init__(entries)
        self._base = base

    def read(self, cursor: Cursor, token: Token) -> tuple[Reading, str] | None:
        return super().read(cursor, token) or self._base.read(cursor, token)
