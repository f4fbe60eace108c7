"""Low-shot expansion by hard distillation (Gen-LSNE, sections 3.1, 3.3 and 3.4)."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lsne_edge.arrays import Floats, Ints
from lsne_edge.learning.base import SCALE, Base, standardise
from lsne_edge.learning.gmm import Mixture
from lsne_edge.learning.sgd import Sgd, cross_entropy_gradient, log_sum_exp, unit

LESSON_BYTES = 20_000


@dataclass(frozen=True, eq=False)
class Lesson:
    """What is remembered of one taught class."""

    label: str
    mixture: Mixture
    shots: int  # distinct photos behind the mixture, not counting augmented copies
    parent: str | None = None

    def __post_init__(self) -> None:
        if self.shots < 1:
            raise ValueError("a lesson needs at least one shot")


@dataclass(frozen=True)
class Recipe:
    steps: int = 60
    batch: int = 4  # samples of each class in a step
    pool: int = 32  # samples replayed from each class, which the steps go through in turn
    rate: float = 0.3
    keep: float = 0.5  # gradient dropout: the chance that a weight is updated in a step
    imprint: bool = True
    borrow: float = 1.0
    inner: int = 0  # new shared features; needs a base with a hidden layer
    seed: int = 0


DEFAULT = Recipe()
PAPER = Recipe(steps=100, batch=8, pool=800, rate=1.0, imprint=False, borrow=0.0)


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
    """Train a row for each lesson, in the order given. Neither that order nor the labels affect a row."""
    if recipe.inner and base.kind != "hidden":
        raise ValueError("deeper expansion needs a base with a hidden layer")
    rng = np.random.default_rng(recipe.seed)
    digests = [_digest(lesson) for lesson in lessons]
    order = sorted(set(digests))
    distinct = [lessons[digests.index(digest)] for digest in order]
    if not lessons:
        shapes = ((0, len(base.offset)), (0,), (base.dim, 0), (0,))
        return Expansion(*(np.zeros(shape, np.float32) for shape in shapes))
    count = len(base.labels)
    x = np.stack(
        [m.sample(recipe.pool, rng) for m in (*base.mixtures, *(one.mixture for one in distinct))], 1
    )
    z = base.project(x.reshape(-1, base.dim)).reshape(*x.shape[:2], -1)
    doubt = recipe.borrow / np.sqrt([one.shots for one in distinct]).astype(np.float32)
    z[:, count:] += rng.standard_normal(z[:, count:].shape, dtype=np.float32) * doubt[:, None] * base.spread
    features = base.activate(z)
    frozen = log_sum_exp(base.logits(x, features))
    targets = np.tile(np.maximum(np.arange(x.shape[1]) - count + 1, 0), recipe.batch)
    grown = _start(base, distinct, recipe, rng)
    fixed = recipe.imprint and base.kind != "hidden"
    rate = recipe.rate / float(np.mean(features**2) * features.shape[-1]) / recipe.batch
    sgd = Sgd(grown.arrays, rng, keep=recipe.keep)
    for step in range(recipe.steps):
        at = step * recipe.batch % recipe.pool
        batch = (part[at : at + recipe.batch].reshape(len(targets), -1) for part in (x, features, frozen))
        sgd.step(gradients(grown, *batch, targets), rate * (1 - step / recipe.steps))
        if fixed:
            grown.weight[:] = SCALE * unit(grown.weight)
            grown.bias[:] = 0
    rows = [order.index(digest) for digest in digests]
    return Expansion(grown.weight[rows], grown.bias[rows], grown.inner_matrix, grown.inner_offset)


def gradients(grown: Expansion, x: Floats, features: Floats, frozen: Floats, targets: Ints) -> list[Floats]:
    extended = grown.extend(x, features)
    error = cross_entropy_gradient(np.hstack([frozen, extended @ grown.weight.T + grown.bias]), targets)[
        :, 1:
    ]
    width = features.shape[1]
    inner = (error @ grown.weight[:, width:]) * (extended[:, width:] > 0)
    return [error.T @ extended, error.sum(axis=0), standardise(x).T @ inner, inner.sum(axis=0)]


def _start(base: Base, lessons: Sequence[Lesson], recipe: Recipe, rng: np.random.Generator) -> Expansion:
    means = np.array([lesson.mixture.mean for lesson in lessons])
    size = float(base.weight.std())
    if recipe.imprint and base.kind != "hidden":
        weight = SCALE * base.features(means)
    else:
        weight = size * rng.standard_normal((len(lessons), len(base.offset)), dtype=np.float32)
    strongest = np.argsort(-base.project(means).mean(axis=0))[: recipe.inner]
    noise = base.matrix.std() * rng.standard_normal((base.dim, len(strongest)), dtype=np.float32)
    signs = rng.choice(np.array([-1, 1], np.float32), (len(lessons), len(strongest)))
    return Expansion(
        np.hstack([weight, 2 * size * signs]),
        np.zeros(len(lessons), np.float32),
        0.25 * base.matrix[:, strongest] + 0.75 * noise,
        0.25 * base.offset[strongest],
    )


def _digest(lesson: Lesson) -> bytes:
    mixture = lesson.mixture
    parts = (mixture.counts, mixture.means, mixture.variances, np.int64(lesson.shots))
    return hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()
