"""The processor that kernels are compiled for, and how many of its cores are ours."""

import math
import os
import platform
from dataclasses import dataclass
from pathlib import Path

import llvmlite.binding as llvm

from avaz.errors import InputError


@dataclass(frozen=True)
class Target:
    name: str
    cpu: str
    features: str
    lanes: int
    """Floats in a vector."""
    registers: int
    block_rows: int
    block_vectors: int
    """A matrix product keeps this many rows by this many vectors of sums in registers."""
    x86: bool = True

    @property
    def has_pair_products(self) -> bool:
        """Whether one instruction multiplies and adds pairs of 16-bit integers, at twice the rate of floats."""
        return self.name in ("avx512", "avx2")


def find_target(wanted: str | None) -> Target:
    """The best that this processor has, or a narrower one by name."""
    cpu, flags = llvm.get_host_cpu_name(), llvm.get_host_cpu_features()
    x86, features = platform.machine().lower() in ("x86_64", "amd64"), flags.flatten()
    targets = []
    if flags.get("avx512bw") and flags.get("avx512dq"):
        targets.append(Target("avx512", cpu, features, 16, 32, 8, 2))
    if flags.get("avx2") and flags.get("fma"):
        cpu, features = ("haswell", "") if targets else (cpu, features)
        targets.append(Target("avx2", cpu, features, 8, 16, 6, 2))
    if x86:
        cpu, features = ("x86-64-v2", "") if targets else (cpu, features)
        targets.append(Target("sse", cpu, features, 4, 16, 6, 2))
    # NEON's shapes also compile for x86, which is how they are tested there.
    targets.append(Target("neon", cpu, features, 4, 32, 4, 4, x86))
    for target in targets:
        if not wanted or target.name == wanted.lower():
            return target
    raise InputError(f"AVAZ_SIMD is {wanted!r}, but this processor has: {', '.join(t.name for t in targets)}.")


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores in our affinity mask, or the container's quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = (int(word) for name in files for word in (cgroup / name).read_text().split())
        except (OSError, ValueError):  # no such controller, or its quota is "max"
            continue
        if quota > 0:
            return min(cores, math.ceil(quota / period))
    return cores


TARGET = find_target(os.environ.get("AVAZ_SIMD"))
LANES = TARGET.lanes
