"""A cloud of unit vectors remembered as a few directions, at one byte a number."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lsne_edge.arrays import Floats, Ints
from lsne_edge.learning.gmm import Mixture, merge
from lsne_edge.learning.sgd import unit

ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Centres:
    counts: Floats  # (k,) how many vectors each stands for
    codes: Ints  # (k, d) int8

    def __post_init__(self) -> None:
        if self.codes.ndim != 2 or self.counts.shape != self.codes.shape[:1] or not self.codes.size:
            raise ValueError("centres and their counts do not match in shape")
        if self.counts.min() <= 0:
            raise ValueError("the counts of centres must be positive")

    @cached_property
    def directions(self) -> Floats:
        return unit(self.codes.astype(np.float32))

    def merged(self, other: Centres, size: int) -> Centres:
        a, b = (Mixture(one.counts, one.directions, np.zeros(one.codes.shape)) for one in (self, other))
        both = merge(a, b, size)
        return _coded(both.counts, both.means.astype(np.float32))


def fit_centres(x: Floats, size: int) -> Centres:
    """Spherical k-means of unit vectors x (n, d), started from rows spread evenly through x."""
    centres = x[np.linspace(0, len(x) - 1, min(size, len(x))).astype(int)]
    for _ in range(ROUNDS):
        nearest = (x @ centres.T).argmax(axis=1)
        members = (np.unique(nearest)[:, None] == nearest).astype(np.float32)
        centres = unit(members @ x)
    return _coded(members.sum(axis=1), centres)


def _coded(counts: Floats, directions: Floats) -> Centres:
    largest = np.abs(directions).max(axis=1, keepdims=True).clip(1e-9)
    return Centres(counts, np.round(127 * directions / largest).astype(np.int8))
