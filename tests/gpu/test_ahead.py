"""The released network's kernels compile for each generation of card, and fit it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SHARED_MEMORY = {80: 163 * 1024, 89: 99 * 1024, 90: 227 * 1024}  # the most that one block may have
ON_TENSOR_CORES = {"bf16x3": ["bf16"], "half": ["f16"]}


@pytest.mark.parametrize("capability", SHARED_MEMORY)
def test_kernels_compile(standin, capability):
    command = [sys.executable, "-m", "tests.gpu.ahead", str(capability), "--voice", standin]
    lines = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True).splitlines()
    kernels = {(facts["kernel"], facts["precision"]): facts for facts in map(json.loads, lines)}

    products = {(name, kind) for name in ("layer", "residual_block", "attention") for kind in ON_TENSOR_CORES}
    others = {(name, None) for name in ("channelwise", "sequence_norm", "place_letters", "place_frames", "draw_noise")}
    assert kernels.keys() == products | others | {("layer", "ieee")}
    for (name, precision), facts in kernels.items():
        assert facts["shared"] <= SHARED_MEMORY[capability] // 2, facts  # two blocks at once
        assert facts["tensor_cores"] == ON_TENSOR_CORES.get(precision, []), facts
        assert facts["stack"] <= 64, facts  # sine and cosine take a little; spilt registers would take more
        if name == "residual_block":
            assert facts["fenced"], facts
