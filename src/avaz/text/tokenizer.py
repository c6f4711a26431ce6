"""Text, however it is cut, to tokens and the boundaries that its layout implies."""

import re
from collections import deque

from avaz.text import chunks
from avaz.text.tokens import Kind, Pause, Token, control

LONGEST_CHUNK = 2000  # an endless line is taken in parts of this size
_SHORT_LINE = 50  # nobody wraps narrower than this, unless the lines above show otherwise
_LONGEST_TAG = 500
_NEXT = re.compile(rf"(\r\n?|[\n\v\f\x85\u2028\u2029])|(\S{{1,{LONGEST_CHUNK}}})|[^\S\r\n\v\f\x85\u2028\u2029]+")
_BULLETS = frozenset("-*+•▪●◦‣■·–✓✔➤►→")


class Tokenizer:
    """Nothing is decided from a chunk that more text could lengthen."""

    def __init__(self) -> None:
        self.tokens: deque[Token] = deque()
        self._rest = ""
        self._at = 0
        self._marks: list[str] = []
        self._glued = False
        self._picture = False
        self._newlines = 2
        self._after_return = False
        self._line = ""  # "heading", "item", "row", "dialogue" or "" for prose
        self._width = 0
        self._wrap_width = 0  # of the line above, if this one continues it
        self._ornaments = 0
        self._opens_line = True
        self._wrapped = False
        self._in_dashed_list = False
        self._last: Token | None = None  # the last word on this line

    def write(self, text: str, at: int, *, complete: bool = False) -> None:
        """Take text that stood at offset `at`. `complete` says that its last chunk ends with it."""
        base = self._at if self._rest else at
        text = self._rest + text
        done, size = 0, len(text)
        while done < size:
            match = _NEXT.match(text, done)
            assert match is not None
            end, chunk = match.end(), match[2]
            if chunk is None:
                if match[1] and not (self._after_return and match[1] == "\n"):
                    self._newline()
                self._glued, self._after_return = False, match[1] == "\r"
            elif end == size and not complete:
                break
            else:
                if "<" in chunk and (tag := re.search(rf"<({chunks.TAGS})$", chunk)):
                    rest = re.match(
                        r"""(?: +[\w-]+=(?:"[^"\n<>]*"|'[^'\n<>]*'))* */?>""", text[end : end + _LONGEST_TAG]
                    )
                    if rest:
                        end += rest.end()
                        chunk = chunk[: tag.start()] + (tag[0] + ">" if re.fullmatch(chunks.BLOCK_TAGS, tag[1]) else "")
                    elif not complete and size - end < _LONGEST_TAG and not re.search("[\n<>]", text[end:]):
                        break
                self._chunk(chunk, base + done)
                self._glued, self._after_return = True, False
            done = end
        self._rest, self._at = text[done:], base + done

    def settle(self) -> None:
        """End the chunk in hand."""
        if self._rest:
            self.write("", 0, complete=True)

    def mark(self, name: str) -> None:
        self._marks.append(name)

    def add(self, token: Token) -> None:
        if self._marks:
            token.marks, self._marks = tuple(self._marks), []
        if token.core:
            if self._opens_line or self._wrapped or self._picture:
                token.opens_line, token.wrapped, token.after_picture = self._opens_line, self._wrapped, self._picture
                token.listed = self._opens_line and self._in_dashed_list and token.core[0] == "-" != token.core
                self._opens_line = self._wrapped = self._picture = False
            if self._line == "dialogue":
                token.in_dialogue = True
            if token.core.strip("*=-~#"):
                self._last = token
        self.tokens.append(token)

    def add_said(self, token: Token) -> None:
        """Take a word whose reading SSML dictates."""
        self._newlines, self._glued = 0, True
        self.add(token)

    def _boundary(self, pause: float) -> None:
        self.add(control(Kind.BOUNDARY, pause))
        self._opens_line, self._wrap_width = True, 0

    def _newline(self) -> None:
        self._newlines += 1
        if self._newlines == 2:
            self._boundary(Pause.PARAGRAPH)
        elif self._newlines == 1:
            if self._last is None and self._ornaments >= 3 and self._line != "row":
                self._boundary(Pause.SCENE)
            elif self._line in ("heading", "row"):
                self._boundary(Pause.HEADING if self._line == "heading" else Pause.LINE)

    def _continues_line(self, chunk: str) -> bool:
        """Whether the single line break before this chunk is only where the text was wrapped."""
        last = self._last
        if last is None or self._line in ("heading", "row"):
            return False
        numbered = re.fullmatch(r"\**\d{1,2}[.)]\**|[a-zç]\)", chunk)
        if (chunk[0].islower() and not numbered) or (last.trail[-1:] in (",", "-") and not numbered):
            return True
        if self._line == "item" or last.trail[-1:] == ":":
            return False
        if self._wrap_width:
            return self._width + len(chunk) >= 0.8 * self._wrap_width
        return self._width + len(chunk) >= _SHORT_LINE and not last.trail and not (numbered and chunk[:2] == "1.")

    def _open_line(self, chunk: str) -> bool:
        """Start a line. Returns whether its first chunk is layout, with nothing to say."""
        line, layout = "", True
        if not chunk.strip("#"):
            line = "heading"
        elif chunk in _BULLETS:
            line = "item"
        elif chunk[0] in "—―|":
            line, layout = "row" if chunk[0] == "|" else "dialogue", False
        elif not chunk.startswith(("```", "~~~")) and chunk.strip(">"):
            layout = False
        if self._newlines == 1 and not line and not layout and self._continues_line(chunk):
            self._wrapped, self._wrap_width = True, self._width
        else:
            if self._newlines == 1 or line == "heading":
                self._boundary(Pause.HEADING if line == "heading" else Pause.LINE)
            self._line = line or ("item" if re.fullmatch(r"\**\d{1,2}[.)]\**|[a-zç]\)", chunk) else "")
        introduced = self._in_dashed_list or (self._last is not None and self._last.trail == ":")
        self._in_dashed_list = introduced and chunk[0] == "-"
        self._newlines = self._width = self._ornaments = 0
        self._last = None
        return layout

    def _chunk(self, chunk: str, at: int) -> None:
        if not chunk:
            return
        layout = self._newlines > 0 and self._open_line(chunk)
        self._width += len(chunk) + 1
        if self._last is None and not chunk.strip("*-_=~#•·—⁂◆❖"):
            self._ornaments += 3 if chunk == "⁂" else len(chunk)
            layout = layout or not chunk.startswith("****")
        if layout:
            return
        token = chunks.common(chunk, at)
        for item in chunks.split(chunk, at) if token is None else (token,):
            if isinstance(item, Token):
                if self._glued and item.start <= at + 1:
                    item.glued = True
                self.add(item)
            elif item == chunks.PICTURE:
                self._picture = True
            elif not self._opens_line:
                self._boundary(Pause.LINE)
