"""CPU tensors under a card's rules, so that what a CUDA graph would get wrong goes wrong here too."""

from functools import partial
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from triton.runtime.jit import JITFunction

from avaz.backends.torch.device import Device

HOST_TRAFFIC = {"item", "_local_scalar_dense", "is_nonzero", "nonzero", "lift_fresh", "to", "_to_copy"}
ALLOCATIONS = {"empty", "new_empty"}


def spoil(tensor):
    tensor.fill_(torch.nan if tensor.is_floating_point() else 2**30)


class Capture(TorchDispatchMode):
    """Notes every launch with the very tensors and numbers that it was given. No Python runs between them again."""

    def __init__(self):
        super().__init__()
        self.launches = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name, call = operation.overloadpacket.__name__, partial(operation, *args, **kwargs or {})
        assert name not in HOST_TRAFFIC, f"{name} can't be captured"
        result = call()
        if name in ALLOCATIONS:
            self.launches.append(partial(spoil, result))
        elif not operation.is_view:
            self.launches.append(lambda: result.copy_(call()))
        return result

    def note_kernels(self, run):
        def launch(kernel, *arguments, **keywords):
            self.launches.append(partial(run, kernel, *arguments, **keywords))

        return patch.object(JITFunction, "run", launch)


class Rehearsal(Device):
    def __init__(self):
        super().__init__()
        self.events = []
        self._results = []

    def fetch(self, source):
        wait = super().fetch(source)
        return lambda: self.events.append("wait") or wait()

    def record(self, work):
        with patch.object(JITFunction, "run", lambda *arguments, **keywords: None):
            work()  # uploads the weights
        with Capture() as capture, capture.note_kernels(JITFunction.run):
            result = work()
        self.events.append("record")
        results = self._results
        results.append(result)

        def play():
            assert results is self._results, "this recording was released"
            self.events.append("play")
            for other in results:  # graphs share their memory
                spoil(other)
            for launch in capture.launches:
                launch()
            return result

        return play

    def release(self):
        self._results = []
