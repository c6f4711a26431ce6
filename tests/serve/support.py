"""Small clients and comparisons that the server's tests and benchmarks share."""

import io
import json
import socket

import av
import numpy as np
from websockets.sync.client import connect

KEY = "a-key/for+tests?0123456789"
SECOND_VOICE = "ikinci ses"
TEXT = "Merhaba, siparişiniz 3 Mart'ta yola çıktı. Yarın 14:30'da kapınızda olacak."
LONG_TEXT = "Bugün hava çok güzel ve herkes dışarıda yürüyor. " * 80


def decode(data, format=None):
    """Samples and their rate, by FFmpeg. Name the format only if it has no header."""
    options = {"sample_rate": "8000"} if format else None
    with av.open(io.BytesIO(data), format=format, options=options) as container:
        convert = av.AudioResampler("flt", "mono")
        frames = [out for frame in container.decode(audio=0) for out in convert.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames]), frames[0].sample_rate


def agreement_db(heard, expected, most_delay=3000):
    """Signal to error, once the codec's delay is taken out."""
    size = len(heard) + len(expected)
    match = np.fft.irfft(np.fft.rfft(heard, size) * np.fft.rfft(expected, size).conj(), size)
    heard = heard[int(match[:most_delay].argmax()) :][: len(expected)]
    assert len(heard) == len(expected), "the end is missing"
    return 10 * np.log10(np.sum(expected**2) / max(np.sum((heard - expected) ** 2), 1e-20))


def as_json(words):
    return [{"text": word.text, "start": word.start, "end": word.end, "span": list(word.span)} for word in words]


def open_socket(server, **settings):
    return connect(server.socket_url, **{"additional_headers": server.headers, "proxy": None} | settings)


def send(websocket, type, **fields):
    websocket.send(json.dumps({"type": type, **fields}))


def receive_until(websocket, *types):
    """The events up to one of these types, and the binary messages among them."""
    events, audio = [], []
    while not events or events[-1]["type"] not in (*types, "error"):
        message = websocket.recv(60)
        if isinstance(message, bytes):
            audio.append(message)
        else:
            events.append(json.loads(message))
    return events, audio


def small_socket(port):
    """A connection with little room for what it doesn't read."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**15)
    client.settimeout(60)
    client.connect(("127.0.0.1", port))
    return client


def http_request(path, body, headers=None):
    content = json.dumps(body).encode()
    fields = {
        "Host": "127.0.0.1",
        "Content-Type": "application/json",
        "Content-Length": len(content),
        **(headers or {}),
    }
    lines = [f"POST {path} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items())]
    return "\r\n".join([*lines, "", ""]).encode() + content


def read_to_end(client):
    data = b""
    try:
        while block := client.recv(2**16):
            data += block
    except ConnectionResetError:
        pass
    return data
