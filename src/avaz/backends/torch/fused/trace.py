"""Runs the network's definition on steps instead of numbers. Whatever needs only the weights is computed now."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from avaz.backends.plain import PlainOps
from avaz.backends.torch.fused import taps
from avaz.backends.torch.fused.steps import (
    Adjusted,
    Adjustment,
    Attention,
    Block,
    Call,
    Depthwise,
    Layer,
    Product,
    Rotated,
    Rows,
    SequenceNorm,
    Step,
    in_order,
)
from avaz.backends.torch.fused.taps import Array, Taps
from avaz.backends.torch.ops import TorchOps
from avaz.models.ema import EmaModel, acoustic
from avaz.models.ema.decoder import decode_stage, stage_count
from avaz.models.ops import Places, Tensor, Weights, Window, rotary_frequencies

LETTERS, FRAMES, WINDOWS = Rows("letters"), Rows("frames"), Rows("windows")
TEXT, ALIGNER, GENERATOR = "text", "aligner", "generator"

_PLAIN, _TORCH = PlainOps(), TorchOps()


class TracingOps:
    def __init__(self) -> None:
        self.part = TEXT
        self.places = {LETTERS: Step(LETTERS, 0), FRAMES: Step(FRAMES, 0)}
        self._linear: dict[int, tuple[Array, Taps]] = {}
        self._turns: dict[tuple[Step, int], tuple[Step, Step]] = {}

    def constant(self, values: Array) -> Tensor:
        return values

    def embed(self, ids: Step, table: Array) -> Step:
        return Call(ids.rows, table.shape[-1], _TORCH.embed, (ids, table))

    def positions(self, x: Step) -> Step:
        return self.places[x.rows]

    def repeat(self, row: Array, positions: Step) -> Step:
        return Call(positions.rows, len(row), _TORCH.repeat, (row, positions))

    def split(self, x: Tensor, parts: int) -> Sequence[Tensor]:
        if not isinstance(x, Step):
            return _PLAIN.split(x, parts)
        width = x.width // parts
        return [Call(x.rows, width, torch.narrow, (x, 1, i * width, width)) for i in range(parts)]

    def linear(self, x: Tensor, weight: Array, bias: Array | None) -> Tensor:
        if not isinstance(x, Step):
            return _PLAIN.linear(x, weight, bias)
        _, shared = self._linear.setdefault(id(weight), (weight, taps.of_linear(weight)))  # by every sampling step
        return self._layer(x, shared, np.zeros(len(weight), np.float32) if bias is None else bias, x.rows)

    def conv(self, x: Step, weight: Array, bias: Array, *, dilation: int = 1) -> Step:
        return self._layer(x, taps.of_conv(weight, dilation), bias, x.rows)

    def depthwise_conv(self, x: Step, weight: Array, bias: Array) -> Step:
        return Depthwise(x.rows, x.width, x, weight[:, 0].T, bias)

    def conv_transpose(self, x: Step, weight: Array, bias: Array, *, rate: int) -> Step:
        rows = Rows(x.rows.layout, x.rows.rate * rate, x.rows.extra * rate + (weight.shape[-1] - rate) % 2)
        return self._layer(x, taps.of_transposed(weight, rate), bias, rows)

    def layer_norm(self, x: Step, eps: float) -> Step:
        return Adjusted(x.rows, x.width, x, Adjustment(norm_eps=eps))

    def sequence_norm(self, x: Step, eps: float) -> Step:
        return SequenceNorm(x.rows, x.width, x, eps)

    def rope(self, x: Step, positions: Step, heads: int) -> Rotated:
        half = x.width // heads // 2
        if (positions, half) not in self._turns:
            angles = Call(x.rows, half, torch.outer, (positions, rotary_frequencies(half)))
            self._turns[positions, half] = angles.call(torch.cos), angles.call(torch.sin)
        return Rotated(x, *self._turns[positions, half])

    def attention(self, q: Rotated, k: Rotated, v: Step, heads: int, window: Window | None = None) -> Step:
        return Attention(q.source.rows, v.width, q, k, v, heads, window, self.part)

    def leaky_relu(self, x: Step, slope: float) -> Step:
        return Adjusted(x.rows, x.width, x, Adjustment(slope=slope))

    def silu(self, x: Tensor) -> Tensor:
        return _activate(x, "silu")

    def gelu(self, x: Tensor) -> Tensor:
        return _activate(x, "gelu")

    def tanh(self, x: Tensor) -> Tensor:
        return _activate(x, "tanh")

    def exp(self, x: Tensor) -> Tensor:
        return x.call(_TORCH.exp) if isinstance(x, Step) else _PLAIN.exp(x)

    def clip(self, x: Step, low: float | None, high: float | None) -> Step:
        return x.call(_TORCH.clip, low, high)

    def _layer(self, x: Step, weights: Taps, bias: Array, rows: Rows) -> Layer:
        adjustment = Adjustment()
        if isinstance(x, Adjusted) and (x.adjustment.slope != 1 or (rows == x.rows and not weights.reach)):
            adjustment, x = x.adjustment, x.source
        return Layer(rows, len(bias), source=x, part=self.part, adjustment=adjustment, taps=weights, bias=bias)


def _activate(x: Tensor, name: str) -> Tensor:
    if isinstance(x, Layer) and x.is_bare and not x.activation:
        return replace(x, activation=name)
    plain: Callable[[Any], Any] = getattr(_PLAIN, name)
    return x.call(getattr(_TORCH, name)) if isinstance(x, Step) else plain(x)


class Traced:
    """A voice as three programs, `text`, `sound` and `decoder`, and the inputs of each."""

    def __init__(self, model: EmaModel) -> None:
        ops, config, weights = TracingOps(), model.acoustic, Weights(model.acoustic_weights)
        self.letter_place, self.frame_place = ops.places[LETTERS], ops.places[FRAMES]
        self.ids = Step(LETTERS, 0)
        features = acoustic.encode_text(ops, config, weights, self.ids)
        durations = acoustic.frames_per_letter(ops, acoustic.predict_log_durations(ops, weights, features))
        self.text = (features, durations)

        self.features = Step(LETTERS, config.d)
        self.letters, self.frames = (Places(Step(rows, 0), Step(rows, 0)) for rows in (LETTERS, FRAMES))
        self.noise = [Step(FRAMES, config.latent_dim) for _ in config.times]
        ops.part = ALIGNER
        condition = acoustic.align(ops, config, weights, self.features, self.letters, self.frames)
        ops.part = GENERATOR
        self.sound = (acoustic.sample(ops, config, weights, condition, self.noise),)

        self.latents = x = Step(WINDOWS, config.latent_dim)
        for stage in range(stage_count(model.decoder)):
            ops.part = f"decoder {stage}"
            x = decode_stage(ops, model.decoder, Weights(model.decoder_weights), stage, x)
        self.decoder = (x,)
        self.gap = max(-(-step.rows.extra // step.rows.rate) for step in in_order(x))
        """Frames to leave after a window, for the samples too many that an odd rate makes."""

    def reach(self) -> int:
        """How many frames on each side of a frame its audio depends on, at most."""
        beyond = dict.fromkeys(order := in_order(*self.decoder), 0)
        for step in reversed(order):
            own = (
                step.taps.reach if isinstance(step, Layer) else step.reach * step.fold if isinstance(step, Block) else 0
            )
            for source in step.sources():
                needed = -(-beyond[step] * source.rows.rate // step.rows.rate)
                convolved = isinstance(step, Product) and source is step.source
                beyond[source] = max(beyond[source], needed + own * convolved)
        return beyond[self.latents]

    def multiplications(self) -> dict[str, int]:
        """For one frame, in each part that half precision may be tried on."""
        counts: Counter[str] = Counter()
        for step in in_order(*self.sound, *self.decoder):
            if isinstance(step, Layer | Block) and step.part != ALIGNER:
                each = [step.prepared] if isinstance(step, Layer) else step.convs
                counts[step.part] += sum(taps.matrices.size for taps, _ in each) * step.source.rows.rate // step.fold
        return counts
