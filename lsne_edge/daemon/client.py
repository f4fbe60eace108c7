"""The running daemon of a memory, with those methods of a `Recognizer` that change it."""

from __future__ import annotations

import base64
import logging
import os
import socket
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsne_edge import errors
from lsne_edge.daemon.address import short_name, socket_path
from lsne_edge.limits import MAX_UNPACKED_BYTES
from lsne_edge.results import Box, OnClash, Report

if TYPE_CHECKING:
    import httpx

    from lsne_edge.arrays import Image
    from lsne_edge.sources.recording import Guide

logger = logging.getLogger(__name__)

GUIDANCE_PERIOD_S = 0.1


def connect(memory: Path) -> Client | None:
    """The daemon that serves `memory`, or None when none runs."""
    path = socket_path(memory)
    try:
        if not path.is_socket():
            return None
        if path.stat().st_uid not in (0, os.getuid(), path.parent.stat().st_uid):
            raise errors.LsneError(f"{path} belongs to another user. Choose a memory in your own folder.")
        with short_name(path) as name, socket.socket(socket.AF_UNIX) as probe:
            probe.connect(name)
    except (ConnectionRefusedError, FileNotFoundError):
        return None
    except PermissionError:
        raise errors.LsneError(
            f"You may not use {memory}. If it is the service's, join its group with "
            "`sudo usermod -aG lsne-edge $USER` and log in again; or choose your own with --memory."
        ) from None
    return Client(memory)


class Client:
    """Errors arrive as the `LsneError` that the daemon met."""

    def __init__(self, memory: Path) -> None:
        self.path = memory

    def status(self) -> dict[str, Any]:
        return self._ask("GET", "status").json()

    def has_camera(self) -> bool:
        return self.status()["camera"] != "none"

    def link(self) -> str:
        """The teaching page's address, with the token."""
        return self._ask("GET", "link").json()

    def forget(self, label: str) -> None:
        self._ask("DELETE", "classes", params={"label": label})

    def rename(self, old: str, new: str) -> None:
        self._ask("POST", "rename", json={"old": old, "new": new})

    def undo(self) -> str:
        return self._ask("POST", "undo").json()["undone"]

    def correct(self, label: str, path: Path, *, box: Box | None = None) -> None:
        self._ask("POST", "correct", params={"label": label, "box": box or ()}, content=_read(path))

    def teach(
        self, label: str, frames: Iterable[Image], *, scene: Iterable[Image] = (), parent: str | None = None
    ) -> Report:
        import cv2

        groups = {"frames": list(frames), "scene": list(scene)}
        size = sum(frame.nbytes for group in groups.values() for frame in group)
        kind = ".bmp" if size < MAX_UNPACKED_BYTES / 2 else ".jpg"  # without loss, if that fits a request
        files = [
            (field, (f"{field} {number}", cv2.imencode(kind, frame)[1].tobytes()))
            for field, group in groups.items()
            for number, frame in enumerate(group, 1)
        ]
        form = {"label": label} | ({} if parent is None else {"parent": parent})
        return _report(self._ask("POST", "teach", data=form, files=files).json())

    def capture(self, label: str, *, count: int | None, parent: str | None, guide: Guide) -> Report:
        """Teach from the daemon's camera. Interrupting the call abandons the lesson."""
        from lsne_edge.sources.recording import DEFAULT_COUNT, Guidance

        done = threading.Event()

        def relay_guidance() -> None:
            while not done.wait(GUIDANCE_PERIOD_S):
                try:
                    lesson = self.status()["teaching"]
                except errors.LsneError:
                    return  # the capture request reports it
                if lesson and lesson["phase"] != "learning":
                    guide(Guidance(lesson["phase"], lesson["message"], lesson["progress"]))

        relay = threading.Thread(target=relay_guidance, daemon=True)
        relay.start()
        try:
            lesson = {"label": label, "frames": count or DEFAULT_COUNT, "parent": parent}
            answer = self._ask("POST", "capture", json=lesson)
        finally:
            done.set()
            relay.join()
        return _report(answer.json())

    def import_classes(self, path: str | os.PathLike[str], *, on_clash: OnClash = "refuse") -> list[str]:
        answer = self._ask("POST", "import", params={"on_clash": on_clash}, content=_read(path))
        return answer.json()["imported"]

    def _ask(self, method: str, route: str, **request: Any) -> httpx.Response:
        import httpx

        try:
            with short_name(socket_path(self.path)) as name:
                transport = httpx.HTTPTransport(uds=name, verify=False)  # no TLS: skip loading certificates
                with httpx.Client(transport=transport, timeout=None) as http:
                    response = http.request(method, f"http://daemon/v1/{route}", **request)
        except (httpx.TransportError, OSError) as error:
            raise errors.LsneError(f"The daemon of {self.path} stopped answering ({error}).") from error
        if response.is_success:
            return response
        if response.headers.get("content-type") != "application/json":
            raise errors.LsneError(f"The daemon answered: {response.text}. See its log.")
        failure = response.json()
        raise getattr(errors, failure["error"], errors.LsneError)(failure["detail"])


def _read(path: str | os.PathLike[str]) -> bytes:
    try:
        if Path(path).stat().st_size > MAX_UNPACKED_BYTES:
            raise errors.LimitError(f"{path} is over {MAX_UNPACKED_BYTES // 2**20} MiB.")
        return Path(path).read_bytes()
    except OSError as error:
        raise errors.InputError(f"Cannot read {path}: {error.strerror}.") from error


def _report(answer: dict[str, Any]) -> Report:
    from lsne_edge.sources.images import load_image

    for problem in answer.pop("skipped"):
        logger.warning("%s Skipped it.", problem)
    cutouts = [load_image(base64.b64decode(jpeg))[0] for jpeg in answer.pop("cutouts")]
    return Report(**answer, cutouts=cutouts)
