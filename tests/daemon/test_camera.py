"""A real RTSP stream is cut and restored under a daemon that reports to a stand-in for systemd."""

import socket
import subprocess
import threading
import time
from contextlib import suppress

import pytest

from lsne_bench.serving import LSNE_EDGE, serving, until
from lsne_edge.daemon.systemd import Notifier

MEDIAMTX = """
logLevel: error
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: no
hls: no
webrtc: no
srt: no
paths:
  camera:
"""


@pytest.fixture
def systemd(free_port):
    """The environment of a service, and the notifications that it has sent."""
    notifications = []
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0lsne-test-{free_port}")

        def listen():
            with suppress(OSError):  # closed after a test that failed or was skipped
                while "STOPPING=1" not in notifications:
                    notifications.append(listener.recv(256).decode())

        threading.Thread(target=listen, daemon=True).start()
        yield {"NOTIFY_SOCKET": f"@lsne-test-{free_port}", "WATCHDOG_USEC": "1000000"}, notifications


def test_a_lost_stream_is_reported_and_regained(tmp_path, mug_clip, photos, launch, free_port, systemd):
    environment, notifications = systemd
    (tmp_path / "mediamtx.yml").write_text(MEDIAMTX.format(port=free_port))
    launch("mediamtx", tmp_path / "mediamtx.yml", port=free_port)
    url = f"rtsp://127.0.0.1:{free_port}/camera"
    encode = "-c:v", "libx264", "-preset", "ultrafast", "-tune", "zerolatency", "-g", "10"
    publish = "-v", "error", "-nostdin", "-re", "-stream_loop", "-1", "-i", mug_clip, *encode
    publish += "-f", "rtsp", "-rtsp_transport", "tcp", url
    camera = launch("ffmpeg", *publish)

    with serving(tmp_path / "memory.npz", "--source", f"{url}?password=hunter2", **environment) as daemon:
        assert "token" not in daemon.link  # it would reach the journal
        daemon.http.post(
            "/v1/teach", data={"label": "mug"}, files=[("frames", one) for one in photos("mug", 4)]
        )
        daemon.wait_for(type="appeared", label="mug")

        cut = time.time()
        camera.kill()
        daemon.wait_for(cut, type="camera", state="lost")
        daemon.wait_for(cut, type="left", label="mug")
        health = daemon.http.get("/healthz")
        assert (health.status_code, health.json()["status"]) == (503, "camera lost")
        assert daemon.http.get("/v1/latest").status_code == daemon.http.get("/v1/frame").status_code == 503
        assert "hunter2" not in daemon.http.get("/v1/status").text + str(daemon.events)

        restored = time.time()
        launch("ffmpeg", *publish)
        resumed = daemon.wait_for(restored, type="prediction", label="mug")
        print(f"Recognition resumed {resumed['received'] - restored:.1f} s after the stream was restarted")
        assert daemon.http.get("/healthz").status_code == 200
        assert "lsne_camera_losses_total 0" not in daemon.http.get("/metrics").text

    until(lambda: "STOPPING=1" in notifications, "STOPPING=1")
    assert notifications.count("READY=1") == 1
    assert "WATCHDOG=1" in notifications[notifications.index("STATUS=camera lost") :]


def test_notifications_reach_a_socket_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("notify")
        Notifier().send("READY=1")
        assert listener.recv(256) == b"READY=1"


def test_a_mistyped_clip_stops_the_daemon(tmp_path):
    command = [*LSNE_EDGE, "serve", "--port", "0", "--source", tmp_path / "clpi.mp4"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert run.returncode == 1 and "clpi.mp4" in run.stderr
