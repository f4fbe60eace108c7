"""Choosing a few sharp, distinct frames from any number, in bounded memory."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from lsne_edge.arrays import Image
from lsne_edge.vision.resize import scaled, shrink

_KEPT_SIDE = 720  # a kept frame's short side; teaching looks at less
_NOTICEABLE_LEVELS = 20  # far above a sensor's noise in a thumbnail
_SAME_SHARE = 0.002  # of the picture; with less changed, two frames are one view
_BLURRED = 0.3  # of a typical frame's sharpness
_NEW_SHARE = 0.02  # with this much changed a view is simply new, so that a passing hand gains nothing
_FEWEST_CANDIDATES = 24


@dataclass(frozen=True, eq=False)
class Shot:
    """A frame, and what is needed to compare it with others."""

    image: Image
    thumbnail: Image
    sharpness: float

    @classmethod
    def of(cls, image: Image) -> Shot:
        small = shrink(image, 256, 192)
        edges = cv2.Laplacian(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), cv2.CV_32F)
        return cls(image, shrink(small, 64, 48), float(edges.var()))

    @property
    def is_black(self) -> bool:
        """Dark, and with no shape in it either."""
        return bool(self.thumbnail.mean() < 32 and np.ptp(self.thumbnail, axis=(0, 1)).max() < 16)

    def is_sharper_than(self, other: Shot) -> bool:
        """By a margin, or an object's most detailed side would win every time it came round."""
        return self.sharpness > 1.25 * other.sharpness

    def change_from(self, other: Shot) -> float:
        """The share of the picture that differs, beyond a change of exposure or white balance."""
        mine, theirs = self.thumbnail.astype(np.float32) + 8, other.thumbnail.astype(np.float32) + 8
        gain = np.median(mine / theirs, axis=(0, 1)).clip(0.7, 1.4)
        return float((np.abs(mine - gain * theirs).max(axis=2) > _NOTICEABLE_LEVELS).mean())


class Picker:
    """Holds one sharp shot of each stretch of time; the stretches double as the clip goes on."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._best: list[Shot] = []
        self._stretch = 1
        self.offered = 0

    def offer(self, shot: Shot) -> None:
        if self.offered == self._stretch * 2 * max(self._count, _FEWEST_CANDIDATES):
            pairs = zip(self._best[::2], self._best[1::2], strict=True)
            self._best = [later if later.is_sharper_than(first) else first for first, later in pairs]
            self._stretch *= 2
        if self.offered % self._stretch == 0:
            self._best.append(_lightened(shot))
        elif shot.is_sharper_than(self._best[-1]):
            self._best[-1] = _lightened(shot)
        self.offered += 1

    def pick(self) -> list[Image]:
        """One frame from each equal part of the clip, in order; fewer if the clip has fewer views."""
        if not self._best:
            return []
        typical = np.median([shot.sharpness for shot in self._best])
        shots = [shot for shot in self._best if shot.sharpness >= _BLURRED * typical]
        sharpness = np.array([shot.sharpness for shot in shots]) + 1
        novelty = np.full(len(shots), _NEW_SHARE)  # change from the nearest frame chosen so far
        chosen: list[int] = []
        everywhere = np.arange(len(shots))
        parts = np.array_split(everywhere, min(self._count, len(shots)))
        # A part in which nothing moved gives its turn to the most novel frame of any part.
        for part in parts + [everywhere] * self._count:
            best = part[np.argmax(sharpness[part] * novelty[part] * (novelty[part] > _SAME_SHARE))]
            if novelty[best] > _SAME_SHARE and len(chosen) < self._count:
                chosen.append(best)
                novelty = np.minimum(novelty, [shot.change_from(shots[best]) for shot in shots])
        return [shots[index].image for index in sorted(chosen)]


def _lightened(shot: Shot) -> Shot:
    factor = _KEPT_SIDE / min(shot.image.shape[:2])
    return shot if factor >= 1 else Shot(scaled(shot.image, factor), shot.thumbnail, shot.sharpness)
