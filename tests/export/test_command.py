import gzip
import json
import os
import re
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from avaz import __version__, normalize
from avaz.errors import AvazError, InputError
from avaz.export.bundle import python_bundle
from avaz.export.folder import write_folder
from avaz.export.graphs import fingerprint
from avaz.export.npm import integrity_of, release_files
from avaz.export.site import ENGINE, FROM_DISK
from avaz.export.verify import decibels
from tests.browser.hosting import Host

ROOT = Path(__file__).parents[2]
RELEASES = json.loads((ENGINE / "runtime.json").read_bytes())
GRAPHS = {"text.onnx", "sound.onnx", "fp16/sound.onnx", "decoder.onnx", "decoder_stream.onnx", "meta.json", "avaz.json"}


def avaz(*arguments, **environment):
    command = [sys.executable, "-m", "avaz", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def names_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_export_writes_the_graphs_and_the_manuals_example_plays_them(tmp_path, monkeypatch, tts):
    done = avaz("export", "mini", "-o", tmp_path / "mini-onnx")
    assert done.returncode == 0, done.stderr
    assert names_in(tmp_path / "mini-onnx") == GRAPHS
    assert re.search(r"decoder\.onnx +audio differs by at most \de-0\d \(1\d\d dB\)", done.stdout)

    monkeypatch.chdir(tmp_path)
    example = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/onnx.md").read_text("utf-8"), re.DOTALL):
        exec(block, example)
    assert decibels(tts.say(example["text"], seed=0).audio[:-480], example["audio"][:-480]) >= 60
    assert decibels(example["audio"], np.concatenate(example["chunks"])) >= 100


def test_a_site_replaces_a_page_only_when_told_to(tmp_path):
    for name in ("index.html", "CNAME"):
        (tmp_path / name).write_text("mine")
    refused = avaz("export", "mini", "--site", "-o", tmp_path)
    assert refused.returncode == 1
    assert re.fullmatch(r"avaz: .*index\.html is already there.*--overwrite\.\n", refused.stderr)
    assert names_in(tmp_path) == {"index.html", "CNAME"}

    done = avaz("export", "mini", "--site", "-o", tmp_path, "--overwrite")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "CNAME").read_text() == "mine"
    page = (tmp_path / "index.html").read_bytes()
    assert page.replace(FROM_DISK, b"") == (ENGINE.parent / "index.html").read_bytes()
    assert names_in(tmp_path / "voice") == GRAPHS
    for name, release in RELEASES.items():
        for entry in (entry for part in release["parts"].values() for entry in part.values()):
            content = gzip.decompress((tmp_path / name / f"{entry['path']}.gzipped").read_bytes())
            assert fingerprint(content).items() <= entry.items()


def test_a_failed_write_leaves_the_older_files(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / "b").write_text("a file, not a folder")
    with pytest.raises(FileExistsError):
        write_folder(tmp_path, {"b/c": b"new", "a": b"new"}, overwrite=True)
    assert names_in(tmp_path) == {"a", "b"}
    assert (tmp_path / "a").read_text() == "old"
    with pytest.raises(InputError, match="it is a file"):
        write_folder(tmp_path / "a", {"c": b""})


def test_a_missing_extra_is_named(tmp_path):
    (tmp_path / "onnx.py").write_text("raise ModuleNotFoundError(name='onnx')")
    done = avaz("export", "mini", "-o", tmp_path / "out", PYTHONPATH=str(tmp_path))
    assert done.returncode == 1
    assert 'pip install ".[export]"' in done.stderr


@pytest.fixture
def registry(tmp_path, monkeypatch):
    (tmp_path / "a.js").write_text("export {}")
    with tarfile.open(tmp_path / "release.tgz", "w:gz") as archive:
        archive.add(tmp_path / "a.js", "package/dist/a.js")
    with Host({"thing/-/thing-1.0.0.tgz": (tmp_path / "release.tgz").read_bytes()}) as host:
        monkeypatch.setenv("npm_config_registry", host.url)
        monkeypatch.setenv("AVAZ_HOME", str(tmp_path / "home"))
        pin = integrity_of(host.files["thing/-/thing-1.0.0.tgz"])
        host.fetch = lambda: release_files("thing", "1.0.0", pin, ["dist/a.js"], lambda *_: None)
        yield host


def test_a_release_is_downloaded_once_and_again_if_its_copy_rots(registry, tmp_path):
    assert registry.fetch() == registry.fetch() == {"dist/a.js": b"export {}"}
    assert len(registry.sent) == 1
    (tmp_path / "home/npm/thing-1.0.0.tgz").write_bytes(b"rot")
    assert registry.fetch() == {"dist/a.js": b"export {}"}


@pytest.mark.parametrize("fault", ["changed", "missing", "offline"])
def test_a_release_that_is_wrong_or_absent_is_named_and_not_kept(registry, tmp_path, fault):
    registry.online = fault != "offline"
    registry.files = {name: content + b"!" for name, content in registry.files.items() if fault == "changed"}
    cause = "pinned digest" if fault == "changed" else "npm_config_registry"
    with pytest.raises(AvazError, match=rf"^thing-1\.0\.0\.tgz .*{cause}"):
        registry.fetch()
    assert not (tmp_path / "home").exists()


def test_every_pin_names_the_same_releases():
    package = json.loads((ENGINE / "package.json").read_bytes())
    lock = json.loads((ROOT / "package-lock.json").read_bytes())["packages"]
    assert package["version"] == __version__
    assert package["dependencies"] == {name: release["version"] for name, release in RELEASES.items()}
    for name, release in RELEASES.items():
        assert lock[f"node_modules/{name}"]["integrity"] == release["integrity"]


def test_the_bundle_reads_text_with_the_standard_library_alone(tmp_path):
    (tmp_path / "python.zip").write_bytes(python_bundle())
    zipfile.ZipFile(tmp_path / "python.zip").extractall(tmp_path)
    text = "14:30'da 5 kg"
    script = f"""import sys; sys.path.insert(0, "."); from avaz.export import bridge
print(bridge.call("readings", {json.dumps([text, None])!r}))"""
    reply = json.loads(subprocess.check_output([sys.executable, "-I", "-S", "-c", script], cwd=tmp_path))
    assert " ".join(item["spoken"] for item in reply["result"]) == normalize(text).rstrip(".")
