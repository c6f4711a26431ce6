"""How closely two ways of running a network agree."""

import math

import numpy as np

from avaz.speech import Samples

REQUIRED_DB = 60.0


def agreement_db(reference: Samples, other: Samples) -> float:
    """The reference's power over that of the difference. Another length, or a NaN, is no agreement at all."""
    if reference.shape != other.shape:
        return -math.inf
    signal, error = (float(np.square(x, dtype=np.float64).sum()) for x in (reference, other - reference))
    if error == 0:
        return math.inf
    return 10 * math.log10(signal / error) if 0 < signal / error < math.inf else -math.inf
