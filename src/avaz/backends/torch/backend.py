"""The CUDA back end: which takes share a launch, and what happens when one goes wrong."""

import logging
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from avaz.backends.base import Crew, Take
from avaz.backends.torch.check import describe, proven_runners
from avaz.backends.torch.device import Device
from avaz.backends.torch.fused.trace import Traced
from avaz.backends.torch.runner import MAX_DECODED_FRAMES, MAX_LETTERS, MAX_PIECES
from avaz.errors import AvazError
from avaz.models.ema import EmaModel
from avaz.speech import Samples

FIRST_FRAMES = 12  # half a second, which with its context fits the smallest graph
LONGEST_WINDOW = 500
FEWEST_DECODED_FRAMES = 64  # below this, shrinking frees next to nothing

log = logging.getLogger(__name__)


@dataclass
class _Progress:
    epoch: int
    """Which runner made what follows."""
    given: int = 0
    """Frames whose audio the engine has had."""
    latents: Tensor | None = None
    pending: Callable[[], Samples] | None = None
    """Waits for audio that the card is making."""


@dataclass(frozen=True)
class _Window:
    progress: _Progress
    latents: Tensor
    """With the frames on each side that its audio depends on."""
    kept: slice


class CudaBackend:
    """A step queues work for some takes, and then collects what the step before queued for the others.

    So the card computes while the host reads text and hands out audio. One thread is enough for that, and a second
    would only wait for the interpreter's lock.
    """

    workers = 1

    def __init__(self, model: EmaModel, device: Device, precision: str = "auto") -> None:
        self.device = str(device.place)
        self._device, self._hop = device, model.decoder.hop
        traced = Traced(model)
        self._reach, self._gap = traced.reach(), traced.gap
        self._lock = threading.Lock()
        self._epoch = 0
        self._set_limits(2 * MAX_PIECES)
        self._runners = proven_runners(model, traced, device, precision)
        with device.using():
            runner = next(self._runners, None)
        if runner is None:
            raise AvazError(f'Nothing that was tried on {self.device} passed its check. Use device="cpu".')
        self.runner = runner

    def warm_up(self, batch_size: int | None) -> None:
        with self._lock, self._device.using():
            self._set_limits(batch_size or 2 * MAX_PIECES)
            while not self._attempt(lambda: self.runner.warm_up(self._letters, self._frames)):
                pass

    def advance(self, takes: Sequence[Take], crew: Crew) -> None:
        with self._lock, self._device.using():
            self._attempt(partial(self._step, takes))

    def _set_limits(self, batch_size: int) -> None:
        self.batch_size, self._letters, self._frames = batch_size, MAX_LETTERS, MAX_DECODED_FRAMES

    @property
    def _pieces(self) -> int:
        """Half of a batch is launched while the other half is collected."""
        return min(MAX_PIECES, -(-self.batch_size // 2))

    def _step(self, takes: Sequence[Take]) -> None:
        for take in takes:
            if take.progress is None or take.progress.epoch != self._epoch:
                take.progress = _Progress(self._epoch, take.progress.given if take.progress else 0)
        due = [take for take in takes if take.progress.pending]
        self._think([take for take in takes if take.progress.latents is None])
        ready = [take for take in takes if take.progress.latents is not None and not take.progress.pending]
        awaited = [take for take in ready if _is_awaited(take)]
        self._decode(awaited)
        self._decode([take for take in ready if not _is_awaited(take)])
        for take in due + awaited:
            self._collect(take)

    def _think(self, takes: list[Take]) -> None:
        if takes and _is_awaited(takes[0]):
            takes = [take for take in takes if _is_awaited(take)]
        # One batch in a step, so that a newcomer never waits for more.
        if batch := next(_batches([len(take.text) for take in takes], self._pieces, self._letters), None):
            for take, thought in zip(takes[batch], self.runner.think(takes[batch]), strict=True):
                take.word_frames, take.progress.latents = thought.word_frames, thought.latents

    def _decode(self, takes: list[Take]) -> None:
        windows = sorted(map(self._next_window, takes), key=lambda window: len(window.latents))
        for batch in _batches([len(window.latents) + self._gap for window in windows], self._pieces, self._frames):
            audio = cache(self.runner.decode([window.latents for window in windows[batch]]))
            for i, window in enumerate(windows[batch]):
                window.progress.pending = partial(_cut, audio, i, window.kept)

    def _next_window(self, take: Take) -> _Window:
        progress = take.progress
        room = max(self._frames - 2 * self._reach - self._gap, FIRST_FRAMES)
        start, length = progress.given, FIRST_FRAMES if _is_awaited(take) else min(LONGEST_WINDOW, room)
        end, before = min(start + length, len(progress.latents)), min(start, self._reach)
        kept = slice(before * self._hop, (before + end - start) * self._hop)
        return _Window(progress, progress.latents[start - before : end + self._reach], kept)

    def _collect(self, take: Take) -> None:
        progress = take.progress
        audio, progress.pending = progress.pending(), None
        if not math.isfinite(audio.sum()):
            raise FloatingPointError("the audio is not finite")
        take.audio.append(audio)
        progress.given += len(audio) // self._hop
        if progress.given == len(progress.latents):
            take.finished, take.progress = True, None

    def _attempt(self, work: Callable[[], None]) -> bool:
        """False if it failed, and trying again is worthwhile."""
        try:
            work()
        except Exception as error:
            cause, full = describe(error), isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)
        else:
            return True
        # Out here the traceback is gone, and with it the failed step's tensors.
        if full:
            self._shrink()
        else:
            self._step_aside(cause)
        return False

    def _shrink(self) -> None:
        self.runner.release()
        if self.batch_size == 1 and self._frames == FEWEST_DECODED_FRAMES:
            raise AvazError(
                f'{self.device} has too little free memory for one sentence. Free some, or use device="cpu".'
            )
        self.batch_size, self._letters = self._pieces, max(self._letters // 2, 1)
        self._frames = max(self._frames // 2, FEWEST_DECODED_FRAMES)
        log.warning("%s ran out of memory. Going on with batches of %d.", self.device, self.batch_size)

    def _step_aside(self, cause: str) -> None:
        failed = self.runner.name
        if (runner := next(self._runners, None)) is None:
            raise AvazError(f'Speaking on {self.device} failed ({cause}). Start again, or use device="cpu".')
        log.warning("On %s, %s failed (%s). Going on with %s.", self.device, failed, cause, runner.name)
        self.runner = runner
        self._epoch += 1


def _is_awaited(take: Take) -> bool:
    return take.urgent and not take.progress.given


def _cut(audio: Callable[[], list[Samples]], window: int, kept: slice) -> Samples:
    return np.array(audio()[window][kept])  # a copy, or the caller would hold on to pinned memory


def _batches(sizes: Sequence[int], most: int, room: int) -> Iterator[slice]:
    """Runs of at most `most` items, whose sizes fit in `room` unless one alone is too large."""
    start, used = 0, 0
    for i, size in enumerate(sizes):
        if i > start and (i - start == most or used + size > room):
            yield slice(start, i)
            start, used = i, 0
        used += size
    if sizes:
        yield slice(start, len(sizes))
