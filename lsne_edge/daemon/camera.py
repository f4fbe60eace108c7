"""The daemon's camera: holds the newest frame of a source, and reconnects it when it is lost."""

import logging
import math
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from lsne_edge.errors import SourceError
from lsne_edge.sources import Frame, open_source

logger = logging.getLogger(__name__)

NO_CAMERA = "none"
PUSHED = "push"  # another program, such as the ROS 2 node, posts the frames

STALE_S = 2.0
RETRY_S = 0.5
PHOTO_FPS = 10.0

CameraState = Literal["none", "connecting", "live", "lost"]


class Camera:
    """With no `spec` it takes the first camera, now or whenever one is plugged in."""

    def __init__(self, spec: str | None, stop: threading.Event) -> None:
        self.spec = spec
        self.name: str | None = None  # of the source, once it has opened; safe to show
        self.problem = ""
        self._stop = stop
        self._newest: Frame | None = None
        self._arrived = -math.inf
        self._changed = threading.Condition()

    @property
    def state(self) -> CameraState:
        if self._newest is None:
            return "none" if self.spec in (None, NO_CAMERA) else "connecting"
        return "live" if time.monotonic() - self._arrived < STALE_S else "lost"

    def explain(self) -> str:
        """Why there are no frames."""
        if self.state == "none":
            return f"The daemon has no camera. {self.problem or 'It only answers uploads.'}"
        return f"The camera gives no frames. {self.problem}".strip()

    def offer(self, frame: Frame) -> None:
        with self._changed:
            self._newest, self._arrived, self.problem = frame, time.monotonic(), ""
            self._changed.notify_all()

    def frames(self) -> Iterator[Frame]:
        """The newest frame at each step, never the same one twice, until the camera stops giving any."""
        last: Frame | None = None

        def news() -> bool:
            return self._stop.is_set() or (self._newest is not last and self.state == "live")

        while True:
            with self._changed:
                if not self._changed.wait_for(news, STALE_S) or self._stop.is_set():
                    return
                last = self._newest
            assert last is not None
            yield last

    def run(self) -> None:
        """Read the source until stopped."""
        if self.spec in (NO_CAMERA, PUSHED):
            self._stop.wait()
        while not self._stop.is_set():
            try:
                self._play()
            except SourceError as error:
                if self._newest is None and self.spec and not re.match(r"\d+$|/dev/|\w+://", self.spec):
                    raise  # a camera may yet be plugged in, but a mistyped file name will not mend
                if str(error) != self.problem:
                    logger.warning("%s", error)
                self.problem, self._arrived = str(error), -math.inf
                self._stop.wait(RETRY_S)
        with self._changed:
            self._changed.notify_all()

    def _play(self) -> None:
        """One pass over the source. Files come at their own rate, as if from a camera."""
        with open_source(self.spec) as source:
            self.name, due = source.name, time.monotonic()
            for frame in source:
                if not source.live:
                    due = max(due + 1 / (source.fps or PHOTO_FPS), time.monotonic())
                    self._stop.wait(due - time.monotonic())
                    frame = replace(frame, time=time.time())
                if self._stop.is_set():
                    return
                self.offer(frame)
