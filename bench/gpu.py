"""Every GPU test, then avaz beside ema-lightning's lightning() on the same card, in under ten minutes.

python -m bench.gpu [--voice FOLDER] [--report gpu-report.md] [--quick]

Without a card it rehearses the same steps on CPU tensors, and the report says that nothing was measured.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from statistics import median
from unittest.mock import patch

STARTED = time.perf_counter()
ROOT = Path(__file__).parents[1]
TIME_LIMIT = 580
RIVAL_TIME_LIMIT = 530  # the rest is kept for avaz
TESTS_TIME_LIMIT = 330  # ema-lightning compiles meanwhile
MAX_READY_SECONDS = 10
# For each figure: its label, its format, and how many times better than ema-lightning's it should be.
FIGURES = {
    "sentence": ("One request", "{:,.0f}× real time", 3),
    "text": ("A long text", "{:,.0f}× real time", None),
    "list": ("A list", "{:,.0f}× real time", 2),
    "first_audio": ("First audio", "{:.2f} ms", 2),
}
CHECKED_TEXT = "Öğleden sonra yağmur dinince kitapları toplayıp eski köprüye kadar yürüdük."


def load_ours(voice, card):
    from avaz import TTS
    from avaz.backends.torch.backend import CudaBackend
    from avaz.backends.torch.device import Device

    if card:
        return TTS(voice, device="cuda").lightning()
    with patch("avaz.tts.open_backend", lambda model, *settings: CudaBackend(model, Device())):
        return TTS(voice).lightning()


def load_theirs(voice, card):
    from bench.rival import load_rival

    rival = load_rival(voice, "cuda") if card else load_rival(voice, batch_size=2)
    print(rival.best_batch_size(), flush=True)  # measured before anything else runs
    return rival.lightning() if card else rival


def agreement(name, tts, voice):
    """With the same engine's float32 audio from the CPU, in dB."""
    import torch

    from avaz import TTS, noise
    from avaz.backends.agreement import agreement_db
    from bench.rival import load_rival

    exact = TTS(voice, device="cpu", precision="float32") if name == "avaz" else load_rival(voice, batch_size=1)
    if name != "avaz":  # its own noise differs between devices
        for engine in (exact._engine, tts._engine):
            steps, size = len(engine.model.times), engine.model.latent_dim
            engine.noise = lambda piece, on=engine.device, steps=steps, size=size: torch.tensor(
                noise(0, 0, (steps, piece.frames, size)), device=on
            )
    return agreement_db(*(each.say(CHECKED_TEXT, seed=0).audio for each in (exact, tts)))


def side(name, voice, quick):
    """One engine, in a process of its own. It gets ready, and measures when its input ends."""
    import torch

    from avaz import measure
    from bench import texts

    card = torch.cuda.is_available()
    tts = (load_ours if name == "avaz" else load_theirs)(voice, card)
    figures = {"ready": time.perf_counter() - STARTED}
    if sys.stdin.read() == "measure":
        rounds, seconds, count = (1, 10, 4) if not card else (3, 60, 64) if quick else (9, 300, 512)

        def typical(how, text, rounds):
            how(tts, text)
            return median(how(tts, text) for _ in range(rounds))

        figures |= {
            "sentence": typical(measure.speed, texts.SENTENCE, rounds**2),
            "first_audio": 1000 * typical(measure.first_audio, texts.SENTENCE, rounds**2),
            "text": typical(measure.speed, texts.prose(seconds), rounds),
            "list": typical(measure.speed, texts.sentences(count), rounds),
            "memory": torch.cuda.max_memory_reserved() / 1e6 if card else 0,
            "agreement": agreement(name, tts, voice),
        }
        if name == "avaz":
            figures["path"] = tts._backend.runner.name
        else:
            figures["path"] = "its plain path" if tts._engine.graphs is None else "lightning()"
    print(json.dumps(figures))


def start(name, options, **env):
    command = [sys.executable, "-m", "bench.gpu", "--side", name, "--voice", options.voice] + [
        "--quick"
    ] * options.quick
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=ROOT, env=os.environ | env, stdin=pipe, stdout=pipe, text=True)


def finish(process, order="measure", by=TIME_LIMIT):
    """A side's figures. There are none if it failed or ran out of time."""
    try:
        output, _ = process.communicate(order, timeout=max(by - (time.perf_counter() - STARTED), 1))
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
        return {}
    return {} if process.returncode else json.loads(output.splitlines()[-1])


def run_tests():
    """Whether they passed, and the end of what they printed."""
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "tests/gpu"]
    try:
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=TESTS_TIME_LIMIT)
    except subprocess.TimeoutExpired as error:
        return False, f"{(error.stdout or b'').decode()}\nStopped after {TESTS_TIME_LIMIT} s."
    return done.returncode == 0, (done.stdout + done.stderr)[-20_000:].strip()


def rows(theirs, ours, first_start):
    """The table's rows, each with whether it met its target."""

    def row(label, key, shown, outcome="", met=True):
        cells = (shown.format(figures[key]) if key in figures else "no result" for figures in (theirs, ours))
        return f"| {label} | {' | '.join(cells)} | {outcome}{'' if met else ' (missed)'} |", met

    both = bool(theirs and ours)
    yield row("Ran on", "path", "{}", met=both and theirs["path"] == "lightning()" and "fused" in ours["path"])
    for key, (label, shown, target) in FIGURES.items():
        ratio = (ours[key] / theirs[key]) ** (-1 if key == "first_audio" else 1) if both else 0
        outcome = f"{ratio:.1f}× better" * both + f", target {target}×" * bool(both and target)
        yield row(label, key, shown, outcome, ratio >= (target or 0))
    exact = both and ours["agreement"] >= max(60, theirs["agreement"])
    yield row("Agreement with float32", "agreement", "{:.0f} dB", "target 60 dB, and no lower than theirs", exact)
    cold = f"{first_start['ready']:.0f} s" if first_start else "no result"
    outcome = f"target {MAX_READY_SECONDS} s; with Triton's cache empty, {cold}"
    yield row(
        "Ready (theirs shares the machine)", "ready", "{:.1f} s", outcome, ours.get("ready", 1e9) <= MAX_READY_SECONDS
    )
    yield row("Peak memory on the card", "memory", "{:,.0f} MB")


def compare(options, scratch):
    import torch

    card, on = torch.cuda.is_available(), options.voice or "the full-size stand-in"
    if options.voice is None:
        options.voice = scratch / "standin"
        subprocess.run([sys.executable, "-m", "tests.standin", options.voice], cwd=ROOT, check=True)
    options.voice = options.voice.resolve()

    print("Starting ema-lightning, which compiles while the tests run.", flush=True)
    rival = start("rival", options)
    try:
        rival.stdout.readline()
        passed, tests = (True, "Not run (--quick).") if options.quick else run_tests()
        print(f"{tests.splitlines()[-1]}\nMeasuring.", flush=True)
        cache = str(scratch / "triton")
        first_start = finish(start("avaz", options, TRITON_CACHE_DIR=cache), "start only", RIVAL_TIME_LIMIT)
        theirs = finish(rival, by=RIVAL_TIME_LIMIT)
    finally:
        rival.kill()
    ours = finish(start("avaz", options, TRITON_CACHE_DIR=cache))

    table, met = zip(*rows(theirs, ours, first_start), strict=True)
    where = torch.cuda.get_device_name() if card else "**Not measured:** no card. This was a rehearsal on CPU tensors"
    versions = ", ".join(f"{name} {version(name)}" for name in ("avaz", "ema-lightning", "torch", "triton"))
    report = [
        f"# avaz on a GPU\n\n{where}. Voice: {on}. {versions}. The run took {time.perf_counter() - STARTED:.0f} s.\n",
        "| | ema-lightning | avaz | |\n|---|---|---|---|",
        *table,
        f"\n## Tests: {'skipped' if options.quick else 'passed' if passed else 'FAILED'}\n\n```\n{tests}\n```\n",
    ]
    options.report.write_text("\n".join(report), encoding="utf-8")
    print("\n".join(report[:-1]), f"\nWritten to {options.report}.", sep="\n")
    return passed and (all(met) if card else bool(theirs and ours))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voice", type=Path, help="a folder with ema.pt and decoder.pt; by default a new stand-in")
    parser.add_argument("--report", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--quick", action="store_true", help="no tests, and fewer rounds")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        side(options.side, options.voice, options.quick)
        return
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if compare(options, Path(scratch)) else "A test failed or a target was missed.")


if __name__ == "__main__":
    main()
