import json
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPResponse

import httpx
import pytest

from avaz.audio.pcm import pcm16
from tests.serve.running import running_server
from tests.serve.support import (
    LONG_TEXT,
    TEXT,
    http_request,
    open_socket,
    read_to_end,
    receive_until,
    send,
    small_socket,
)


def test_too_much_is_a_413(strict):
    def code(**request):
        reply = strict.http.post("/v1/speech", **request)
        return reply.status_code, reply.json()["error"]["code"]

    assert code(json={"text": "a" * 4001}) == (413, "text_too_long")
    assert code(content=b" " * 1_000_000) == (413, "too_large")
    assert code(content=iter([b" " * 1000] * 21)) == (413, "too_large")


def test_endless_headers_are_refused(strict):
    with small_socket(strict.port) as client:
        client.sendall(b"GET / HTTP/1.1\r\nCookie: " + b"a" * 2**16)
        assert read_to_end(client).startswith(b"HTTP/1.1 431")


def test_large_headers_are_refused_when_they_come_in_one_piece(strict):
    with small_socket(strict.port) as client:
        client.sendall(http_request("/v1/speech", {}, {"Cookie": "a" * 2**16, "Connection": "close"}))
        assert read_to_end(client).startswith(b"HTTP/1.1 431")


def test_a_request_that_stops_midway_is_dropped(strict):
    request = http_request("/v1/speech", {"text": TEXT}, strict.headers | {"Connection": "close"})
    with ExitStack() as stack:
        silent, in_headers, in_body = (stack.enter_context(small_socket(strict.port)) for _ in range(3))
        in_headers.sendall(request[:30])
        in_body.sendall(request[:-5])
        assert read_to_end(silent) == read_to_end(in_headers) == b""
        assert read_to_end(in_body).startswith(b"HTTP/1.1 408")


def test_past_the_connection_limit_comes_a_429_and_probes_still_pass(strict):
    with ExitStack() as stack, httpx.Client(base_url=strict.url, headers=strict.headers, trust_env=False) as newcomer:
        for _ in range(30):
            stack.enter_context(small_socket(strict.port))
        reply = newcomer.get("/v1/voices")
        assert (reply.status_code, reply.headers["retry-after"]) == (429, "1")
        assert newcomer.get("/health").status_code == 200
    strict.wait_for("avaz_connections", 1)


def test_newcomers_are_refused_while_those_on_the_line_go_on(strict):
    strict.wait_until_idle()
    with ExitStack() as stack:
        *callers, late = (stack.enter_context(open_socket(strict)) for _ in range(4))
        for caller in callers:
            send(caller, "start")
            receive_until(caller, "started")
        reply = strict.http.post("/v1/audio/speech", json={"input": TEXT})
        assert (reply.status_code, reply.json()["error"]["code"]) == (429, "overloaded")
        assert 1 <= int(reply.headers["retry-after"]) <= 10
        send(late, "start")
        assert receive_until(late)[0][-1]["retry_after"] >= 1
        for caller in callers:
            send(caller, "text", text="Evet.")
            send(caller, "end")
            assert receive_until(caller, "done")[0][-1]["type"] == "done"
        assert strict.http.post("/v1/audio/speech", json={"input": TEXT}).status_code == 200
    assert strict.metric("avaz_refusals_total", code="overloaded") >= 2


@pytest.mark.parametrize("stream", [True, False])
def test_a_burst_of_quick_downloads_waits_instead(strict, stream):
    def download(_):
        body = {"text": "Evet, tamam.", "stream": stream}
        return strict.http.post("/v1/speech", json=body, headers={"Connection": "close"}).status_code

    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(download, range(48))) == {200}


@pytest.mark.parametrize("stream", [True, False])
def test_hanging_up_stops_the_work(server, stream):
    before = server.metric("avaz_requests_total", api="http", outcome="cancelled")
    with small_socket(server.port) as client:
        client.sendall(http_request("/v1/speech", {"text": LONG_TEXT * 12, "format": "mp3", "stream": stream}))
        server.wait_for("avaz_streams", 1)
    server.wait_for("avaz_requests_total", before + 1, api="http", outcome="cancelled")
    server.wait_until_idle()


def test_stalled_readers_are_cut_off_after_little_audio(strict):
    made = strict.metric("avaz_audio_seconds_total")
    with small_socket(strict.port) as http, small_socket(strict.wyoming_port) as wyoming, ExitStack() as stack:
        http.sendall(http_request("/v1/speech", {"text": LONG_TEXT}, strict.headers))
        wyoming.sendall(json.dumps({"type": "synthesize", "data": {"text": LONG_TEXT}}).encode() + b"\n")
        socket = stack.enter_context(open_socket(strict, sock=small_socket(strict.port), max_queue=1, close_timeout=0))
        send(socket, "start")
        send(socket, "text", text=LONG_TEXT)
        for api in ("http", "wyoming", "websocket"):
            strict.wait_for("avaz_requests_total", 1, api=api, outcome="stalled")
        strict.wait_until_idle()
        strict.wait_for("avaz_connections", 1)
        assert not read_to_end(http).endswith(b"0\r\n\r\n"), "cut audio must not look whole"
    assert strict.metric("avaz_audio_seconds_total") - made < 30


def test_a_listener_with_audio_in_hand_may_pause_reading(strict):
    with small_socket(strict.port) as client:
        body = {"text": TEXT * 3, "format": "pcm", "seed": 0}
        client.sendall(http_request("/v1/speech", body, strict.headers | {"Connection": "close"}))
        client.recv(1)
        time.sleep(2)  # twice the stall timeout
        assert read_to_end(client).endswith(b"0\r\n\r\n")


def test_metrics(server):
    before = server.metric("avaz_first_audio_seconds_count", api="openai")
    server.http.post("/v1/audio/speech", json={"input": TEXT})
    assert server.metric("avaz_first_audio_seconds_count", api="openai") == before + 1
    assert server.metric("avaz_capacity", voice="mini") == 100


def test_sigterm_lets_listeners_finish_and_the_log_holds_no_text(tts):
    secret = "gizlikelime"
    with running_server("--wyoming-port", 0, capacity=None) as server, open_socket(server) as socket:
        assert server.metric("avaz_capacity") > 1
        for body in ({}, {"voice": secret}, {secret: 1}, {"speed": secret}, {"ssml": True}, {"lexicon": {secret: ""}}):
            server.http.post(f"/v1/speech?{secret}", json={"text": f"<{secret} {secret}", **body})
        server.http.get(f"/{secret}")
        for port in (server.port, server.wyoming_port):
            with small_socket(port) as client:
                client.sendall(f"{secret}\r\n\r\n".encode())
                read_to_end(client)

        send(socket, "start", seed=0, id=secret)
        receive_until(socket, "started")
        with server.http.stream("POST", "/v1/speech", json={"text": TEXT * 5, "format": "pcm", "seed": 0}) as reply:
            server.process.send_signal(signal.SIGTERM)
            while server.http.get("/ready").status_code == 200:
                time.sleep(0.05)
            refused = server.http.post("/v1/speech", json={"text": TEXT})
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert server.http.get("/health").status_code == 200
            assert reply.read() == pcm16(tts.say(TEXT * 5, seed=0).audio)
        send(socket, "text", text=secret)
        send(socket, "end")
        assert b"".join(receive_until(socket, "done")[1]) == pcm16(tts.say(secret, seed=0).audio)
        assert server.process.wait(30) == 0
    assert "done api=websocket" in server.log
    assert secret not in server.log
    assert "Traceback" not in server.log


def test_draining_has_an_end():
    with running_server("--drain-timeout", 0.5) as server, small_socket(server.port) as client:
        client.sendall(http_request("/v1/speech", {"text": LONG_TEXT}))
        client.recv(1)
        server.process.terminate()
        assert server.process.wait(20) == 0
        assert not read_to_end(client).endswith(b"0\r\n\r\n")
    assert "Traceback" not in server.log


def test_sigterm_lets_a_finished_file_be_fetched():
    with running_server() as server, small_socket(server.port) as client:
        client.sendall(http_request("/v1/speech", {"text": TEXT * 6, "stream": False}))
        reply = HTTPResponse(client)
        reply.begin()
        server.process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(1)
        assert len(reply.read()) == int(reply.headers["content-length"])
        assert server.process.wait(20) == 0
