"""The world prior: what an extractor makes of everyday things, before anything has been taught."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from lsne_edge.learning.base import Base
from lsne_edge.memory import format
from lsne_edge.vision.cards import SHIPPED, Card


@dataclass(frozen=True, eq=False)
class Prior:
    digest: str  # tells one build from another, so that a head trained on an older one is trained again
    base: Base  # unnamed classes: the negatives and the whitening of a memory with no base


@cache
def shipped_prior(card: Card) -> Prior | None:
    """None for a user's own extractor."""
    return None if card.file else format.read(SHIPPED / f"{card.name}.prior.npz", Prior)
