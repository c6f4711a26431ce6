import subprocess
import sys

import pytest
import torch

from avaz import TTS
from avaz.backends import choose
from avaz.backends.torch import device as devices
from avaz.errors import AvazError

card = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


def refusal(device):
    with pytest.raises(AvazError) as caught:
        TTS("mini", device=device)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def chosen():
    with TTS("mini") as tts:
        return type(tts._backend).__name__


@pytest.fixture
def one_card(monkeypatch):
    monkeypatch.setattr(choose, "has_driver", lambda: True)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


def test_without_a_driver_auto_never_imports_torch():
    program = """
import sys, avaz.backends.choose
avaz.backends.choose.DRIVER = "no-such-driver.so"
print(avaz.TTS("mini").device, {"torch", "triton"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "cpu set()"


def test_no_driver(monkeypatch):
    monkeypatch.setattr(choose, "DRIVER", "no-such-driver.so")
    assert "driver" in refusal("cuda")


def test_no_torch(one_card, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert 'pip install ".[cuda]"' in refusal("cuda")
    assert chosen() == "CpuBackend"
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_a_torch_without_cuda(one_card, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    assert "built without CUDA" in refusal("cuda")
    assert chosen() == "CpuBackend"


def test_no_such_card(one_card):
    assert "no cuda:3" in refusal("cuda:3")


def test_a_card_that_does_not_open(one_card, monkeypatch, caplog):
    def busy(index):
        raise RuntimeError("CUDA error: all CUDA-capable devices are busy\nand more advice")

    monkeypatch.setattr(devices, "Card", busy)
    assert "busy" in refusal("cuda")
    assert chosen() == "CpuBackend"
    assert "Going on with the CPU" in caplog.text


def test_auto_takes_a_card_even_without_triton(one_card, monkeypatch, caplog):
    monkeypatch.setattr(devices, "Card", lambda index: devices.Device())
    monkeypatch.setitem(sys.modules, "avaz.backends.torch.fused.launch", None)
    assert chosen() == "CudaBackend"
    assert "fused kernels can't be used" in caplog.text


@card
@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_a_real_card_runs_the_fused_kernels(standin, caplog, precision):
    with TTS(standin, precision=precision) as tts:
        assert len(tts.say(["Merhaba, size nasıl yardımcı olabilirim?"] * 200)) == 200
        assert tts.device == "cuda:0"
        assert "fused" in tts._backend.runner.name
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@card
def test_a_real_card_with_little_memory(standin, caplog):
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 400e6  # enough for the weights, and not for the largest graphs
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.get_device_properties(0).total_memory)
    try:
        with TTS(standin, device="cuda") as tts:
            speeches = tts.say(["Merhaba, size nasıl yardımcı olabilirim?"] * 100, seed=0)
            assert "fused" in tts._backend.runner.name
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "ran out of memory" in caplog.text
    assert all((speech.audio == speeches[0].audio).all() for speech in speeches)
