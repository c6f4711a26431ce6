"""Books and batches beside the engine alone (Linux): throughput with encoding included, and peak memory.

python -m bench.jobs [--voice FOLDER] [--quick] [--only book,batch,formats,memory]

A command is timed as a whole process, from start-up to its last file. The engine is timed warm, on the same text,
with its audio thrown away. `formats` and `memory` take several minutes, so they run only when named.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tests.books.novel import as_markdown, novel, sentences

LEAST_SHARE = 0.75
MAX_MEMORY_MB = 500
MAX_GROWTH = 1.15  # at ten times the length
ROWS = 2000
PARAGRAPHS_PER_CHAPTER = 24  # about six minutes

# In a process of its own, because a child's peak memory starts from its parent's.
ENGINE = """
import os, sys, time
os.environ["OPENBLAS_NUM_THREADS"] = "1"
from avaz import TTS
voice, kind, path = sys.argv[1:]
text = open(path, encoding="utf-8").read()
with TTS(voice).lightning() as tts:
    started = time.perf_counter()
    if kind == "book":
        seconds = sum(map(len, tts.stream(text, seed=0, live=False))) / 48000
    else:
        seconds = sum(speech.duration for speech in tts.say_each(text.splitlines(), seed=0))
    print(time.perf_counter() - started, seconds)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float


class Bench:
    def __init__(self, voice, scratch, quick):
        self.voice, self.scratch = voice, scratch
        self.chapters, self.rows = (1, 100) if quick else (12, ROWS)
        self.runs = self.missed = 0

    def command(self, *arguments, suffix=""):
        self.runs += 1
        output = self.scratch / f"output-{self.runs}{suffix}"
        started = time.perf_counter()
        line = [sys.executable, "-m", "avaz", *map(str, arguments), "-o", output, "--voice", self.voice]
        process = subprocess.Popen(line, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"This failed: {' '.join(map(str, line))}")
        return Run(time.perf_counter() - started, usage.ru_maxrss / 1024)

    def engine(self, kind, text):
        """Seconds of work, and of audio."""
        (path := self.scratch / "engine.txt").write_text(text, encoding="utf-8")
        answer = subprocess.check_output([sys.executable, "-c", ENGINE, self.voice, kind, path])
        return tuple(map(float, answer.split()))

    def book_file(self, chapters):
        path = self.scratch / f"book-{chapters}.md"
        titles = [f"Bölüm {number + 1}" for number in range(chapters)]
        path.write_text(as_markdown(novel(PARAGRAPHS_PER_CHAPTER, titles)), encoding="utf-8")
        return path

    def table_file(self, rows):
        path = self.scratch / f"table-{rows}.csv"
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "text"), *enumerate(short_rows(rows))])
        return path

    def compare(self, label, engine, run):
        work, audio = engine
        share = work / run.seconds
        met = share >= LEAST_SHARE and run.megabytes < MAX_MEMORY_MB
        speeds = f"{audio / 60:.0f} min | {audio / work:.0f}× | {audio / run.seconds:.0f}×"
        self.report(f"| {label} | {speeds} | {share:.0%} | {run.megabytes:.0f} MB |", met)

    def report(self, line, met):
        self.missed += not met
        print(line if met else f"{line} (missed)", flush=True)

    def book(self, formats=("m4b",)):
        path = self.book_file(self.chapters)
        engine = self.engine("book", path.read_text(encoding="utf-8").rpartition("---")[2])
        for name in formats:
            run = self.command("book", path, "--format", name, suffix=".m4b" if name == "m4b" else "")
            self.compare(f"Book, {name}", engine, run)

    def batch(self, formats=("wav",)):
        engine = self.engine("batch", "\n".join(short_rows(self.rows)))
        for name in formats:
            run = self.command("batch", self.table_file(self.rows), "--format", name)
            self.compare(f"{self.rows:,} rows, {name}", engine, run)

    def formats(self):
        self.book(("mp3", "opus"))
        self.batch(("wav-ulaw", "flac", "mp3", "opus"))

    def memory(self):
        for label, run in (
            ("Book", lambda times: self.command("book", self.book_file(times * self.chapters), suffix=".m4b")),
            ("Batch", lambda times: self.command("batch", self.table_file(times * self.rows), "--format", "ulaw")),
        ):
            once, tenfold = run(1), run(10)
            self.report(
                f"{label} at ten times the length: {tenfold.seconds / once.seconds:.1f}× the time, "
                f"{tenfold.megabytes:.0f} MB against {once.megabytes:.0f} MB",
                tenfold.megabytes < min(MAX_MEMORY_MB, MAX_GROWTH * once.megabytes),
            )


def short_rows(count):
    """About two seconds each."""
    return [" ".join([*words[:2], *words[-2:]]) for words in map(str.split, sentences(count))]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--voice", help="default: a full-size stand-in with random weights")
    parser.add_argument("--quick", action="store_true", help="too short to meet the targets; it shows that all runs")
    parser.add_argument("--only", default="book,batch")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.voice is None:
            options.voice = str(Path(scratch, "standin"))
            write = "import sys, pathlib, tests.standin as s; s.write_standin(pathlib.Path(sys.argv[1]))"
            Path(options.voice).mkdir()
            subprocess.run([sys.executable, "-c", write, options.voice], check=True)
        bench = Bench(options.voice, Path(scratch), options.quick)
        print("| Job | Audio | The engine alone | The command | Share | Peak memory |\n|---|---|---|---|---|---|")
        for name in options.only.split(","):
            getattr(bench, name)()
    sys.exit(1 if bench.missed and not options.quick else 0)


if __name__ == "__main__":
    main()
