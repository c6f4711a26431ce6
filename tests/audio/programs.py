"""Other people's programs, as judges of what avaz writes."""

import json
import subprocess

import numpy as np


def probe(path):
    """The first stream's fields, with its tags and the file's under "tags"."""
    command = ["ffprobe", "-v", "error", "-show_format", "-show_streams", "-of", "json", path]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    stream = found["streams"][0]
    tags = found["format"].get("tags", {}) | stream.get("tags", {})
    return stream | {"tags": {name.lower(): value for name, value in tags.items()}}


def ffmpeg(data, *arguments):
    command = ["ffmpeg", "-v", "error", "-i", "-", *arguments, "-"]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def decode(data, sample_rate):
    return np.frombuffer(ffmpeg(data, "-ar", str(sample_rate), "-f", "f32le"), "<f4")
