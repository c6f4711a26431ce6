"""The operations in plain NumPy: slow and obvious, to check the tuned back ends and to fold constants at load."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from avaz.backends.base import Crew, Take
from avaz.models.ema import EmaModel, acoustic
from avaz.models.ema.decoder import decode
from avaz.models.ema.timeline import lay_out, letter_ids
from avaz.models.ops import Tensor, Weights, Window, rotary_frequencies
from avaz.randomness import noise


class PlainOps:
    """`Ops` on one unbatched sequence."""

    def constant(self, values: NDArray[np.float32]) -> Tensor:
        return values

    def embed(self, ids: Tensor, table: Tensor) -> Tensor:
        return table[ids]

    def positions(self, x: Tensor) -> Tensor:
        return np.arange(len(x), dtype=np.float32)

    def repeat(self, row: Tensor, positions: Tensor) -> Tensor:
        return np.broadcast_to(row, (len(positions), len(row)))

    def split(self, x: Tensor, parts: int) -> Sequence[Tensor]:
        return np.split(x, parts, axis=-1)

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        # A single row is summed without BLAS, whose threads would go on spinning beside the kernels'.
        y = np.einsum("oi,i->o", weight, x) if x.ndim == 1 else x @ weight.T
        return y if bias is None else y + bias

    def conv(self, x: Tensor, weight: Tensor, bias: Tensor, *, dilation: int = 1) -> Tensor:
        return sum((rows @ weight[:, :, tap].T for tap, rows in enumerate(_taps(x, weight, dilation))), bias)

    def depthwise_conv(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return sum((rows * weight[:, 0, tap] for tap, rows in enumerate(_taps(x, weight, 1))), bias)

    def conv_transpose(self, x: Tensor, weight: Tensor, bias: Tensor, *, rate: int) -> Tensor:
        _, channels, taps = weight.shape
        span, crop = (len(x) - 1) * rate + 1, (taps - rate) // 2
        y = np.zeros((span + taps - 1, channels), x.dtype)
        for tap in range(taps):
            y[tap : tap + span : rate] += x @ weight[:, :, tap]
        return y[crop : len(y) - crop] + bias

    def layer_norm(self, x: Tensor, eps: float) -> Tensor:
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)

    def sequence_norm(self, x: Tensor, eps: float) -> Tensor:
        return (x - x.mean()) / np.sqrt(x.var() + eps)

    def rope(self, x: Tensor, positions: Tensor, heads: int) -> Tensor:
        first, second = np.split(x.reshape(len(x), heads, -1), 2, axis=-1)
        cos, sin = np.split(rotary_table(positions, first.shape[-1])[:, None], 2, axis=-1)
        return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1).reshape(x.shape)

    def attention(self, q: Tensor, k: Tensor, v: Tensor, heads: int, window: Window | None = None) -> Tensor:
        q, k, v = (x.reshape(len(x), heads, -1).transpose(1, 0, 2) for x in (q, k, v))
        scores = q @ k.transpose(0, 2, 1) / math.sqrt(q.shape[-1])
        if window is not None:
            distance = window.keys.position - window.queries.position[:, None]
            words = window.keys.word - window.queries.word[:, None]
            near = (words >= -window.words_before) & (words <= window.words_after)
            scores = np.where(near, scores - window.falloff[:, None, None] * distance**2, -np.inf)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        attended = shares / shares.sum(-1, keepdims=True) @ v
        return attended.transpose(1, 0, 2).reshape(q.shape[1], -1)

    def leaky_relu(self, x: Tensor, slope: float) -> Tensor:
        return np.maximum(x, x * slope)

    def silu(self, x: Tensor) -> Tensor:
        return x * (0.5 + 0.5 * np.tanh(0.5 * x))

    def gelu(self, x: Tensor) -> Tensor:
        return x * (0.5 + 0.5 * np.vectorize(math.erf, otypes=[x.dtype])(x / math.sqrt(2)))

    def tanh(self, x: Tensor) -> Tensor:
        return np.tanh(x)

    def exp(self, x: Tensor) -> Tensor:
        return np.exp(x)

    def clip(self, x: Tensor, low: float | None, high: float | None) -> Tensor:
        return np.clip(x, low, high)


def rotary_table(positions: Tensor, half: int) -> Tensor:
    """For each position, `half` cosines and then `half` sines."""
    angles = positions[:, None] * rotary_frequencies(half)
    return np.concatenate([np.cos(angles), np.sin(angles)], axis=-1)


def _taps(x: Tensor, weight: Tensor, dilation: int) -> list[Tensor]:
    """The rows that each tap of a convolution reads."""
    reach = (weight.shape[-1] - 1) // 2 * dilation
    padded = np.pad(x, ((reach, reach), (0, 0)))
    return [padded[start : start + len(x)] for start in range(0, 2 * reach + 1, dilation)]


class PlainBackend:
    """Says each piece whole, in one step."""

    device = "cpu"
    workers = 1
    batch_size = 1

    def __init__(self, model: EmaModel) -> None:
        self._model = model

    def warm_up(self, batch_size: int | None) -> None:
        """There is nothing to prepare."""

    def advance(self, takes: Sequence[Take], crew: Crew) -> None:
        ops, config, weights = PlainOps(), self._model.acoustic, Weights(self._model.acoustic_weights)
        for take in takes:
            features = acoustic.encode_text(ops, config, weights, letter_ids(config, take.text))
            durations = acoustic.frames_per_letter(ops, acoustic.predict_log_durations(ops, weights, features))
            timeline = lay_out(config, take.text, durations, take.speed)
            condition = acoustic.align(ops, config, weights, features, timeline.letters, timeline.frames)
            fresh = noise(take.seed, take.index, (len(config.times), timeline.length, config.latent_dim))
            latents = acoustic.sample(ops, config, weights, condition, list(fresh))
            take.word_frames = timeline.word_frames.tolist()
            take.audio.append(decode(ops, self._model.decoder, Weights(self._model.decoder_weights), latents))
            take.finished = True
