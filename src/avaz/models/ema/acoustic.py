"""Letters to latents: the text encoder, durations, the aligner and the few-step generator."""

from collections.abc import Sequence

import numpy as np

from avaz.models.ema.config import TIME_FEATURES, AcousticConfig
from avaz.models.ops import Ops, Places, Tensor, Weights, Window, rotary_frequencies

TEXT_EPS = 1e-5
GENERATOR_EPS = 1e-6
MAX_LOG_FRAMES = 6.0
MIN_LETTER_FRAMES = 1e-3


def encode_text(ops: Ops, config: AcousticConfig, weights: Weights, ids: Tensor) -> Tensor:
    """Letter ids `[letters]` to features `[letters, d]`."""
    x = ops.embed(ids, weights["text.emb.weight"])
    for i in range(config.text_conv):
        block = weights.at(f"text.conv.{i}")
        y = _text_norm(ops, block.at("norm"), ops.depthwise_conv(x, *block.layer("dw")))
        y = ops.linear(ops.gelu(ops.linear(y, *block.layer("pw1"))), *block.layer("pw2"))
        x = x + y * block["gamma"]
    for i in range(config.text_attn):
        block = weights.at(f"text.attn.{i}")
        x = x + _self_attention(ops, block, _text_norm(ops, block.at("n1"), x), config.n_heads)
        x = x + _feed_forward(ops, block, _text_norm(ops, block.at("n2"), x))
    return _text_norm(ops, weights.at("text.norm"), x)


def predict_log_durations(ops: Ops, weights: Weights, features: Tensor) -> Tensor:
    """log(1 + frames) for each letter, `[letters, 1]`."""
    x = features
    for conv, norm in (("chardur.net.0", "chardur.net.2"), ("chardur.net.4", "chardur.net.6")):
        x = ops.sequence_norm(ops.silu(ops.conv(x, *weights.layer(conv))), TEXT_EPS)
        x = x * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]
    return ops.linear(x, *weights.layer("chardur.out"))


def frames_per_letter(ops: Ops, log_durations: Tensor) -> Tensor:
    """`[letters, 1]` to `[letters]`."""
    return ops.clip(ops.exp(ops.clip(log_durations[..., 0], None, MAX_LOG_FRAMES)) - 1, MIN_LETTER_FRAMES, None)


def align(
    ops: Ops, config: AcousticConfig, weights: Weights, features: Tensor, letters: Places, frames: Places
) -> Tensor:
    """What each frame should say, `[frames, d]`, gathered from the letters around it."""
    weights, heads = weights.at("aligner"), config.align_heads
    query = ops.linear(weights["frame_q"].reshape(-1), *weights.layer("q")) * ops.exp(weights["log_temp"])
    q = ops.rope(ops.repeat(query, frames.position), frames.position * config.pos_scale, heads)
    k = ops.rope(ops.linear(features, *weights.layer("k")), letters.position * config.pos_scale, heads)
    v = ops.linear(features, *weights.layer("v"))
    falloff = 0.5 * weights["bias_w"] * ops.exp(-2.0 * weights["log_sigma"])
    window = Window(frames, letters, config.lookback, config.lookahead, falloff)
    return ops.linear(ops.attention(q, k, v, heads, window), *weights.layer("o"))


def sample(ops: Ops, config: AcousticConfig, weights: Weights, condition: Tensor, noise: Sequence[Tensor]) -> Tensor:
    """Latents `[frames, latent_dim]`. Each step estimates them, from the last estimate mixed with its own noise."""
    latents = None
    for time, fresh in zip(config.times, noise, strict=True):
        x = fresh if latents is None else fresh * (1 - time) + latents * time
        latents = x + velocity(ops, config, weights, x, condition, ops.constant(time_features(time))) * (1 - time)
    return latents


def time_features(time: float) -> Tensor:
    angles = np.float32(1000 * time) * rotary_frequencies(TIME_FEATURES // 2)
    return np.concatenate([np.cos(angles), np.sin(angles)])


def velocity(ops: Ops, config: AcousticConfig, weights: Weights, x: Tensor, condition: Tensor, time: Tensor) -> Tensor:
    """One pass of the DiT. `time` is from `time_features`; nothing made from it depends on the text."""
    time = ops.silu(ops.linear(time, *weights.layer("t_embed.mlp.0")))
    time = ops.silu(ops.linear(time, *weights.layer("t_embed.mlp.2")))
    shared = ops.linear(time, *weights.layer("ada_shared.1")) if config.shared_ada else None

    x = ops.linear(x, *weights.layer("in_proj")) + condition
    for i in range(config.n_layers):
        block = weights.at(f"blocks.{i}")
        own = ops.linear(time, *block.layer("ada.1")) if shared is None else shared + block["ada_offset"].reshape(-1)
        shift, scale, gate, ff_shift, ff_scale, ff_gate = ops.split(own, 6)
        x = x + _self_attention(ops, block, _modulate(ops, x, shift, scale), config.n_heads) * gate
        x = x + _feed_forward(ops, block, _modulate(ops, x, ff_shift, ff_scale)) * ff_gate
    shift, scale = ops.split(ops.linear(time, *weights.layer("ada_out.1")), 2)
    return ops.linear(_modulate(ops, x, shift, scale), *weights.layer("out_proj"))


def _text_norm(ops: Ops, weights: Weights, x: Tensor) -> Tensor:
    return ops.layer_norm(x, TEXT_EPS) * weights["weight"] + weights["bias"]


def _modulate(ops: Ops, x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return ops.layer_norm(x, GENERATOR_EPS) * (1 + scale) + shift


def _self_attention(ops: Ops, block: Weights, x: Tensor, heads: int) -> Tensor:
    q, k, v = ops.split(ops.linear(x, *block.layer("attn.qkv")), 3)
    positions = ops.positions(x)
    attended = ops.attention(ops.rope(q, positions, heads), ops.rope(k, positions, heads), v, heads)
    return ops.linear(attended, *block.layer("attn.proj"))


def _feed_forward(ops: Ops, block: Weights, x: Tensor) -> Tensor:
    hidden = ops.silu(ops.linear(x, *block.layer("ff.w1"))) * ops.linear(x, *block.layer("ff.w3"))
    return ops.linear(hidden, *block.layer("ff.w2"))
