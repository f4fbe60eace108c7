"""The frozen base network, and the GMMs that stand in for its training data."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from lsne_edge.arrays import Floats, Ints
from lsne_edge.learning.gmm import Mixture, components_within, fit_mixture, rounded
from lsne_edge.learning.hidden import STEPS, train_layers
from lsne_edge.learning.sgd import Sgd, cross_entropy_gradient, unit

KINDS = ("whitened", "hidden", "adopted")
CLASS_BYTES = 15_000  # a base class's mixture and row, leaving room for its label within 16 KB
SCALE = 16.0  # the logit of a cosine of 1
SHRINK = 0.3  # of the within-class covariance, towards the identity
HEAD_START = 1.4  # times `doubt`, a row's bias: a mean of few photos points partly at their noise
USUAL_NOISE = 0.25  # the share of z's energy that lies within classes, in real photos at least this
KEPT_EACH, KEPT_IN_ALL = 500, 32_000  # embeddings held back to train on, which bounds the memory used
BATCH, RATE = 8, 1.0  # samples of each class in a step, and the learning rate, for whitened rows


def standardise(x: Floats) -> Floats:
    """What the first layer reads: each embedding scaled to a root mean square of 1."""
    x = np.asarray(x, np.float32)
    return unit(x) * x.shape[-1] ** 0.5


def doubt(shots: Floats, centres: Floats, spread: Floats) -> Floats:
    """How little the mean of so many photos is to be trusted: 1/√shots, or less where classes are tight.

    `centres` (K, h) and `spread` (h,) describe the base classes after the first layer.
    """
    noise = spread @ spread
    share = noise / (noise + (centres**2).sum(axis=1).mean() + 1e-12)
    return (min(1, share / USUAL_NOISE) / np.sqrt(shots)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Base:
    """With z = standardise(x) @ matrix + offset, the three kinds are:

    whitened  features = unit(z)   logits = features @ weight.T + bias
    hidden    features = relu(z)   logits = features @ weight.T + bias
    adopted   features = unit(z)   logits = x @ weight.T + bias, the adopted network's own last layer
    """

    kind: str
    labels: tuple[str, ...]
    mixtures: tuple[Mixture, ...]
    matrix: Floats  # (d, h)
    offset: Floats  # (h,)
    weight: Floats  # (K, h)
    bias: Floats  # (K,)
    spread: Floats  # (h,) how far z strays within a class, as a standard deviation

    def __post_init__(self) -> None:
        if self.kind not in KINDS or self.matrix.ndim != 2 or not self.labels:
            raise ValueError("a base needs a known kind, a first layer and at least one class")
        (dim, width), count = self.matrix.shape, len(self.labels)
        arrays = (self.offset, self.spread, self.weight, self.bias)
        rows = (count, dim if self.kind == "adopted" else width)
        if [array.shape for array in arrays] != [(width,), (width,), rows, (count,)]:
            raise ValueError("the base's layers do not match in shape")
        if [mixture.means.shape[1] for mixture in self.mixtures] != [dim] * count:
            raise ValueError(f"the base needs one mixture of {dim} features for each class")
        if not all(np.isfinite(array).all() for array in (self.matrix, *arrays)):
            raise ValueError("the base holds a value that is not finite")

    @property
    def dim(self) -> int:
        return len(self.matrix)

    def project(self, x: Floats) -> Floats:
        """z, the first layer before its nonlinearity."""
        return standardise(x) @ self.matrix + self.offset

    def activate(self, z: Floats) -> Floats:
        return np.maximum(z, 0) if self.kind == "hidden" else unit(z)

    def features(self, x: Floats) -> Floats:
        """The frozen first layer's output, (n, h): what taught rows read."""
        return self.activate(self.project(x))

    def logits(self, x: Floats, features: Floats | None = None) -> Floats:
        """(n, K). Passing x's `features` saves computing them again."""
        if self.kind == "adopted":
            features = np.asarray(x, np.float32)
        elif features is None:
            features = self.features(x)
        return features @ self.weight.T + self.bias


def fit_base(
    classes: Iterable[tuple[str, Floats]], *, hidden: int = 0, components: int = 0, steps: int = STEPS
) -> Base:
    """Train a base on (label, embeddings) pairs, read one class at a time.

    `hidden` is the width of the paper's ReLU layer, which takes the place of whitening and is trained for
    `steps`. `components` overrides the size of each mixture, by default what fits in 16 KB a class.
    """
    labels, mixtures, means, kept = [], [], [], []
    scatter, freedom, each = np.zeros(()), 0, KEPT_EACH
    for label, x in classes:
        room = components_within(CLASS_BYTES - 4 * (hidden or x.shape[1]), x.shape[1])
        labels.append(label)
        mixtures.append(fit_mixture(x, components or room))
        inputs = standardise(x)
        means.append(inputs.mean(axis=0))
        deviations = inputs - means[-1]
        scatter, freedom = scatter + (deviations.T @ deviations).astype(np.float64), freedom + len(x) - 1
        kept.append(np.random.default_rng(0).permutation(inputs)[:each].astype(np.float16))
        if each > 1 and sum(map(len, kept)) > KEPT_IN_ALL:
            each //= 2
            kept = [rows[:each].copy() for rows in kept]
    if not labels:
        raise ValueError("a base needs at least one class")
    within = scatter / max(freedom, 1)
    if hidden:
        matrix, offset, weight, bias = train_layers(kept, hidden, steps)
    else:
        matrix = _whitening(within)
        # The origin counts as one more class, so that a lone class still has a direction.
        offset = -(np.sum(means, axis=0) / (len(means) + 1)) @ matrix
    spread = np.sqrt(np.abs(((within @ matrix) * matrix).sum(axis=0))).astype(np.float32)
    if not hidden:
        centres, counts = np.array(means) @ matrix + offset, np.array([m.counts.sum() for m in mixtures])
        weight, bias = _train_rows(centres, kept, matrix, offset), HEAD_START * doubt(counts, centres, spread)
    kind = "hidden" if hidden else "whitened"
    return Base(kind, tuple(labels), tuple(mixtures), matrix, offset, weight, bias, spread)


def adopt_base(labels: Sequence[str], weight: Floats, bias: Floats, x: Floats, y: Ints | None = None) -> Base:
    """Freeze a trained last layer as the base, with mixtures from sample features x of the classes y.

    Without y, the layer labels the samples itself. A class with none is placed along its own row, as far
    out as the samples lie along theirs, so that new rows are still trained to keep clear of it.
    """
    weight, bias, x = (np.asarray(array, np.float32) for array in (weight, bias, x))
    y = (x @ weight.T + bias).argmax(axis=1) if y is None else y
    seen = fit_base((str(k), x[y == k]) for k in np.unique(y))
    known = dict(zip(map(int, seen.labels), seen.mixtures, strict=True))
    rows, variances = unit(weight - weight.mean(axis=0)), x.var(axis=0)[None]
    along = rows[y] - rows[y].mean(axis=0)
    reach = np.vdot(along, x) / (np.vdot(along, along) + 1e-6)  # least squares for x ≈ origin + reach · row
    guesses = x.mean(axis=0) + reach * (rows - rows[y].mean(axis=0))
    mixtures = tuple(
        known.get(k) or rounded(np.ones(1), mean[None], variances) for k, mean in enumerate(guesses)
    )
    offset = -standardise(x).mean(axis=0) @ seen.matrix
    return Base("adopted", tuple(labels), mixtures, seen.matrix, offset, weight, bias, seen.spread)


def _train_rows(centres: Floats, kept: Sequence[Floats], matrix: Floats, offset: Floats) -> Floats:
    """Cosine rows that start at the classes' `centres` and get one balanced pass over the `kept` inputs."""
    weight, steps = SCALE * unit(centres), sum(map(len, kept)) // (BATCH * len(kept))
    sgd, targets = Sgd([weight], np.random.default_rng(0)), np.repeat(np.arange(len(kept)), BATCH)
    for step in range(steps):
        batch = [rows.take(step * BATCH + np.arange(BATCH), axis=0, mode="wrap") for rows in kept]
        features = unit(np.concatenate(batch, dtype=np.float32) @ matrix + offset)
        error = cross_entropy_gradient(features @ weight.T, targets)
        sgd.step([error.T @ features], RATE * (1 - step / steps) / BATCH)
        weight[:] = SCALE * unit(weight)
    return weight


def _whitening(within: Floats) -> Floats:
    """The matrix that evens out the pooled covariance `within`, and leaves it diagonal."""
    values, vectors = np.linalg.eigh(within)
    values = (1 - SHRINK) * np.maximum(values, 0) + SHRINK * max(values.mean(), 1e-3)
    return np.ascontiguousarray(vectors / np.sqrt(values), np.float32)
