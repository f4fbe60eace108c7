"""Finding and opening USB cameras, Jetson CSI cameras and network streams."""

from __future__ import annotations

import os
from pathlib import Path

import cv2

from lsne_edge.errors import SourceError
from lsne_edge.sources.source import Source, public_name
from lsne_edge.sources.video import FIRST_FRAME_TIMEOUT_S, STALL_TIMEOUT_S, Clip, LiveFeed

_DEVICES = Path("/sys/class/video4linux")
_WARMUP_S = 1.0  # frames are dark until the exposure settles
_WIDTH, _HEIGHT = 1280, 720
_FFMPEG_OPTIONS = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
_STREAM_SETTINGS = [
    *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, int(FIRST_FRAME_TIMEOUT_S * 1000)),
    *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, int(STALL_TIMEOUT_S * 1000)),
]
if hasattr(cv2, "CAP_PROP_N_THREADS"):  # from OpenCV 4.7. Each thread past the first delays by a frame.
    _STREAM_SETTINGS += [cv2.CAP_PROP_N_THREADS, 2]


def find_cameras() -> dict[str, str]:
    """The source and name of each attached camera. None is opened."""
    cameras: dict[str, str] = {}
    for device in sorted(_DEVICES.glob("video*"), key=lambda path: (len(path.name), path.name)):
        if (device / "index").read_text().strip() != "0":  # a camera's further nodes carry metadata
            continue
        name = (device / "name").read_text(errors="replace").strip()
        if name.startswith("vi-output"):  # a Jetson's CSI sensor, whose own node gives raw Bayer data
            cameras[f"csi://{sum(spec.startswith('csi') for spec in cameras)}"] = name
        else:
            cameras[f"/dev/{device.name}"] = name
    return cameras


def first_camera() -> str:
    for spec in find_cameras():
        return spec
    raise SourceError("No camera is attached. Plug one in, or give a stream, clip or folder with --source.")


def has_gstreamer() -> bool:
    return cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER)


def open_device(path: Path) -> Source:
    if not path.exists():
        raise SourceError(f"There is no camera {path}. Attached: {', '.join(find_cameras()) or 'none'}.")
    if not os.access(path, os.R_OK | os.W_OK):
        raise SourceError(f"No permission to use {path}. Join the group `video` and log in again.")
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_V4L2)
    if not capture.isOpened():
        raise SourceError(f"Cannot open {path}: another program is using it, or it is not a camera.")
    # USB 2 carries 720p at full rate only as MJPG.
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, _WIDTH)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, _HEIGHT)
    return LiveFeed(capture, str(path), warmup_s=_WARMUP_S)


def open_url(url: str) -> Source:
    name = public_name(url)
    scheme, _, address = url.partition("://")
    scheme = scheme.lower()
    if scheme == "csi" and address.isascii() and address.isdigit():
        return _open_csi(int(address))
    if scheme not in ("rtsp", "rtsps", "http", "https"):
        raise SourceError(f"Cannot open {name}: use csi://NUMBER, rtsp://, http:// or https://.")
    if not url.isprintable():
        raise SourceError(f"Cannot open {name}: write control characters and raw bytes as %XX.")
    # OpenCV takes FFmpeg's options only from the environment, and reads them at every opening.
    quick = scheme.startswith("rtsp") and _FFMPEG_OPTIONS not in os.environ
    if quick:
        os.environ[_FFMPEG_OPTIONS] = "rtsp_flags;prefer_tcp|analyzeduration;1"  # probing takes seconds
    try:
        capture = cv2.VideoCapture(f"{scheme}://{address}", cv2.CAP_FFMPEG, _STREAM_SETTINGS)
    finally:
        if quick:
            os.environ.pop(_FFMPEG_OPTIONS, None)
    if not capture.isOpened():
        raise SourceError(f"Cannot open {name}. Check the address, the password and the network.")
    is_file = scheme.startswith("http") and capture.get(cv2.CAP_PROP_FRAME_COUNT) > 0
    return Clip(capture, name) if is_file else LiveFeed(capture, name)


def _open_csi(sensor: int) -> Source:
    name = f"csi://{sensor}"
    if not has_gstreamer():
        raise SourceError(f"{name} needs an OpenCV with GStreamer, such as JetPack's: see docs/jetson.md.")
    pipeline = (
        f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width={_WIDTH},height={_HEIGHT},"
        "framerate=30/1 ! nvvidconv ! video/x-raw,format=BGRx ! videoconvert ! video/x-raw,format=BGR"
        " ! appsink drop=true max-buffers=1"
    )
    capture = cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER)
    if not capture.isOpened():
        raise SourceError(f"Cannot open {name}. Check its cable, or `sudo systemctl restart nvargus-daemon`.")
    return LiveFeed(capture, name, warmup_s=_WARMUP_S)
