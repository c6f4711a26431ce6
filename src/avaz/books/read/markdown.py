"""Markdown, with footnotes, tables and a title and author in its front matter."""

import html
import re
from collections.abc import Sequence
from pathlib import Path

from lxml.html.defs import tags
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from avaz.books.model import Source
from avaz.books.read.html import blocks_in, parse
from avaz.errors import InputError
from avaz.files import read_text

MAX_NESTING = 100

_TAGS = tags | {"bdi", "main", "picture", "template"}
_HEADING_ATTRIBUTES = re.compile(r"^(#.*?) \{[#.-][^{}\n]*\}[ \t]*(?=\r?$)", re.MULTILINE)


def read(path: Path) -> Source:
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable(["table", "strikethrough"])
    # People indent their paragraphs, and mean no code by it. Each note stays in the chapter where it is written.
    parser.disable("code").use(front_matter_plugin).use(footnote_plugin, move_to_end=False, always_match_refs=True)
    parser.add_render_rule("footnote_reference_open", lambda *_: '<div class="footnote">')
    parser.add_render_rule("footnote_reference_close", lambda *_: "</div>")
    parser.add_render_rule("html_inline", lambda _, tokens, at, *__: _tag_or_words(tokens[at].content))
    environment: dict[str, object] = {}
    tokens = parser.parse(_HEADING_ATTRIBUTES.sub(r"\1", read_text(path).removeprefix("\ufeff")), environment)
    if any(token.level >= MAX_NESTING - 1 for token in tokens):  # the parser drops what lies deeper
        raise InputError(f"{path} nests its lists or quotations {MAX_NESTING} deep, which is the limit.")
    _keep_written_numbers(tokens)
    front = tokens[0].content if tokens and tokens[0].type == "front_matter" else ""
    markup = parser.renderer.render(tokens, parser.options, environment)
    blocks = blocks_in(parse(f"<html><body>{markup}</body></html>", str(path)))
    return Source(list(blocks), _field(front, "title|başlık"), _field(front, "author|yazar"))


def _keep_written_numbers(tokens: Sequence[Token]) -> None:
    """ "15. yüzyılda" and "18. yüzyılda" parse as one list. Only a list that repeats its number wants counting."""
    above: dict[int, str] = {}
    for token in tokens:
        if token.type == "ordered_list_open":
            above.pop(token.level + 1, None)
        elif token.type == "list_item_open" and token.info:
            if above.get(token.level) != token.info:
                token.attrSet("value", token.info)
            above[token.level] = token.info


def _tag_or_words(markup: str) -> str:
    """<<Gel buraya>> is speech in typed quotation marks, though it parses as a tag."""
    found = re.fullmatch(r"</?([A-Za-z]+)[^=]*", markup)
    return html.escape(markup) if found and found[1].lower() not in _TAGS else markup


def _field(front_matter: str, names: str) -> str:
    found = re.search(rf"^(?:{names}):\s*(?:- )?(.+)", front_matter, re.MULTILINE | re.IGNORECASE)
    return found[1].strip(" \"'[]") if found else ""
