import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from avaz import TTS
from avaz.errors import VoiceError
from avaz.export.graphs import HALF_SOUND, SOUND, voice_files
from avaz.export.verify import OnnxVoice, decibels, measure, spectral_distance
from avaz.voices import load_voice
from tests.standin import write_standin

TEXTS = ("a.", "lütfen hatta kalın.", "sabah erkenden kalkıp sahile indik, deniz çarşaf gibiydi ve kimse yoktu.")
SMALL = {"d": 32, "n_layers": 2, "n_heads": 2, "align_heads": 2, "dur_hidden": 16, "text_conv": 1}
FAMILY = {
    "positions in words, text attention, a modulation for each block": (
        {"letter_pos": False, "pos_scale": 24.0, "text_attn": 2, "shared_ada": False, "lookahead": 0, "lookback": 2},
        {"ch": 16, "rates": [8, 6, 10], "kernels": [16, 12, 20]},
    ),
    "24 kHz, odd rates, two steps, wide layers with and without Winograd tiles": (
        {"distilled": {"times": [0.0, 0.5]}, "latent_dim": 24},
        {"ch": 128, "rates": [5, 3, 8, 8], "kernels": [10, 8, 16, 16], "rb_kernels": [7, 3, 11]},
    ),
    "kernels as long as their rates, or far longer": (
        {},
        {"ch": 16, "rates": [4, 5, 16], "kernels": [4, 17, 16], "rb_kernels": [1, 3], "rb_dilations": [[1], [2, 4]]},
    ),
}


@pytest.fixture(scope="module", params=["mini", "stand-in"])
def exported(request):
    voice = load_voice("mini" if request.param == "mini" else request.getfixturevalue("standin"))
    return voice, voice_files(voice)


def signature(values):
    def shape(tensor):
        return [each.dim_param or each.dim_value for each in tensor.shape.dim]

    kinds = {onnx.TensorProto.FLOAT: "float32", onnx.TensorProto.INT64: "int64"}
    return [(each.name, kinds[each.type.tensor_type.elem_type], shape(each.type.tensor_type)) for each in values]


def test_the_files_have_the_ports_format(exported):
    voice, files = exported
    h = ("h", "float32", [1, "L", voice.model.acoustic.d])
    places = [("cg", "float32", [1, "L"]), ("fg", "float32", [1, "T"]), ("cw", "int64", [1, "L"])]
    places += [("fw", "int64", [1, "T"])]
    sound = [h, *places, ("noise", "float32", [1, 4, "T", 64])], [("latents", "float32", [1, "T", 64])]
    expected = {
        "text.onnx": ([("ids", "int64", [1, "L"])], [h, ("dur", "float32", [1, "L"])]),
        "sound.onnx": sound,
        "fp16/sound.onnx": sound,
        "decoder.onnx": ([("z", "float32", [1, 64, "T"])], [("audio", "float32", [1, "N"])]),
    }
    for name, (inputs, outputs) in expected.items():
        model = onnx.load_from_string(files[name])
        onnx.checker.check_model(model, full_check=True)
        assert [(each.domain, each.version) for each in model.opset_import] == [("", 17)]
        assert (signature(model.graph.input), signature(model.graph.output)) == (inputs, outputs)
    assert json.loads(files["meta.json"]) == {
        "vocab": list(voice.model.acoustic.vocab),
        "times": [0, 0.25, 0.5, 0.75],
        "latent_dim": 64,
        "hop": 1920,
        "sample_rate": 48000,
    }
    assert len(files[HALF_SOUND]) < 0.6 * len(files[SOUND])


def test_the_graphs_match_the_network(exported):
    voice, files = exported
    found = measure(voice.model, files, TEXTS[:2])
    assert found.durations <= 1e-5
    assert min(found.audio_decibels, found.streamed_decibels) >= 90
    assert 0 < found.half_distance <= found.seed_distance / 5


def test_the_graphs_sound_like_the_cpu_back_end(exported):
    voice, files = exported
    graphs = OnnxVoice(voice.model, files)
    with TTS(voice, device="cpu") as tts:
        for seed, text in enumerate(TEXTS[1:]):
            truth = tts.say(text, seed=seed).audio
            audio = graphs.decode(graphs.sound(text, *graphs.read(text), seed))
            assert len(audio) == len(truth)
            assert decibels(truth[:-480], audio[:-480]) >= 60  # the engine fades the end


def test_half_precision_holds_when_every_step_is_rounded():
    """ONNX Runtime's CPU widens halves to compute with them. A GPU doesn't, and nor does the reference evaluator."""
    voice, text = load_voice("mini"), "hatta kalın."
    files = voice_files(voice)
    graphs = OnnxVoice(voice.model, files)
    graphs.sessions[HALF_SOUND] = ReferenceEvaluator(files[HALF_SOUND])
    exact, reseeded, half = (
        graphs.decode(graphs.sound(text, *graphs.read(text), seed, graph))
        for seed, graph in ((0, SOUND), (1, SOUND), (0, HALF_SOUND))
    )
    assert 0 < spectral_distance(exact, half, 960) <= spectral_distance(exact, reseeded, 960) / 5


@pytest.mark.parametrize("kind", FAMILY)
def test_any_voice_of_the_family_exports_and_streams_in_any_chunks(kind, tmp_path):
    acoustic, decoder = FAMILY[kind]
    voice = load_voice(write_standin(tmp_path, acoustic=SMALL | acoustic, decoder=decoder))
    files = voice_files(voice)
    measure(voice.model, files, TEXTS).check()

    graphs, random = OnnxVoice(voice.model, files), np.random.default_rng(0)
    for length, chunk in [(1, 1), (2, 1), (40, 1), *random.integers(1, (70, 20), (20, 2))]:
        latents = random.standard_normal((length, voice.model.decoder.latent_dim), np.float32)
        whole = graphs.decode(latents)
        assert len(whole) == length * voice.model.decoder.hop
        assert decibels(whole, graphs.decode_in_chunks(latents, chunk)) >= 90


def test_graphs_of_other_weights_are_refused():
    voice = load_voice("mini")
    weights = dict(voice.model.decoder_weights)
    weights["post.weight"] = weights["post.weight"] * np.float32(1.01)
    with pytest.raises(VoiceError, match="don't match this voice"):
        measure(replace(voice.model, decoder_weights=weights), voice_files(voice)).check()
