"""From an embedding to a label: the head chooses the class, and its gate says how sure that is."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from lsne_edge.arrays import Floats
from lsne_edge.errors import ClashError
from lsne_edge.learning.base import Base
from lsne_edge.learning.expansion import DEFAULT, Expansion, expand
from lsne_edge.learning.head import Head
from lsne_edge.learning.lesson import refine
from lsne_edge.learning.novelty import Gate, calibrate, fit_metric, score
from lsne_edge.memory.model import Memory, View
from lsne_edge.memory.prior import shipped_prior
from lsne_edge.threads import one_blas_thread

CUTOUTS = replace(DEFAULT, steps=60, rate=2.0, pull=0.0)
CAUTION = 0.3
UNSAMPLED_SHOTS = 20  # an adopted class with no photos is known by its weights, and those saw many


class Verdict(NamedTuple):
    label: str
    score: float
    row: int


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


@one_blas_thread()  # sums split between threads round differently, and forgetting must be exact
def trained(memory: Memory) -> Memory:
    """The memory with a head that follows from its mixtures."""
    prior = None if memory.base else shipped_prior(memory.card)
    footing = prior.digest if prior else ""
    if not memory.labels:
        return memory
    if memory.expansion and memory.footing == footing:
        with suppress(ValueError):  # a head of the wrong shape is simply trained again
            Head(foundation(memory), memory.expansion)
            return memory
    return replace(memory, expansion=_expansion(memory), footing=footing)


def _expansion(memory: Memory) -> Expansion:
    """Whole-frame rows are trained against the base. Cut-out rows only ever compete with each other, so
    they are trained on each other alone, and harder: look-alikes differ less than one thing's sides do."""
    base, lessons = foundation(memory), memory.lessons()
    masked = np.array([row.view == "masked" for row in memory.taught_rows], bool)
    whole = expand(base, list(compress(lessons, ~masked)), replace(DEFAULT, inner=memory.inner))
    layer = replace(
        base, labels=("",), mixtures=base.mixtures[:1], weight=base.weight[:1], bias=base.bias[:1]
    )
    cut = expand(layer, list(compress(lessons, masked)), CUTOUTS if base.kind == "whitened" else DEFAULT)
    weight, bias = (
        np.zeros((len(lessons), whole.weight.shape[1]), np.float32),
        np.zeros(len(lessons), np.float32),
    )
    weight[~masked], bias[~masked] = whole.weight, whole.bias
    weight[masked, : cut.weight.shape[1]], bias[masked] = cut.weight, cut.bias
    return replace(whole, weight=weight, bias=bias)


class Classifier:
    """Of a memory with at least one class. `rows` are the base classes, then the taught lessons."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        base, expansion, prior = foundation(memory), trained(memory).expansion, shipped_prior(memory.card)
        assert expansion
        self.head = Head(base, expansion)
        self.metric = prior.metric if prior else fit_metric(base)
        self.rows = memory.base_rows + memory.taught_rows
        self._labels = [row.label for row in self.rows]
        self.views = {row.view for row in self.rows}
        self._closed = {
            view: np.array([0 if row.view == view else -np.inf for row in self.rows], np.float32)
            for view in self.views
        }
        self._gates: dict[int, Gate] = {}

    def logits(self, x: Floats) -> Floats:
        """(n, rows): the head's output without the world prior's unnamed classes."""
        return self.head.logits(x)[:, -len(self.rows) :]

    def judge(self, embedding: Floats, view: View, doubt: float = 0.0) -> Verdict:
        """The best of the classes that were learned from this kind of view, which is one of `views`.

        `doubt` raises the bar, as a cosine.
        """
        logits = self.logits(embedding[None])[0] + self._closed[view]
        best = int(logits.argmax())
        answer = refine(logits, self._labels, self.memory.parents)
        return Verdict(self._labels[answer], self.score(embedding, {best, answer}, doubt), answer)

    def score(self, embedding: Floats, rows: set[int], doubt: float = 0.0) -> float:
        u = self.metric(embedding)
        return score(max(self.gate(row).margin(u) - self._caution(row) for row in rows) - doubt)

    def in_base(self, index: int) -> bool:
        return index < len(self.memory.base_labels)

    def _caution(self, index: int) -> float:
        """A class judged both whole and cut out has two chances to pass, which few views do not warrant."""
        taught = self.memory.by_label.get(self.rows[index].label)
        if self.in_base(index) or not (taught and taught.whole and taught.masked):
            return 0.0
        return max(CAUTION / max(self.rows[index].shots, 2) - CAUTION / 8, 0)

    def gate(self, index: int) -> Gate:
        if index not in self._gates:
            row, in_base = self.rows[index], self.in_base(index)
            taught = self.memory.by_label.get(row.label)
            shots = (
                UNSAMPLED_SHOTS if in_base and row.shots == 1 and row.mixture.variances.any() else row.shots
            )
            self._gates[index] = calibrate(
                self.metric, row.mixture, shots, not in_base, taught.mistakes if taught else None
            )
        return self._gates[index]
