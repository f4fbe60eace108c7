"""Events, and the hub that hands them from the daemon's threads to its listeners."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

EventType = Literal["prediction", "label", "appeared", "left", "camera", "classes", "teaching"]
Event = dict[str, Any]


class Hub:
    """Listeners run on the publisher's thread, so they must never wait."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[Event], None]] = []
        self._lock = threading.Lock()

    def publish(self, kind: EventType, **fields: Any) -> None:
        event = {"type": kind, "time": time.time(), **fields}
        with self._lock:
            for listener in self._listeners:
                listener(event)

    @contextmanager
    def listening(self, listener: Callable[[Event], None]) -> Iterator[None]:
        with self._lock:
            self._listeners.append(listener)
        try:
            yield
        finally:
            with self._lock:
                self._listeners.remove(listener)
