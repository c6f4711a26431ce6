from dataclasses import replace

import numpy as np
import pytest
import torch

from avaz.backends.base import Take
from avaz.backends.torch.fused import runner as fused
from avaz.backends.torch.fused import timeline
from avaz.backends.torch.fused.launch import Precision
from avaz.backends.torch.fused.packing import LetterTable, pack_letters
from avaz.backends.torch.fused.trace import Traced
from avaz.backends.torch.runner import MAX_PIECES
from avaz.randomness import noise
from tests.gpu.support import VARIANTS, run, takes, worst_db


def fuse(model, device, precision=None):
    return fused.FusedRunner(model, Traced(model), device, precision or Precision())


def with_weights(model, changes):
    changed = {name: np.full_like(model.acoustic_weights[name], value) for name, value in changes.items()}
    return replace(model, acoustic_weights={**model.acoustic_weights, **changed})


@pytest.mark.parametrize("name", ["standin", "mini"])
def test_whole_voices_agree_with_the_plain_back_end(voices, quick_device, name):
    model = voices(name).model
    with quick_device.using():
        assert worst_db(model, fuse(model, quick_device), takes()[1:]) > 80


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_agree_with_the_plain_back_end_in_tiles_of_the_real_size(voices, device, name):
    model = voices(name).model
    with device.using():
        assert worst_db(model, fuse(model, device), takes()) > 80


def test_each_precision_keeps_the_bits_that_it_should(voices, quick_device):
    model = voices("tiny").model
    half = Precision(half=frozenset([*Traced(model).multiplications(), "text"]))
    assert half.of("text") == "ieee"
    with quick_device.using():
        assert worst_db(model, fuse(model, quick_device, Precision("ieee")), takes()[:1]) > 105
        assert 50 < worst_db(model, fuse(model, quick_device, half), takes()[:1]) < 80


def test_batching_changes_no_bit(voices, quick_device):
    with quick_device.using():
        runner = fuse(voices("tiny").model, quick_device)
        together, backwards = run(runner, takes()), run(runner, takes()[::-1])[::-1]
        (single,) = run(runner, takes()[2:])
    for (_, audio), (_, other) in [*zip(together, backwards, strict=True), (together[2], single)]:
        np.testing.assert_array_equal(audio, other)


def test_a_full_batch_of_long_and_short_pieces(voices, quick_device):
    model = voices("defaults").model
    texts = ["çekoslovakyalılaştıramadıklarımızdan mısınız " * 4 + "?", *["a.", "ne var?"] * MAX_PIECES][:MAX_PIECES]
    with quick_device.using():
        assert worst_db(model, fuse(model, quick_device), [Take(text, 2.0, i, i) for i, text in enumerate(texts)]) > 80


@pytest.mark.parametrize(("log_frames", "wanted"), [(6.0, [250, 250]), (-9.0, [1, 1])])
def test_words_at_the_limits_and_far_from_the_guessed_length(voices, quick_device, log_frames, wanted):
    model = with_weights(voices("far").model, {"chardur.out.weight": 0, "chardur.out.bias": log_frames})
    batch = [Take("ya da", 1.0, 0, 0)]
    with quick_device.using():
        runner = fuse(model, quick_device)
        assert worst_db(model, runner, batch) > 80
        assert runner.think(batch)[0].word_frames == wanted


def test_word_lengths_round_half_to_even(voices, device):
    block = torch.from_numpy(pack_letters(voices("mini").model.acoustic, [Take("a b c d", 2.0, 0, 0)]))
    with device.using():
        table = LetterTable.over(block.to(device.place))
        durations = torch.tensor([1, 2, 2, 3, 3, 4, 5.01], device=device.place)
        position, frames = (torch.zeros(128, dtype=kind, device=device.place) for kind in (torch.float32, torch.int32))
        timeline.place_letters[1,](
            durations, table.speeds.view(torch.float32), table.owner, table.starts,
            table.word, table.word_start, table.word_end, position, frames, LETTER_POS=True, ROWS=128,
        )  # fmt: skip
        assert frames[:8].tolist() == [2, 0, 2, 0, 4, 0, 3, 0]


def test_noise_is_the_library_s(voices, device):
    batch, steps, size = takes(), 3, 7
    block = torch.from_numpy(pack_letters(voices("mini").model.acoustic, batch))  # a frame for each letter
    with device.using():
        table, drawn = LetterTable.over(block.to(device.place)), torch.zeros(steps, 64, size, device=device.place)
        timeline.draw_noise[8, steps](
            drawn, table.key_offsets, table.key_masks, table.owner, table.starts, 64, size, ROWS=8, SPAN=8
        )
        drawn = drawn.cpu().numpy()
    wanted = np.concatenate([noise(take.seed, take.index, (steps, len(take.text), size)) for take in batch], axis=1)
    np.testing.assert_allclose(drawn[:, : wanted.shape[1]], wanted, atol=1e-5)
