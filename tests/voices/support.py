import numpy as np
import pytest

from avaz.errors import VoiceError
from avaz.voices import load_voice

TINY_ACOUSTIC = {
    "d": 8, "n_layers": 1, "n_heads": 2, "align_heads": 2, "text_conv": 1, "dur_hidden": 4, "latent_dim": 4,
}  # fmt: skip
TINY_DECODER = {"ch": 8, "rates": (32, 30), "kernels": (32, 31), "rb_kernels": (3,), "rb_dilations": ((1, 2),)}


def refusal(voice, *phrases):
    """Loading fails with one short line that holds every phrase."""
    with pytest.raises(VoiceError) as caught:
        load_voice(voice)
    message = str(caught.value)
    assert message.isprintable() and len(message) < 600
    for phrase in phrases:
        assert phrase in message
    return caught.value


def assert_same_model(found, wanted):
    assert (found.acoustic, found.decoder) == (wanted.acoustic, wanted.decoder)
    np.testing.assert_equal(dict(found.acoustic_weights), dict(wanted.acoustic_weights))
    np.testing.assert_equal(dict(found.decoder_weights), dict(wanted.decoder_weights))


def flip_byte(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)
