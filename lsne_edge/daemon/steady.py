"""Smoothing over time: from flickering predictions to labels that appear, stay and leave."""

import math
from collections.abc import Collection

from lsne_edge.daemon.events import Hub
from lsne_edge.results import Prediction

TIME_CONSTANT_S = 0.25
MAX_FRAME_WEIGHT = 0.5  # however slow the frames, one alone changes nothing
APPEAR, LEAVE = 0.65, 0.2
LEAD = 0.3  # by how much a rival must be ahead to take over the steady label


class Steady:
    """Keeps, per label, a moving average of being in view and of being the frame's best answer."""

    def __init__(self, hub: Hub) -> None:
        self.label: str | None = None
        self.present: frozenset[str] = frozenset()
        self._hub = hub
        self._in_view: dict[str, float] = {}
        self._best: dict[str, float] = {}
        self._time = -math.inf

    def update(self, prediction: Prediction, now: float) -> None:
        """Take in a frame's prediction; `now` is in seconds on a clock that never steps back."""
        weight = min(MAX_FRAME_WEIGHT, -math.expm1((self._time - now) / TIME_CONSTANT_S))
        self._time = now
        best = set() if prediction.label is None else {prediction.label}
        self._best = _blend(self._best, best, weight)
        self._in_view = _blend(self._in_view, best | {found.label for found in prediction.objects}, weight)
        self._settle()

    def keep(self, labels: Collection[str]) -> None:
        """Let all other labels leave at once: they were forgotten, or the camera is lost."""
        self._in_view = {label: level for label, level in self._in_view.items() if label in labels}
        self._settle()

    def _settle(self) -> None:
        before = self.present
        self.present = frozenset(
            label for label, level in self._in_view.items() if level > (LEAVE if label in before else APPEAR)
        )
        for label in sorted(before - self.present):
            self._hub.publish("left", label=label)
        for label in sorted(self.present - before):
            self._hub.publish("appeared", label=label)

        def standing(label: str) -> float:
            return self._best.get(label, 0.0) + (LEAD if label == self.label else 0.0)

        leader = max(sorted(self.present), key=standing, default=None)
        if leader != self.label:
            self.label = leader
            self._hub.publish("label", label=leader)


def _blend(levels: dict[str, float], seen: set[str], weight: float) -> dict[str, float]:
    faded = {label: level * (1 - weight) for label, level in levels.items() if level > 0.01 or label in seen}
    return faded | {label: faded.get(label, 0.0) + weight for label in seen}
