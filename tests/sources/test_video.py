import http.server
import os
import re
import subprocess
import sys
import threading

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsne_bench.serving import write_clip
from lsne_edge.errors import SourceError
from lsne_edge.simulation import turning_frames
from lsne_edge.sources import cameras, open_source, public_name, video

FRAMES = turning_frames("mug", "kitchen", 12, size=(160, 120))


def distance(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.fixture
def clip(tmp_path):
    return write_clip(tmp_path / "clip.mp4", FRAMES)


@pytest.mark.parametrize("name", ["CLIP.MP4", "concat:a|b %03d.mp4", os.fsdecode(b"caf\xe9.mov")], ids=ascii)
def test_a_clip_gives_every_frame_whatever_its_name(clip, name):
    with open_source(str(clip.rename(clip.with_name(name)))) as source:
        frames = list(source)
    assert (source.live, source.fps, source.length) == (False, 10, 12)
    assert [frame.index for frame in frames] == list(range(12))
    assert all(distance(frame.image, drawn) < 8 for frame, drawn in zip(frames, FRAMES, strict=True))


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_phone_clip_is_turned_upright(tmp_path, quarters):
    clip = write_clip(tmp_path / "phone.mp4", [np.rot90(frame, quarters).copy() for frame in FRAMES])
    data = bytearray(clip.read_bytes())
    cos, sin = [(0, 1), (-1, 0), (0, -1)][quarters - 1]  # the track's display matrix, clockwise
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = (np.array([cos, sin, 0, -sin, cos]) << 16).astype(">i4").tobytes()
    clip.write_bytes(data)
    with open_source(str(clip)) as source:
        assert distance(next(iter(source)).image, FRAMES[0]) < 8


def test_a_clip_that_was_cut_short_is_reported(tmp_path, caplog):
    clip = write_clip(tmp_path / "clip.avi", FRAMES * 4)
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    assert 0 < len(list(open_source(str(clip)))) < 48
    assert "cut short" in caplog.text


def test_a_damaged_frame_is_named_and_the_clip_goes_on(tmp_path, caplog):
    clip = tmp_path / "clip.avi"
    writer = cv2.VideoWriter(str(clip), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"MJPG"), 10, (160, 120))
    for frame in FRAMES:
        writer.write(frame)
    writer.release()
    data = bytearray(clip.read_bytes())
    start = [found.start() for found in re.finditer(b"\xff\xd8\xff", data)][5]
    end = data.index(b"\xff\xd9", start)
    data[start:end] = bytes(end - start)
    clip.write_bytes(data)
    frames = list(open_source(str(clip)))
    assert [frame.index for frame in frames] == [*range(5), *range(6, 12)]
    assert distance(frames[-1].image, FRAMES[-1]) < 8 and "Frame 5 of" in caplog.text


def test_what_is_no_source_says_why(tmp_path):
    (tmp_path / "notes.txt").write_text("shopping list\n" * 500)
    causes = {
        str(tmp_path / "notes.txt"): "neither an image nor a video",
        str(tmp_path / "gone.mp4"): "no file or folder",
        "": "empty",
        "9999": "no camera /dev/video9999",
        "csi://left": "csi://NUMBER",
    }
    for spec, cause in causes.items():
        with pytest.raises(SourceError, match=cause):
            open_source(spec)


def test_cameras_are_found_without_their_metadata_nodes(tmp_path, monkeypatch):
    monkeypatch.setattr(cameras, "_DEVICES", tmp_path)
    with pytest.raises(SourceError, match="No camera"):
        open_source()
    for number, index, name in [(10, 0, "C270"), (2, 0, "C920"), (3, 1, "C920"), (0, 0, "vi-output, imx219")]:
        (tmp_path / f"video{number}").mkdir()
        (tmp_path / f"video{number}/index").write_text(f"{index}\n")
        (tmp_path / f"video{number}/name").write_text(f"{name}\n")
    assert list(cameras.find_cameras()) == ["csi://0", "/dev/video2", "/dev/video10"]


class Driver:
    """The lowest layer of a camera: gives its frames, then stalls until it is told to fail."""

    def __init__(self):
        self.frames, self.released = list(FRAMES), False
        self.drained, self.unplug = threading.Event(), threading.Event()

    def get(self, _):
        return -1

    def read(self):
        if self.frames:
            if isinstance(frame := self.frames.pop(0), Exception):
                raise frame
            return frame is not None, frame
        self.drained.set()
        self.unplug.wait()
        return False, None

    def release(self):
        self.released = True


def test_a_slow_reader_gets_the_newest_frame_and_never_waits_for_ever(monkeypatch):
    monkeypatch.setattr(video, "STALL_TIMEOUT_S", 0.05)
    driver = Driver()
    with video.LiveFeed(driver, "camera") as feed:
        driver.drained.wait()
        frames = iter(feed)
        assert next(frames).image is FRAMES[-1]
        with pytest.raises(SourceError, match="camera stopped"):
            next(frames)
        monkeypatch.undo()
        driver.unplug.set()
    assert driver.released


def test_a_camera_outlasts_a_few_failed_reads():
    driver = Driver()
    driver.frames[3:3] = [None, cv2.error("empty buffer"), None]
    driver.unplug.set()
    with video.LiveFeed(driver, "camera") as feed:
        assert driver.drained.wait(60)
        assert next(iter(feed)).image is FRAMES[-1]


def test_frames_from_before_the_exposure_settles_are_dropped():
    driver = Driver()
    driver.unplug.set()
    with video.LiveFeed(driver, "camera", warmup_s=60) as feed, pytest.raises(SourceError):
        next(iter(feed))


@pytest.fixture
def server(clip):
    """An IP camera on loopback: /live is MJPEG that breaks off, /clip.mp4 a file, and the rest is refused."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/live"):
                jpegs = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in FRAMES * 20]
                body = b"".join(b"--f\r\nContent-Type: image/jpeg\r\n\r\n" + jpeg + b"\r\n" for jpeg in jpegs)
                kind = "multipart/x-mixed-replace; boundary=f"
            elif self.path == "/clip.mp4":
                body, kind = clip.read_bytes(), "video/mp4"
            else:
                return self.send_error(403)
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{running.server_port}"
        running.shutdown()


def test_a_stream_is_live_and_its_loss_is_an_error(server):
    with open_source(f"http://admin:hunter2@{server}/live?pwd=hunter2") as source:
        frames = iter(source)
        assert source.live and next(frames).source == f"http://{server}/live"
        with pytest.raises(SourceError, match="stopped"):
            list(frames)


def test_a_file_on_a_web_server_is_a_clip(server):
    with open_source(f"http://{server}/clip.mp4") as source:
        assert not source.live and len(list(source)) == 12


def test_no_library_prints_a_password(server):
    url = f"http://admin:hunter2@{server}/private?pwd=hunter2"
    done = subprocess.run(
        [sys.executable, "-m", "lsne_edge.cli", "predict", url], capture_output=True, text=True
    )
    assert done.returncode == 1 and f"Cannot open http://{server}/private" in done.stderr
    assert "hunter2" not in done.stdout + done.stderr


@settings(max_examples=200, derandomize=True)
@given(
    st.sampled_from(
        ["rtsp://admin:{}@cam/1", "http://cam/v?user=a&pwd={}", "rtsp://cam/user=a_password={}_1.sdp"]
    ),
    st.text("@:/?#&=;%", max_size=3),
)
def test_public_names_hold_no_part_of_a_password(template, punctuation):
    assert "hunt" not in public_name(template.format(f"hunt{punctuation}hunt"))
