"""From `sensor_msgs/Image` to pixels, and from a prediction to `vision_msgs/Detection2DArray`."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

# Encoding: channels, bytes per channel, conversion to BGR. OpenCV names a Bayer pattern by its second row.
ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    "8UC1": (1, 1, cv2.COLOR_GRAY2BGR),
    "8UC3": (3, 1, None),
    "8UC4": (4, 1, cv2.COLOR_BGRA2BGR),
    "uyvy": (2, 1, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422": (2, 1, cv2.COLOR_YUV2BGR_UYVY),
    "yuyv": (2, 1, cv2.COLOR_YUV2BGR_YUY2),
    "yuv422_yuy2": (2, 1, cv2.COLOR_YUV2BGR_YUY2),
    "nv12": (1, 1, cv2.COLOR_YUV2BGR_NV12),
    "nv21": (1, 1, cv2.COLOR_YUV2BGR_NV21),
} | {
    f"{name}{8 * depth}": (channels, depth, conversion)
    for depth in (1, 2)
    for name, channels, conversion in [
        ("mono", 1, cv2.COLOR_GRAY2BGR),
        ("bgr", 3, None),
        ("rgb", 3, cv2.COLOR_RGB2BGR),
        ("bgra", 4, cv2.COLOR_BGRA2BGR),
        ("rgba", 4, cv2.COLOR_RGBA2BGR),
        ("bayer_rggb", 1, cv2.COLOR_BayerBG2BGR),
        ("bayer_bggr", 1, cv2.COLOR_BayerRG2BGR),
        ("bayer_gbrg", 1, cv2.COLOR_BayerGR2BGR),
        ("bayer_grbg", 1, cv2.COLOR_BayerGB2BGR),
    ]
}


def to_bgr(image: Any) -> NDArray[Any]:
    """The message's pixels as height × width × 3. Raises ValueError for one that holds no picture."""
    if image.encoding not in ENCODINGS:
        raise ValueError(
            f"Cannot use images encoded as {image.encoding!r}. Use one of {', '.join(ENCODINGS)}."
        )
    channels, depth, conversion = ENCODINGS[image.encoding]
    rows = image.height * 3 // 2 if image.encoding.startswith("nv") else image.height
    row_bytes = image.width * channels * depth
    data = np.frombuffer(image.data, np.uint8)
    if not rows or not 0 < row_bytes <= image.step or data.size < rows * image.step:
        raise ValueError(
            f"A {image.width} × {image.height} {image.encoding} image with step {image.step} "
            f"cannot be {data.size} bytes long."
        )
    samples = data[: rows * image.step].reshape(rows, image.step)[:, :row_bytes]
    high_byte = 0 if image.is_bigendian else depth - 1
    pixels = np.ascontiguousarray(samples[:, high_byte::depth]).reshape(rows, image.width, channels)
    try:
        return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    except cv2.error as error:
        raise ValueError(f"A {image.encoding} image cannot be {image.width} × {image.height}.") from error


def to_detections(prediction: dict[str, Any], header: Any, messages: Any) -> Any:
    """`messages` is `vision_msgs.msg`. A class that names the whole frame gets the frame as its box."""
    found = list(prediction["objects"])
    if prediction["label"] is not None and all(each["label"] != prediction["label"] for each in found):
        found.insert(0, {**prediction, "box": [0, 0, *prediction["size"]]})
    array = messages.Detection2DArray()
    array.header = header
    for each in found:
        left, top, right, bottom = map(float, each["box"])
        result = messages.ObjectHypothesisWithPose()
        result.hypothesis.class_id, result.hypothesis.score = each["label"], float(each["score"])
        detection = messages.Detection2D()
        detection.header, detection.results = header, [result]
        box = detection.bbox
        box.center.position.x, box.center.position.y = (left + right) / 2, (top + bottom) / 2
        box.size_x, box.size_y = right - left, bottom - top
        array.detections.append(detection)
    return array
