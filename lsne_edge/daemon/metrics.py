"""Prometheus metrics, counted from the daemon's events."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from lsne_edge.daemon.events import Event
from lsne_edge.daemon.service import Service

BUCKETS_S = (0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.15, 0.25, 0.5, 1, 2.5)


class Metrics:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._inference = Histogram(
            "lsne_inference_seconds", "Time to recognise a camera frame", buckets=BUCKETS_S, registry=registry
        )
        self._latency = Histogram(
            "lsne_latency_seconds", "Time from capture to result", buckets=BUCKETS_S, registry=registry
        )
        self._losses = Counter("lsne_camera_losses", "Times the camera was lost", registry=registry)
        self._camera = Gauge("lsne_camera_up", "1 while frames arrive", registry=registry)
        self._classes = Gauge("lsne_classes", "Classes in the memory", ["kind"], registry=registry)
        self._in_view = Gauge("lsne_in_view", "1 for each label in view", ["label"], registry=registry)

    def count(self, event: Event) -> None:
        if event["type"] == "prediction":
            self._inference.observe(event["inference_s"])
            self._latency.observe(event["time"] - event["captured"])
        elif event["type"] == "appeared":
            self._in_view.labels(event["label"]).set(1)
        elif event["type"] == "left":
            self._in_view.remove(event["label"])
        elif event["type"] == "camera" and event["state"] == "lost":
            self._losses.inc()

    def render(self) -> bytes:
        self._camera.set(self._service.camera.state == "live")
        kinds = [entry.kind for entry in self._service.recognizer.classes()]
        for kind in ("base", "taught"):
            self._classes.labels(kind).set(kinds.count(kind))
        return generate_latest(self._registry)
