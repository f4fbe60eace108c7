"""Clients that stall hold nothing for long. The real guard and listener run here with short patience."""

import asyncio
import socket
import threading
from types import SimpleNamespace

import pytest
from starlette.responses import PlainTextResponse

from lsne_edge.daemon import guard, listeners
from lsne_edge.daemon.api.watching import MAX_BACKLOG, stream_events
from lsne_edge.daemon.events import Hub


@pytest.fixture
def connection(monkeypatch):
    monkeypatch.setattr(guard, "BODY_PAUSE_S", 0.1)
    monkeypatch.setattr(listeners, "PATIENCE_S", 0.3)
    with listeners.listen_on_port("127.0.0.1", 0) as listener:
        server = listeners.Listeners({listener: guard.Guard(PlainTextResponse("hello"), "secret", 100)})
        thread = threading.Thread(target=server.run)
        with socket.create_connection(listener.getsockname(), timeout=30) as client:
            yield lambda request: (client.sendall(request), thread.start(), client.recv(4096))[-1]
        server.stop()
        thread.join()


def test_unfinished_headers_are_cut_off(connection):
    assert connection(b"GET / HTTP/1.1\r\nHost") == b""


def test_a_body_that_stops_is_answered_with_408(connection):
    head = (
        b"POST /v1/predict HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer secret\r\nContent-Length: 9\r\n\r\n"
    )
    assert connection(head + b"half").startswith(b"HTTP/1.1 408")


def test_a_listener_that_falls_behind_is_dropped_not_misled():
    service = SimpleNamespace(hub=Hub(), stop=threading.Event())

    async def fall_behind():
        stream = stream_events(service, ["left"])
        await anext(stream)
        service.hub.publish("appeared", label="unwanted")
        service.hub.publish("left", label="first")
        assert "first" in await anext(stream)
        for _ in range(2 * MAX_BACKLOG):
            service.hub.publish("left", label="flood")
        await asyncio.sleep(0)
        return [message async for message in stream]

    assert asyncio.run(fall_behind()) == []
