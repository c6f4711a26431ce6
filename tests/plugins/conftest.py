import socket

import pytest


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Both frameworks have hosted services among their defaults. Nothing here may use one."""
    tried = []

    def refuse(*arguments, **options):
        tried.append(arguments)
        raise OSError("these tests are offline")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    assert not tried
