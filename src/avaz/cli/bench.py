"""`avaz bench`: speed, first audio and memory on this machine."""

import json
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Annotated

import typer

from avaz import measure, samples
from avaz.cli.options import DeviceOption, ThreadsOption, VoiceOption, open_tts


def bench(
    voice: VoiceOption = None,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
    runs: Annotated[int, typer.Option(min=1, max=100, help="Each figure is the median of this many.")] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Measure speed, first audio and memory on this machine."""
    figures: dict[str, object] = {}

    def report(key: str, label: str, value: float | None, unit: str, digits: int = 0) -> None:
        figures[key] = value
        if not as_json:
            typer.echo(f"{label:34}" + ("not measured here" if value is None else f"{value:7.{digits}f}{unit}"))

    def typical(run: Callable[[], float]) -> float:
        return median(run() for _ in range(runs))

    start = time.perf_counter()
    with open_tts(voice, device, threads, or_mini=True) as tts:
        loaded = time.perf_counter() - start
        figures |= {"voice": tts.voice.name, "device": tts.device, "threads": tts.threads}
        if not as_json:
            typer.echo(f"Voice {tts.voice.name} on {tts.device}, threads: {tts.threads}")
        report("load_seconds", "Loading", loaded, " s", 2)
        tts.lightning()
        for key, label, text in (
            ("short", "a short sentence", samples.SHORT),
            ("long", "a long sentence", samples.SENTENCE),
        ):
            waited = typical(partial(measure.first_audio, tts, text))
            report(f"first_audio_{key}_ms", f"First audio, {label}", 1000 * waited, " ms", 1)
        workloads: dict[str, tuple[str, str | list[str]]] = {
            "sentence": ("one sentence", samples.SENTENCE),
            "text": ("a long text", samples.prose(60)),
            "list": ("a list of 16", samples.sentences(16)),
        }
        for key, (label, texts) in workloads.items():
            report(f"speed_{key}", f"Speed, {label}", typical(partial(measure.speed, tts, texts)), "× real time")
    report("peak_memory_mb", "Peak memory", measure.memory_mb(), " MB")
    if as_json:
        typer.echo(json.dumps(figures, indent=2))
