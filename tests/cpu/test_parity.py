"""Agreement with ema-lightning on the same files is the proof that its released weights will play."""

import dataclasses

import numpy as np
import pytest
import torch

from avaz import TTS
from avaz.backends.agreement import agreement_db
from avaz.backends.base import Take, run_alone
from avaz.backends.cpu.backend import CpuBackend
from avaz.backends.plain import PlainBackend
from avaz.voices import load_voice
from tests.oracle import SMALL_ACOUSTIC, SMALL_DECODER, Oracle
from tests.standin import write_standin

GREETING = "merhaba, size nasıl yardımcı olabilirim?"
LONGEST = ("çocuklar bahçede oynarken yağmur başladı; " * 6)[:249] + "."
PIECES = [
    ("a", 1.0),
    ("a.", 4.0),
    (GREETING, 0.25),
    (GREETING, 1.0),
    ('"şu (garip) iş-güç" %/&: bitti mi? wxq!', 1.7),
    ("muvaffakiyetsizleştiricileştiriveremeyebileceklerimizdenmişsinizcesine.", 0.5),
    (LONGEST, 1.39),
    (LONGEST, 4.0),
]
VARIANTS = {
    "absent keys": (dict.fromkeys(["text_conv", "text_attn", "align_heads", "lookback", "lookahead", "pos_scale",
                                   "letter_pos", "dur_hidden", "latent_dim", "shared_ada"]) | {"d": 96}, {}),
    "text attention": ({"text_attn": 2, "text_conv": 0}, {}),
    "own modulation": ({"shared_ada": False}, {}),
    "word positions": ({"letter_pos": False, "pos_scale": 24.0}, {}),
    "wider window": ({"lookback": 2, "lookahead": 0, "align_heads": 3}, {}),
    "other widths": ({"ff_mult": 2.5, "latent_dim": 20, "d": 12, "n_heads": 2, "dur_hidden": 5}, {}),
    "one step": ({"distilled": {"times": [0.0]}}, {}),
    "uneven steps": ({"distilled": {"times": [0.0, 0.1, 0.3, 0.5, 0.8, 0.9]}}, {}),
    "24 kHz": ({}, {"rates": (8, 6, 5, 2, 2), "kernels": (16, 12, 10, 4, 4)}),
    "published HiFi-GAN blocks": ({}, {"rb_kernels": (3, 7, 11), "rb_dilations": ((1, 3, 5),) * 3}),
    "odd shapes": ({}, {"ch": 56, "rates": (5, 3, 7), "kernels": (5, 16, 12), "rb_kernels": (1, 3, 5, 9),
                        "rb_dilations": ((1,), (2, 7), (1, 2, 3, 4), (12,))}),
}  # fmt: skip


def agreement(oracle, backend, text, speed=1.0, seed=0, index=0):
    expected, word_frames = oracle.say(text, speed, seed, index)
    take = Take(text, speed, seed, index, urgent=True)
    audio = np.concatenate(list(run_alone(backend, take)))
    assert take.word_frames == word_frames
    return agreement_db(expected, audio)


@pytest.fixture(scope="module")
def mini_checkpoints(tmp_path_factory):
    """`mini`, written back in EMA Lightning's layout."""
    folder, model = tmp_path_factory.mktemp("mini"), load_voice("mini").model
    cfg = dataclasses.asdict(model.acoustic)
    ema, decoder = ({name: torch.tensor(tensor) for name, tensor in weights.items()}
                    for weights in (model.acoustic_weights, model.decoder_weights))  # fmt: skip
    torch.save(
        {"ema": ema, "vocab": cfg["vocab"], "cfg": cfg | {"distilled": {"times": cfg["times"]}}}, folder / "ema.pt"
    )
    torch.save({"G": decoder, "cfg": dataclasses.asdict(model.decoder)}, folder / "decoder.pt")
    return folder


@pytest.mark.parametrize("voice", ["standin", "mini_checkpoints"])
def test_pieces_of_every_length_and_speed(voice, request):
    folder = request.getfixturevalue(voice)
    oracle, model = Oracle(folder), load_voice(folder).model
    default, exact = CpuBackend(model), CpuBackend(model, precision="float32")
    for seed, (text, speed) in enumerate(PIECES):
        assert agreement(oracle, default, text, speed, seed, index=seed) >= 60, (text, speed)
    assert agreement(oracle, exact, GREETING) >= 85
    assert agreement(oracle, PlainBackend(model), GREETING) >= 85


@pytest.mark.parametrize("seed", [1, 2])
def test_full_size_standins_of_other_seeds(seed, tmp_path):
    backend = CpuBackend(load_voice(write_standin(tmp_path, seed)).model)
    assert agreement(Oracle(tmp_path), backend, GREETING, seed=2**70 + seed) >= 60


@pytest.mark.parametrize("name", VARIANTS)
def test_cfg_variants(name, tmp_path):
    acoustic, decoder = VARIANTS[name]
    write_standin(tmp_path, 3, SMALL_ACOUSTIC | acoustic, SMALL_DECODER | decoder, plain_weights=bool(decoder))
    oracle, backend = Oracle(tmp_path), CpuBackend(load_voice(tmp_path).model)
    for text, speed in (("a.", 1.0), (GREETING, 0.4), (LONGEST, 3.0)):
        assert agreement(oracle, backend, text, speed) >= 60, (text, speed)


@pytest.mark.parametrize(
    "layer", ["text.conv.1.dw", "aligner.k", "blocks.4.ff.w2", "ups.2", "blocks.7.convs1.1", "blocks.17.convs2.2"]
)
def test_a_broken_layer_is_noticed(layer, standin):
    model = load_voice(standin).model
    part = "acoustic_weights" if f"{layer}.weight" in model.acoustic_weights else "decoder_weights"
    weights = dict(getattr(model, part))
    weights[f"{layer}.weight"] = weights[f"{layer}.weight"][..., ::-1].copy()
    broken = CpuBackend(dataclasses.replace(model, **{part: weights}), precision="float32")
    audio = np.concatenate(list(run_alone(broken, Take(GREETING, 1.0, 0, 0))))
    assert agreement_db(Oracle(standin).say(GREETING)[0], audio) < 50


def test_the_library_joins_the_oracles_pieces(standin):
    """Only the pause and the last 10 ms of each piece are ours."""
    oracle = Oracle(standin)
    with TTS(standin, device="cpu") as tts:
        speech = tts.say("Merhaba, size nasıl yardımcı olabilirim? 5 dakika bekleyin.", speed=1.2, seed=7)
    start, ends = 0, []
    for index, text in enumerate([GREETING, "beş dakika bekleyin."]):
        expected, word_frames = oracle.say(text, 1.2, 7, index)
        assert agreement_db(expected[:-480], speech.audio[start : start + len(expected) - 480]) >= 60
        ends += list(start / 48000 + np.cumsum(word_frames) / 25)
        start += len(expected) + 12000
    assert len(speech.audio) == start - 12000
    assert [word.end for word in speech.words] == pytest.approx(ends)
