import math

import numpy as np
import pytest

from avaz.audio.resample import Resampler, resample
from avaz.settings import SAMPLE_RATES

PAIRS = [(source, target) for source in (48000, 24000, 22025, 3175) for target in SAMPLE_RATES if source != target]
USUAL_PAIRS = [(source, target) for source, target in PAIRS if source >= 8000]


def tone(frequency, rate, length):
    return 0.9 * np.sin(2 * np.pi * frequency * np.arange(length) / rate)


def decibels(signal):
    middle = signal[len(signal) // 8 : -len(signal) // 8]
    return 10 * np.log10(np.mean(np.square(middle, dtype=np.float64)) / (0.9**2 / 2) + 1e-30)


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_chunking_changes_no_bit_and_holds_back_at_most_10_ms(source, target):
    rng = np.random.default_rng([source, target])
    audio = rng.uniform(-1, 1, source + rng.integers(999)).astype(np.float32)
    audio[1000:3000] *= 1e-6
    audio[3000:5000] = 0
    whole = resample(audio, source, target)
    assert whole.dtype == np.float32
    assert len(whole) == math.ceil(len(audio) * target / source)
    assert np.abs(whole).max() <= 1

    resampler = Resampler(source, target)
    for _ in range(3):
        parts, at = [], 0
        while at < len(audio):
            size = rng.choice([0, 1, 2, 37, 160, 1920, 5001])
            parts.append(resampler.push(audio[at : at + size]))
            at = min(at + size, len(audio))
            assert at / source - sum(map(len, parts)) / target <= 0.010
        assert np.concatenate([*parts, resampler.flush()]).tobytes() == whole.tobytes()


@pytest.mark.parametrize(("source", "target"), USUAL_PAIRS)
def test_tones_in_the_pass_band_keep_their_level_and_time(source, target):
    for frequency in np.linspace(50, 0.45 * min(source, target), 25):
        output = resample(tone(frequency, source, source // 5), source, target)
        assert decibels(output - tone(frequency, target, len(output))) < -85


@pytest.mark.parametrize(("source", "target"), [(source, target) for source, target in PAIRS if source > target])
def test_tones_above_the_new_nyquist_frequency_vanish(source, target):
    for frequency in np.geomspace(1, (source - target) / 2, 60) + target / 2:
        assert decibels(resample(tone(frequency, source, source // 5), source, target)) < -85


@pytest.mark.parametrize("length", [0, 1, 5, 6, 7])
def test_tiny_inputs(length):
    assert len(resample(np.ones(length, np.float32), 48000, 8000)) == math.ceil(length / 6)


def test_equal_rates_pass_through():
    audio = np.linspace(-1, 1, 50, dtype=np.float32)
    resampler = Resampler(24000, 24000)
    assert resampler.push(audio) is audio
    assert len(resampler.flush()) == 0
