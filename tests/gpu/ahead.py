"""Compiles, without a card, the very kernels that a voice would launch on one.

    python -m tests.gpu.ahead 89 [--voice FOLDER] [--all]

prints a line of JSON for each. Without `--all` it takes, for each kernel and precision, the launch with the most in it.
"""

import argparse
import json
import re
import subprocess
from itertools import pairwise
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

from avaz.backends.torch.device import Device
from avaz.backends.torch.fused.launch import Precision
from avaz.backends.torch.fused.runner import FusedRunner
from avaz.backends.torch.fused.trace import Traced
from avaz.voices import load_voice


class AbsentCard:
    """As much of Triton's driver as compiling needs."""

    def __init__(self, capability):
        self._target = GPUTarget("cuda", capability, 32)

    def get_current_target(self):
        return self._target

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def launches(model, precisions):
    """Each launch of the three graphs, as (kernel, arguments, keywords)."""
    seen, device, traced = [], Device(), Traced(model)
    with device.using(), patch.object(JITFunction, "run", lambda kernel, *a, **k: seen.append((kernel, a, k))):
        for precision in precisions(traced):
            FusedRunner(model, traced, device, precision).warm_up(letters=1, frames=1)
    return seen


def heaviest(seen):
    def weight(launch):
        _, arguments, keywords = launch
        tile = keywords.get("WIDTH", 0) + keywords.get("COLUMNS", 0) + keywords.get("SPAN", 0)
        return tile, keywords.get("NORM_SPAN", 0), sum(map(torch.is_tensor, arguments))

    return {(launch[0], launch[2].get("PRECISION")): launch for launch in sorted(seen, key=weight)}.values()


def is_fenced(compiled):
    """Whether, after all reordering, a barrier lies between each store and the next load, and no load is read-only."""
    order = re.findall(r"tt\.store|ttg\.barrier|tt\.load|async_copy_global", compiled.asm["ttgir"])
    after_stores = {second for first, second in pairwise(order) if first == "tt.store"}
    return after_stores <= {"tt.store", "ttg.barrier"} and "ld.global.nc" not in compiled.asm["ptx"]


def facts(compiled, keywords):
    cubin = next(path for name, path in compiled.metadata_group.items() if name.endswith(".cubin"))
    command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", cubin]
    usage, ptx = subprocess.run(command, capture_output=True, text=True, check=True).stdout, compiled.asm["ptx"]
    return {
        "kernel": compiled.name,
        "precision": keywords.get("PRECISION"),
        "shared": compiled.metadata.shared,
        "registers": int(re.search(r"REG:(\d+)", usage)[1]),
        "stack": int(re.search(r"STACK:(\d+)", usage)[1]),
        "tensor_cores": sorted(set(re.findall(r"mma[._]\S*?\.f32\.(b?f16|tf32)", ptx))),
        "fenced": is_fenced(compiled),
        "shape": {name: value for name, value in keywords.items() if name.isupper() and name != "PRECISION"},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capability", type=int)
    parser.add_argument("--voice", default="mini")
    parser.add_argument("--all", action="store_true")
    options = parser.parse_args()

    def precisions(traced):
        return [Precision(), Precision(half=frozenset(traced.multiplications()))] + [Precision("ieee")] * options.all

    seen, done = launches(load_voice(options.voice).model, precisions), set()
    triton.runtime.driver.set_active(AbsentCard(options.capability))
    for kernel, arguments, keywords in seen if options.all else heaviest(seen):
        compiled = kernel.run(*arguments, **keywords | {"warmup": True})
        if compiled.hash not in done:
            done.add(compiled.hash)
            print(json.dumps(facts(compiled, keywords)), flush=True)


if __name__ == "__main__":
    main()
