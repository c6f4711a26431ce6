"""Cuts a chapter into parts of about a minute: what is spoken, saved and sent to a worker as one.

The cuts depend on the written text alone, so a change of lexicon moves none of them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from avaz.books.model import Block, Kind
from avaz.jobs.task import read_pieces
from avaz.text import Reader
from avaz.text.tokens import Pause

PART_LETTERS = 800
LEAST_LETTERS = 250  # of a last part, so that its loudness can be measured well
CHAPTER_PAUSE = 2.5  # seconds

_SCENE_BREAK = "* * *"
_HEADING = "# "


@dataclass(frozen=True)
class Part:
    blocks: tuple[Block, ...]
    continues: bool
    """Its first block is the rest of a paragraph."""
    pause: float
    """Seconds of silence after it."""
    ends_scene: bool = False

    @property
    def text(self) -> str:
        """In the Markdown by which the text reader knows headings, paragraphs and scene breaks."""
        return "\n\n".join(map(_marked, self.blocks))

    def offsets(self) -> Iterator[tuple[Block, int]]:
        """Each block, and where its own text begins in `text`."""
        at = 0
        for block in self.blocks:
            at += len(_marked(block))
            yield block, at - len(block.text)
            at += 2


def parts_of(blocks: Iterable[Block]) -> list[Part]:
    units = [(piece, bool(at)) for block in blocks for at, piece in enumerate(_shortened(block))]
    left = sum(len(block.text) for block, _ in units)
    parts: list[Part] = []
    start = held = 0
    for at, (block, _) in enumerate(units):
        held, left = held + len(block.text), left - len(block.text)
        may_end = block.kind is Kind.PARAGRAPH or (block.kind is Kind.HEADING and held >= 2 * PART_LETTERS)
        if left and not (may_end and held >= PART_LETTERS and left >= LEAST_LETTERS):
            continue
        ends_scene = bool(left) and units[at + 1][0].kind is Kind.BREAK
        pause = _pause(block, *units[at + 1]) if left else CHAPTER_PAUSE
        parts.append(Part(tuple(block for block, _ in units[start : at + 1]), units[start][1], pause, ends_scene))
        start, held = at + 1 + ends_scene, 0
    return parts


def _shortened(block: Block) -> Iterator[Block]:
    """A paragraph of several minutes, in portions that end where the voice would breathe anyway."""
    text = block.text
    cuts = [0]
    if len(text) > 2 * PART_LETTERS:
        for piece in read_pieces(Reader(), text):
            start = piece.words[0].span[0] if piece.words else 0
            cut = max(text.rfind(" ", cuts[-1], start) + 1, cuts[-1])
            overdue = start - cuts[-1] > 3 * PART_LETTERS // 2
            ends_sentence = text[max(0, cut - 4) : cut].rstrip(' "”’»)').endswith(tuple(".!?…"))
            if overdue or (ends_sentence and cut - cuts[-1] >= PART_LETTERS):
                cuts.append(cut if cut > cuts[-1] else start)
    return (block._replace(text=text[start:end].strip()) for start, end in pairwise([*cuts, len(text)]))


def _pause(before: Block, after: Block, same_paragraph: bool) -> float:
    """What the text reader would put between them, had they been in one part."""
    if after.kind is Kind.BREAK:
        return Pause.SCENE
    if same_paragraph:
        return Pause.SENTENCE
    return Pause.HEADING if Kind.HEADING in (before.kind, after.kind) else Pause.PARAGRAPH


def _marked(block: Block) -> str:
    if block.kind is Kind.BREAK:
        return _SCENE_BREAK
    return (_HEADING if block.kind is Kind.HEADING else "") + block.text
