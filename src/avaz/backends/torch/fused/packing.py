"""Pieces laid end to end, as tables that reach the card in one copy, and the sizes that graphs are recorded at."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from avaz.backends.base import Take
from avaz.backends.torch.runner import MAX_LETTERS, MAX_PIECES
from avaz.models.ema.config import AcousticConfig
from avaz.models.ema.timeline import letter_ids
from avaz.randomness import noise_key

STARTS = MAX_PIECES + 4  # one more than the pieces, and what follows stays on a 16-byte boundary
LETTER_TABLE_SIZE = 4 * STARTS + 6 * MAX_LETTERS


def bucket(size: int, smallest: int) -> int:
    """The capacity that serves this size. Rows beyond the size cost memory, and almost no time."""
    return max(smallest, 1 << (size - 1).bit_length())


def buckets(largest: int, smallest: int) -> list[int]:
    """Largest first, so that the smaller graphs find their memory already in the pool."""
    return [1 << power for power in range(bucket(largest, smallest).bit_length() - 1, smallest.bit_length() - 2, -1)]


@dataclass(frozen=True)
class LetterTable:
    """Views of one block of int32, on the host or on the device. `speeds` and `place` hold float32 bits."""

    starts: Any
    speeds: Any
    key_offsets: Any
    key_masks: Any
    ids: Any
    owner: Any
    place: Any
    word: Any
    word_start: Any
    word_end: Any

    @classmethod
    def over(cls, block: Any) -> "LetterTable":
        return cls(*block[: 4 * STARTS].reshape(4, -1), *block[4 * STARTS :].reshape(6, -1))


def pack_letters(config: AcousticConfig, takes: Sequence[Take]) -> NDArray[np.int32]:
    block = np.zeros(LETTER_TABLE_SIZE, np.int32)
    table, text = LetterTable.over(block), "".join(take.text for take in takes)
    count = len(text)
    _lay_end_to_end([len(take.text) for take in takes], table.starts, table.owner)
    for i, take in enumerate(takes):
        table.speeds.view(np.float32)[i] = take.speed
        table.key_offsets.view(np.uint32)[i], table.key_masks.view(np.uint32)[i] = noise_key(take.seed, take.index)
    table.ids[:count] = letter_ids(config, text)

    piece_start = table.starts[table.owner[:count]]
    place = np.arange(count) - piece_start
    begins_word = place == 0
    begins_word[1:] |= np.frombuffer(text.encode("utf-32-le"), np.uint32)[:-1] == ord(" ")
    edges, word = np.append(np.flatnonzero(begins_word), count), np.cumsum(begins_word) - 1
    table.place.view(np.float32)[:count] = place
    table.word[:count] = word - word[piece_start]
    table.word_start[:count], table.word_end[:count] = edges[word], edges[word + 1]
    return block


def pack_windows(lengths: Sequence[int], capacity: int) -> NDArray[np.int32]:
    """The starts of windows of these lengths, and then each frame's owner."""
    block = np.zeros(STARTS + capacity, np.int32)
    _lay_end_to_end(lengths, block[:STARTS], block[STARTS:])
    return block


def _lay_end_to_end(lengths: Sequence[int], starts: NDArray[np.int32], owner: NDArray[np.int32]) -> None:
    if len(lengths) > MAX_PIECES or sum(lengths) > len(owner):
        raise ValueError(f"{len(lengths)} pieces with {sum(lengths)} rows don't fit in one launch")
    end = 0
    for piece, length in enumerate(lengths):
        starts[piece], owner[end : end + length] = end, piece
        end += length
    starts[len(lengths) :] = end
