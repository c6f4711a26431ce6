"""The browser engine against the method of EMA Lightning's port, in one Chromium, on WASM.

python -m bench.browser VOICE [--quick]
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import time
from pathlib import Path

from avaz.export.graphs import voice_files
from avaz.export.npm import release_files
from avaz.export.site import ENGINE, site_files
from avaz.text import Reader
from avaz.voices import load_voice
from bench import texts
from tests.browser.hosting import BLANK, ISOLATION, Host, chromium, load_engine

FIRST_AUDIO_TARGET = 0.5  # of the port's time
THROUGHPUT_TARGET = 1.1
FIRST_SECONDS = 0.2

# Each contender gives, for a text, the time in milliseconds and the length in seconds of every chunk.
OURS = """async ({ text }) => {
    const [start, chunks] = [performance.now(), []];
    for await (const { audio, sampleRate } of voice.stream(text, { seed: 0 })) {
        chunks.push([performance.now() - start, audio.length / sampleRate]);
    }
    return chunks;
}"""
PORT = """(job) => new Promise((resolve, reject) => {
    const [start, chunks] = [performance.now(), []];
    globalThis.port ??= new Worker("port.js", { type: "module" });
    port.onerror = reject;
    port.onmessage = ({ data }) => (data ? chunks.push([performance.now() - start, data]) : resolve(chunks));
    port.postMessage(job);
})"""


def first_audio(chunks):
    """When playback can begin, in milliseconds: 200 ms have come, and it will never run dry."""
    begin = heard = 0.0
    for arrival, seconds in chunks:
        begin = max(begin, arrival if heard < FIRST_SECONDS - 1e-6 else arrival - 1000 * heard)
        heard += seconds
    return begin


def real_time_factor(chunks):
    return 1000 * sum(seconds for _, seconds in chunks) / chunks[-1][0]


def job(text):
    reader = Reader()
    reader.feed(text)
    reader.close()
    return {
        "text": text,
        "pieces": [{"text": each.text, "pause": each.pause} for each in iter(reader.next_piece, None)],
    }


def speak(page, script, text):
    time.sleep(0.1)  # for the last contender's threads to stop spinning
    return page.evaluate(script, job(text))


def port_files():
    release = json.loads((ENGINE / "runtime.json").read_bytes())["onnxruntime-web"]
    paths = [entry["path"] for entry in release["parts"]["wasm"].values()]
    found = release_files("onnxruntime-web", release["version"], release["integrity"], paths, lambda *_: None)
    files = {path.replace("dist/", "plain/"): content for path, content in found.items()}
    return files | {"port.js": Path(__file__).with_name("browser_port.js").read_bytes()}


def visit(page, host):
    """Seconds from opening the studio until it can speak, and the megabytes that came."""
    host.sent.clear()
    start = time.perf_counter()
    page.goto(host.url, wait_until="commit")
    page.wait_for_selector("#voice option", state="attached", timeout=120_000)
    return time.perf_counter() - start, sum(len(host.files[name]) for name in set(host.sent)) / 1e6


def compare(contenders, quick):
    """Contenders take turns, so that a busy moment falls on all alike."""
    rounds = 1 if quick else 3
    cases = {
        "first audio, one word (ms)": (first_audio, [texts.WORD] * 3),
        "first audio, short sentence (ms)": (first_audio, [texts.SHORT] * 3),
        "first audio, long sentence (ms)": (first_audio, [texts.SENTENCE] * rounds),
        "first audio, typical (ms)": (first_audio, texts.sentences(4 if quick else 16)),
        "throughput (× real time)": (real_time_factor, [texts.prose(12 if quick else 40)] * rounds),
    }
    print(f"\n{'':34}" + "".join(f"{name:>18}" for name in contenders))
    medians = {}
    for label, (figure, inputs) in cases.items():
        rows = [[figure(speak(*contender, text)) for contender in contenders.values()] for text in inputs]
        medians[label] = dict(zip(contenders, map(statistics.median, zip(*rows, strict=True)), strict=True))
        print(f"{label:34}" + "".join(f"{value:18.1f}" for value in medians[label].values()), flush=True)
    return medians["first audio, typical (ms)"], medians["throughput (× real time)"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voice", help="for the published sizes, a folder from `python -m tests.standin`")
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    voice = load_voice(arguments.voice)
    files = site_files(voice, voice_files(voice), lambda *_: None) | port_files()

    with Host(files) as plain, Host(files, ISOLATION) as isolated, chromium(shutil.which("chromium")) as browser:
        print(f"Chromium {browser.version}, {os.cpu_count()} cores, voice {voice.name}, over loopback")
        studio = browser.new_page()
        print("First visit: ready in {:.1f} s, {:.1f} MB".format(*visit(studio, plain)))
        print("Next visit:  ready in {:.1f} s".format(*visit(studio, plain)))
        if not studio.evaluate("crossOriginIsolated"):
            sys.exit("The service worker did not make threads possible.")
        studio.close()

        ours, single, port, threaded = (browser.new_page() for _ in range(4))
        load_engine(ours, isolated)
        threads = ours.evaluate("voice.runtime.threads")
        load_engine(single, isolated, {"threads": 1})
        print(f"By default avaz takes {threads} thread(s) here, and the port 1")
        for page, host, count in ((port, plain, 1), (threaded, isolated, threads)):
            page.goto(host.url + BLANK)
            page.evaluate(PORT, {"threads": count})
        contenders = {
            "avaz": (ours, OURS),
            "port": (port, PORT),  # a host that sets no headers leaves it one thread
            "avaz, 1 thread": (single, OURS),
            f"port, {threads} threads": (threaded, PORT),
        }
        for page, script in contenders.values():
            speak(page, script, texts.prose(8))
        first, rate = compare(contenders, arguments.quick)

    share, gain = first["avaz"] / first["port"], rate["avaz"] / rate["port"]
    print(f"\nFirst audio in {share:.2f} of the port's time (target: at most {FIRST_AUDIO_TARGET})")
    print(f"{gain:.2f}× its throughput (target: at least {THROUGHPUT_TARGET}, aim: 2)")
    sys.exit(share > FIRST_AUDIO_TARGET or gain < THROUGHPUT_TARGET)


if __name__ == "__main__":
    main()
