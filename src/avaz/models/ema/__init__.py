"""The EMA Lightning family: a text encoder, an aligner, a few-step DiT and a HiFi-GAN decoder."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from avaz.models.ema.config import AcousticConfig, DecoderConfig


@dataclass(frozen=True, eq=False)
class EmaModel:
    """A whole network. The tensors have the names and shapes that each config's `shapes()` lists."""

    acoustic: AcousticConfig
    decoder: DecoderConfig
    acoustic_weights: Mapping[str, NDArray[np.float32]] = field(repr=False)
    decoder_weights: Mapping[str, NDArray[np.float32]] = field(repr=False)
