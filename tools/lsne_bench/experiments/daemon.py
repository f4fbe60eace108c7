"""The daemon as a process: frame rate, latency, pauses while teaching, idle load and, on request, a soak."""

import itertools
import math
import socket
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import psutil

from lsne_bench.job import Job
from lsne_bench.result import Result, Table
from lsne_bench.serving import Served, serving, until, write_clip
from lsne_edge import simulation
from lsne_edge.arrays import Image
from lsne_edge.recognizer import Recognizer
from lsne_edge.sources import open_source

LABEL, ROOM = "mug", "kitchen"
EMPTY_SHARE = 1 / 3  # of the clip, at its start

Row = tuple[str, str, str]  # measure, figure, target


@dataclass(frozen=True)
class Scale:
    classes: int  # taught beforehand
    clip_s: int
    clip_fps: int
    rounds: int  # of the Python API and the daemon in turn; the middle one is reported
    lessons: int
    idle_s: int
    soak_minutes: int = 0  # when set, the soak runs in place of the other measures
    soak_fps: int = 2


FULL = Scale(classes=9, clip_s=12, clip_fps=30, rounds=7, lessons=3, idle_s=10)
QUICK = Scale(classes=1, clip_s=1, clip_fps=24, rounds=1, lessons=1, idle_s=1)


def run(job: Job) -> Result:
    scale = job.scale(FULL, QUICK)
    values = {}
    with TemporaryDirectory() as name:
        memory = Path(name) / "memory.npz"
        recognizer = Recognizer.open(memory, model=job.model)
        others = [other for other in simulation.OBJECTS if other != LABEL][: scale.classes - 1]
        for label, room in zip([LABEL, *others], itertools.cycle(simulation.ROOMS), strict=False):
            frames = simulation.turning_frames(label, room, 2 if job.quick else 8)
            recognizer.teach(label, frames, scene=simulation.empty_frames(room, 1 if job.quick else 3))
        images = _lesson_frames(scale)
        clip = write_clip(Path(name) / "lesson.mp4", images, scale.clip_fps)
        if scale.soak_minutes:
            rows, values["resident_mib"] = _soak(memory, clip, scale)
        else:
            rounds = [
                _watching(memory, images, scale, _direct_rate(recognizer, clip)) for _ in range(scale.rounds)
            ]
            values["frame_rate_ratios"] = [ratio for ratio, _ in rounds]
            rows = sorted(rounds)[len(rounds) // 2][1]
            with serving(memory, "--source", clip) as daemon:
                rows += _teaching(daemon, scale, guided=not job.quick)
            rows += _idling(memory, scale)
        extractor = recognizer.extractor
    return Result(
        data=f"a simulated 640 × 480 clip at {scale.clip_fps} frames a second",
        backbone=f"{extractor.card.name} ({extractor.provider}, {extractor.precision})",
        scale=f"{len(others) + 1} taught classes",
        tables=[Table("The daemon", ["Measure", "Figure", "Target"], rows)],
        values=values,
    )


def _lesson_frames(scale: Scale) -> list[Image]:
    """An empty room, then the object turning in it."""
    length = scale.clip_s * scale.clip_fps
    empty = simulation.empty_frames(ROOM, round(EMPTY_SHARE * length), seed=1000)
    shown = simulation.turning_frames(LABEL, ROOM, length - len(empty), seed=2000)
    return empty + shown


def _direct_rate(recognizer: Recognizer, clip: Path) -> float:
    with open_source(str(clip)) as source:
        times = [time.perf_counter() for _ in map(recognizer.predict, source)]
    return (len(times) - 1) / (times[-1] - times[0])


def _watching(memory: Path, images: list[Image], scale: Scale, direct_fps: float) -> tuple[float, list[Row]]:
    """One pass of the clip, played faster if need be: the camera must not be what limits the rate."""
    camera_fps = max(scale.clip_fps, math.ceil(1.25 * direct_fps))
    with serving(memory, "--source", write_clip(memory.with_name("fast.mp4"), images, camera_fps)) as daemon:
        start = daemon.wait_for(type="prediction")["time"]
        time.sleep(len(images) / camera_fps)
        daemon.wait_for(time.time(), type="prediction")
    results = daemon.find(start, type="prediction")
    fps = (len(results) - 1) / (results[-1]["received"] - results[0]["received"])
    latency = np.array([result["received"] - result["captured"] for result in results])
    inference = np.array([result["inference_s"] for result in results])
    in_time = np.mean(latency <= inference + 2 / camera_fps)
    return fps / direct_fps, [
        (
            "Frame rate against the Python API's",
            f"{fps / direct_fps:.0%} ({fps:.1f} of {direct_fps:.1f} fps)",
            "≥ 90%",
        ),
        (
            f"Results within their inference time plus two periods of a {camera_fps} fps camera",
            f"{in_time:.1%}",
            "≥ 95%",
        ),
        ("Capture to listener, 95th percentile", f"{1000 * np.percentile(latency, 95):.0f} ms", ""),
    ]


def _teaching(daemon: Served, scale: Scale, *, guided: bool) -> list[Row]:
    gaps, delays = [], []
    for _ in range(scale.lessons):
        daemon.http.delete("/v1/classes", params={"label": LABEL}).raise_for_status()
        start = daemon.wait_for(time.time(), type="prediction")["time"]
        last_frame = _capture(daemon, scale) if guided else _upload(daemon)
        named = daemon.wait_for(last_frame, type="prediction", label=LABEL)
        delays.append(named["received"] - last_frame)
        gaps.append(np.diff([result["received"] for result in daemon.find(start, type="prediction")]).max())
    return [
        ("Longest gap in predictions while teaching", f"{max(gaps):.2f} s", "≤ 1 s"),
        (
            "From a lesson's last frame to the first result with its label, at worst",
            f"{max(delays):.2f} s",
            "≤ 1 s",
        ),
    ]


def _capture(daemon: Served, scale: Scale) -> float:
    """A guided lesson, begun as the clip starts over. Returns when its last frame was taken."""
    until(lambda: daemon.http.get("/v1/latest").json()["frame"] < 0.6 * scale.clip_fps, "the clip's start")
    start = time.time()
    daemon.http.post("/v1/capture", json={"label": LABEL}).raise_for_status()
    return daemon.find(start, type="teaching", phase="object")[-1]["time"]


def _upload(daemon: Served) -> float:
    """A lesson too short for guidance, from two photos. Returns when they were sent."""
    groups = {"frames": simulation.turning_frames(LABEL, ROOM, 2), "scene": simulation.empty_frames(ROOM, 1)}
    files = [(part, cv2.imencode(".jpg", image)[1].tobytes()) for part in groups for image in groups[part]]
    sent = time.time()
    daemon.http.post("/v1/teach", data={"label": LABEL}, files=files).raise_for_status()
    return sent


def _idling(memory: Path, scale: Scale) -> list[Row]:
    with socket.socket() as deaf:  # bound but not listening: a stream that is down
        deaf.bind(("127.0.0.1", 0))
        with serving(memory, "--source", f"rtsp://127.0.0.1:{deaf.getsockname()[1]}/camera") as daemon:
            time.sleep(scale.idle_s / 5)
            load = psutil.Process(daemon.process.pid).cpu_percent(scale.idle_s)
    return [("Load while retrying a stream that is down", f"{load:.1f}% of a core", "< 2%")]


def _soak(memory: Path, clip: Path, scale: Scale) -> tuple[list[Row], list[float]]:
    """Forget and teach over and over, with a viewer and a scraper; weigh the process after each round."""
    settings = memory.with_name("settings.toml")
    settings.write_text(f"max_fps = {scale.soak_fps}")
    resident = []
    with serving(memory, "--source", clip, "--config", settings) as daemon:
        daemon.wait_for(type="prediction")
        end = time.monotonic() + 60 * scale.soak_minutes
        while time.monotonic() < end:
            daemon.http.delete("/v1/classes", params={"label": LABEL}).raise_for_status()
            _capture(daemon, scale)
            for route in ("/v1/frame", "/metrics", "/v1/status") * scale.clip_s:
                daemon.http.get(route).raise_for_status()
                time.sleep(1 / 3)
            resident.append(psutil.Process(daemon.process.pid).memory_info().rss / 2**20)
        frames = len(daemon.find(type="prediction"))
    tenth = max(1, len(resident) // 10)
    first, last = np.median(resident[:tenth]), np.median(resident[-tenth:])
    measure = f"Memory growth in {scale.soak_minutes} minutes, {len(resident)} lessons and {frames} frames"
    return [(measure, f"{last / first - 1:+.1%} ({first:.0f} to {last:.0f} MiB)", "< 5%")], resident
