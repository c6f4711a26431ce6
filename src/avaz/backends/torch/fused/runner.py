"""The fast path: three kinds of graph, each recorded once for each capacity."""

# mypy: disable-error-code="import-untyped"

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from avaz.backends.base import Take
from avaz.backends.torch.device import Device
from avaz.backends.torch.fused import packing, timeline
from avaz.backends.torch.fused.launch import Constants, Layout, Pass, Precision
from avaz.backends.torch.fused.packing import STARTS, LetterTable, bucket, buckets
from avaz.backends.torch.fused.trace import FRAMES, LETTERS, WINDOWS, Traced
from avaz.backends.torch.runner import MAX_LETTERS, Thought
from avaz.models.ema import EmaModel
from avaz.speech import Samples

FEWEST_LETTERS = 128
FEWEST_FRAMES = 256
FEWEST_DECODED_FRAMES = 32
FRAMES_PER_LETTER = 2  # a generous guess: the released voice takes 1.4
TIMELINE_ROWS = 128
NOISE_ROWS = 8


class FusedRunner:
    def __init__(self, model: EmaModel, traced: Traced, device: Device, precision: Precision) -> None:
        self._model, self._traced, self._device, self._precision = model, traced, device, precision
        self._constants = Constants(device)
        self._graphs: dict[tuple[str, int], Callable[[], Tensor]] = {}

        # What passes into a graph, or from one graph to the next, lies outside the graphs' shared memory.
        self._block = self._zeros(packing.LETTER_TABLE_SIZE, dtype=torch.int32)
        self._table = LetterTable.over(self._block)
        self._features = self._zeros(MAX_LETTERS, model.acoustic.d)
        self._letter_position = self._zeros(MAX_LETTERS)
        self._frame_ends = self._zeros(MAX_LETTERS, dtype=torch.int32)
        self._gap = self._zeros(self._traced.gap, model.decoder.latent_dim)
        self._windows: dict[int, tuple[Tensor, Tensor]] = {}

    @property
    def name(self) -> str:
        half = ", ".join(sorted(self._precision.half))
        return f"the fused kernels in {self._precision.usual}" + (f", with float16 in {half}" if half else "")

    def set_precision(self, precision: Precision) -> None:
        self._precision = precision
        self.release()

    def think(self, takes: Sequence[Take]) -> list[Thought]:
        lengths = [len(take.text) for take in takes]
        self._device.send(packing.pack_letters(self._model.acoustic, takes), self._block)
        word_frames = self._device.fetch(self._play(self._text, bucket(sum(lengths), FEWEST_LETTERS)))
        # The card goes on with a guess at the length, so it is busy while the host learns the true one.
        guess = sum(FRAMES_PER_LETTER * len(take.text) / take.speed for take in takes)
        latents = self._play(self._sound, bucket(int(guess), FEWEST_FRAMES))
        at_letters = word_frames()
        words = [list(filter(None, at_letters[start:end].tolist())) for start, end in _spans(lengths)]
        frames = [sum(own) for own in words]
        if sum(frames) > len(latents):
            latents = self._play(self._sound, bucket(sum(frames), FEWEST_FRAMES))
        return [Thought(*each) for each in zip(words, torch.split(latents[: sum(frames)].clone(), frames), strict=True)]

    def decode(self, windows: Sequence[Tensor]) -> Callable[[], list[Samples]]:
        gap, hop = self._traced.gap, self._model.decoder.hop
        lengths = [len(window) + gap for window in windows]
        capacity = bucket(sum(lengths), FEWEST_DECODED_FRAMES)
        table, latents = self._decoder_inputs(capacity)
        self._device.send(packing.pack_windows(lengths, capacity), table)
        torch.cat([part for window in windows for part in (window, self._gap)], out=latents[: sum(lengths)])
        audio = self._device.fetch(self._play(self._decoder, capacity)[: sum(lengths) * hop])

        def wait() -> list[Samples]:
            whole = audio()
            return [whole[start * hop : (end - gap) * hop] for start, end in _spans(lengths)]

        return wait

    def warm_up(self, letters: int, frames: int) -> None:
        self._block.zero_()  # no pieces, which suits every capacity
        for capacity in buckets(frames, FEWEST_DECODED_FRAMES):
            self._play(self._decoder, capacity)
        for capacity in buckets(letters * FRAMES_PER_LETTER, FEWEST_FRAMES):
            self._play(self._sound, capacity)
        for capacity in buckets(letters, FEWEST_LETTERS):
            self._play(self._text, capacity)

    def release(self) -> None:
        self._graphs.clear()
        self._device.release()

    def _play(self, work: Callable[[int], Tensor], capacity: int) -> Tensor:
        if (key := (work.__name__, capacity)) not in self._graphs:
            self._graphs[key] = self._device.record(partial(work, capacity))
        return self._graphs[key]()

    def _text(self, capacity: int) -> Tensor:
        """Leaves what `_sound` needs, and returns each word's frames at its first letter."""
        traced, table = self._traced, self._table
        inputs = {traced.ids: table.ids[:capacity], traced.letter_place: table.place[:capacity].view(torch.float32)}
        layouts = {LETTERS.layout: Layout(capacity, table.owner, table.starts)}
        features, durations = Pass(self._constants, self._precision, layouts).run(traced.text, inputs)
        self._features[:capacity] = features
        word_frames = self._empty(capacity, dtype=torch.int32)
        timeline.place_letters[capacity // TIMELINE_ROWS,](
            durations, table.speeds.view(torch.float32), table.owner, table.starts,
            table.word, table.word_start, table.word_end, self._letter_position, word_frames,
            LETTER_POS=self._model.acoustic.letter_pos, ROWS=TIMELINE_ROWS,
        )  # fmt: skip
        torch.cumsum(word_frames, 0, dtype=torch.int32, out=self._frame_ends[:capacity])
        return word_frames

    def _sound(self, capacity: int) -> Tensor:
        traced, table, config = self._traced, self._table, self._model.acoustic
        starts = self._empty(STARTS, dtype=torch.int32)
        owner, word = self._empty(2, capacity, dtype=torch.int32)
        place, position = self._empty(2, capacity)
        timeline.place_frames[capacity // TIMELINE_ROWS,](
            self._frame_ends, table.owner, table.starts, table.word, table.word_start, table.word_end,
            owner, starts, place, position, word, capacity,
            LETTER_POS=config.letter_pos, HALVINGS=MAX_LETTERS.bit_length(), ROWS=TIMELINE_ROWS,
        )  # fmt: skip
        noise = self._empty(len(config.times), capacity, config.latent_dim)
        timeline.draw_noise[cdiv(capacity, NOISE_ROWS), len(noise)](
            noise, table.key_offsets, table.key_masks, owner, starts, capacity, config.latent_dim,
            ROWS=NOISE_ROWS, SPAN=next_power_of_2(config.latent_dim),
        )  # fmt: skip
        inputs = {
            traced.features: self._features,
            traced.letters.position: self._letter_position,
            traced.letters.word: table.word,
            traced.frames.position: position,
            traced.frames.word: word,
            traced.frame_place: place,
            **dict(zip(traced.noise, noise, strict=True)),
        }
        layouts = {
            LETTERS.layout: Layout(MAX_LETTERS, table.owner, table.starts),
            FRAMES.layout: Layout(capacity, owner, starts),
        }
        return Pass(self._constants, self._precision, layouts).run(traced.sound, inputs)[0]

    def _decoder(self, capacity: int) -> Tensor:
        traced, (table, latents) = self._traced, self._decoder_inputs(capacity)
        layouts = {WINDOWS.layout: Layout(capacity, table[STARTS:], table[:STARTS], traced.gap)}
        return (
            Pass(self._constants, self._precision, layouts).run(traced.decoder, {traced.latents: latents})[0].view(-1)
        )

    def _decoder_inputs(self, capacity: int) -> tuple[Tensor, Tensor]:
        if capacity not in self._windows:
            table = self._zeros(STARTS + capacity, dtype=torch.int32)
            self._windows[capacity] = table, self._zeros(capacity, self._model.decoder.latent_dim)
        return self._windows[capacity]

    def _empty(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self._device.place)

    def _zeros(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return self._empty(*shape, dtype=dtype).zero_()


def _spans(lengths: Sequence[int]) -> list[tuple[int, int]]:
    return list(pairwise(accumulate(lengths, initial=0)))
