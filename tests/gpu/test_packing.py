import numpy as np
import pytest

from avaz.backends.base import Take
from avaz.backends.plain import PlainOps
from avaz.backends.torch.fused import taps
from avaz.backends.torch.fused.packing import LetterTable, bucket, buckets, pack_letters, pack_windows
from avaz.backends.torch.fused.steps import Attention, Block, Layer, in_order
from avaz.backends.torch.fused.trace import Traced
from avaz.backends.torch.runner import MAX_PIECES
from avaz.models.ema.decoder import decode
from avaz.models.ema.timeline import lay_out
from avaz.models.ops import Weights
from tests.gpu.support import VARIANTS


def apply(layer, x):
    padded = np.pad(x, ((layer.reach, layer.reach), (0, 0)))
    return sum(padded[layer.reach + o :][: len(x)] @ m for o, m in zip(layer.offsets, layer.matrices, strict=True))


@pytest.mark.parametrize("seed", range(30))
def test_folded_and_polyphase_layers_are_the_same_layers(seed):
    random = np.random.default_rng(seed)
    inputs, outputs, dilation, rate, fold = map(int, random.integers(1, 6, 5))
    x, bias = random.normal(size=(6 * fold, inputs)), np.zeros(outputs)

    weight = random.normal(size=(outputs, inputs, 2 * random.integers(5) + 1))
    made = apply(taps.folded(taps.of_conv(weight, dilation), fold), x.reshape(6, -1))
    np.testing.assert_allclose(
        made.reshape(-1, outputs), PlainOps().conv(x, weight, bias, dilation=dilation), atol=1e-5
    )

    weight = random.normal(size=(inputs, outputs, rate + random.integers(9)))
    made = apply(taps.folded(taps.of_transposed(weight, rate), fold), x.reshape(6, -1)).reshape(-1, outputs)
    np.testing.assert_allclose(made, PlainOps().conv_transpose(x, weight, bias, rate=rate)[: len(made)], atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_packed_letters_have_the_timeline_s_words(voices, seed):
    random, config = np.random.default_rng(seed), voices("mini").model.acoustic
    texts = [
        " ".join("ğ" * random.integers(1, 9) for _ in range(random.integers(1, 8)))
        for _ in range(random.integers(1, MAX_PIECES + 1))
    ]
    table = LetterTable.over(pack_letters(config, [Take(text, 1.0, 0, 0) for text in texts]))
    assert table.starts[MAX_PIECES] == sum(map(len, texts))
    for piece, text in enumerate(texts):
        own = slice(*table.starts[piece : piece + 2])
        words = lay_out(config, text, np.ones(len(text), np.float32), 1.0).letters.word
        assert (table.owner[own] == piece).all()
        assert (table.word[own] == words).all()
        assert (table.word_start[own] - own.start == np.searchsorted(words, words)).all()
        assert (table.word_end[own] - own.start == np.searchsorted(words, words, side="right")).all()


def test_too_much_for_one_launch_is_refused():
    for lengths in ([1] * (MAX_PIECES + 1), [40, 30]):
        with pytest.raises(ValueError, match="don't fit"):
            pack_windows(lengths, 64)


def test_every_size_has_a_recorded_bucket_of_under_twice_its_size():
    for size in range(1, 1500):
        assert bucket(size, 32) in buckets(1499, 32)
        assert size <= bucket(size, 32) < max(2 * size, 33)


@pytest.mark.parametrize("name", ["standin", "mini", *VARIANTS])
def test_the_decoder_reaches_no_further_than_is_allowed_for(voices, name):
    model = voices(name).model
    reach, hop = Traced(model).reach(), model.decoder.hop
    latents = np.zeros((2 * reach + 5, model.decoder.latent_dim), np.float32)
    latents[reach + 2] = np.nan  # which spreads to every sample that depends on it
    audio = decode(PlainOps(), model.decoder, Weights(model.decoder_weights), latents)
    touched = np.flatnonzero(np.isnan(audio)) // hop - (reach + 2)
    assert reach - 1 <= np.abs(touched).max() <= reach


def test_the_released_network_fuses(voices):
    """A change to the definition that defeats a pattern would still be right, and only slower."""
    traced = Traced(voices("standin").model)
    generator = [step for step in in_order(*traced.sound) if getattr(step, "part", "") == "generator"]
    assert all(isinstance(step, Layer | Attention) for step in generator)
    assert len(generator) == 4 * (6 * 5 + 2)
    assert sum(type(step).__name__ == "Adjusted" for step in in_order(*traced.sound)) == 0

    _, *decoder = in_order(*traced.decoder)
    assert [len(step.convs) for step in decoder if isinstance(step, Block)] == [6] * 12
    assert sum(isinstance(step, Layer) for step in decoder) == len(decoder) - 12 == 2 + 6 + 2 * 18
