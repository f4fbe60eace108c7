"""The world prior: what an extractor makes of everyday things, before anything has been taught."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

from lsne_edge.arrays import Floats
from lsne_edge.learning.base import Base
from lsne_edge.learning.novelty import Metric
from lsne_edge.learning.sgd import unit
from lsne_edge.memory import format
from lsne_edge.vision.cards import SHIPPED, Card


@dataclass(frozen=True, eq=False)
class Probes:
    """Linear read-outs of patch tokens of unit length. A probe is its weights, then its bias."""

    centre: Floats  # (d,)
    projection: Floats  # (d, 64)
    objectness: Floats  # (d + 1,) above 0 on the thing that a photo is of
    person: Floats  # (d + 1, 2) near 1 on a hand, and on a face; near 0 elsewhere

    def keys(self, tokens: Floats) -> Floats:
        """Unit vectors that lie close for like parts of a thing, whatever its place, size and light."""
        return unit((tokens - self.centre) @ self.projection)


@dataclass(frozen=True, eq=False)
class Prior:
    digest: str  # tells one build from another, so that a head trained on an older one is trained again
    base: Base  # unnamed classes: the negatives and the whitening of a memory with no base
    metric: Metric
    probes: Probes | None  # None for an extractor without patch tokens

    def in_precision(self, dtype: str) -> Prior:
        """Its two large matrices are shipped in half precision, and used in single."""
        matrix = self.metric.matrix
        metric = replace(self.metric, matrix=None if matrix is None else matrix.astype(dtype))
        return replace(self, base=replace(self.base, matrix=self.base.matrix.astype(dtype)), metric=metric)


def read_out(tokens: Floats, probe: Floats) -> Floats:
    return tokens @ probe[:-1] + probe[-1]


@cache
def shipped_prior(card: Card) -> Prior | None:
    """None for a user's own extractor."""
    return None if card.file else format.read(SHIPPED / f"{card.name}.prior.npz", Prior).in_precision("f4")
