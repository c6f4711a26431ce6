"""The operations in PyTorch: differentiable, on one sequence or on a padded batch."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from avaz.models.ops import Weights, Window, rotary_frequencies


def to_weights(arrays: Mapping[str, NDArray[np.float32]], device: torch.device | str = "cpu") -> Weights:
    """A copy of a network's weights, as tensors."""
    return Weights({name: torch.tensor(array, device=device) for name, array in arrays.items()})


class TorchOps:
    """`Ops` on `[time, channels]`, or on `[batch, time, channels]`.

    Args:
        device: Where constants are put.
        mask: For a padded batch, `[batch, time]`: true on each sequence's own rows, which come first. It describes
            the rows that are read: the letters for the text stage and the aligner, and the frames for the generator
            and the decoder, through whose upsampling it is carried. Whatever finite values the padding holds, they
            change neither the real rows nor their gradients. The padding of a result is finite and means nothing.
    """

    def __init__(self, device: torch.device | str = "cpu", mask: Tensor | None = None) -> None:
        self._device = device
        self._masks = None if mask is None else {mask.shape[-1]: mask}  # by length, one for each rate

    def constant(self, values: NDArray[np.float32]) -> Tensor:
        return torch.tensor(values, device=self._device)

    def embed(self, ids: Tensor, table: Tensor) -> Tensor:
        return functional.embedding(ids, table)

    def positions(self, x: Tensor) -> Tensor:
        return torch.arange(x.shape[-2], dtype=torch.float32, device=x.device)

    def repeat(self, row: Tensor, positions: Tensor) -> Tensor:
        return row.expand(*positions.shape, -1)

    def split(self, x: Tensor, parts: int) -> Sequence[Tensor]:
        return x.chunk(parts, dim=-1)

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return functional.linear(x, weight, bias)

    def conv(self, x: Tensor, weight: Tensor, bias: Tensor, *, dilation: int = 1) -> Tensor:
        return self._slide(x, weight, bias, padding=weight.shape[-1] // 2 * dilation, dilation=dilation)

    def depthwise_conv(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return self._slide(x, weight, bias, padding=weight.shape[-1] // 2, groups=weight.shape[0])

    def conv_transpose(self, x: Tensor, weight: Tensor, bias: Tensor, *, rate: int) -> Tensor:
        y = self._slide(x, weight, bias, padding=(weight.shape[-1] - rate) // 2, rate=rate)
        if self._masks is not None:
            lengths = y.shape[-2] - rate * (~self._masks[x.shape[-2]]).sum(-1, keepdim=True)
            self._masks[y.shape[-2]] = torch.arange(y.shape[-2], device=y.device) < lengths
        return y

    def layer_norm(self, x: Tensor, eps: float) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], eps=eps)

    def sequence_norm(self, x: Tensor, eps: float) -> Tensor:
        x = x.to(torch.promote_types(x.dtype, torch.float32))  # under autocast, a half-precision count would overflow
        count = self._silenced(torch.ones_like(x)).sum((-2, -1), keepdim=True)
        x = self._silenced(x - self._silenced(x).sum((-2, -1), keepdim=True) / count)
        return x * torch.rsqrt(x.square().sum((-2, -1), keepdim=True) / count + eps)

    def rope(self, x: Tensor, positions: Tensor, heads: int) -> Tensor:
        first, second = torch.unflatten(x, -1, (heads, -1)).chunk(2, dim=-1)
        angles = positions[..., None, None] * self.constant(rotary_frequencies(first.shape[-1]))
        cos, sin = angles.cos(), angles.sin()
        return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1).flatten(-2).to(x.dtype)

    def attention(self, q: Tensor, k: Tensor, v: Tensor, heads: int, window: Window | None = None) -> Tensor:
        allowed = None if self._masks is None else self._masks[k.shape[-2]][..., None, None, :]
        if window is not None:
            distance = window.keys.position[..., None, None, :] - window.queries.position[..., None, :, None]
            words = window.keys.word[..., None, None, :] - window.queries.word[..., None, :, None]
            near = (words >= -window.words_before) & (words <= window.words_after)
            near = near if allowed is None else near & allowed
            near = near | ~near.any(-1, keepdim=True)  # a padded query may be near nothing
            allowed = torch.where(near, -window.falloff[:, None, None] * distance.square(), -math.inf).to(q.dtype)
        q, k, v = (torch.unflatten(x, -1, (heads, -1)).transpose(-2, -3) for x in (q, k, v))
        return functional.scaled_dot_product_attention(q, k, v, allowed).transpose(-2, -3).flatten(-2)

    def leaky_relu(self, x: Tensor, slope: float) -> Tensor:
        return functional.leaky_relu(x, slope)

    def silu(self, x: Tensor) -> Tensor:
        return functional.silu(x)

    def gelu(self, x: Tensor) -> Tensor:
        return functional.gelu(x)

    def tanh(self, x: Tensor) -> Tensor:
        return torch.tanh(x)

    def exp(self, x: Tensor) -> Tensor:
        return torch.exp(x)

    def clip(self, x: Tensor, low: float | None, high: float | None) -> Tensor:
        return torch.clamp(x, low, high)

    def _silenced(self, x: Tensor) -> Tensor:
        return x if self._masks is None else torch.where(self._masks[x.shape[-2]][..., None], x, 0)

    def _slide(
        self, x: Tensor, weight: Tensor, bias: Tensor, padding: int, dilation: int = 1, groups: int = 1, rate: int = 0
    ) -> Tensor:
        return self._convolve(self._silenced(x).mT, weight, bias, padding, dilation, groups, rate).mT

    def _convolve(
        self, x: Tensor, weight: Tensor, bias: Tensor, padding: int, dilation: int, groups: int, rate: int
    ) -> Tensor:
        """Channels first. With a `rate`, the convolution is transposed."""
        if rate:
            return functional.conv_transpose1d(x, weight, bias, stride=rate, padding=padding)
        return functional.conv1d(x, weight, bias, padding=padding, dilation=dilation, groups=groups)
