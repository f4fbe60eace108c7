"""The few requests that the node makes of the daemon, over the Unix socket beside its memory."""

import http.client
import json
import socket
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

TIMEOUT_S = 120


class DaemonError(Exception):
    """The daemon refused, or could not be reached."""


class Daemon:
    def __init__(self, memory: str) -> None:
        self._socket = f"{Path(memory).expanduser().resolve()}.sock"

    def recognise(self, pixels: NDArray[np.uint8]) -> dict[str, Any]:
        return self._ask("POST", "frame", cv2.imencode(".bmp", pixels)[1].tobytes(), "image/bmp")

    def capture(self, label: str) -> dict[str, Any]:
        report = self._ask("POST", "capture", json.dumps({"label": label}).encode())
        del report["cutouts"], report["skipped"]
        return report

    def lesson(self) -> dict[str, Any] | None:
        return self._ask("GET", "status")["teaching"]

    def _ask(self, method: str, route: str, body: bytes = b"", kind: str = "application/json") -> Any:
        connection = http.client.HTTPConnection("daemon")
        connection.sock = socket.socket(socket.AF_UNIX)
        try:
            connection.sock.settimeout(TIMEOUT_S)
            connection.sock.connect(self._socket)
            connection.request(method, f"/v1/{route}", body, {"Content-Type": kind})
            response = connection.getresponse()
            answer = json.load(response)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise DaemonError(
                f"No answer at {self._socket} ({error}). Is `lsne-edge serve --source push` running on "
                "that memory, as this user or as a service whose group this user is in?"
            ) from error
        finally:
            connection.close()
        if response.status != 200:
            raise DaemonError(answer["detail"])
        return answer
