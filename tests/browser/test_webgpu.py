"""WebGPU on Chromium's software adapter, which is slow enough to call for a tiny voice."""

import pytest

from avaz import TTS
from avaz.export.graphs import voice_files
from avaz.voices import load_voice
from tests.browser.hosting import BLANK, STREAMED, Host, assert_same_speech, load_engine, said
from tests.standin import write_standin

TEXT = "Sabah erkenden sahile indik."
ACOUSTIC = {"d": 16, "n_layers": 1, "n_heads": 2, "align_heads": 2, "dur_hidden": 16, "text_conv": 1}
DECODER = {"ch": 16, "rates": [16, 20], "kernels": [32, 40], "rb_kernels": [3], "rb_dilations": [[3]]}
LOSE_GPU = "GPUDevice.prototype.createCommandEncoder = function () { this.destroy(); return encode.call(this); }"
IPAD = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Version/26.0 Safari/605.1.15"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return load_voice(write_standin(tmp_path_factory.mktemp("tiny"), acoustic=ACOUSTIC, decoder=DECODER))


@pytest.fixture(scope="module")
def truth(tiny):
    with TTS(tiny, device="cpu") as tts:
        return tts.say(TEXT, seed=0, sample_rate=tiny.model.decoder.sample_rate)


@pytest.fixture
def host(site, tiny):
    with Host(site | {f"voice/{name}": content for name, content in voice_files(tiny).items()}) as serving:
        yield serving


def test_webgpu_speaks_and_a_lost_gpu_hands_over_in_the_middle_of_a_piece(page, host, truth):
    load_engine(page, host, {"backend": "webgpu"})
    assert_same_speech(said(page, "voice.say(...args)", TEXT, {"seed": 0}), truth)
    assert page.evaluate("voice.runtime.backend") == "webgpu"

    # The device is destroyed as the second chunk is asked for, and the files for WASM can't be had.
    (worker,) = (each for each in page.workers if "speech" in each.url)
    worker.evaluate(
        f"""() => {{
            const [encode, answer] = [GPUDevice.prototype.createCommandEncoder, onmessage];
            let chunks = 0;
            onmessage = (event) => {{
                if (event.data.method === "next" && ++chunks === 2) {LOSE_GPU};
                answer(event);
            }};
        }}"""
    )
    host.files = {name: content for name, content in host.files.items() if name.endswith(".js")}
    assert_same_speech(said(page, STREAMED % "text", TEXT, {"seed": 0}), truth)
    assert page.evaluate("voice.runtime.backend") == "wasm"


def test_a_gpu_that_fails_at_the_start_falls_back(page, host, truth):
    refuse = b"GPUAdapter.prototype.requestDevice = () => Promise.reject(new Error('no device'));"
    host.files["engine/speech-worker.js"] += refuse
    load_engine(page, host, {"backend": "webgpu"})
    assert page.evaluate("voice.runtime.backend") == "wasm"
    assert "voice/decoder.onnx" in host.sent
    assert_same_speech(said(page, "voice.say(...args)", TEXT, {"seed": 0}), truth)


def test_an_ipad_always_gets_wasm(new_page, host):
    page = new_page(user_agent=IPAD)
    page.goto(host.url + BLANK)
    page.evaluate("void Object.defineProperty(navigator, 'maxTouchPoints', { value: 5 })")
    load_engine(page, host, {"backend": "webgpu", "precision": "float16"})
    assert page.evaluate("voice.runtime") == {"backend": "wasm", "precision": "float32", "threads": 1}
    assert not [name for name in host.sent if "asyncify" in name or "fp16" in name]
