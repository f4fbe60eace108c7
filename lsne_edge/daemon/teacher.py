"""Guided lessons on the daemon's own camera, one at a time."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from lsne_edge.daemon.camera import Camera
from lsne_edge.daemon.events import Hub
from lsne_edge.daemon.watcher import Watcher
from lsne_edge.errors import ClashError, InputError, SourceError
from lsne_edge.memory.edits import names_for
from lsne_edge.results import Report
from lsne_edge.sources import Frame
from lsne_edge.sources.recording import record

if TYPE_CHECKING:
    from lsne_edge.recognizer import Recognizer


class Teacher:
    def __init__(self, recognizer: Recognizer, camera: Camera, watcher: Watcher, hub: Hub) -> None:
        self.lesson: dict[str, Any] | None = None  # label, phase, message and progress
        self._recognizer, self._camera, self._watcher, self._hub = recognizer, camera, watcher, hub
        self._busy = threading.Lock()

    def capture(self, label: str, count: int, parent: str | None, abandoned: threading.Event) -> Report:
        """Record and learn. Setting `abandoned` while recording ends it with nothing learned."""
        label, parent = names_for(self._recognizer.memory, label, parent)  # refuse before recording
        if self._camera.state != "live":
            raise SourceError(self._camera.explain())
        if not self._busy.acquire(blocking=False):
            raise ClashError("The camera is in use for another lesson. Try again when it has ended.")
        try:
            recording = record(
                self._frames(abandoned),
                live=True,
                count=count,
                guide=lambda step: self._announce(label, step.phase, step.message, step.progress),
            )
            self._announce(label, "learning", "Learning", 1.0)
            with self._watcher.yielding():
                return self._recognizer.teach(label, recording.frames, scene=recording.scene, parent=parent)
        finally:
            self.lesson = None
            self._hub.publish("teaching", label=label, phase="ended", message="", progress=1.0)
            self._busy.release()

    def _frames(self, abandoned: threading.Event) -> Iterator[Frame]:
        for frame in self._camera.frames():
            if abandoned.is_set():
                raise InputError("The lesson was abandoned. Nothing was learned.")
            yield frame
        raise SourceError(f"{self._camera.explain()} Nothing was learned.")

    def _announce(self, label: str, phase: str, message: str, progress: float) -> None:
        lesson = {"label": label, "phase": phase, "message": message, "progress": round(progress, 2)}
        if lesson != self.lesson:
            self.lesson = lesson
            self._hub.publish("teaching", **lesson)
