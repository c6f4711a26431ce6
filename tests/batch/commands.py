"""Running `avaz book` and `avaz batch`, and interrupting them."""

import hashlib
import subprocess
import sys
import time

import pytest

from avaz.cli.main import build_app
from avaz.errors import AvazError


def run(*arguments, voice="mini"):
    """In this process. Returns the exit status."""
    line = [*map(str, arguments), "--voice", str(voice)]
    return build_app((line[0],))(line, standalone_mode=False) or 0


def refusal(*arguments, **options):
    with pytest.raises(AvazError) as caught:
        run(*arguments, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def start(*arguments, **options):
    return subprocess.Popen([sys.executable, "-m", "avaz", *map(str, arguments), "--voice", "mini"], **options)


def wait_until(condition, process):
    """Returns whether it came true while the process was running."""
    while process.poll() is None:
        try:
            if condition():
                return True
        except FileNotFoundError:
            pass
        time.sleep(0.002)
    return False


def kill_when(condition, *arguments):
    """Returns whether the kill came in time."""
    with start(*arguments, stderr=subprocess.DEVNULL) as process:
        wait_until(condition, process)
        process.kill()
    return process.returncode != 0


def digests(folder):
    """Of everything in it but the journal."""
    files = (path for path in folder.iterdir() if not path.name.endswith((".avaz", ".avaz-job")))
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
