"""EMA Lightning's layout, as torch.save really writes it and as it may arrive: damaged, foreign or hostile."""

import collections
import os
import pickle
import random
import zipfile

import numpy as np
import pytest
import torch
from ema_lightning.decoder import load_decoder
from ema_lightning.model import load_acoustic

from avaz.errors import VoiceError
from avaz.voices import load_voice
from tests.standin import write_standin
from tests.voices.support import TINY_ACOUSTIC, TINY_DECODER, assert_same_model, flip_byte, refusal


def edit(path, change, **options):
    checkpoint = torch.load(path, weights_only=True)
    change(checkpoint)
    torch.save(checkpoint, path, **options)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rezip(path, changes, compression=zipfile.ZIP_STORED):
    files = members(path) | changes
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in files.items():
            if data is not None:
                archive.writestr(name, data)


def assert_loads_as_ema_lightning_does(folder):
    model = load_voice(folder).model
    for ours, theirs in (
        (model.acoustic_weights, load_acoustic(folder / "ema.pt", "cpu").state_dict()),
        (model.decoder_weights, load_decoder(folder / "decoder.pt", "cpu").state_dict()),
    ):
        assert ours.keys() == theirs.keys()
        for name, array in ours.items():
            assert array.flags.c_contiguous and array.flags.writeable
            np.testing.assert_allclose(array, theirs[name].numpy(), rtol=1e-6, strict=True)
    return model


def test_the_released_sizes(tmp_path):
    model = assert_loads_as_ema_lightning_does(write_standin(tmp_path))
    assert (model.acoustic.d, model.acoustic.times, model.decoder.sample_rate) == (224, (0, 0.25, 0.5, 0.75), 48000)


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("shared", [True, False])
def test_absent_keys_take_their_defaults_and_unknown_ones_are_ignored(tmp_path, shared, plain):
    absent = dict.fromkeys(["text_conv", "text_attn", "align_heads", "pos_scale", "letter_pos", "dur_hidden"])
    acoustic = TINY_ACOUSTIC | absent | {"shared_ada": shared, "lr": 1e-3}
    write_standin(tmp_path, 1, acoustic, TINY_DECODER | {"note": "x"}, plain_weights=plain)
    edit(tmp_path / "ema.pt", lambda checkpoint: checkpoint["cfg"].pop("shared_ada"))
    model = assert_loads_as_ema_lightning_does(tmp_path)
    config = model.acoustic
    assert (config.shared_ada, config.text_attn, config.pos_scale, config.letter_pos) == (shared, 2, 24, False)
    assert model.decoder.sample_rate == 24000


def one_storage(tensors):
    flat = torch.cat([torch.zeros(3), *(tensor.flatten() for tensor in tensors)])
    parts = flat[3:].split([tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def with_attribute(tensor):
    tensor.note = "kept by torch.save"
    return tensor


def each(function):
    return lambda tensors: [function(tensor) for tensor in tensors]


STORAGE_VARIANTS = {
    "float16": each(torch.Tensor.half),
    "bfloat16": each(torch.Tensor.bfloat16),
    "float64": each(torch.Tensor.double),
    "parameters": each(torch.nn.Parameter),
    "parameters with attributes": each(lambda tensor: with_attribute(torch.nn.Parameter(tensor))),
    "tensors with attributes": each(with_attribute),
    "transposed": each(lambda tensor: tensor.transpose(0, -1).contiguous().transpose(0, -1)),
    "strided": each(lambda tensor: torch.stack([-tensor, tensor], -1)[..., 1]),
    "expanded": each(lambda tensor: tensor.flatten()[0].expand(tensor.shape)),
    "one storage": one_storage,
}


@pytest.mark.parametrize("variant", STORAGE_VARIANTS)
def test_ways_of_storing_tensors(tiny, variant):
    def change(checkpoint):
        tensors = checkpoint["ema"]
        tensors.update(zip(list(tensors), STORAGE_VARIANTS[variant](list(tensors.values())), strict=True))

    edit(tiny / "ema.pt", change)
    assert_loads_as_ema_lightning_does(tiny)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_whatever_else_weights_only_accepts_is_passed_over(tiny):
    extras = {
        "set": {1, "a"}, "counter": collections.Counter("aab"), "bytes": b"\xff\x00", "bytearray": bytearray(b"a"),
        "complex": 1j, "size": torch.Size([1, 2]), "device": torch.device("cuda:0"), "dtype": torch.float16,
        "layout": torch.strided, "keys": {0: 1, (1, 2): 3, None: 4}, "big": 2**100, "class": torch.FloatTensor,
        "rng": torch.get_rng_state(), "empty": torch.zeros(0), "bool": torch.ones(2, dtype=torch.bool),
        "sparse": torch.eye(2).to_sparse(), "meta": torch.zeros(2, device="meta"),
        "float8": torch.zeros(2, dtype=torch.float8_e4m3fn), "scheme": torch.per_tensor_affine,
    }  # fmt: skip
    edit(tiny / "ema.pt", lambda checkpoint: checkpoint["cfg"].update(extras))
    assert_loads_as_ema_lightning_does(tiny)


def test_storages_saved_on_a_gpu(tiny, monkeypatch):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
    edit(tiny / "ema.pt", lambda checkpoint: None)
    assert b"cuda:0" in members(tiny / "ema.pt")["ema/data.pkl"]
    assert_loads_as_ema_lightning_does(tiny)


def test_settings_in_other_containers(tiny):
    def change(checkpoint):
        checkpoint["cfg"]["distilled"]["times"] = torch.tensor([0, 0.5])
        checkpoint["vocab"] = {symbol: i for i, symbol in enumerate(checkpoint["vocab"])}

    edit(tiny / "ema.pt", change)
    edit(tiny / "decoder.pt", lambda checkpoint: checkpoint["cfg"].update(rates=torch.Size([32, 30])))
    config = assert_loads_as_ema_lightning_does(tiny).acoustic
    assert (config.times, config.vocab[:3]) == ((0, 0.5), ("<pad>", "<unk>", " "))


def test_other_ways_of_saving(tiny, tiny_original):
    edit(tiny / "ema.pt", lambda checkpoint: None, pickle_protocol=4)
    files = members(tiny / "decoder.pt")
    swapped = {name: np.frombuffer(data, "f4").byteswap().tobytes() for name, data in files.items() if "/data/" in name}
    rezip(tiny / "decoder.pt", swapped | {"decoder/byteorder": b"big"}, zipfile.ZIP_DEFLATED)
    assert_same_model(load_voice(tiny).model, load_voice(tiny_original).model)


def test_saved_without_checksums(tiny):
    with torch.utils.serialization.config.patch({"save.compute_crc32": False}):
        edit(tiny / "ema.pt", lambda checkpoint: None)
    assert_loads_as_ema_lightning_does(tiny)


def test_the_training_copy_is_never_read(tiny, tiny_original):
    edit(tiny / "ema.pt", lambda checkpoint: checkpoint.update(model={"w": torch.full((999,), 7.0)}))
    path = tiny / "ema.pt"
    flip_byte(path, path.read_bytes().index(np.full(999, 7, "f4").tobytes()))
    assert_same_model(load_voice(tiny).model, load_voice(tiny_original).model)


@pytest.mark.parametrize(
    ("file", "settings", "cause"),
    [
        ("ema.pt", {"d": "8"}, "d must be a whole number"),
        ("ema.pt", {"n_layers": True}, "n_layers must be a whole number"),
        ("ema.pt", {"n_layers": 10**9}, "n_layers must be"),
        ("ema.pt", {"n_heads": 0}, "n_heads must be"),
        ("ema.pt", {"n_heads": 3}, "not divisible by n_heads"),
        ("ema.pt", {"align_heads": 8}, "even head size"),
        ("ema.pt", {"ff_mult": 0.01}, "no hidden units"),
        ("ema.pt", {"pos_scale": float("nan")}, "pos_scale must be"),
        ("ema.pt", {"letter_pos": "false"}, "true or false"),
        ("ema.pt", {"lookback": -1}, "lookback must be"),
        ("ema.pt", {"distilled": None}, "distilled must be a dict"),
        ("ema.pt", {"distilled": {"times": []}}, "times must be a list"),
        ("ema.pt", {"distilled": {"times": [0, 2]}}, "times[1] must be"),
        ("ema.pt", {"d": 4096, "n_layers": 64}, "parameters, over the limit"),
        ("ema.pt", {"n_layers": 2}, "blocks.1.attn.qkv.weight is missing"),
        ("ema.pt", {"text_conv": 0}, "has no place"),
        ("ema.pt", {"dur_hidden": 5}, "has shape (4, 8, 3)"),
        ("decoder.pt", {"rb_kernels": (4,)}, "must be odd"),
        ("decoder.pt", {"rb_kernels": (3, 3)}, "differ in length"),
        ("decoder.pt", {"kernels": (32,)}, "differ in length"),
        ("decoder.pt", {"kernels": (32, 29)}, "smaller than its rate"),
        ("decoder.pt", {"rb_dilations": ((1, 10**9),)}, "rb_dilations[0][1] must be"),
        ("decoder.pt", {"ch": 2}, "too few channels"),
        ("decoder.pt", {"rates": (64,) * 3, "kernels": (64,) * 3}, "Hz, over the limit"),
        ("decoder.pt", {"latent_dim": 5}, "the acoustic model's is 4"),
    ],
)
def test_bad_settings(tiny, file, settings, cause):
    edit(tiny / file, lambda checkpoint: checkpoint["cfg"].update(settings))
    refusal(tiny, file, cause)


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("ema.pt", lambda c: c.pop("ema"), "no 'ema' entry"),
        ("ema.pt", lambda c: c.pop("vocab"), "vocab must be"),
        ("ema.pt", lambda c: c["cfg"].pop("d"), "setting d is missing"),
        ("ema.pt", lambda c: c["ema"]["in_proj.bias"].fill_(float("inf")), "in_proj.bias holds values that are not"),
        ("ema.pt", lambda c: c["ema"].update({"in_proj.bias": torch.arange(8)}), "holds Long values"),
        ("ema.pt", lambda c: c["ema"].update({"in_proj.bias": [1]}), "not a dense tensor"),
        ("ema.pt", lambda c: c["ema"].update({"in_proj.bias": torch.ones(1).expand(2**40)}), "has shape"),
        ("decoder.pt", lambda c: c["G"].pop("pre.weight_g"), "pre.weight_g is missing"),
        ("decoder.pt", lambda c: c["G"]["pre.weight_v"].zero_(), "pre.weight holds values that are not finite"),
    ],
)
def test_bad_contents(tiny, file, change, cause):
    edit(tiny / file, change)
    refusal(tiny, file, cause)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "can't be read"),
        (lambda path: path.write_bytes(b""), "it is empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:3000]), "truncated"),
        (lambda path: path.write_text("<html>Sign in</html>"), "not a PyTorch checkpoint"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"),
        (lambda path: torch.save({}, path, _use_new_zipfile_serialization=False), "bare pickle"),
        (lambda path: torch.save([1], path), "no dict"),
        (lambda path: torch.save(torch.nn.Linear(1, 1), path), "asks to run"),
        (lambda path: rezip(path, {"decoder/data.pkl": None}), "not a PyTorch checkpoint"),
        (lambda path: rezip(path, {"decoder/data/0": None}), "'data/0' is missing"),
        (lambda path: rezip(path, {"decoder/data/0": b"1234"}), "outside its storage"),
        (lambda path: rezip(path, {"decoder/data/0": bytes(30_000_000)}, zipfile.ZIP_DEFLATED), "would unpack"),
        (lambda path: rezip(path, {"decoder/data.pkl": bytes(3_000_000)}), "over the limit"),
        (lambda path: rezip(path, {}, zipfile.ZIP_BZIP2), "compressed in a way"),
        (lambda path: flip_byte(path, path.read_bytes().index(members(path)["decoder/data/0"])), "is damaged"),
    ],
)
def test_damaged_and_foreign_files(tiny, damage, cause):
    damage(tiny / "decoder.pt")
    refusal(tiny, "decoder.pt", cause)


class Call:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_pickle_can_call_nothing(tiny, tmp_path, protocol):
    witness = tmp_path / "called"
    for call in (Call(os.mkdir, str(witness)), Call(open, str(witness), "w"), Call(torch.save, 1, str(witness))):
        rezip(tiny / "ema.pt", {"ema/data.pkl": pickle.dumps({"cfg": call}, protocol)})
        refusal(tiny, "ema.pt", "asks to run")
    assert not witness.exists()


@pytest.mark.parametrize(("offset", "stride"), [(1, 1), (0, 2), (-1, 1), (7, -1), (0, 2**63), (2**47, 1)])
def test_views_outside_their_storage(tiny, offset, stride):
    storage = torch.zeros(8)._typed_storage()
    view = Call(torch._utils._rebuild_tensor_v2, storage, offset, (8,), (stride,), False, {})
    edit(tiny / "ema.pt", lambda checkpoint: checkpoint["ema"].update({"in_proj.bias": view}))
    refusal(tiny, "ema.pt", "out")


@pytest.mark.parametrize(
    "program",
    [
        pytest.param(b"})" + b"\x85" * 200_000 + b"Ns.", id="a deeply nested key"),
        pytest.param(b"})" + b"q\x00h\x00\x86" * 200 + b"Ns.", id="a key that doubles at each level"),
        pytest.param(b"}X\x03\x00\x00\x00ema" + b"]" * 100_000 + b"a" * 99_999 + b"s.", id="a deeply nested value"),
        pytest.param(b"}r\xff\xff\xff\xff.", id="a vast memo index"),
        pytest.param(b"\x8e" + (2**60).to_bytes(8, "little") + b".", id="a vast length"),
        pytest.param(b"cbuiltins\nbytearray\n\x8a\x06\x00\x00\x00\x00\x00\x01\x85R.", id="a vast bytearray"),
        pytest.param(b"(ios\nabort\n.", id="an old-style instance"),
        pytest.param(b"}X\x03\x00\x00\x00ema\x8b\x00\x10\x00\x00" + b"\x01" * 4096 + b"s.", id="a vast number"),
    ],
)
def test_pickles_built_to_exhaust(tiny, program):
    rezip(tiny / "ema.pt", {"ema/data.pkl": b"\x80\x02" + program})
    refusal(tiny, "ema.pt")


@pytest.mark.parametrize("target", ["archive", "pickle"])
def test_random_damage_is_refused_in_one_line_or_harmless(tiny, target):
    path, chance = tiny / "decoder.pt", random.Random(0)
    original = path.read_bytes()
    intact = original if target == "archive" else members(path)["decoder/data.pkl"]
    refused = 0
    for _ in range(300):
        data = bytearray(intact)
        for _ in range(chance.randint(1, 3)):
            data[-chance.randint(1, min(len(data), 2500))] = chance.randrange(256)
        path.write_bytes(data if target == "archive" else original)
        if target == "pickle":
            rezip(path, {"decoder/data.pkl": data})
        try:
            load_voice(tiny)
        except VoiceError as error:
            assert str(error).isprintable() and "decoder.pt" in str(error)
            refused += 1
    assert refused > 100
