"""A private PulseAudio server, standing in for a loudspeaker."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest


def isolated(folder):
    """An environment in which the only sound device is the server in `folder`, if one runs."""
    if sys.platform != "linux":
        pytest.skip("only on Linux can the sound devices be hidden")
    (folder / "alsa.conf").touch()
    return {
        "ALSA_CONFIG_PATH": str(folder / "alsa.conf"),
        "JACK_DEFAULT_SERVER": f"avaz-test-{os.getpid()}",
        "PULSE_COOKIE": str(folder / "cookie"),
        "PULSE_RUNTIME_PATH": str(folder),
        "PULSE_SERVER": f"unix:{folder / 'socket'}",
        "PULSE_STATE_PATH": str(folder),
    }


@contextmanager
def running(command, environment, **settings):
    with subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.DEVNULL, **settings) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def loudspeaker(folder, rate):
    """Yield a function that waits for what was played to arrive, and returns it without the silence around it."""
    environment, recording = isolated(folder), folder / "heard.raw"
    server = ["pulseaudio", "-n", "--daemonize=no", "--use-pid-file=no", "--exit-idle-time=-1"]
    server += ["-L", f"module-null-sink sink_name=room rate={rate} channels=1 format=s16le norewinds=1"]
    server += ["-L", f"module-native-protocol-unix auth-anonymous=1 socket={folder / 'socket'}"]
    recorder = ["parec", "-d", "room.monitor", f"--rate={rate}", "--channels=1", "--latency-msec=20"]

    def heard():
        size = recording.stat().st_size
        wait_for(lambda: recording.stat().st_size > size + rate // 2)
        return np.trim_zeros(np.fromfile(recording, "<i2"))

    with running(server, environment), recording.open("wb") as file:
        wait_for((folder / "socket").exists)
        with running(recorder, environment, stdout=file):
            wait_for(lambda: recording.stat().st_size)
            yield heard
