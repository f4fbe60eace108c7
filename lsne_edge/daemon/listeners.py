"""Uvicorn on the daemon's sockets, with bounds on connections and on clients that stall."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from lsne_edge.errors import InputError

MAX_CONNECTIONS = 128
PATIENCE_S = 10.0


@contextmanager
def listen_on_port(host: str, port: int) -> Iterator[socket.socket]:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Choose another with --host or --port."
        ) from error
    with listener:
        # Connections inherit both. The first makes the kernel drop a peer that has stopped reading.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(3 * PATIENCE_S * 1000))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield listener


class _ImpatientProtocol(H11Protocol):
    """Closes a connection that never finishes a request's headers, which uvicorn would keep for ever."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._check = self.loop.call_later(PATIENCE_S, self._close_if_idle, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._check.cancel()
        super().connection_lost(exc)

    def _close_if_idle(self, last_request: object) -> None:
        if self.cycle is last_request and (self.cycle is None or self.cycle.response_complete):
            self.transport.close()
        else:
            self._check = self.loop.call_later(PATIENCE_S, self._close_if_idle, self.cycle)


class Listeners:
    """One server per socket, so that a crowd on the network cannot lock out local commands."""

    def __init__(self, apps: dict[socket.socket, ASGIApp]) -> None:
        self._servers = {listener: uvicorn.Server(_config(app)) for listener, app in apps.items()}

    def run(self) -> None:
        async def serve_all() -> None:
            await asyncio.gather(*(server.serve([listener]) for listener, server in self._servers.items()))

        asyncio.run(serve_all())

    def stop(self) -> None:
        for server in self._servers.values():
            server.should_exit = True


def _config(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=_ImpatientProtocol,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=3,
    )
