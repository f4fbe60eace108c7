"""The ROS 2 package without rclpy: real serialised messages, and its client against a real daemon."""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from lsne_bench.serving import serving
from lsne_edge import simulation

sys.path.insert(0, str(Path(__file__).parents[2] / "deploy" / "ros2"))
from lsne_edge_ros.convert import ENCODINGS, to_bgr, to_detections
from lsne_edge_ros.daemon import Daemon, DaemonError

typesys = pytest.importorskip("rosbags.typesys")

# The fields of vision_msgs 4.1, which rosbags does not ship.
VISION_MSGS = {
    "Point2D": "float64 x; float64 y",
    "Pose2D": "Point2D position; float64 theta",
    "BoundingBox2D": "Pose2D center; float64 size_x; float64 size_y",
    "ObjectHypothesis": "string class_id; float64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox2D bbox; "
    "string id",
    "Detection2DArray": "std_msgs/Header header; Detection2D[] detections",
}
STORE = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
for name, fields in VISION_MSGS.items():
    STORE.register(typesys.get_types_from_msg(fields.replace("; ", "\n"), f"vision_msgs/msg/{name}"))
HEADER = STORE.types["std_msgs/msg/Header"](STORE.types["builtin_interfaces/msg/Time"](12, 34), "camera")
BLUE, GREEN, RED = 40, 120, 220
WIDTH, HEIGHT = 6, 4


def over_the_wire(message):
    return STORE.deserialize_cdr(STORE.serialize_cdr(message, message.__msgtype__), message.__msgtype__)


def blank(name):
    """A message with default values, as rclpy's constructors give."""

    def default(kind, detail):
        if kind.name == "NAME":
            return blank(detail)
        if kind.name == "BASE":
            return "" if detail[0] == "string" else 0
        return np.zeros(detail[1]) if kind.name == "ARRAY" else []

    return STORE.types[name](**{field: default(*shape) for field, shape in STORE.fielddefs[name][1]})


def image(encoding, rows, *, padding=0, big_endian=False):
    rows = np.pad(rows.reshape(len(rows), -1).view(np.uint8), ((0, 0), (0, padding)), constant_values=255)
    fields = HEADER, HEIGHT, WIDTH, encoding, int(big_endian), rows.shape[1], rows.ravel()
    return over_the_wire(STORE.types["sensor_msgs/msg/Image"](*fields))


def orange(encoding):
    """One flat colour, laid out as sensor_msgs defines the encoding."""
    y, u, v = 137, 77, 178  # BT.601, limited range
    value = {"b": BLUE, "g": GREEN, "r": RED, "a": 0, "y": y, "u": u, "v": v}
    aliases = {"8UC1": "g", "8UC3": "bgr", "8UC4": "bgra", "yuv422": "uyvy", "yuv422_yuy2": "yuyv"}
    layout = aliases.get(encoding) or encoding.rstrip("168").replace("mono", "g")
    if encoding.startswith("nv"):
        chroma = [u, v] if encoding == "nv12" else [v, u]
        return np.vstack([np.full((HEIGHT, WIDTH), y), np.tile(chroma, (HEIGHT // 2, WIDTH // 2))])
    if layout.startswith("bayer"):
        return np.tile(
            np.reshape([value[letter] for letter in layout[-4:]], (2, 2)), (HEIGHT // 2, WIDTH // 2)
        )
    return np.tile([value[letter] for letter in layout], (HEIGHT, WIDTH // 2 if "y" in layout else WIDTH))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_with_and_without_padding(encoding):
    expected = [GREEN] * 3 if encoding.startswith(("mono", "8UC1")) else [BLUE, GREEN, RED]
    for padding, order in [(0, "<"), (5, ">")]:
        rows = orange(encoding)
        rows = (rows * 256 + 7).astype(f"{order}u2") if encoding.endswith("16") else rows.astype(np.uint8)
        pixels = to_bgr(image(encoding, rows, padding=padding, big_endian=order == ">"))
        assert pixels.shape == (HEIGHT, WIDTH, 3)
        assert np.abs(pixels - np.array(expected)).max() <= 2


def test_pixels_keep_their_places():
    picture = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
    assert np.array_equal(to_bgr(image("rgb8", cv2.cvtColor(picture, cv2.COLOR_BGR2RGB), padding=2)), picture)


def test_depth_and_short_images_are_refused():
    with pytest.raises(ValueError, match="16UC1"):
        to_bgr(image("16UC1", np.zeros((HEIGHT, WIDTH), np.uint16)))
    with pytest.raises(ValueError, match="bytes long"):
        to_bgr(image("bgr8", np.zeros((HEIGHT - 1, WIDTH, 3), np.uint8)))


def detect(prediction):
    messages = {name: lambda name=name: blank(f"vision_msgs/msg/{name}") for name in VISION_MSGS}
    array = over_the_wire(to_detections(prediction, HEADER, SimpleNamespace(**messages)))
    assert all(message.header == HEADER for message in [array, *array.detections])
    return [
        (
            one.results[0].hypothesis.class_id,
            one.results[0].hypothesis.score,
            (one.bbox.center.position.x, one.bbox.center.position.y, one.bbox.size_x, one.bbox.size_y),
        )
        for one in array.detections
    ]


def test_detections():
    frame = {
        "size": [640, 480],
        "score": 0.75,
        "objects": [{"label": "é", "score": 0.5, "box": [10, 20, 31, 60]}],
    }
    assert detect({**frame, "label": "é"}) == [("é", 0.5, (20.5, 40, 21, 40))]
    assert detect({**frame, "label": "room"})[0] == ("room", 0.75, (320, 240, 640, 480))
    assert detect({**frame, "label": None, "objects": []}) == []


def test_pushed_frames_are_the_camera_and_a_guided_lesson_learns_from_them(tmp_path):
    memory = tmp_path / "memory.npz"
    node = Daemon(str(memory))
    empty, shown = simulation.empty_frames("office", 4), simulation.turning_frames("duck", "office", 24)
    with pytest.raises(DaemonError, match="--source push"):
        node.recognise(empty[0])
    with serving(memory, "--source", "push") as daemon, ThreadPoolExecutor() as background:
        assert daemon.http.get("/healthz").json()["status"] == "camera connecting"
        assert node.recognise(empty[0])["label"] is None
        lesson = background.submit(node.capture, "duck")
        daemon.wait_for(type="teaching", phase="scene")
        with pytest.raises(DaemonError, match="another lesson"):
            node.capture("ball")
        for index in count():
            frames = empty if (node.lesson() or {}).get("phase") == "scene" else shown
            node.recognise(frames[index % len(frames)])
            if lesson.done():
                break
        assert lesson.result()["learned_as"] == "object"

        picture, [(left, top, right, bottom)] = simulation.render(
            "office", [simulation.Placed("duck", x=0.4)]
        )
        [(label, _, (x, y, _, _))] = detect(node.recognise(picture))
        assert label == "duck" and left < x < right and top < y < bottom
        assert detect(node.recognise(empty[1])) == []
