"""Other people's programs, as judges of what avaz writes."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest


def need(program):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return program


def probe(path):
    """The first stream's fields, with its tags and the file's under "tags"."""
    command = [need("ffprobe"), "-v", "error", "-show_format", "-show_streams", "-of", "json", path]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    stream = found["streams"][0]
    tags = found["format"].get("tags", {}) | stream.get("tags", {})
    return stream | {"tags": {name.lower(): value for name, value in tags.items()}}


def ffmpeg(data, *arguments):
    command = [need("ffmpeg"), "-v", "error", "-i", "-", *arguments, "-"]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def decode(data, sample_rate):
    return np.frombuffer(ffmpeg(data, "-ar", str(sample_rate), "-f", "f32le"), "<f4")
