"""What a request must pass before it reaches a route: the token, and bounds on size and time."""

import asyncio
import os
import secrets
from contextlib import suppress
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lsne_edge.daemon.address import beside
from lsne_edge.errors import InputError

BODIES_AT_ONCE = 4
BODY_PAUSE_S = 10.0
BODY_TOTAL_S = 300.0
LINGER_S = 2.0

PUBLIC = ("/", "/healthz", "/openapi.json")
RESPONSE_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
        b"frame-ancestors 'none'",
    ),
]


def load_token(memory: Path) -> str:
    """`LSNE_TOKEN`, else the one in a private file beside the memory, made on first use."""
    if token := os.environ.get("LSNE_TOKEN", "").strip():
        if not (token.isascii() and token.isprintable()):
            raise InputError("LSNE_TOKEN must be printable ASCII, since it travels in an HTTP header.")
        return token
    path = beside(memory, ".token")
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+") as file:
        status = os.fstat(file.fileno())
        if status.st_uid != os.getuid() or status.st_mode & 0o077:
            raise InputError(f"Others can read {path}. Delete it, and a new token will be made.")
        if not (token := file.read().strip()):
            token = secrets.token_urlsafe(24)
            file.write(token + "\n")
    return token


def failure(status: int, kind: str, detail: str) -> JSONResponse:
    """Every error answer has this form."""
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": kind, "detail": detail}, status, headers)


class Guard:
    """ASGI middleware. `token` is None only on the Unix socket, whose permissions decide instead.

    There are no cookies and no CORS headers, so another web site has no way to act as the user.
    """

    def __init__(self, app: ASGIApp, token: str | None, max_body: int) -> None:
        self._app, self._token, self._max_body = app, token, max_body
        self._slots = asyncio.Semaphore(BODIES_AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, plain_send: Send) -> None:
        async def send(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *RESPONSE_HEADERS]
            await plain_send(message)

        headers = Headers(scope=scope)
        length = int(headers.get("content-length", 0))
        if scope["path"] in PUBLIC or scope["path"].startswith("/page/"):
            await self._app(scope, receive, send)
        elif complaint := self._check_token(headers.get("authorization", "")):
            await _refuse(failure(401, "TokenError", complaint), receive, send)
        elif length > self._max_body:
            await _refuse(self._too_large(), receive, send)
        elif length or "transfer-encoding" in headers:
            async with self._slots:
                await self._with_whole_body(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _check_token(self, authorization: str) -> str | None:
        scheme, _, offered = authorization.partition(" ")
        if self._token is None:
            return None
        if scheme.lower() != "bearer":
            return "Send the header 'Authorization: Bearer TOKEN'. `lsne-edge serve --link` shows the token."
        if not secrets.compare_digest(offered.strip().encode(), self._token.encode()):
            return "The token is wrong. `lsne-edge serve --link` shows the right one."
        return None

    def _too_large(self) -> JSONResponse:
        return failure(413, "LimitError", f"A request may carry at most {self._max_body // 2**20} MiB.")

    async def _with_whole_body(self, scope: Scope, receive: Receive, send: Send) -> None:
        clock = asyncio.get_running_loop().time
        deadline, chunks, size, more = clock() + BODY_TOTAL_S, [], 0, True
        while more:
            try:
                message = await asyncio.wait_for(receive(), min(BODY_PAUSE_S, deadline - clock()))
            except asyncio.TimeoutError:
                return await failure(408, "LimitError", "The body arrived too slowly.")(scope, receive, send)
            if message["type"] == "http.disconnect":
                return
            chunks.append(message)
            size, more = size + len(message["body"]), message["more_body"]
            if size > self._max_body:
                return await _refuse(self._too_large(), receive, send)

        async def replay() -> Message:
            return chunks.pop() if chunks else await receive()

        chunks.reverse()
        await self._app(scope, replay, send)


async def _refuse(response: JSONResponse, receive: Receive, send: Send) -> None:
    """Answer at once, then discard the body for a moment: closing on a client that is still sending
    would hide the answer from it."""

    async def discard() -> None:
        while (await receive()).get("more_body"):
            pass

    await send(
        {"type": "http.response.start", "status": response.status_code, "headers": response.raw_headers}
    )
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(asyncio.TimeoutError):
        await asyncio.wait_for(discard(), LINGER_S)
    await send({"type": "http.response.body"})
