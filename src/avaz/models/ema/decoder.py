"""Latents to samples: a HiFi-GAN generator."""

from avaz.models.ema.config import DecoderConfig
from avaz.models.ops import Ops, Tensor, Weights

SLOPE = 0.1
LAST_SLOPE = 0.01


def decode(ops: Ops, config: DecoderConfig, weights: Weights, latents: Tensor) -> Tensor:
    """`[frames, latent_dim]` to `[frames * hop]`."""
    x = latents
    for stage in range(stage_count(config)):
        x = decode_stage(ops, config, weights, stage, x)
    return x[..., : latents.shape[-2] * config.hop, 0]  # an odd rate makes a few samples too many


def stage_count(config: DecoderConfig) -> int:
    return 1 + len(config.rates)


def decode_stage(ops: Ops, config: DecoderConfig, weights: Weights, stage: int, x: Tensor) -> Tensor:
    """Everything that runs at one rate: stage 0 at the frames', each later one after its upsampling."""
    if stage == 0:
        return ops.leaky_relu(ops.conv(x, *weights.layer("pre")), SLOPE)

    up, branches = stage - 1, len(config.rb_kernels)
    x = ops.conv_transpose(x, *weights.layer(f"ups.{up}"), rate=config.rates[up])
    first, *others = (
        _residual_block(ops, weights.at(f"blocks.{up * branches + branch}"), dilations, x)
        for branch, dilations in enumerate(config.rb_dilations)
    )
    x = sum(others, first) * (1 / branches)
    if stage < len(config.rates):
        return ops.leaky_relu(x, SLOPE)
    return ops.tanh(ops.conv(ops.leaky_relu(x, LAST_SLOPE), *weights.layer("post")))


def _residual_block(ops: Ops, block: Weights, dilations: tuple[int, ...], x: Tensor) -> Tensor:
    for i, dilation in enumerate(dilations):
        y = ops.conv(ops.leaky_relu(x, SLOPE), *block.layer(f"convs1.{i}"), dilation=dilation)
        x = x + ops.conv(ops.leaky_relu(y, SLOPE), *block.layer(f"convs2.{i}"))
    return x
