"""ema-lightning's audio for a piece, given our noise and decoded whole."""

import torch

from avaz import noise
from bench.rival import load_rival

# Small enough to be quick, and odd enough to leave every vector and block partly filled.
SMALL_ACOUSTIC = {"d": 72, "n_layers": 2, "n_heads": 6, "align_heads": 2, "dur_hidden": 40, "text_conv": 2}
SMALL_DECODER = {"ch": 64, "rates": (8, 6, 10, 4), "kernels": (16, 12, 20, 8)}


class Oracle:
    def __init__(self, folder):
        self._engine = load_rival(folder)._engine

    def say(self, text, speed=1.0, seed=0, index=0):
        """The audio, and the frames of each word."""
        engine = self._engine
        shape = len(engine.model.times), engine.model.latent_dim
        engine.noise = lambda piece: torch.from_numpy(noise(seed, index, (shape[0], piece.frames, shape[1])).copy())
        piece = engine.piece(text, 0.0, seed)
        engine.plan([piece], speed)
        engine.think([piece])
        return engine.decoder(piece.latents.T[None])[0].numpy(), torch.bincount(piece.fw).tolist()
