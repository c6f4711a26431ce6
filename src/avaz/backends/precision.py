"""Finds the layers that can use a narrower number format, by trying them on the loaded weights."""

import json
import zlib
from collections.abc import Callable, Collection, Sequence

import numpy as np

from avaz.backends import store
from avaz.backends.agreement import REQUIRED_DB, agreement_db
from avaz.models.ema import EmaModel
from avaz.speech import Samples

MARGIN_DB = 10.0  # for texts and seeds that are more sensitive than these
PROBES = (
    "evet.",
    "şifrenizi kimseyle paylaşmayın, olur mu?",
    "öğleden sonra yağmur dinince çocuklar bahçeye koştu; biz de çay demleyip iki yüz on dört numaralı odada bekledik!",
)
QUICK_PROBE = 1

Say = Callable[[Collection[int], Sequence[str]], list[Samples]]
"""The audio of these texts, with the layers of these numbers in the narrow format."""


def remembered_layers(model: EmaModel, folder: str, choose: Callable[[], list[int]]) -> list[int]:
    """What `choose` gave for these weights. `folder` changes with the kernels."""
    checksums = [
        zlib.crc32(np.ascontiguousarray(tensor).data)
        for weights in (model.acoustic_weights, model.decoder_weights)
        for _, tensor in sorted(weights.items())
    ]
    name = f"{folder}/layers-{store.digest(repr((model, checksums, MARGIN_DB, PROBES)))}"
    if (kept := store.fetch(name)) is not None:
        return list(json.loads(kept))
    layers = choose()
    store.keep(name, json.dumps(layers).encode())
    return layers


def choose_layers(sizes: Sequence[int], say: Say) -> list[int]:
    """As much of the arithmetic as keeps the audio within the margin. `sizes` has each layer's multiplications."""
    exact = say((), PROBES)

    def passes(layers: Collection[int]) -> bool:
        return min(map(agreement_db, exact, say(layers, PROBES))) >= REQUIRED_DB + MARGIN_DB

    layers = list(range(len(sizes)))
    if passes(layers):
        return layers

    def harm_for_gain(layer: int) -> float:
        (audio,) = say([layer], [PROBES[QUICK_PROBE]])
        return float(-agreement_db(exact[QUICK_PROBE], audio) - 10 * np.log10(sizes[layer]))

    layers.sort(key=harm_for_gain)
    good, bad = 0, len(layers)
    while bad - good > 1:
        count = (good + bad) // 2
        good, bad = (count, bad) if passes(layers[:count]) else (good, count)
    return sorted(layers[:good])
