"""Where in a frame the taught objects may be, judged by their patch tokens."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from lsne_edge.arrays import Floats, Mask
from lsne_edge.learning.centres import Centres
from lsne_edge.memory.prior import Probes
from lsne_edge.vision.patches import blob_at, flat, outline, peak_of, smooth, widen

GOOD_MATCH = 0.68  # a place that matches some class's parts this well is worth a close look
CORE = 0.12  # a seed is the patches within this of its peak
RIVAL = 0.15  # patches of a place stay open to another class that matches them this much better
SAME_PLACE = 0.4  # intersection over union
MOST_PLACES = 24


class Locator:
    def __init__(self, probes: Probes, parts: Sequence[Centres]) -> None:
        self._probes = probes
        size = max(len(one.counts) for one in parts)
        padded = [one.directions[np.arange(size) % len(one.counts)] for one in parts]
        self._parts = probes.keys(np.stack(padded, axis=1))  # (size, classes, 64)

    def match(self, tokens: Floats) -> Floats:
        """(classes, rows, cols): each patch's cosine to the nearest part of each class."""
        keys = self._probes.keys(flat(tokens)).T
        return (self._parts @ keys).max(axis=0).reshape(-1, *tokens.shape[:2])

    def places(self, tokens: Floats, match: Floats) -> Iterator[Floats]:
        """Outlines of the regions that look like some class: the likeliest in any case, then good ones."""
        best = match.max(axis=0)
        promise = smooth(best)
        free = np.ones(best.shape, bool)
        bodies: list[Mask] = []
        for _ in range(MOST_PLACES):
            peak = peak_of(np.where(free, promise, -1))
            if bodies and (not free[peak] or promise[peak] < GOOD_MATCH):
                return
            own = match[match[:, peak[0], peak[1]].argmax()]
            seed = blob_at(free & (own > own[peak] - CORE), peak)
            odds = outline(tokens, seed, own < own[peak] - 2 * CORE)
            body = odds > 0
            if all((body & other).sum() < SAME_PLACE * (body | other).sum() for other in bodies):
                bodies.append(body)
                yield odds
            free &= ~(seed | (widen(body) & (own > best - RIVAL)))
