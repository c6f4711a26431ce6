"""The back end behind the real engine. The tests of its policies run on PyTorch's kernels, which are quicker here."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

import avaz.tts
from avaz import TTS
from avaz.backends.agreement import agreement_db
from avaz.backends.base import Alone, Take
from avaz.backends.plain import PlainBackend
from avaz.backends.torch import backend as cuda
from avaz.backends.torch import check
from avaz.backends.torch.device import Card
from avaz.backends.torch.fused import launch
from avaz.backends.torch.fused.runner import FusedRunner
from avaz.backends.torch.fused.trace import Traced
from avaz.backends.torch.padded import PaddedRunner
from avaz.errors import AvazError
from tests.gpu.support import alone, plainly

SETTINGS = {"seed": 7, "sample_rate": 8000}
TEXT = "Bugün hava güzel. Gel."
LONG = "bugün hava çok güzel, yarın da yağmur yağacakmış."


@pytest.fixture
def open_tts(monkeypatch, voices):
    def open_on(backend):
        monkeypatch.setattr(avaz.tts, "open_backend", lambda *arguments: backend)
        return TTS(voices("tiny"))

    return open_on


@pytest.fixture
def model(voices):
    return voices("tiny").model


@pytest.fixture
def unfused(model, device, monkeypatch):
    monkeypatch.setitem(sys.modules, "avaz.backends.torch.fused.launch", None)
    return cuda.CudaBackend(model, device)


@pytest.fixture
def short_probes(monkeypatch):
    monkeypatch.setattr(check, "PROBES", (("o.",),))
    monkeypatch.setattr(sys.modules[check.choose_layers.__module__], "PROBES", ("ne?", "evet."))


def torch_settings():
    cudnn = torch.backends.cudnn
    return (
        (cudnn.benchmark, cudnn.deterministic, cudnn.allow_tf32, torch.get_float32_matmul_precision()),
        (torch.get_num_threads(), torch.is_grad_enabled(), torch.is_inference_mode_enabled()),
        torch.get_rng_state().tolist(),
    )


def test_the_library_on_the_fused_kernels(model, quick_device, open_tts, caplog, monkeypatch):
    monkeypatch.setattr(cuda, "MAX_LETTERS", 128)  # so that there are few graphs to warm
    monkeypatch.setattr(cuda, "MAX_DECODED_FRAMES", 64)
    before = torch_settings()
    backend = cuda.CudaBackend(model, quick_device, "float32")
    backend.warm_up(None)
    recorded = set(backend.runner._graphs)
    with open_tts(PlainBackend(model)) as plain, open_tts(backend) as tts:
        wanted, speech = plain.say(TEXT, **SETTINGS), tts.say(TEXT, **SETTINGS)
        chunks = list(tts.stream(TEXT, **SETTINGS))
    assert speech.words == wanted.words
    assert agreement_db(wanted.audio, speech.audio) > 100
    assert len(chunks[0]) == cuda.FIRST_FRAMES * model.decoder.hop
    np.testing.assert_array_equal(np.concatenate(chunks), speech.audio)
    assert backend.runner.name == "the fused kernels in ieee"
    assert set(backend.runner._graphs) == recorded
    assert "WARNING" not in caplog.text
    assert torch_settings() == before


def test_the_card_has_work_while_the_host_waits_for_the_words(model, quick_device):
    if isinstance(quick_device, Card):
        pytest.skip("only CPU tensors keep a record of events")
    with quick_device.using():
        runner = FusedRunner(model, Traced(model), quick_device, launch.Precision())
        check.speak(runner, ["o."])
    assert [event for event in quick_device.events if event != "record"] == ["play", "play", "wait", "play", "wait"]


def test_many_callers_share_batches(model, unfused, open_tts, monkeypatch):
    texts = [f"Sıra {i}. {'Çok ' * (i % 9)}iyi." for i in range(40)]
    sizes, think = [], unfused.runner.think
    monkeypatch.setattr(unfused.runner, "think", lambda takes: sizes.append(len(takes)) or think(takes))
    with open_tts(PlainBackend(model)) as plain, open_tts(unfused) as tts, ThreadPoolExecutor(4) as pool:
        tts.stream(TEXT * 20).close()
        streamed = pool.map(lambda text: np.concatenate(list(tts.stream(text, **SETTINGS))), texts[:8])
        made = [*(speech.audio for speech in tts.say(texts, **SETTINGS)), *streamed]
        wanted = [speech.audio for speech in plain.say(texts + texts[:8], **SETTINGS)]
    assert min(map(agreement_db, wanted, made)) > 90
    assert 1 < max(sizes) <= cuda.MAX_PIECES


def test_an_urgent_take_goes_alone_and_the_rest_overlap(model, unfused):
    urgent, *others = takes = [Take(LONG, 1.0, i, 0, urgent=not i) for i in range(4)]
    unfused.advance(takes, Alone())
    assert [len(chunk) for chunk in urgent.audio] == [cuda.FIRST_FRAMES * model.decoder.hop]
    assert not any(take.word_frames for take in others)
    unfused.advance(takes, Alone())
    assert all(take.word_frames and not take.audio for take in others)  # queued, and not waited for
    unfused.advance(takes, Alone())
    assert all(take.finished for take in takes)
    assert agreement_db(plainly(model, urgent)[1], np.concatenate(urgent.audio)) > 90


def test_running_out_of_memory_shrinks_the_batch(model, unfused, open_tts, monkeypatch, caplog):
    decode, room = unfused.runner.decode, [64]

    def decode_in_little_memory(windows):
        if sum(map(len, windows)) > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return decode(windows)

    monkeypatch.setattr(unfused.runner, "decode", decode_in_little_memory)
    with open_tts(PlainBackend(model)) as plain, open_tts(unfused) as tts:
        wanted = plain.say(LONG, speed=0.5, **SETTINGS).audio
        assert min(agreement_db(wanted, each.audio) for each in tts.say([LONG] * 6, speed=0.5, **SETTINGS)) > 90
        assert "ran out of memory" in caplog.text
        assert tts.best_batch_size() < 2 * cuda.MAX_PIECES

        room[0] = 0
        with pytest.raises(AvazError, match="too little free memory"):
            tts.say(LONG)
        room[0] = 10_000
        assert tts.lightning().best_batch_size() == 2 * cuda.MAX_PIECES


def test_kernels_that_disagree_step_aside(model, quick_device, monkeypatch, caplog):
    operand = launch._operand
    monkeypatch.setattr(launch, "_operand", lambda matrices, precision: operand(matrices * 1.001, precision))
    assert isinstance(cuda.CudaBackend(model, quick_device).runner, PaddedRunner)
    assert "agree with the plain back end to" in caplog.text


def test_a_card_on_which_nothing_works_is_refused(model, device, monkeypatch):
    def fail(source):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    monkeypatch.setattr(device, "record", fail)
    monkeypatch.setattr(device, "fetch", fail)
    with pytest.raises(AvazError, match='device="cpu"'):
        cuda.CudaBackend(model, device)


def test_a_failure_in_mid_sentence_loses_no_audio(model, quick_device, short_probes, monkeypatch, caplog):
    backend, take = cuda.CudaBackend(model, quick_device, "float32"), Take(LONG, 1.0, 0, 0, urgent=True)
    backend.advance([take], Alone())
    monkeypatch.setattr(backend.runner, "decode", lambda windows: 1 / 0)
    assert agreement_db(plainly(model, take)[1], alone(backend, take)) > 90
    assert "failed (division by zero). Going on with PyTorch's kernels" in caplog.text

    monkeypatch.setattr(backend.runner, "decode", lambda windows: 1 / 0)
    with pytest.raises(AvazError, match="division by zero"):
        alone(backend, Take("o.", 1.0, 0, 0))


def test_half_precision_is_kept_from_weights_that_cannot_take_it(voices, quick_device, short_probes):
    model = voices("far").model
    # The same network, but for a first stage whose numbers are too large for float16.
    scales = {"pre.weight": 2.0**20, "pre.bias": 2.0**20, "ups.0.weight": 2.0**-20}
    weights = {name: array * np.float32(scales.get(name, 1)) for name, array in model.decoder_weights.items()}
    model, take = replace(model, decoder_weights=weights), Take("başka bir cümle.", 1.0, 5, 0)
    backend = cuda.CudaBackend(model, quick_device)
    assert backend.runner.name.startswith("the fused kernels in bf16x3")
    assert "decoder" not in backend.runner.name
    assert agreement_db(plainly(model, take)[1], alone(backend, take)) > 60


def test_half_precision_is_given_up_when_a_text_overflows_it(voices, quick_device, short_probes, monkeypatch, caplog):
    model, take = voices("far").model, Take("başka bir cümle.", 1.0, 5, 0)
    monkeypatch.setattr(check, "choose_layers", lambda sizes, say: [len(sizes) - 2])
    backend = cuda.CudaBackend(model, quick_device)
    assert backend.runner.name.endswith("float16 in decoder 0")
    think, gains = backend.runner.think, iter([1e6, 1.0])

    def think_loudly_once(takes):
        return [replace(thought, latents=thought.latents * next(gains)) for thought in think(takes)]

    monkeypatch.setattr(backend.runner, "think", think_loudly_once)
    assert agreement_db(plainly(model, take)[1], alone(backend, take)) > 80
    assert backend.runner.name == "the fused kernels in bf16x3"
    assert "not finite" in caplog.text
