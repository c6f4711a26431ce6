"""ema-lightning on local weights: the rival in benchmarks, and the oracle in tests."""

from pathlib import Path

from ema_lightning import EMA
from ema_lightning.decoder import load_decoder
from ema_lightning.frontend import Frontend
from ema_lightning.model import load_acoustic


def load_rival(folder: Path, device: str = "cpu", batch_size: int | None = None) -> EMA:
    """Without a batch size it measures its own, as it does for its users."""
    model = load_acoustic(Path(folder) / "ema.pt", device)
    decoder = load_decoder(Path(folder) / "decoder.pt", device)
    rival = EMA._from_parts(model, decoder, Frontend(model.vocab), device)
    rival._batch_size = batch_size
    return rival
