"""One side of a comparison, in a process of its own, so that neither side's threads or memory touch the other's."""

import json
import os
import subprocess
import sys
import threading
import time

from avaz import measure
from bench import texts


class Side:
    """`Side("avaz", folder, cores).ask("speed", text)` runs `measure_speed` there."""

    def __init__(self, name, folder, cores, env=None, **options):
        command = [sys.executable, "-m", "bench.side", name, str(folder), json.dumps(options)]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | (env or {}),
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )  # fmt: skip

    def ask(self, what, *arguments):
        print(json.dumps([what, *arguments]), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        time.sleep(0.05)  # PyTorch's threads spin for a while after their work
        return answer

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.communicate()


def load(name, folder, **options):
    if name == "avaz":
        from avaz import TTS

        return TTS(folder, device="cpu", **options)
    from bench.rival import load_rival

    return load_rival(folder, batch_size=1)


def set_batch_size(tts, size):
    tts._batch_size = size


def wait_behind(tts, seconds):
    """How long a short request takes when it comes just after a long one has begun."""
    long = threading.Thread(target=tts.say, args=(texts.prose(seconds),))
    long.start()
    time.sleep(0.2)
    start = time.perf_counter()
    tts.say(texts.SHORT)
    waited = time.perf_counter() - start
    long.join()
    return waited


def time_alone(tts):
    start = time.perf_counter()
    tts.say(texts.SHORT)
    return time.perf_counter() - start


def memory_while_streaming(tts, seconds):
    """Resident memory after each tenth of the audio."""
    readings, heard = [], 0.0
    for chunk in tts.stream(texts.prose(seconds * 1.3)):
        heard += len(chunk) / 48000
        if heard >= (len(readings) + 1) * seconds / 10:
            readings.append(measure.memory_mb(peak=False))
        if len(readings) == 10:
            return readings
    raise RuntimeError("the text was too short")


ANSWERS = {
    "speed": measure.speed,
    "first_audio": measure.first_audio,
    "peak_memory": lambda tts: measure.memory_mb(),
    **{function.__name__: function for function in (set_batch_size, wait_behind, time_alone, memory_while_streaming)},
}

if __name__ == "__main__":
    engine = load(sys.argv[1], sys.argv[2], **json.loads(sys.argv[3]))
    for line in sys.stdin:
        what, *arguments = json.loads(line)
        print(json.dumps(ANSWERS[what](engine, *arguments)), flush=True)
