"""From letters' durations to whole frames for each word, and the place of every letter and frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from avaz.models.ema.config import AcousticConfig
from avaz.models.ops import Places

UNKNOWN_LETTER = 1
MAX_WORD_FRAMES = 250
LETTERS_PER_PIECE = 180  # at speed 1: the ten seconds that the voices were trained on


@dataclass(frozen=True)
class Timeline:
    word_frames: NDArray[np.int64]
    letters: Places
    frames: Places

    @property
    def length(self) -> int:
        return len(self.frames.word)


def letter_ids(config: AcousticConfig, text: str) -> NDArray[np.int64]:
    ids = {letter: i for i, letter in enumerate(config.vocab)}
    return np.array([ids.get(letter, UNKNOWN_LETTER) for letter in text], dtype=np.int64)


def lay_out(config: AcousticConfig, text: str, durations: NDArray[np.float32], speed: float) -> Timeline:
    """`text` is words between single spaces, and `durations` the frames for each of its letters at speed 1.

    The arithmetic is float32 on purpose: rotary positions magnify a different rounding.
    """
    word_letters = np.array([len(word) + 1 for word in text.split(" ")])  # a word owns the space after it
    word_letters[-1] -= 1
    words = np.arange(len(word_letters))
    first_letter = np.cumsum(word_letters) - word_letters
    word_of_letter = np.repeat(words, word_letters)

    durations = durations / np.float32(speed)
    word_durations = np.zeros(len(words), np.float32)
    np.add.at(word_durations, word_of_letter, durations)
    ends = np.cumsum(durations, dtype=np.float64).astype(np.float32)
    middles = ends - (ends - durations)[first_letter][word_of_letter] - np.float32(0.5) * durations
    letter_share = np.clip(middles / word_durations[word_of_letter], 0, 1)

    word_frames = np.clip(np.rint(word_durations), 1, MAX_WORD_FRAMES).astype(np.int64)
    word_of_frame = np.repeat(words, word_frames)
    frame_in_word = np.arange(len(word_of_frame)) - (np.cumsum(word_frames) - word_frames)[word_of_frame]
    frame_share = (frame_in_word / word_frames[word_of_frame]).astype(np.float32)

    # Positions count letters or words, as the voice was trained.
    start, width = (first_letter, word_letters) if config.letter_pos else (words, np.ones_like(words))

    def places(word: NDArray[np.int64], share: NDArray[np.float32]) -> Places:
        return Places(start[word].astype(np.float32) + share * width[word].astype(np.float32), word)

    return Timeline(word_frames, places(word_of_letter, letter_share), places(word_of_frame, frame_share))
