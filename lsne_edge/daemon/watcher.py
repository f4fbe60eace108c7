"""The frame loop: recognises the camera's newest frame, again and again, and publishes what it sees."""

from __future__ import annotations

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from lsne_edge.daemon.camera import STALE_S, Camera
from lsne_edge.daemon.events import Hub
from lsne_edge.daemon.steady import Steady
from lsne_edge.errors import MemoryFileError, SourceError
from lsne_edge.results import Prediction
from lsne_edge.sources import Frame

if TYPE_CHECKING:
    from lsne_edge.recognizer import Recognizer

HUNG_S = 30.0
YIELDING_PERIOD_S = 0.6  # between frames while a lesson is being learned


@dataclass(frozen=True)
class Job:
    """A frame on its way through the recogniser."""

    serial: int
    frame: Frame
    version: object
    started: float


@dataclass(frozen=True)
class Result:
    job: Job
    prediction: Prediction
    steady_label: str | None
    finished: float

    def as_json(self) -> dict[str, Any]:
        frame = self.job.frame
        return {
            "source": frame.source,
            "frame": frame.index,
            **asdict(self.prediction),
            "steady_label": self.steady_label,
            "size": frame.size,
            "captured": frame.time,
            "inference_s": round(self.finished - self.job.started, 4),
            "serial": self.job.serial,
        }


class Watcher:
    def __init__(
        self, recognizer: Recognizer, camera: Camera, hub: Hub, stop: threading.Event, max_fps: float | None
    ) -> None:
        self.steady = Steady(hub)
        self._recognizer, self._camera, self._hub, self._stop = recognizer, camera, hub, stop
        self._period_s = 1 / max_fps if max_fps else 0.0
        self._serials = itertools.count(1)
        self._job: Job | None = None
        self._result: Result | None = None
        self._finishes: deque[float] = deque(maxlen=20)
        self._lessons = 0
        self._changed = threading.Condition()

    @property
    def hung(self) -> bool:
        job = self._job
        return job is not None and time.monotonic() - job.started > HUNG_S

    @property
    def fps(self) -> float:
        times = list(self._finishes)
        return (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else 0.0

    def latest(self, wanted: Callable[[Result], bool] = lambda result: True) -> Result:
        """The current result, waiting briefly for one. One from before a change of classes is not current."""

        def current() -> Result | None:
            result = self._result
            if result is None or result.job.version != self._recognizer.version:
                return None
            allowed_s = STALE_S + self._period_s + result.finished - result.job.started
            return result if time.monotonic() - result.finished < allowed_s and wanted(result) else None

        result = None
        if self._camera.state == "live":
            with self._changed:
                result = self._changed.wait_for(current, STALE_S + self._period_s)
        if self._camera.state != "live":
            raise SourceError(self._camera.explain())
        if result is None:
            raise SourceError("No recent frame has been recognised yet. Try again.")
        return result

    @contextmanager
    def yielding(self) -> Iterator[None]:
        """Slow down meanwhile, to leave the processor to a lesson."""
        with self._changed:
            self._lessons += 1
        try:
            yield
        finally:
            with self._changed:
                self._lessons -= 1
                self._changed.notify_all()

    def run(self) -> None:
        """Recognise until stopped."""
        while not self._stop.is_set():
            try:
                for frame in self._camera.frames():
                    self._recognise(frame)
            except MemoryFileError:  # the health says so until the file is mended
                self._stop.wait(1)
            self._job = self._result = None
            self._finishes.clear()
            self.steady.keep(())

    def _recognise(self, frame: Frame) -> None:
        started = time.monotonic()
        self._job = Job(next(self._serials), frame, self._recognizer.version, started)
        self._finish(self._job, self._recognizer.predict(frame))
        with self._changed:
            self._changed.wait_for(lambda: not self._lessons, started + YIELDING_PERIOD_S - time.monotonic())
        self._stop.wait(started + self._period_s - time.monotonic())

    def _finish(self, job: Job, prediction: Prediction) -> None:
        now = time.monotonic()
        if self._result and self._result.job.version != job.version:
            self.steady.keep({entry.label for entry in self._recognizer.classes()})
        self.steady.update(prediction, now)
        result = Result(job, prediction, self.steady.label, now)
        self._finishes.append(now)
        with self._changed:
            self._job, self._result = None, result
            self._changed.notify_all()
        self._hub.publish("prediction", **result.as_json())
