"""The daemon's parts in one place, as HTTP and MQTT see them."""

from __future__ import annotations

import logging
import threading
from typing import TYPE_CHECKING

from lsne_edge.daemon.camera import Camera
from lsne_edge.daemon.events import Hub
from lsne_edge.daemon.teacher import Teacher
from lsne_edge.daemon.watcher import Watcher
from lsne_edge.errors import MemoryFileError

if TYPE_CHECKING:
    from lsne_edge.recognizer import Recognizer

logger = logging.getLogger(__name__)


class Service:
    def __init__(self, recognizer: Recognizer, source: str | None, max_fps: float | None = None) -> None:
        self.recognizer = recognizer
        self.ready = threading.Event()
        self.stop = threading.Event()
        self.hub = Hub()
        self.camera = Camera(source, self.stop)
        self.watcher = Watcher(recognizer, self.camera, self.hub, self.stop, max_fps)
        self.teacher = Teacher(recognizer, self.camera, self.watcher, self.hub)
        self._camera_state = self.camera.state
        self._version: object = recognizer.version
        self.memory_problem = ""

    @property
    def health(self) -> str:
        """`ok`, or a few words on what is wrong that reveal nothing private."""
        if not self.ready.is_set():
            return "starting"
        if self.memory_problem:
            return "memory unreadable"
        if self.watcher.hung:
            return "recognition hung"
        state = self.camera.state
        return "ok" if state in ("live", "none") else f"camera {state}"

    def announce_changes(self) -> None:
        """Publish what has changed since the last call, whichever thread or process changed it."""
        if (state := self.camera.state) != self._camera_state:
            self._camera_state = state
            self.hub.publish("camera", state=state)
        try:
            if (version := self.recognizer.version) != self._version:
                self._version = version
                taught = [entry.label for entry in self.recognizer.classes() if entry.kind == "taught"]
                self.memory_problem = ""
                self.hub.publish("classes", taught=taught)
        except MemoryFileError as error:
            if str(error) != self.memory_problem:
                logger.error("%s", error)
            self.memory_problem, self._version = str(error), None
