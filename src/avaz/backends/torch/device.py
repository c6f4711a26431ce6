"""Streams, graphs and copies: all the code that only a card can run, beside its twin for CPU tensors."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

_CAPTURING = threading.Lock()  # PyTorch allows one capture at a time in a process


class Device:
    """CPU tensors, for tests: everything happens at once."""

    def __init__(self) -> None:
        self.place = torch.device("cpu")
        self.multiprocessors = 1

    @contextmanager
    def using(self) -> Iterator[None]:
        """Every setting made here belongs to the calling thread, and ends with the block."""
        with torch.inference_mode(), torch.autocast(self.place.type, enabled=False):
            yield

    def send(self, values: NDArray[Any], target: Tensor) -> None:
        """Queue a copy to the device. `values` may be changed as soon as this returns."""
        target.copy_(torch.from_numpy(values))

    def fetch(self, source: Tensor) -> Callable[[], NDArray[Any]]:
        """Queue a copy of `source`, as the work queued so far will leave it. Call the result to wait for it."""
        return source.clone().numpy

    def record(self, work: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """Something that does `work` again. Its result lasts only until the next recording is played.

        `work` must read only tensors that outlive the recording, and must do no harm when it is repeated.
        """
        return work

    def release(self) -> None:
        """Forget all recordings, which must not be played again, and hand unused memory back."""


class Card(Device):
    """All work is queued on one stream of its own, and results leave on a second."""

    def __init__(self, index: int) -> None:
        self.place = torch.device("cuda", index)
        self.multiprocessors = torch.cuda.get_device_properties(index).multi_processor_count
        self._work = torch.cuda.Stream(index)  # type: ignore[no-untyped-call]
        self._copies = torch.cuda.Stream(index)  # type: ignore[no-untyped-call]
        self._pool = torch.cuda.graph_pool_handle()
        self._graphs: list[torch.cuda.CUDAGraph] = []

    @contextmanager
    def using(self) -> Iterator[None]:
        with super().using(), torch.cuda.device(self.place), torch.cuda.stream(self._work):
            yield

    def send(self, values: NDArray[Any], target: Tensor) -> None:
        # The allocator of pinned memory doesn't reuse a block until the copies queued on it are done.
        target.copy_(torch.from_numpy(values).pin_memory(), non_blocking=True)

    def fetch(self, source: Tensor) -> Callable[[], NDArray[Any]]:
        kept = source.clone(memory_format=torch.contiguous_format)  # the next graph may overwrite `source`
        pinned = torch.empty(kept.shape, dtype=kept.dtype, device="cpu", pin_memory=True)
        self._copies.wait_stream(self._work)
        with torch.cuda.stream(self._copies):
            pinned.copy_(kept, non_blocking=True)
        kept.record_stream(self._copies)
        copied = self._copies.record_event()

        def wait() -> NDArray[Any]:
            copied.synchronize()
            return pinned.numpy()

        return wait

    def record(self, work: Callable[[], Tensor]) -> Callable[[], Tensor]:
        work()  # compiles the kernels and uploads the weights, neither of which may happen in a capture
        graph = torch.cuda.CUDAGraph()
        # Not `torch.cuda.graph`, which waits for the whole card and empties the process's caches each time.
        with _CAPTURING:
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                result = work()
            finally:
                graph.capture_end()
        self._graphs.append(graph)

        def play() -> Tensor:
            graph.replay()
            return result

        return play

    def release(self) -> None:
        self._work.synchronize()
        with _CAPTURING:
            self._graphs.clear()
            self._pool = torch.cuda.graph_pool_handle()  # a pool dies with its last graph
            torch.cuda.empty_cache()
