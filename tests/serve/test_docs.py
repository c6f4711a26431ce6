import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

from tests.manual import ROOT, examples
from tests.serve.support import decode


def test_the_examples_run(server, program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    address = ("127.0.0.1:8000", f"127.0.0.1:{server.port}")
    for example in examples("docs/server.md", "python"):
        exec(example.replace(*address), {})
    program("curl")
    (command,) = (block for block in examples("docs/server.md", "sh") if block.startswith("curl"))
    subprocess.run(command.replace(*address), shell=True, check=True, capture_output=True)
    for name in ("merhaba.mp3", "saat.wav"):
        assert decode(Path(name).read_bytes())[0].any()
    assert Path("merhaba.pcm").stat().st_size > 2 * 24000


def test_every_metric_is_documented(server):
    page = (ROOT / "docs/operations.md").read_text(encoding="utf-8")
    names = re.findall(r"^# TYPE (avaz_\w+)", server.http.get("/metrics").text, re.MULTILINE)
    assert names
    assert [name for name in names if name not in page and not name.endswith("_created")] == []


def test_the_images_health_check_ignores_a_proxy(server):
    """Docker hands its client's proxy settings to every container."""
    line = re.search(r"^HEALTHCHECK .* CMD (.*)", (ROOT / "Dockerfile").read_text(encoding="utf-8"), re.MULTILINE)[1]
    _, *arguments = json.loads(line.replace("8000", str(server.port)))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        proxy = {"http_proxy": f"http://127.0.0.1:{deaf.getsockname()[1]}", "no_proxy": ""}
        subprocess.run([sys.executable, *arguments], env=os.environ | proxy, check=True, capture_output=True)
