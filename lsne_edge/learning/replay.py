"""Balanced training batches, drawn from the mixtures in place of the photos they stand for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lsne_edge.arrays import Floats
from lsne_edge.learning.base import Base
from lsne_edge.learning.gmm import Mixture
from lsne_edge.learning.sgd import log_sum_exp


class Batch(NamedTuple):
    """Samples of every class in turn, base classes first, and then of every class again."""

    x: Floats  # (n, d)
    features: Floats  # (n, h)
    frozen: Floats  # (n,) the base's logits as one, which is all that the loss needs of them


def replay(
    base: Base,
    taught: Sequence[Mixture],
    shift: Floats,
    noise: Floats,
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> Iterator[Batch]:
    """`shape` is the number of batches, and of samples from each class in one.

    After the first layer, each taught class's samples move by its `shift` (L, h) and get `noise` (L,)
    times the spread of a base class.
    """
    mixtures, count = [*base.mixtures, *taught], len(base.mixtures)
    means = np.concatenate([mixture.means for mixture in mixtures], dtype=np.float32)
    deviations = np.sqrt(np.concatenate([mixture.variances for mixture in mixtures], dtype=np.float32))
    starts = np.cumsum([0] + [len(mixture.counts) for mixture in mixtures[:-1]])
    picks = starts + np.stack([mixture.pick(shape[0] * shape[1], rng) for mixture in mixtures], axis=1)
    borrowed = noise[:, None] * base.spread
    for components in picks.reshape(shape[0], -1):
        x = rng.standard_normal((len(components), base.dim), dtype=np.float32)
        x *= deviations[components]
        x += means[components]
        z = base.project(x)
        new = z.reshape(shape[1], len(mixtures), -1)[:, count:]
        new += shift + borrowed * rng.standard_normal(new.shape, dtype=np.float32)
        features = base.activate(z)
        yield Batch(x, features, log_sum_exp(base.logits(x, features)))
