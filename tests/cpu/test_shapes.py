"""Kernels work by address, so networks of random sizes must neither go wrong nor write outside their buffers."""

import math
import random

import numpy as np
import pytest

from avaz.backends.agreement import agreement_db
from avaz.backends.base import Take, run_alone
from avaz.backends.cpu import memory, network
from avaz.backends.cpu.backend import CpuBackend
from avaz.backends.plain import PlainBackend
from avaz.models.ema import EmaModel
from avaz.models.ema.config import AcousticConfig, DecoderConfig

GUARD = 4096


def random_model(chance):
    heads, latent_dim = chance.choice([1, 2, 3]), chance.choice([1, 3, 4, 8, 16, 33])
    acoustic = AcousticConfig(
        vocab=("<pad>", "<unk>", *" .abc"), d=heads * chance.choice([4, 8, 14, 34]), n_layers=1, n_heads=heads,
        times=(0.0, 0.5), shared_ada=chance.random() < 0.5, ff_mult=chance.choice([1, 4]),
        text_conv=chance.randrange(2), text_attn=chance.randrange(2), align_heads=chance.choice([1, heads]),
        lookback=chance.randrange(3), lookahead=chance.randrange(3), letter_pos=chance.random() < 0.5,
        dur_hidden=chance.choice([2, 8, 17]), latent_dim=latent_dim,
    )  # fmt: skip
    rates = tuple(chance.choice([1, 2, 3, 5, 8]) for _ in range(chance.randint(1, 3)))
    taps = tuple(chance.choice([1, 3, 5, 7, 9, 21]) for _ in range(chance.randint(1, 5)))
    decoder = DecoderConfig(
        latent_dim, chance.choice([8, 16, 24, 50, 64, 96]), rates,
        kernels=tuple(rate + chance.choice([0, 1, rate, 40]) for rate in rates), rb_kernels=taps,
        rb_dilations=tuple(tuple(chance.choices([1, 2, 5, 64], k=chance.randint(1, 3))) for _ in taps),
    )  # fmt: skip
    numbers = np.random.default_rng(chance.getrandbits(32))

    def weights(shapes):
        return {
            name: np.asarray(0.5 * numbers.standard_normal(shape) / math.sqrt(math.prod(shape[1:])), np.float32)
            for name, shape in shapes.items()
        }

    steady = {"chardur.out.bias": np.ones(1, np.float32), "aligner.bias_w": np.ones(acoustic.align_heads, np.float32)}
    return EmaModel(acoustic, decoder, weights(acoustic.shapes()) | steady, weights(decoder.shapes()))


@pytest.mark.parametrize("seed", range(40))
def test_a_network_of_random_sizes(seed, monkeypatch):
    chance, guarded = random.Random(seed), []

    def exact_buffer(workspace, name, floats):
        guarded.append(memory.aligned(floats + 2 * GUARD))
        guarded[-1][:] = np.nan
        return guarded[-1][GUARD:-GUARD]

    monkeypatch.setattr(memory.Workspace, "buffer", exact_buffer)
    monkeypatch.setattr(network, "TILE_FLOATS", chance.choice([1, 500, 50_000]))
    monkeypatch.setattr(network, "LEAST_TILE_ROWS", chance.choice([1, 40]))
    model = random_model(chance)
    backends = PlainBackend(model), CpuBackend(model, precision="float32")
    for text in ("a", "abc cab. " * chance.randint(1, 12) + "b."):
        expected, audio = (np.concatenate(list(run_alone(each, Take(text, 1.0, 0, 0, True)))) for each in backends)
        assert agreement_db(expected, audio) >= 80
    assert all(np.isnan(buffer[:GUARD]).all() and np.isnan(buffer[-GUARD:]).all() for buffer in guarded)
