"""What users call, on small and large inputs: `python -m bench.interfaces VOICE`."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import soundfile

from avaz import TTS, measure
from avaz.settings import SAMPLE_RATES
from bench import texts

LONGEST = ("kervan dağın eteğindeki köye vardığında güneş çoktan batmıştı " * 5)[:249] + "."


def typical(function, runs=7):
    return median(function() for _ in range(runs))


def library(voice):
    print("| Library | Speed | First audio |\n|---|---|---|")
    with TTS(voice, device="cpu") as tts, TTS("mini", device="cpu") as mini:
        cases = {"One word": (tts, texts.WORD, {}), "250 letters in one sentence": (tts, LONGEST, {})}
        cases |= {f"A minute at {rate} Hz": (tts, texts.prose(60), {"sample_rate": rate}) for rate in SAMPLE_RATES}
        cases["A minute with `mini`"] = (mini, texts.prose(60), {})
        for label, (engine, text, settings) in cases.items():
            speed = typical(partial(measure.speed, engine, text, **settings))
            first = typical(partial(measure.first_audio, engine, text, **settings), 3)
            print(f"| {label} | {speed:.0f}× | {1000 * first:.1f} ms |", flush=True)


def command(voice):
    print("\n| `avaz say`, the whole process | Time | Speed |\n|---|---|---|")
    cases = [("One word", texts.WORD, "wav"), ("An hour", texts.prose(4200), "wav")]
    cases += [("Ten minutes", texts.prose(700), extension) for extension in ("wav", "flac", "mp3", "opus")]
    with tempfile.TemporaryDirectory() as scratch:
        for label, text, extension in cases:
            output, start = Path(scratch) / f"out.{extension}", time.perf_counter()
            arguments = [sys.executable, "-m", "avaz", "say", "--voice", voice, "--device", "cpu", "-o", output]
            subprocess.run(arguments, input=text.encode(), check=True, capture_output=True)
            elapsed = time.perf_counter() - start
            speed = soundfile.info(output).duration / elapsed
            print(
                f"| {label} to `.{extension}` | {elapsed:.2f} s | {f'{speed:.0f}×' if speed > 2 else ''} |", flush=True
            )


if __name__ == "__main__":
    library(sys.argv[1])
    command(sys.argv[1])
