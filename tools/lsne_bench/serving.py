"""A real daemon process on loopback, watched from outside: for the daemon's benchmark and its tests."""

import json
import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import cv2
import httpx

from lsne_edge.arrays import Image
from lsne_edge.errors import LsneError

LSNE_EDGE = [sys.executable, "-m", "lsne_edge.cli"]
PATIENCE_S = 60.0

Found = TypeVar("Found")


def write_clip(path: Path, images: Sequence[Image], fps: float = 10) -> Path:
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), fps, images[0].shape[1::-1])
    for image in images:
        writer.write(image)
    writer.release()
    return path


def until(look: Callable[[], Found | None], what: str) -> Found:
    """Poll until `look` gives something true."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}")
        time.sleep(0.05)
    return found


class Served:
    """`events` holds everything the daemon has published, each with the time it was `received`."""

    def __init__(self, process: subprocess.Popen[str], link: str, token: str) -> None:
        self.process, self.link = process, link
        self.address = link.partition("#")[0]
        self.http = httpx.Client(
            base_url=self.address,
            headers={"Authorization": f"Bearer {token}"},
            timeout=PATIENCE_S,
            trust_env=False,
        )
        self.events: list[dict[str, Any]] = []
        stream = self.http.send(self.http.build_request("GET", "/v1/events"), stream=True)
        threading.Thread(target=self._collect, args=(stream,), daemon=True).start()

    def _collect(self, stream: httpx.Response) -> None:
        with suppress(httpx.TransportError):
            for line in stream.iter_lines():
                if line.startswith("data: "):
                    self.events.append(json.loads(line[6:]) | {"received": time.time()})

    def find(self, since: float = 0.0, **fields: Any) -> list[dict[str, Any]]:
        return [event for event in self.events if event["time"] >= since and fields.items() <= event.items()]

    def wait_for(self, since: float = 0.0, **fields: Any) -> dict[str, Any]:
        """The first event from `since` on that has these fields."""
        return until(lambda: self.find(since, **fields), f"the event {fields}")[0]


@contextmanager
def serving(memory: Path, *flags: object, **environment: str) -> Iterator[Served]:
    """Run `lsne-edge serve` on a free port until the block ends."""
    token = environment.pop("LSNE_TOKEN", secrets.token_hex(16))
    command = [*LSNE_EDGE, "serve", "--memory", str(memory), "--port", "0", *map(str, flags)]
    environment = {**os.environ, "LSNE_TOKEN": token, **environment}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            if not (announcement := process.stdout.readline()):
                raise LsneError("The daemon did not start.")
            served = Served(process, announcement.split()[-1], token)
            with closing(served.http):
                yield served
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE_S)
            finally:
                process.kill()
