"""Memory that kernels read and write by address. An address counts floats."""

import math
import mmap
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from avaz.backends.cpu.target import LANES

LINE = 16  # floats in a cache line
LEAST_BUFFER = 1 << 19  # one huge page
Floats = NDArray[np.float32]


def round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def stride_for(channels: int) -> int:
    """Wide rows start on a vector; narrow ones are packed several to a vector."""
    return channels if channels <= LANES else round_up(channels, LANES)


def address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0]) // 4


def aligned(*shape: int) -> Floats:
    """Zeros that start on a cache line, with room to read a little past their end."""
    size = math.prod(shape)
    spacious = np.zeros(size + 8 * LINE, np.float32)
    start = -address(spacious) % LINE
    return spacious[start : start + size].reshape(shape)


def _pages(floats: int) -> Floats:
    """Straight from the system, and straight back: large blocks that come and go would bloat malloc's heaps."""
    pages = mmap.mmap(-1, 4 * floats, access=mmap.ACCESS_COPY)  # private, also after a fork
    if sys.platform == "linux":
        with suppress(OSError):  # a kernel without them
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, np.float32)


class Workspace:
    """Buffers that are reused from run to run, so that they stay in cache and no page is touched for the first time."""

    def __init__(self) -> None:
        self._buffers: dict[object, Floats] = {}
        self.outgrown: list[Floats] = []
        """Calls that are already planned may point into these."""
        self.scratch_floats = 0
        """What each thread needs for those calls."""

    def buffer(self, name: object, floats: int) -> Floats:
        buffer = self._buffers.get(name)
        if buffer is None or len(buffer) < floats:
            self.outgrown += [] if buffer is None else [buffer]
            buffer = self._buffers[name] = _pages(max(floats * 3 // 2, LEAST_BUFFER))
        return buffer


class Workspaces:
    """Lends workspaces, the one used last first. Spares, for work that was interrupted, go when they come back."""

    def __init__(self, kept: int) -> None:
        self._free: list[Workspace] = []
        self._kept = kept

    @contextmanager
    def borrow(self) -> Iterator[Workspace]:
        try:
            workspace = self._free.pop()
        except IndexError:
            workspace = Workspace()
        try:
            yield workspace
        finally:
            workspace.outgrown.clear()
            if len(self._free) < self._kept:
                self._free.append(workspace)
