"""OpenCV captures as sources: a clip gives every frame, a live feed only its newest."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import cv2

from lsne_edge.arrays import Image
from lsne_edge.errors import SourceError
from lsne_edge.sources.images import check_pixels
from lsne_edge.sources.source import Frame, Source

log = logging.getLogger(__name__)

FIRST_FRAME_TIMEOUT_S = 10.0
STALL_TIMEOUT_S = 3.0
_USUAL_FPS = 30.0
_MOST_FAILURES = 30  # in a row

# FFmpeg's and OpenCV's own messages quote stream URLs with their passwords, and ours say more.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
if "OPENCV_LOG_LEVEL" not in os.environ:
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # the function moved after 4.8


def open_clip(path: Path) -> Clip:
    # By descriptor: FFmpeg reads patterns and protocols into names, and OpenCV needs them in UTF-8.
    with path.open("rb") as file:
        capture = cv2.VideoCapture(f"/dev/fd/{file.fileno()}", cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise SourceError(f"Cannot read {path}: it is damaged, or neither an image nor a video.")
    return Clip(capture, str(path))


def _frame_rate(capture: cv2.VideoCapture) -> float:
    fps = round(capture.get(cv2.CAP_PROP_FPS), 2)  # MPEG-4 cannot be written at some finer rates
    return fps if 0 < fps <= 1000 else _USUAL_FPS


def _pictures(
    capture: cv2.VideoCapture, closed: Callable[[], bool] = lambda: False
) -> Iterator[tuple[int, Image]]:
    """Each picture and its number, until reads keep failing.

    OpenCV fails in the same way at the end, on one damaged frame, and while a key frame is long in coming.
    """
    index = 0
    while True:
        began, ok = time.monotonic(), False
        for _ in range(_MOST_FAILURES):
            if closed() or time.monotonic() - began > FIRST_FRAME_TIMEOUT_S:
                return
            with suppress(cv2.error):  # as on a USB camera's empty buffer
                ok, image = capture.read()
            index += 1
            if ok:
                break
        else:
            return
        yield index - 1, image


class Clip(Source):
    """Each frame is decoded while the caller works on the one before."""

    def __init__(self, capture: cv2.VideoCapture, name: str) -> None:
        check_pixels(
            int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)), name
        )
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # off by default in some releases
        # OpenCV 4.6, which Debian 12 ships, makes its quarter turns the wrong way.
        quarter_turn = capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90
        self._upside_down = quarter_turn and cv2.__version__.startswith("4.6.")
        self._capture = capture
        self._decoder = ThreadPoolExecutor(1)
        self.name = name
        self.fps = _frame_rate(capture)
        self.length = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0) or None

    def __iter__(self) -> Iterator[Frame]:
        pictures, count = _pictures(self._capture), 0
        coming = self._decoder.submit(next, pictures, None)
        while picture := coming.result():
            coming = self._decoder.submit(next, pictures, None)
            index, image = picture
            if index > count:
                log.warning("Frame %d of %s is damaged. Skipped to frame %d.", count, self.name, index)
            count = index + 1
            upright = cv2.rotate(image, cv2.ROTATE_180) if self._upside_down else image
            yield Frame.of(upright, self.name, index, time.time())
        if not count:
            raise SourceError(f"Cannot read {self.name}: it has no frames that OpenCV can decode.")
        if self.length and count < 0.9 * self.length - 1:  # some containers only estimate their length
            log.warning(
                "%s ends after %d of its %d frames: it may be cut short.", self.name, count, self.length
            )

    def close(self) -> None:
        self._decoder.shutdown()
        self._capture.release()


class LiveFeed(Source):
    """A thread drains the driver's queue, so that a slow reader never gets an old frame."""

    live = True

    def __init__(self, capture: cv2.VideoCapture, name: str, *, warmup_s: float = 0.0) -> None:
        self.name = name
        self.fps = _frame_rate(capture)
        self._newest: Frame | None = None
        self._closed = self._lost = False
        self._changed = threading.Condition()
        self._reader = threading.Thread(target=self._read, args=(capture, warmup_s), daemon=True)
        self._reader.start()

    def __iter__(self) -> Iterator[Frame]:
        """Ends once closed, from any thread. Raises SourceError when frames stop coming."""
        timeout_s = FIRST_FRAME_TIMEOUT_S
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._newest or self._closed or self._lost, timeout_s)
                frame, self._newest = self._newest, None
            if self._closed:
                return
            if frame is None:
                raise SourceError(f"{self.name} stopped sending frames. Check its cable, power or network.")
            yield frame
            timeout_s = STALL_TIMEOUT_S

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._reader.join(STALL_TIMEOUT_S)

    def _read(self, capture: cv2.VideoCapture, warmup_s: float) -> None:
        """Owns the capture, since releasing one that another thread is reading can crash."""
        settled, index = None, 0
        try:
            for _, image in _pictures(capture, lambda: self._closed):
                settled = settled or time.monotonic() + warmup_s
                if time.monotonic() >= settled:
                    with self._changed:
                        self._newest = Frame.of(image, self.name, index, time.time())
                        self._changed.notify_all()
                    index += 1
        finally:
            capture.release()
            with self._changed:
                self._lost = True
                self._changed.notify_all()
