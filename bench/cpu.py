"""avaz beside ema-lightning on a CPU (Linux): the same weights, texts and cores, in alternate turns.

python -m bench.cpu [--voice FOLDER] [--avx2] [--precision float32] [--only speed,one-core,process,memory,wait]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from bench import texts
from bench.side import Side

HELD_TO_AVX2 = {
    "AVAZ_SIMD": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
# With AVX-512, and without.
TARGETS = {"speed": (8, 6), "one core": (6, 5), "first audio": (8, 6), "process": (2, 2)}
MAX_FIRST_RUN_SECONDS = 20
MAX_MEMORY_MB = 350
MAX_WAIT_RATIO = 5
RIVAL_PROCESS = "import sys; from bench.rival import load_rival; load_rival(sys.argv[1], batch_size=1).say(sys.argv[2], path=sys.argv[3])"  # noqa: E501


class Comparison:
    def __init__(self, options, voice, scratch):
        self.options, self.voice, self.scratch = options, voice, scratch
        self.env = HELD_TO_AVX2 if options.avx2 else {}
        self.wide = not options.avx2 and "avx512bw" in Path("/proc/cpuinfo").read_text()
        self.cores = sorted(os.sched_getaffinity(0))
        self.missed = 0

    def ours(self, cores=None):
        return Side("avaz", self.voice, cores or self.cores, self.env, precision=self.options.precision)

    def theirs(self, cores=None):
        return Side("rival", self.voice, cores or self.cores, self.env)

    def row(self, label, theirs, ours, outcome, met):
        self.missed += not met
        print(f"| {label} | {theirs} | {ours} | {outcome}{'' if met else ' (missed)'} |", flush=True)

    def ratio(self, label, theirs, ours, ratio, target):
        wanted = TARGETS[target][not self.wide]
        self.row(label, theirs, ours, f"{ratio:.1f}×, target {wanted}×", ratio >= wanted)

    def alternate(self, sides, *question, rounds=None):
        """Each side's median, after one turn each to warm up."""
        turns = [[side.ask(*question) for side in sides] for _ in range(1 + (rounds or self.options.rounds))]
        return [median(answers) for answers in zip(*turns[1:], strict=True)]

    def speed(self, cores=None):
        where, target = (", one core", "one core") if cores else ("", "speed")
        workloads = {
            "One sentence": texts.SENTENCE,
            "A long text": texts.prose(60),
            "A list of 64": texts.sentences(64),
        }
        with self.theirs(cores) as theirs, self.ours(cores) as ours:
            for label, text in workloads.items():
                self.pick_batch_size(theirs, text[:8] if isinstance(text, list) else text[:700])
                rounds = self.options.rounds * (3 if text is texts.SENTENCE else 1)
                slow, fast = self.alternate((theirs, ours), "speed", text, rounds=rounds)
                self.ratio(label + where, f"{slow:.1f}× real time", f"{fast:.0f}× real time", fast / slow, target)
            if cores:
                return
            theirs.ask("set_batch_size", 1)
            for label, text in (("long", texts.SENTENCE), ("short", texts.SHORT)):
                slow, fast = self.alternate((theirs, ours), "first_audio", text, rounds=3 * self.options.rounds)
                shown = (f"{1000 * seconds:.1f} ms" for seconds in (slow, fast))
                self.ratio(f"First audio, a {label} sentence", *shown, slow / fast, "first audio")

    def one_core(self):
        self.speed(self.cores[:1])

    @staticmethod
    def pick_batch_size(theirs, text):
        def speed_at(size):
            theirs.ask("set_batch_size", size)
            return theirs.ask("speed", text)

        theirs.ask("speed", texts.SENTENCE)
        theirs.ask("set_batch_size", max((1, 2, 4, 8), key=speed_at))

    def process(self):
        output = str(self.scratch / "sentence.wav")
        ours = [sys.executable, "-m", "avaz", "say", texts.SENTENCE, "--voice", str(self.voice), "-o", output]
        theirs = [sys.executable, "-c", RIVAL_PROCESS, str(self.voice), texts.SENTENCE, output]

        def seconds(command):
            start = time.perf_counter()
            env = os.environ | self.env | {"AVAZ_CACHE": str(self.scratch / "cache")}
            subprocess.run(command, env=env, check=True, capture_output=True)
            return time.perf_counter() - start

        first = seconds(ours)
        self.row(
            "First run ever", "", f"{first:.1f} s", f"target {MAX_FIRST_RUN_SECONDS} s", first <= MAX_FIRST_RUN_SECONDS
        )
        slow, fast = map(median, zip(*[(seconds(theirs), seconds(ours)) for _ in range(5)], strict=True))
        self.ratio("Whole process, one sentence", f"{slow:.2f} s", f"{fast:.2f} s", slow / fast, "process")

    def memory(self):
        with self.theirs() as theirs, self.ours() as ours:
            for side in (theirs, ours):
                side.ask("speed", texts.prose(60))
            readings = ours.ask("memory_while_streaming", 3600)
            slow, fast = (side.ask("peak_memory") for side in (theirs, ours))
        self.row("Peak memory", f"{slow:.0f} MB", f"{fast:.0f} MB", f"target {MAX_MEMORY_MB} MB", fast <= MAX_MEMORY_MB)
        course = f"{readings[0]:.0f} MB at 6 minutes, {readings[-1]:.0f} MB at 60"
        self.row("Memory while streaming an hour", "", course, "target flat", readings[-1] <= 1.05 * readings[0])

    def wait(self):
        with self.theirs() as theirs, self.ours() as ours:
            _, alone = self.alternate((theirs, ours), "time_alone", rounds=9)
            slow, fast = theirs.ask("wait_behind", 300), max(ours.ask("wait_behind", 300) for _ in range(5))
        outcome = f"{fast / alone:.1f}× its time alone, target {MAX_WAIT_RATIO}×"
        shown = f"{slow:.1f} s", f"{1000 * fast:.0f} ms (worst of 5)"
        self.row("A short request behind five minutes of text", *shown, outcome, fast <= MAX_WAIT_RATIO * alone)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voice", type=Path, help="a folder with ema.pt and decoder.pt; by default a new stand-in")
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="speed,one-core,process,memory,wait")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        voice = options.voice or Path(scratch) / "standin"
        if options.voice is None:
            subprocess.run([sys.executable, "-m", "tests.standin", voice], check=True)
        comparison = Comparison(options, voice, Path(scratch))
        print("| | ema-lightning | avaz | |\n|---|---|---|---|")
        for part in options.only.split(","):
            getattr(comparison, part.replace("-", "_"))()
    sys.exit(f"{comparison.missed} targets missed" if comparison.missed else 0)


if __name__ == "__main__":
    main()
