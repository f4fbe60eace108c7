"""What this device uses, how fast it is, and what is wrong with it."""

from __future__ import annotations

import os
import platform
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

from lsne_edge.errors import LsneError
from lsne_edge.paths import cache_folder, memory_path

_RUNTIMES = ("onnxruntime", "onnxruntime-gpu")
_OPENCV_WHEELS = (
    "opencv-python",
    "opencv-python-headless",
    "opencv-contrib-python",
    "opencv-contrib-python-headless",
)


@dataclass
class Diagnosis:
    """What could not be found out is None. `problems` stop the product; `notes` only limit it."""

    memory: str
    cache: str
    model: str | None = None
    provider: str | None = None
    precision: str | None = None
    cosine_to_fp32: float | None = None  # the worst, when the model was prepared here
    embed_ms: float | None = None
    predict_ms: float | None = None
    classes: int | None = None
    daemon: bool = False
    cameras: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def diagnose(memory: str | os.PathLike[str] | None = None, **settings: Any) -> Diagnosis:
    """Try each part for real. `settings` are those of `Recognizer.open`."""
    path = memory_path(memory)
    found = Diagnosis(str(path), str(cache_folder()))
    checks: list[Callable[[], None]] = [
        lambda: _check_packages(found),
        lambda: _check_cameras(found),
        lambda: _check_access(found, path),
        lambda: _check_recognizer(found, path, settings),
    ]
    for check in checks:
        try:
            check()
        except (LsneError, OSError) as error:
            found.problems.append(str(error))
        except ImportError as error:
            found.problems.append(f"{error}. In the project's folder run `make install`.")
    found.problems = list(dict.fromkeys(found.problems))
    return found


def _check_packages(found: Diagnosis) -> None:
    found.versions["python"] = platform.python_version()
    for name in ("lsne-edge", "numpy", *_RUNTIMES, *_OPENCV_WHEELS):
        for package in metadata.distributions(name=name):
            found.versions.setdefault(name, package.version)
    for rivals in (_RUNTIMES, _OPENCV_WHEELS):
        if len(both := [name for name in rivals if name in found.versions]) > 1:
            found.problems.append(
                f"{' and '.join(both)} overwrite each other. Uninstall them all and install one."
            )


def _check_cameras(found: Diagnosis) -> None:
    import cv2

    from lsne_edge.sources.cameras import find_cameras, has_gstreamer

    found.versions["cv2"] = cv2.__version__
    found.cameras = find_cameras()
    if not found.cameras:
        found.notes.append("No camera is attached. Streams, clips and photos work with --source.")
    if any(spec.startswith("/") and not os.access(spec, os.R_OK | os.W_OK) for spec in found.cameras):
        found.problems.append(
            "You may not use the camera. Run `sudo usermod -aG video $USER` and log in again."
        )
    if any(spec.startswith("csi") for spec in found.cameras) and not has_gstreamer():
        found.notes.append(
            "This OpenCV has no GStreamer, so no CSI cameras. `make install` keeps JetPack's own."
        )


def _check_access(found: Diagnosis, memory: Path) -> None:
    from lsne_edge.daemon.client import connect

    found.daemon = connect(memory) is not None
    folder = next(parent for parent in memory.parents if parent.exists())
    if not found.daemon and not os.access(folder, os.W_OK):
        found.problems.append(
            f"You may not write in {folder}, so nothing can be taught. Choose another --memory."
        )


def _check_recognizer(found: Diagnosis, memory: Path, settings: dict[str, Any]) -> None:
    from lsne_edge import Recognizer

    robot = Recognizer.open(memory, **settings)
    found.model, found.classes = robot.card.name, len(robot.classes())
    extractor = robot.extractor
    found.notes += extractor.problems

    from lsne_edge.simulation import Placed, render

    frame, _ = render("kitchen", [Placed("mug")])
    found.embed_ms = _median_ms(lambda: extractor.embed(frame))
    found.predict_ms = _median_ms(lambda: robot.predict(frame)) if found.classes else None
    found.provider, found.precision = extractor.provider, extractor.precision
    found.cosine_to_fp32 = None if extractor.precision == "fp32" else extractor.check


def _median_ms(work: Callable[[], object]) -> float:
    times = []
    for _ in range(7):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return round(1000 * statistics.median(times), 1)
