"""What the CUDA back end asks of each way of running the network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from avaz.backends.base import Take
from avaz.speech import Samples

MAX_PIECES = 32  # in one call of `think` or `decode`
MAX_LETTERS = 2048  # in one call of `think`
MAX_DECODED_FRAMES = 2048  # in one call of `decode`, unless one window alone is longer


@dataclass(frozen=True)
class Thought:
    word_frames: list[int]
    latents: Tensor
    """`[frames, latent_dim]`, on the device."""


class Runner(Protocol):
    """Its methods are called inside `Device.using()`, by one thread at a time."""

    @property
    def name(self) -> str: ...

    def think(self, takes: Sequence[Take]) -> list[Thought]: ...

    def decode(self, windows: Sequence[Tensor]) -> Callable[[], list[Samples]]:
        """Start decoding these runs of latents, each as if it were a whole piece. Call the result for their audio."""

    def warm_up(self, letters: int, frames: int) -> None:
        """Prepare for calls of up to this many letters, and this many decoded frames."""

    def release(self) -> None:
        """Give back whatever memory can be had again on demand."""
