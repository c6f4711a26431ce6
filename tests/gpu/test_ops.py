import pytest
import torch

from avaz.backends.agreement import agreement_db
from avaz.backends.torch.ops import TorchOps, to_weights
from avaz.backends.torch.padded import PaddedRunner
from avaz.models.ema import acoustic
from avaz.models.ema.decoder import decode
from avaz.models.ema.timeline import lay_out, letter_ids
from avaz.models.ops import Places
from avaz.randomness import noise
from tests.gpu.support import VARIANTS, plainly, takes, worst_db

VOICES = ["standin", "mini", *VARIANTS]


@pytest.mark.parametrize("name", VOICES)
def test_one_sequence_agrees_with_the_plain_back_end(voices, name):
    model, ops, take = voices(name).model, TorchOps(), takes()[0]
    config, weights = model.acoustic, to_weights(model.acoustic_weights)
    features = acoustic.encode_text(ops, config, weights, torch.tensor(letter_ids(config, take.text)))
    durations = acoustic.frames_per_letter(ops, acoustic.predict_log_durations(ops, weights, features))
    timeline = lay_out(config, take.text, durations.numpy(), take.speed)
    places = (Places(torch.tensor(at.position), torch.tensor(at.word)) for at in (timeline.letters, timeline.frames))
    condition = acoustic.align(ops, config, weights, features, *places)
    fresh = torch.tensor(noise(take.seed, take.index, (len(config.times), timeline.length, config.latent_dim)))
    latents = acoustic.sample(ops, config, weights, condition, fresh)
    audio = decode(ops, model.decoder, to_weights(model.decoder_weights), latents)
    assert agreement_db(plainly(model, take)[1], audio.numpy()) > 90


@pytest.mark.parametrize("name", VOICES)
def test_a_padded_batch_agrees_with_the_plain_back_end(voices, device, name):
    model = voices(name).model
    with device.using():
        assert worst_db(model, PaddedRunner(model, device), takes()) > 90


def training_loss(model, weights, lengths, batch):
    """Every part of the network, as training would call it: with its own time for each sequence."""
    config, (acoustic_weights, decoder_weights) = model.acoustic, weights
    letters, frames = (torch.arange(batch[key].shape[1]) < own[:, None] for key, own in lengths.items())
    on_letters, on_frames = TorchOps(mask=letters), TorchOps(mask=frames)
    features = acoustic.encode_text(on_letters, config, acoustic_weights, batch["ids"])
    durations = acoustic.predict_log_durations(on_letters, acoustic_weights, features)
    places = (
        Places(
            torch.arange(mask.shape[1]).expand(mask.shape) * step, torch.arange(mask.shape[1]).expand(mask.shape) // n
        )
        for mask, step, n in ((letters, 1.0, 2), (frames, 0.5, 4))
    )
    condition = acoustic.align(on_letters, config, acoustic_weights, features, *places)
    latents = acoustic.velocity(on_frames, config, acoustic_weights, batch["x"], condition, batch["time"])
    audio = decode(on_frames, model.decoder, decoder_weights, latents)
    heard = frames.repeat_interleave(model.decoder.hop, dim=1)
    return durations[letters].square().sum() + audio[heard].square().sum()


def training_batch(model):
    random = torch.Generator().manual_seed(0)
    lengths = {"ids": torch.tensor([12, 3]), "x": torch.tensor([24, 6])}
    batch = {
        "ids": torch.randint(2, 40, (2, 12), generator=random),
        "x": torch.randn(2, 24, model.acoustic.latent_dim, generator=random),
        "time": torch.stack([torch.tensor(acoustic.time_features(time)) for time in (0.2, 0.7)])[:, None],
    }
    weights = to_weights(model.acoustic_weights), to_weights(model.decoder_weights)
    return weights, [tensor.requires_grad_() for each in weights for tensor in each.tensors.values()], lengths, batch


@pytest.mark.parametrize("name", ["defaults", "odd"])
def test_every_weight_gets_a_gradient_that_padding_does_not_change(voices, name):
    model = voices(name).model
    weights, leaves, lengths, batch = training_batch(model)
    together = torch.autograd.grad(training_loss(model, weights, lengths, batch), leaves)

    def unpadded(i):
        own = {key: tensor[i : i + 1, : lengths[key][i] if key in lengths else None] for key, tensor in batch.items()}
        return training_loss(model, weights, {key: each[i : i + 1] for key, each in lengths.items()}, own)

    for padded, wanted in zip(together, torch.autograd.grad(unpadded(0) + unpadded(1), leaves), strict=True):
        assert wanted.abs().max() > 0
        assert (padded - wanted).norm() < 1e-3 * wanted.norm()


def test_training_runs_under_autocast(voices):
    model = voices("defaults").model
    weights, leaves, lengths, batch = training_batch(model)
    with torch.autocast("cpu", torch.bfloat16):
        loss = training_loss(model, weights, lengths, batch)
    assert loss.item() == pytest.approx(training_loss(model, weights, lengths, batch).item(), rel=0.1)
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(loss, leaves))
