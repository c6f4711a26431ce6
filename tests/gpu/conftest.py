"""With a card, these tests run on it. Without one they run on CPU tensors, with the kernels interpreted."""

import sys
from functools import cache

import pytest
import torch

from avaz.backends.torch.device import Card
from avaz.voices import load_voice
from tests.gpu.support import VARIANTS
from tests.standin import write_standin

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]  # Triton is built for Linux only


@pytest.fixture
def device():
    if torch.cuda.is_available():
        yield Card(0)
        return
    from tests.gpu.interpreter import interpreting
    from tests.gpu.rehearsal import Rehearsal

    with interpreting():
        yield Rehearsal()


@pytest.fixture
def quick_device(device):
    """For tests that are not about the tiles' real sizes."""
    if isinstance(device, Card):
        yield device
        return
    from tests.gpu.interpreter import large_tiles

    with large_tiles():
        yield device


@pytest.fixture(scope="session")
def voices(tmp_path_factory, standin):
    @cache
    def load(name):
        if name in VARIANTS:
            return load_voice(write_standin(tmp_path_factory.mktemp(name), **VARIANTS[name]))
        return load_voice(standin if name == "standin" else name)

    return load
