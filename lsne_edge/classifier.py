"""From an embedding to a label: the head chooses the class, and the gate says how sure that is."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lsne_edge.arrays import Floats
from lsne_edge.errors import ClashError
from lsne_edge.learning.base import Base
from lsne_edge.learning.expansion import DEFAULT, expand
from lsne_edge.learning.head import Head
from lsne_edge.memory.model import Memory, Row
from lsne_edge.memory.prior import shipped_prior


class Verdict(NamedTuple):
    label: str
    score: float


def foundation(memory: Memory) -> Base:
    """The frozen network under the taught classes: the user's base, or else the world prior."""
    if memory.base:
        return memory.base
    if prior := shipped_prior(memory.card):
        return prior.base
    raise ClashError(
        f"The extractor {memory.card.name!r} has no world prior, so a first class has nothing to be told "
        "from. Run `lsne-edge base fit DIR` first."
    )


def trained(memory: Memory) -> Memory:
    """The memory with a head that follows from its mixtures."""
    prior = None if memory.base else shipped_prior(memory.card)
    footing = prior.digest if prior else ""
    if not memory.labels or (memory.expansion and memory.footing == footing):
        return memory
    expansion = expand(foundation(memory), memory.lessons(), replace(DEFAULT, inner=memory.inner))
    return replace(memory, expansion=expansion, footing=footing)


class Classifier:
    """Of a memory with at least one class. `rows` are the base classes, then the taught lessons."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        base, expansion = foundation(memory), trained(memory).expansion
        assert expansion
        self.head = Head(base, expansion)
        named = zip(memory.base_labels, base.mixtures, strict=False)
        self.rows = [Row(label, "whole", mixture, round(mixture.counts.sum())) for label, mixture in named]
        self.rows += memory.taught_rows

    def logits(self, x: Floats) -> Floats:
        """(n, rows): the head's output without the world prior's unnamed classes."""
        return self.head.logits(x)[:, -len(self.rows) :]

    def judge(self, embedding: Floats) -> Verdict:
        row = self.rows[int(self.logits(embedding[None])[0].argmax())]
        a, b = self.head.base.features(np.stack([embedding, row.mixture.mean]))
        return Verdict(row.label, float(1 / (1 + np.exp(-12 * (a @ b / np.sqrt(a @ a * (b @ b)) - 0.55)))))
