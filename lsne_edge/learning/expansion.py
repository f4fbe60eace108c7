"""Low-shot expansion by hard distillation (Gen-LSNE, sections 3.1, 3.3 and 3.4).

The base is frozen. Every taught row is trained afresh from the mixtures at each change, so the head is
a function of what is remembered: the order of teaching leaves no trace, and forgetting is exact.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from lsne_edge.arrays import Floats, Ints, Mask
from lsne_edge.learning import start
from lsne_edge.learning.base import Base, doubt, standardise
from lsne_edge.learning.lesson import Lesson, kin
from lsne_edge.learning.replay import Batch, replay
from lsne_edge.learning.sgd import Sgd, cross_entropy_gradient, unit


@dataclass(frozen=True)
class Recipe:
    """How new rows are trained. The defaults are the product's."""

    steps: int = 24
    batch: int = 3  # samples of each class in a step
    pool: int = 24  # samples drawn from each class, which the steps go through in turn
    budget: int = 16_000  # samples in all steps together: with many classes, batches shrink, then steps
    rate: float = 0.4  # over the features' mean squared length; falls linearly to 0
    keep: float = 0.5  # gradient dropout: the chance that a weight moves in a step
    imprint: bool = True  # rows start at their class's mean rather than at random
    borrow: float = 1.0  # times 1/√shots: the base classes' noise, added to a taught class's samples
    pull: float = 0.45  # times `doubt`: how far a class moves towards its parent or similar base classes
    inner: int = 0  # new shared features; needs a base with a hidden layer
    seed: int = 0

    def schedule(self, classes: int) -> tuple[int, int]:
        """The steps, and the samples of each class in one, that the budget allows."""
        each = max(1, min(self.batch, self.budget // (max(self.steps, 1) * classes)))
        return min(self.steps, max(1, self.budget // (each * classes))), each


DEFAULT = Recipe()
PAPER = Recipe(steps=100, batch=8, pool=800, budget=10**9, rate=1.0, imprint=False, borrow=0.0, pull=0.0)


@dataclass(frozen=True, eq=False)
class Expansion:
    """The weights added to a base: one row for each lesson, and E new shared features."""

    weight: Floats  # (L, h + E)
    bias: Floats  # (L,)
    inner_matrix: Floats  # (d, E)
    inner_offset: Floats  # (E,)

    def __post_init__(self) -> None:
        if self.weight.ndim != 2 or self.inner_matrix.ndim != 2:
            raise ValueError("an expansion's weights must be matrices")
        if (self.bias.shape, self.inner_offset.shape) != (self.weight.shape[:1], self.inner_matrix.shape[1:]):
            raise ValueError("an expansion's weights and biases do not match in shape")
        if not all(np.isfinite(array).all() for array in self.arrays):
            raise ValueError("an expansion holds a value that is not finite")

    @property
    def arrays(self) -> list[Floats]:
        return [self.weight, self.bias, self.inner_matrix, self.inner_offset]

    def extend(self, x: Floats, features: Floats) -> Floats:
        """The base's features of x, followed by the new shared ones."""
        if not self.inner_offset.size:
            return features
        return np.hstack([features, np.maximum(standardise(x) @ self.inner_matrix + self.inner_offset, 0)])


def expand(base: Base, lessons: Sequence[Lesson], recipe: Recipe = DEFAULT) -> Expansion:
    """A row for each lesson, in the order given. Neither that order nor a label's spelling affects a row."""
    if recipe.inner and base.kind != "hidden":
        raise ValueError("deeper expansion needs a base with a hidden layer")
    if not lessons:
        shapes = ((0, len(base.offset)), (0,), (base.dim, 0), (0,))
        return Expansion(*(np.zeros(shape, np.float32) for shape in shapes))
    # Lessons are trained in the order of their content, and equal ones share a row.
    _, firsts, rows = np.unique([_digest(lesson) for lesson in lessons], True, True)
    count = len(base.labels)
    classes = np.r_[np.arange(count), count + rows]
    related, parents = np.zeros((2, count + len(firsts), len(firsts)), bool)
    one, other = kin(base.labels, lessons)
    related[classes[one], rows[other]] = True
    np.fill_diagonal(related[count:], False)
    labels = np.array([*base.labels, *(lesson.label for lesson in lessons)], object)
    for row, lesson in zip(rows, lessons, strict=True):
        if lesson.parent:
            parents[classes[labels == lesson.parent], row] = True
    grown = _train(base, [lessons[i] for i in firsts], related, parents, recipe)
    return Expansion(grown.weight[rows], grown.bias[rows], grown.inner_matrix, grown.inner_offset)


def gradients(grown: Expansion, batch: Batch, targets: Ints, ignored: Mask) -> list[Floats]:
    """Of the summed cross-entropy, for each of `grown.arrays`.

    A target is 0 for any base class, else 1 + the row. `ignored` (n, L) takes rows out of the softmax.
    """
    extended, width = grown.extend(batch.x, batch.features), batch.features.shape[1]
    logits = np.column_stack([batch.frozen, extended @ grown.weight.T + grown.bias])
    logits[:, 1:][ignored] = -np.inf
    error = cross_entropy_gradient(logits, targets)[:, 1:]
    inner = (error @ grown.weight[:, width:]) * (extended[:, width:] > 0)
    inputs = standardise(batch.x) if inner.size else batch.x
    return [error.T @ extended, error.sum(axis=0), inputs.T @ inner, inner.sum(axis=0)]


def _train(base: Base, lessons: Sequence[Lesson], related: Mask, parents: Mask, recipe: Recipe) -> Expansion:
    """`related` and `parents` are (K + L, L). No class is a counter-example to a row related to it."""
    rng, count = np.random.default_rng(recipe.seed), len(base.labels)
    mixtures = [lesson.mixture for lesson in lessons]
    shots = np.array([lesson.shots for lesson in lessons], np.float32)
    means = np.array([mixture.mean for mixture in (*base.mixtures, *mixtures)])
    centres = base.project(means)
    doubts = doubt(shots, centres[:count], base.spread)
    shift = recipe.pull * doubts[:, None] * (start.anchors(centres, parents) - centres[count:])
    centres = centres[count:] + shift
    if recipe.imprint:
        rows = start.imprinted_rows(base, means[:count], centres)
    else:
        rows = start.random_rows(base, len(lessons), rng)
    inner_matrix, inner_offset, links = start.inner_features(base, centres, recipe.inner, rng)
    grown = Expansion(np.hstack([rows.weight, links]), rows.bias, inner_matrix, inner_offset)

    steps, each = recipe.schedule(len(related))
    shape = (max(1, min(steps, recipe.pool // each)), each)
    drawn = replay(base, mixtures, shift, recipe.borrow / np.sqrt(shots), shape, rng)
    batches = (Batch(x, features - rows.origin, frozen / rows.gain) for x, features, frozen in drawn)
    targets = np.tile(np.maximum(np.arange(len(related)) - count + 1, 0), each)
    ignored, cosine = np.tile(related, (each, 1)), recipe.imprint and base.kind != "hidden"
    length = np.linalg.norm(rows.weight, axis=1, keepdims=True)
    sgd = Sgd(grown.arrays, rng, keep=recipe.keep)
    for step, batch in zip(range(steps), cycle(batches), strict=False):
        energy = float(np.vdot(batch.features, batch.features)) / len(targets) + 1e-12
        rate = rows.pace * recipe.rate * (1 - step / steps) / (energy * each)
        sgd.step(gradients(grown, batch, targets, ignored), rate)
        if cosine:
            grown.weight[:] = length * unit(grown.weight)
        if cosine and base.kind == "whitened":
            grown.bias[:] = 0

    bias = grown.bias - grown.weight[:, : len(rows.origin)] @ rows.origin
    if recipe.imprint:
        bias += start.head_start(base, grown.weight, doubts)
    return replace(grown, weight=rows.gain * grown.weight, bias=rows.gain * bias)


def _digest(lesson: Lesson) -> str:
    mixture = lesson.mixture
    parts = (mixture.counts, mixture.means, mixture.variances, np.int64(lesson.shots))
    return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()
