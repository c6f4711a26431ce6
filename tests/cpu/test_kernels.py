"""The kernels give one result however their work is cut, and on every vector width."""

import dataclasses
import os
import random
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest

from avaz.backends import store
from avaz.backends.agreement import agreement_db
from avaz.backends.base import Alone, Take, run_alone
from avaz.backends.cpu import backend as cpu
from avaz.backends.cpu import memory, network
from avaz.backends.cpu.target import TARGET, find_target, usable_cores
from avaz.backends.plain import PlainBackend
from avaz.errors import InputError
from avaz.voices import load_voice

TEXT = "yağmur dinince çocuklar bahçeye koştu, biz de çay demledik."


class Threads:
    """A crew of any size, of which some members never come."""

    def __init__(self, size, chance):
        self.size, self.chance = size, chance

    def available(self):
        return self.size

    def run(self, work, members):
        for member in range(1, members):
            if self.chance.random() < 0.7:
                threading.Thread(target=work, args=(member,)).start()
        work(0)


def say(backend, text=TEXT, seed=0):
    return np.concatenate(list(run_alone(backend, Take(text, 1.0, seed, 0))))


def python(code, *arguments, **env):
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def model(standin):
    return load_voice(standin).model


def test_chunks_tiles_threads_and_stale_memory_change_no_bit(model, monkeypatch):
    expected, chance = say(cpu.CpuBackend(model)), random.Random(0)
    buffer = memory.Workspace.buffer

    def poisoned(workspace, name, floats):
        new = name not in workspace._buffers
        found = buffer(workspace, name, floats)
        if new:
            found[:] = np.nan
        return found

    def random_chunks(frames, urgent):
        cuts = sorted(chance.sample(range(1, frames), chance.choice([1, 5, 40])))
        return zip([0, *cuts], [*cuts, frames], strict=True)

    monkeypatch.setattr(memory.Workspace, "buffer", poisoned)
    monkeypatch.setattr(network, "_chunks", random_chunks)
    monkeypatch.setattr(cpu, "usable_cores", lambda: 8)
    for members in (1, 2, 3, 5):
        monkeypatch.setattr(network, "TILE_FLOATS", chance.randrange(500, 50_000))
        monkeypatch.setattr(network, "LEAST_TILE_ROWS", chance.randrange(20, 500))
        backend, take = cpu.CpuBackend(model), Take(TEXT, 1.0, 0, 0)
        while not take.finished:
            backend.advance([take], Threads(members, chance))
        assert np.array_equal(np.concatenate(take.audio), expected)


def test_an_urgent_takes_first_chunk_is_short_but_lasts_200_ms(model):
    for voice in (model, load_voice("mini").model):
        first = next(run_alone(cpu.CpuBackend(voice), Take(TEXT, 1.0, 0, 0, urgent=True)))
        assert 0.21 <= len(first) / 48000 <= 1


def test_layers_that_magnify_rounding_stay_in_float32(model):
    """A huge input channel that a layer ignores leaves few of the 16 bits for the channels that it uses."""
    weights = dict(model.acoustic_weights)
    weights["blocks.2.ada_offset"] = weights["blocks.2.ada_offset"].copy()
    weights["blocks.2.ada_offset"][3, 0] = 3000
    for name in ("blocks.2.ff.w1.weight", "blocks.2.ff.w3.weight"):
        weights[name] = weights[name] * (np.arange(model.acoustic.d) > 0)
    touchy = dataclasses.replace(model, acoustic_weights=weights)
    backend, exact = cpu.CpuBackend(touchy), say(PlainBackend(touchy), seed=5)
    assert agreement_db(exact, say(backend, seed=5)) >= 60
    if TARGET.has_pair_products:
        everything = cpu.CpuBackend(model).integer_layers
        assert len(everything) - len(backend.integer_layers) == 2
        backend._generator = network.make_generator(touchy, network.Lowering(), everything)
        assert agreement_db(exact, say(backend, seed=5)) < 60


def narrower_targets():
    names = []
    for name in ("avx2", "sse", "neon"):
        try:
            names += [find_target(name).name]
        except InputError:
            continue
    return [name for name in names if name != TARGET.name]


@pytest.mark.parametrize("name", narrower_targets())
def test_narrower_vectors_agree_with_the_plain_path(name, standin):
    done = python("from avaz.cli.main import main; main()", "voices", "check", str(standin), AVAZ_SIMD=name)
    assert done.stdout.count("ok ") == 4


def test_every_kernel_compiles_for_arm(standin):
    code = """
import dataclasses, subprocess, sys
import llvmlite.binding as llvm
from avaz.backends.cpu import target
target.TARGET = dataclasses.replace(target.TARGET, x86=False)
from avaz.backends.cpu import backend, calls, compiler, native, simd
from avaz.voices import load_voice
llvm.initialize_all_targets(), llvm.initialize_all_asmprinters()
machine = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine("cortex-a72")
kernels = {}
native.address_of = lambda factory, *constants: kernels.setdefault((factory, constants), 1)
backend.CpuBackend(load_voice(sys.argv[1]).model)
for factory, constants in [*kernels, (calls.run_calls, ())]:
    code = compiler.compile_kernel(factory(*constants), "kernel", machine)
    print(factory.__name__, int.from_bytes(code[18:20], "little"))
"""
    machines = dict(line.split() for line in python(code, str(standin), AVAZ_SIMD="neon").stdout.splitlines())
    assert {"toom_cook_conv", "attention", "run_calls", "plan_calls"} <= machines.keys()
    assert set(machines.values()) == {"183"}  # ELF's number for AArch64


def test_compiled_code_is_cached_outside_the_install_and_repaired(tmp_path):
    code = """
import logging, sys, avaz
logging.basicConfig(level="INFO")
print(avaz.TTS("mini").say("Evet.", seed=0).audio.sum(), sorted({"numba", "torch"} & sys.modules.keys()))
"""
    cold, warm = (
        python(code, AVAZ_CACHE=str(tmp_path), TMPDIR=str(tmp_path), CUDA_VISIBLE_DEVICES="") for _ in range(2)
    )
    assert "Compiling" in cold.stderr and not warm.stderr
    assert warm.stdout == cold.stdout.replace("'numba'", "")
    damaged = next(tmp_path.glob("*/avaz_norm"))
    damaged.write_bytes(damaged.read_bytes()[:-100])
    assert python(code, AVAZ_CACHE=str(tmp_path), TMPDIR=str(tmp_path), CUDA_VISIBLE_DEVICES="").stdout == cold.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="Windows users always have a home")
def test_without_a_home_the_cache_is_a_private_temporary_folder(tmp_path, monkeypatch, caplog):
    def homeless(*arguments, **options):
        raise RuntimeError("could not determine the home directory")

    monkeypatch.delenv("AVAZ_CACHE", raising=False)
    monkeypatch.setattr(store, "user_cache_path", homeless)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    store.keep("kernels/one", b"code")
    assert store.fetch("kernels/one") == b"code"

    monkeypatch.setenv("AVAZ_CACHE", os.devnull)
    assert store.fetch("kernels/one") == b"code"
    next(tmp_path.iterdir()).chmod(0o777)
    assert store.fetch("kernels/one") is None
    store.keep("kernels/two", b"code")
    assert "AVAZ_CACHE" in caplog.text


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
    ],
)
def test_a_containers_quota_limits_the_threads(files, cores, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(16), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content + "\n")
    assert usable_cores(tmp_path) == cores


def test_takes_that_wait_between_chunks_hold_no_workspace(model, monkeypatch):
    alive, prepare = weakref.WeakSet(), memory.Workspace.__init__
    monkeypatch.setattr(memory.Workspace, "__init__", lambda workspace: alive.add(workspace) or prepare(workspace))
    backend = cpu.CpuBackend(model, threads=1, precision="float32")
    takes = [Take(TEXT, 1.0, seed, 0, urgent=True) for seed in range(5)]
    while waiting := [take for take in takes if not take.audio]:
        backend.advance(waiting, Alone())
    assert len(alive) == 1
