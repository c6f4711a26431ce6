"""The ways to run on a card, fastest first. None is used until it agrees with the plain back end on these weights."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial

import numpy as np

from avaz.backends.agreement import REQUIRED_DB, agreement_db
from avaz.backends.base import Take, run_alone
from avaz.backends.plain import PlainBackend
from avaz.backends.precision import choose_layers
from avaz.backends.torch.device import Device
from avaz.backends.torch.fused.trace import Traced
from avaz.backends.torch.padded import PaddedRunner
from avaz.backends.torch.runner import Runner
from avaz.models.ema import EmaModel
from avaz.speech import Samples

# Short, because the plain back end is slow. The second batch plays the first one's graphs, on other inputs.
PROBES = (("peki.",), ("bir çay, lütfen!", "ışığı aç."))

log = logging.getLogger(__name__)


def proven_runners(model: EmaModel, traced: Traced, device: Device, precision: str) -> Iterator[Runner]:
    """Each is made and checked only when the one before is given up."""

    @cache
    def reference(text: str) -> Samples:
        return np.concatenate(list(run_alone(PlainBackend(model), _take(text))))

    def check(runner: Runner) -> Runner:
        for texts in PROBES:
            worst = min(map(agreement_db, map(reference, texts), speak(runner, texts)))
            if worst < REQUIRED_DB:
                raise ArithmeticError(f"they agree with the plain back end to {worst:.0f} dB, not {REQUIRED_DB:.0f}")
        return runner

    try:
        yield from _fused(model, traced, device, precision, check)
    except Exception as error:
        log.warning("The fused kernels can't be used on %s (%s). Trying PyTorch's.", device.place, describe(error))
    try:
        device.release()
        yield check(PaddedRunner(model, device))
    except Exception as error:
        log.warning("PyTorch's kernels can't be used on %s (%s).", device.place, describe(error))


def _fused(
    model: EmaModel, traced: Traced, device: Device, precision: str, check: Callable[[Runner], Runner]
) -> Iterator[Runner]:
    # Imported here, because Triton may be missing.
    from avaz.backends.torch.fused.launch import Precision
    from avaz.backends.torch.fused.runner import FusedRunner

    careful = Precision() if precision == "auto" else Precision("ieee")
    runner = FusedRunner(model, traced, device, careful)
    check(runner)

    def in_half(numbers: Collection[int]) -> Runner:
        runner.set_precision(Precision(half=frozenset(list(sizes)[i] for i in numbers)))
        return runner

    if precision == "auto":
        sizes = traced.multiplications()
        try:
            if chosen := choose_layers(list(sizes.values()), lambda numbers, texts: speak(in_half(numbers), texts)):
                yield check(in_half(chosen))
        except Exception as error:
            log.warning("float16 can't be used on %s (%s).", device.place, describe(error))
        runner.set_precision(careful)  # also for when some text overflows float16
    yield runner


def speak(runner: Runner, texts: Sequence[str]) -> list[Samples]:
    """These texts as one batch, each decoded whole."""
    thoughts = runner.think([_take(text) for text in texts])
    return runner.decode([thought.latents for thought in thoughts])()


def describe(error: Exception) -> str:
    """One line. CUDA's messages go on for several, and Triton's begin with the kernel's source."""
    while isinstance(error.__cause__, Exception):
        error = error.__cause__
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:200]


_take = partial(Take, speed=1.0, seed=0, index=0)
