"""Checks that a voice plays as it should on this machine."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from avaz.backends.agreement import REQUIRED_DB, agreement_db
from avaz.backends.base import Backend, Take, run_alone
from avaz.backends.choose import open_backend
from avaz.backends.plain import PlainBackend
from avaz.models.ema import EmaModel
from avaz.models.ema.config import FRAME_RATE
from avaz.speech import Samples

GREETING = "merhaba, size nasıl yardımcı olabilirim?"
RELEASED_WORD_ENDS = (0.60, 0.84, 1.12, 1.56, 2.12)  # of the greeting, in EMA Lightning's own package
TRIALS = (
    ("a.", 1.0),
    (GREETING, 1.0),
    ("lütfen hatta kalın.", 0.5),
    ("tren istasyona yaklaşırken yolcular ayağa kalktı, bavullarını indirdi ve kapıların önünde bekledi.", 1.5),
)


@dataclass(frozen=True)
class Finding:
    passed: bool
    description: str


def check_voice(model: EmaModel, device: str = "auto", *, released: bool = False) -> Iterator[Finding]:
    """Compare the tuned path with the plain one and, for the `released` weights, with the published word times."""
    tuned, plain = open_backend(model, device, threads=None), PlainBackend(model)
    for seed, (text, speed) in enumerate(TRIALS):
        (expected, exact), (take, audio) = (_say(backend, Take(text, speed, seed, 0)) for backend in (plain, tuned))
        same_times, decibels = list(take.word_frames) == list(expected.word_frames), agreement_db(exact, audio)
        outcome = f"{decibels:.0f} dB, the same word times" if same_times else "other word times"
        yield Finding(same_times and decibels >= REQUIRED_DB, f"{len(text)} letters at speed {speed:g}: {outcome}")
    if released:
        ends = np.cumsum(_say(tuned, Take(GREETING, 1.0, 0, 0))[0].word_frames) / FRAME_RATE
        found, wanted = (", ".join(f"{end:.2f}" for end in each) for each in (ends, RELEASED_WORD_ENDS))
        yield Finding(found == wanted, f"The greeting's words end at {found} s; published: {wanted} s")


def _say(backend: Backend, take: Take) -> tuple[Take, Samples]:
    return take, np.concatenate(list(run_alone(backend, take)))
