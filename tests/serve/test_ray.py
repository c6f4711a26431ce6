import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import httpx
import openai
import pytest

from avaz.audio.pcm import pcm16
from avaz.errors import InputError
from tests.serve import ray_cluster
from tests.serve.support import KEY, TEXT, open_socket, receive_until, send


@pytest.fixture(scope="module")
def cluster():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Not pytest's folder: Ray's Unix sockets need a short path.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        environment = os.environ | ray_cluster.confined(Path(home)) | {"AVAZ_API_KEY": KEY}
        command = [sys.executable, "-P", ray_cluster.__file__, str(port)]
        with subprocess.Popen(command, env=environment, stdin=-1, stdout=-1, text=True, bufsize=1) as driver:

            def replicas():
                driver.stdin.write("\n")
                answer = next(line for line in driver.stdout if line.startswith("replicas "))
                return set(json.loads(answer.removeprefix("replicas ")))

            assert len(replicas()) == 2
            yield SimpleNamespace(
                url=f"http://127.0.0.1:{port}",
                socket_url=f"ws://127.0.0.1:{port}/v1/stream",
                headers={"Authorization": f"Bearer {KEY}"},
                replicas=replicas,
            )
            driver.communicate()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_it_is_the_same_app(cluster, tts):
    with httpx.Client(base_url=cluster.url, trust_env=False, timeout=60) as http:
        assert http.get("/").headers["content-type"].startswith("text/html")
        assert http.post("/v1/speech", json={"text": TEXT}).status_code == 401
        assert http.post("/v1/speech", json={"text": "a" * 50_001}, headers=cluster.headers).status_code == 413
    with open_socket(cluster) as websocket:
        send(websocket, "start", seed=0)
        send(websocket, "text", text=TEXT)
        send(websocket, "end")
        assert b"".join(receive_until(websocket, "done")[1]) == pcm16(tts.say(TEXT, seed=0).audio)


def test_a_replica_killed_under_load_costs_only_its_own_requests_and_is_replaced(cluster, tts):
    callers, text = 6, TEXT * 3
    expected = pcm16(tts.say(text, seed=0, sample_rate=24000).audio)
    whole, failures, stop = [], [], threading.Event()

    def call(client):
        while not stop.is_set():
            try:
                request = {"model": "tts-1", "voice": "alloy", "response_format": "pcm", "extra_body": {"seed": 0}}
                whole.append(client.audio.speech.create(input=text, **request).content == expected)
            except openai.APIError as error:
                failures.append(error)

    victim = min(cluster.replicas())
    with openai.OpenAI(base_url=f"{cluster.url}/v1", api_key=KEY, max_retries=0, timeout=60) as client:
        with ThreadPoolExecutor(callers) as pool:
            calls = [pool.submit(call, client) for _ in range(callers)]
            try:
                wait_until(lambda: len(whole) >= 12)
                os.kill(victim, signal.SIGKILL)
                served = len(whole)
                wait_until(lambda: len(whole) >= served + 30)
            finally:
                stop.set()
        for each in calls:
            each.result()
    assert all(whole), "a cut reply passed for whole"
    assert len(failures) <= 2 * callers  # each caller's own, and one more before Ray has heard
    wait_until(lambda: len(alive := cluster.replicas()) == 2 and victim not in alive)


@pytest.mark.parametrize("args", [{"vioces": "mini"}, {"api_key": KEY}, {"replicas": "0"}, {"queue": "many"}])
def test_a_wrong_argument_is_named(args):
    from avaz.serve.ray_app import build

    with pytest.raises(InputError, match=next(iter(args))):
        build(args)


def test_a_replica_needs_a_key_or_leave(monkeypatch):
    from avaz.serve.config import Config
    from avaz.serve.ray_app import Replica

    monkeypatch.delenv("AVAZ_API_KEY", raising=False)
    with pytest.raises(InputError, match="no_auth=true"):
        Replica(Config(voices=("mini",)))
