"""Picks the back end for a device."""

from avaz.backends.base import Backend
from avaz.backends.cpu.backend import CpuBackend
from avaz.errors import InputError
from avaz.models.ema import EmaModel


def open_backend(model: EmaModel, device: str, threads: int | None, precision: str = "auto") -> Backend:
    if device.startswith("cuda"):
        raise InputError('This release runs on the CPU only. Use device="cpu".')
    return CpuBackend(model, threads, precision)
