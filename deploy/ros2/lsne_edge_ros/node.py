"""The node: images in, detections out, and lessons on request."""

import json
import os
import threading
from contextlib import suppress

import rclpy
import vision_msgs.msg
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from std_msgs.msg import String

from lsne_edge_ros.convert import to_bgr, to_detections
from lsne_edge_ros.daemon import Daemon, DaemonError


class Recognizer(Node):
    def __init__(self) -> None:
        super().__init__("lsne_edge")
        memory = os.environ.get("LSNE_MEMORY", "/var/lib/lsne-edge/memory.npz")
        self._daemon = Daemon(self.declare_parameter("memory", memory).value)
        self._detections = self.create_publisher(vision_msgs.msg.Detection2DArray, "detections", 10)
        self._guidance = self.create_publisher(String, "~/guidance", 10)
        self._reports = self.create_publisher(String, "~/report", 10)
        self._prompt = ""
        # Best effort hears any publisher, but loses a large image with any one of its fragments.
        reliable = self.declare_parameter("reliable", False).value
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        self.create_subscription(
            Image, "image", self._recognise, QoSProfile(depth=1, reliability=reliability)
        )
        self.create_subscription(String, "~/teach", self._start_lesson, 10)
        self.create_timer(0.25, self._relay_guidance)

    def _recognise(self, image: Image) -> None:
        try:
            prediction = self._daemon.recognise(to_bgr(image))
        except (ValueError, DaemonError) as error:
            self.get_logger().warning(str(error), throttle_duration_sec=10)
        else:
            self._detections.publish(to_detections(prediction, image.header, vision_msgs.msg))

    def _start_lesson(self, label: String) -> None:
        """On a thread of its own, since the lesson needs this one to keep passing images."""
        threading.Thread(target=self._teach, args=(label.data,), daemon=True).start()

    def _teach(self, label: str) -> None:
        try:
            report = {"ok": True, **self._daemon.capture(label)}
        except DaemonError as error:
            report = {"ok": False, "label": label, "detail": str(error)}
        self._reports.publish(String(data=json.dumps(report)))

    def _relay_guidance(self) -> None:
        if not self._guidance.get_subscription_count():
            return
        with suppress(DaemonError):  # the image callback reports it
            prompt = (self._daemon.lesson() or {}).get("message", "")
            if prompt and prompt != self._prompt:
                self._guidance.publish(String(data=prompt))
            self._prompt = prompt


def main() -> None:
    rclpy.init()
    try:
        with suppress(KeyboardInterrupt, ExternalShutdownException):
            rclpy.spin(Recognizer())
    except RuntimeError:  # a signal shuts ROS down under a callback that is about to publish
        if rclpy.ok():
            raise
    rclpy.try_shutdown()
