"""Where one core's time goes, against its measured peak: `python -m bench.kernels VOICE`."""

import sys
import time
from collections import Counter

from avaz import normalize
from avaz.backends.base import Alone, Take, run_alone
from avaz.backends.cpu import calls, native, simd
from avaz.backends.cpu.backend import CpuBackend
from avaz.backends.cpu.memory import address, aligned
from avaz.backends.cpu.target import LANES, TARGET
from avaz.voices import load_voice
from bench import texts

CHAINS = 12
KINDS = {
    "toom_cook": "Decoder, Toom-Cook convolutions",
    "narrow_conv": "Decoder, stages narrower than a vector",
    f"wide_conv_{TARGET.block_vectors}_1": "Generator's linear layers (16-bit)",
    "wide_conv": "Upsampling, text stage and other float products",
    "attention": "Attention",
    "": "Norms, activations, sums and copies",
}


def multiply_adds():
    @simd.emitted()
    def spin(memory, count):
        factor = simd.load(memory)
        sums = [simd.Variable(simd.load(memory + i)) for i in range(CHAINS)]
        for _ in simd.loop(count):
            for total in sums:
                total.value = simd.fma(factor, factor, total.value)
        for i, total in enumerate(sums):
            simd.store(memory + i, total.value)

    def kernel(memory, count):
        spin(memory, count)
        return 0

    return kernel


def best_of(runs, function):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def main(voice):
    memory, count, spin = aligned(4 * LANES), 10_000_000, calls.callable_kernel(multiply_adds, 2)
    peak = count * CHAINS * LANES / best_of(5, lambda: spin(address(memory), count))
    backend, text = CpuBackend(load_voice(voice).model, threads=1), normalize(texts.SENTENCE)
    names = {code: name.removeprefix("avaz_") for name, code in native._addresses.items()}
    kind_of = {code: next(KINDS[key] for key in KINDS if name.startswith(key)) for code, name in names.items()}

    def say():
        return sum(map(len, run_alone(backend, Take(text, 1.0, 0, 0)))) / 48000

    seconds, whole = say(), best_of(10, say)
    run, spent, products = calls.run, [], Counter()

    def run_one_by_one(planned, workspace, crew, members):
        for i in range(len(planned)):
            kind = kind_of.get(planned[i, calls.KERNEL], KINDS[""])
            overhead = best_of(1, lambda: run(planned[:0], workspace, Alone(), 1))
            spent[-1][kind] += best_of(1, lambda i=i: run(planned[i : i + 1], workspace, Alone(), 1)) - overhead
            products[kind] += planned[i, calls.COST] * (len(spent) == 1)

    calls.run = run_one_by_one
    for _ in range(10):
        spent.append(Counter())
        say()
    print(f"{TARGET.name}: peak {2 * peak / 1e9:.0f} GFLOP/s; {1000 * whole / seconds:.1f} ms for a second of audio\n")
    print("| | ms for a second of audio | Of the peak |\n|---|---|---|")
    for kind in filter(products.get, KINDS.values()):
        least = min(times[kind] for times in spent)
        share = "" if kind in (KINDS[""], KINDS["attention"]) else f"{products[kind] / least / peak:.0%}"
        print(f"| {kind} | {1000 * least / seconds:.2f} | {share} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
