"""A real `avaz serve` on a free loopback port, for tests and benchmarks.

with running_server("--max-text", "100", api_key="0123456789abcdef") as server:
    httpx.get(f"{server.url}/health")
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx
from prometheus_client.parser import text_string_to_metric_families

START_SECONDS = 240  # the first start compiles the kernels


class Server:
    def __init__(self, process, api_key):
        self.process = process
        self.headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self.url = self.socket_url = self.port = self.wyoming_port = None
        self.http = None
        """An httpx client with the base URL and the key."""
        self._lines = []
        self._ready = threading.Event()
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

    @property
    def log(self):
        return "".join(self._lines)

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def wait_for(self, name, value, seconds=60, **labels):
        deadline = time.monotonic() + seconds
        while (seen := self.metric(name, **labels)) != value:
            assert time.monotonic() < deadline, f"{name} is {seen}, not {value}"
            time.sleep(0.05)

    def wait_until_idle(self):
        for name in ("avaz_queue", "avaz_streams", "avaz_engine_requests"):
            self.wait_for(name, 0)

    def _read_log(self):
        for line in self.process.stderr:
            self._lines.append(line)
            if line.startswith("Wyoming is at "):
                self.wyoming_port = int(line.rpartition(":")[2])
            elif line.startswith("Ready at "):
                self.port = int(line.rpartition(":")[2])
                self.url = f"http://127.0.0.1:{self.port}"
                self.socket_url = f"ws://127.0.0.1:{self.port}/v1/stream"
                self._ready.set()
        self._ready.set()


@contextmanager
def running_server(*options, voices=("mini",), api_key=None, capacity=100):
    """`capacity` is fixed so that a busy machine refuses no test. None measures it, as the command does by default."""
    command = [sys.executable, "-m", "avaz", "serve", "--port", "0", "--device", "cpu", *map(str, options)]
    command += [part for voice in voices for part in ("--voice", str(voice))]
    command += ["--capacity", str(capacity)] if capacity else []
    environment = {name: value for name, value in os.environ.items() if name != "AVAZ_API_KEY"}
    environment |= {"AVAZ_API_KEY": api_key} if api_key else {}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, encoding="utf-8") as process:
        server = Server(process, api_key)
        try:
            server._ready.wait(START_SECONDS)
            assert server.url, f"The server did not start:\n{server.log}"
            with httpx.Client(base_url=server.url, headers=server.headers, timeout=120, trust_env=False) as server.http:
                yield server
        finally:
            process.kill()
            server._reader.join()
