"""Where `predict --annotate` puts its pictures and videos."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2

from lsne_edge.cli.outputs import PICTURES, check_apart, check_output, write_picture
from lsne_edge.drawing import annotate
from lsne_edge.errors import InputError
from lsne_edge.results import Prediction
from lsne_edge.sources import Frame, Source
from lsne_edge.sources.images import load_image
from lsne_edge.vision.resize import shrink

_VIDEOS = (".mp4",)


class Annotator:
    """Writes one named file for a single photo or clip, or else `NAME.annotated.*` files in a folder."""

    def __init__(self, target: Path, specs: list[str], memory: Path | None) -> None:
        self._target, self._specs, self._memory = target, specs, memory
        self._is_folder = target.is_dir() or not target.suffix
        self._uses: Counter[str] = Counter()
        self._video: _Video | None = None
        if self._is_folder:
            check_apart(target, specs)
            target.mkdir(parents=True, exist_ok=True)
        elif len(specs) > 1 or Path(specs[0]).is_dir():
            raise InputError(f"Several photos or clips do not fit in {target}. Give --annotate a folder.")

    def add(self, source: Source, frame: Frame, prediction: Prediction) -> None:
        if source.fps is None:
            photo = frame.image if frame.image.shape[1::-1] == frame.size else load_image(frame.source)[0]
            subfolder = Path(frame.source).relative_to(source.name).parent
            write_picture(self._path_for(frame, PICTURES, subfolder), annotate(photo, prediction))
            return
        if self._video is None:
            self._video = _Video(self._path_for(frame, _VIDEOS, Path()), frame, source.fps, source.live)
        self._video.add(replace(frame, image=annotate(frame.image, prediction)))

    def end_source(self) -> None:
        video, self._video = self._video, None
        if video:
            video.close()

    def _path_for(self, frame: Frame, suffixes: tuple[str, ...], subfolder: Path) -> Path:
        path = self._target / subfolder
        if self._is_folder:
            check_apart(path, self._specs if subfolder.parts else ())
            path.mkdir(parents=True, exist_ok=True)
            stem = re.sub("[\x00-\x1f:\ud800-\udfff]", "_", Path(frame.source).stem)[:55]
            key = str(subfolder / stem).casefold()
            self._uses[key] += 1
            repeat = self._uses[key]
            path /= f"{stem}.annotated{f'-{repeat}' if repeat > 1 else ''}{suffixes[0]}"
        check_output(path, suffixes, self._memory, self._specs if path.exists() else ())
        return path


class _Video:
    def __init__(self, path: Path, first: Frame, fps: float, live: bool) -> None:
        self._path, self._size, self._fps, self._live = path, first.size, fps, live
        self._began, self._written = first.time, 0
        if not str(path).isprintable():
            raise InputError(f"OpenCV cannot write a video named {path}. Choose a plainer name.")
        self._writer = cv2.VideoWriter(
            str(path.absolute()), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), fps, first.size
        )
        if not self._writer.isOpened():
            raise InputError(f"Cannot write the video {path}. Check the folder's permissions.")

    def add(self, frame: Frame) -> None:
        """A camera's frames are dropped while the network is busy, so each is held until the next is due."""
        image = frame.image if frame.size == self._size else shrink(frame.image, *self._size)
        behind = round((frame.time - self._began) * self._fps) - self._written if self._live else 0
        for _ in range(1 + max(0, min(behind, round(5 * self._fps)))):
            self._writer.write(image)
            self._written += 1

    def close(self) -> None:
        self._writer.release()  # OpenCV reports no failed write, so read the result back
        if (
            cv2.VideoCapture(str(self._path.absolute()), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FRAME_COUNT)
            < self._written
        ):
            raise InputError(f"The video {self._path} is incomplete. Is the disk full?")
