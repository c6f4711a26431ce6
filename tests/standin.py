"""Writes a stand-in for EMA Lightning's checkpoints: `python -m tests.standin FOLDER [SEED]`.

By default the files have the released layout, shapes and settings, so they cost the same to run. The weights
are random and the output is noise. Every layer keeps the signal's scale, so an error in any one reaches the
audio; with PyTorch's default initialisation the biases drown it and a broken decoder still passes a parity test.
"""

import inspect
import sys
from pathlib import Path

import torch
from ema_lightning.decoder import Decoder
from ema_lightning.model import Acoustic

VOCAB = ["<pad>", "<unk>", *" !\"%&'(),-./:;?abcdefghijklmnopqrstuvwxyzçöüğış"]
ACOUSTIC = {
    "d": 224, "n_layers": 6, "n_heads": 8, "text_conv": 4, "text_attn": 0, "align_heads": 4, "dur_hidden": 256,
    "pos_scale": 4.0, "letter_pos": True, "lookback": 1, "lookahead": 1, "shared_ada": True, "latent_dim": 64,
    "distilled": {"times": [0.0, 0.25, 0.5, 0.75]},
}  # fmt: skip
LOG_FRAMES_PER_LETTER = 0.875  # log(1 + 1.4), the released voice's pace
OUTPUT_RMS = 0.06  # the released voice's level


def write_standin(folder, seed=0, acoustic: dict | None = None, decoder: dict | None = None, plain_weights=False):
    """Write `ema.pt` and `decoder.pt` into `folder`, and return it as a path.

    `acoustic` and `decoder` override `cfg` keys; None removes a key, so that its default applies. Without
    `shared_ada` the modulation is shared. The decoder takes the acoustic model's `latent_dim` unless given one.
    `plain_weights` stores the decoder as fine-tunes do, without weight-norm pairs.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    acoustic_cfg = _without_none(ACOUSTIC | (acoustic or {}))
    latent_dim = acoustic_cfg.get("latent_dim", 64)
    decoder_cfg = _without_none({"latent_dim": None if latent_dim == 64 else latent_dim} | (decoder or {}))
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        torch.save(_acoustic(acoustic_cfg), folder / "ema.pt")
        torch.save(_decoder(decoder_cfg, plain_weights), folder / "decoder.pt")
    return folder


def _without_none(cfg):
    return {key: value for key, value in cfg.items() if value is not None}


def _acoustic(cfg):
    model = Acoustic(cfg, VOCAB, shared=cfg.get("shared_ada", True))
    for name, weight in model.named_parameters():
        if weight.dim() < 2 or name.endswith(("ada_offset", "frame_q")):
            weight.add_(0.1 * torch.randn_like(weight))
    model.aligner.bias_w.add_(1.0)
    model.chardur.out.weight.mul_(0.1)
    model.chardur.out.bias.fill_(LOG_FRAMES_PER_LETTER)
    tensors = model.state_dict()
    return {"model": tensors, "ema": tensors, "cfg": cfg, "vocab": VOCAB}


def _decoder(cfg, plain_weights):
    model = Decoder(**{key: cfg[key] for key in inspect.signature(Decoder).parameters if key in cfg})
    for name, layer in model.named_modules():
        if isinstance(layer, torch.nn.Conv1d | torch.nn.ConvTranspose1d):
            fan_in = layer.in_channels * layer.kernel_size[0] / layer.stride[0]
            layer.weight.normal_(0, (0.7 if "convs2" in name else 1.2) / fan_in**0.5)
            layer.bias.normal_(0, 0.02)
    latents = torch.randn(1, model.pre.in_channels, 50)
    model.post.weight.mul_(1e-3)
    model.post.bias.zero_()
    model.post.weight.mul_(OUTPUT_RMS / model(latents).std())
    model.post.bias.sub_(model(latents).mean())

    tensors = {}
    for name, weight in model.state_dict().items():
        if name.endswith("weight") and not plain_weights:
            tensors[name + "_g"] = weight.norm(dim=(1, 2), keepdim=True)
            tensors[name + "_v"] = weight * (0.5 + torch.rand(len(weight), 1, 1))
        else:
            tensors[name] = weight
    return {"G": tensors, "cfg": cfg}


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit("usage: python -m tests.standin FOLDER [SEED]")
    write_standin(sys.argv[1], *map(int, sys.argv[2:]))
