"""Both jobs on a local Ray with two workers, of which one is killed."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

from tests.batch.commands import digests, refusal, run, start, wait_until
from tests.books.novel import as_markdown, novel, sentences
from tests.serve.ray_cluster import confined

# Not `ray start`, whose head tells Ray's makers that statistics are off.
HEAD = """
import sys, ray
context = ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=200 * 2**20)
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
"""


class Cluster(NamedTuple):
    address: str
    environment: dict
    head: psutil.Process

    def busy_workers(self):
        """Ray names a worker's process after what it is doing."""
        time.sleep(0.05)
        with contextlib.suppress(psutil.Error):
            return [
                each for each in self.head.children(recursive=True) if "_Worker)).submit" in "".join(each.cmdline())
            ]
        return []


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:  # sockets need a short path
        environment = {**os.environ, **confined(Path(home)), "RAY_TMPDIR": home}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", HEAD], env=environment, **pipes) as head:
            address = head.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield Cluster(address, environment, psutil.Process(head.pid))
            head.communicate()


def test_a_batch_that_loses_a_worker_is_the_same_as_on_one_machine(cluster, tmp_path):
    (table := tmp_path / "a.txt").write_text("\n".join(sentences(160)), encoding="utf-8")
    (lexicon := tmp_path / "lexicon.txt").write_text("vapur = gemi", encoding="utf-8")
    batch = ("batch", table, "--format", "wav-ulaw", "--lexicon", lexicon)
    with start(*batch, "-o", tmp_path / "ray", "--ray", cluster.address, env=cluster.environment) as job:
        assert wait_until(lambda: len(workers := cluster.busy_workers()) == 2 and not workers[0].kill(), job)
    assert job.returncode == 0
    run(*batch, "-o", tmp_path / "here")
    assert digests(tmp_path / "ray") == digests(tmp_path / "here")


def test_a_book_is_the_same_as_on_one_machine(cluster, tmp_path):
    (book := tmp_path / "a.md").write_text(as_markdown(novel(4)), encoding="utf-8")
    job = start("book", book, "-o", tmp_path / "ray/a.m4b", "--ray", cluster.address, env=cluster.environment)
    assert job.wait() == 0
    run("book", book, "-o", tmp_path / "here/a.m4b")
    assert digests(tmp_path / "ray") == digests(tmp_path / "here")


def test_workers_of_another_release_are_refused(cluster, tmp_path):
    (table := tmp_path / "a.txt").write_text("Bir.")
    older = "import avaz; avaz.__version__ = '0.0.1'; import avaz.cli.main as cli; cli.main()"
    line = [sys.executable, "-c", older, "batch", table, "-o", tmp_path, "--voice", "mini", "--ray", cluster.address]
    said = subprocess.run(line, env=cluster.environment, capture_output=True, text=True).stderr
    assert "and this machine has 0.0.1" in said.splitlines()[-1]
    assert "Traceback" not in said


def test_an_address_without_a_cluster_is_refused_at_once(tmp_path):
    (table := tmp_path / "a.txt").write_text("Bir.")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        assert "No Ray cluster answers" in refusal("batch", table, "-o", tmp_path, "--ray", address)
    assert "HOST:PORT" in refusal("batch", table, "-o", tmp_path, "--ray", "local")
