"""The paper's base network: two fully connected layers, trained as in its Appendix A."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lsne_edge.arrays import Floats, Ints
from lsne_edge.learning.sgd import Sgd, cross_entropy_gradient

STEPS, BATCH, RATE, POWER, DECAY = 5000, 60, 1e-3, 0.25, 5e-4


def forward(layers: Sequence[Floats], x: Floats) -> tuple[Floats, Floats]:
    """Hidden features and logits. `layers` is matrix (d, h), offset (h,), weight (K, h), bias (K,)."""
    matrix, offset, weight, bias = layers
    features = np.maximum(x @ matrix + offset, 0)
    return features, features @ weight.T + bias


def backward(layers: Sequence[Floats], x: Floats, features: Floats, error: Floats) -> list[Floats]:
    """The gradient of each of `layers`, given that of the logits, `error` (n, K)."""
    inner = (error @ layers[2]) * (features > 0)
    return [x.T @ inner, inner.sum(axis=0), error.T @ features, error.sum(axis=0)]


def train_layers(samples: Sequence[Floats], width: int, steps: int = STEPS) -> list[Floats]:
    """Both layers from random weights, on balanced batches of each class's `samples` (n, d)."""
    rng = np.random.default_rng(0)
    x, sizes = np.concatenate(samples), np.array([len(rows) for rows in samples])
    starts, dim = np.cumsum(sizes) - sizes, x.shape[1]
    layers = [
        rng.standard_normal((dim, width), dtype=np.float32) * (2 / dim) ** 0.5,
        np.zeros(width, np.float32),
        rng.standard_normal((len(sizes), width), dtype=np.float32) * 0.01,
        np.zeros(len(sizes), np.float32),
    ]
    sgd = Sgd(layers, rng, decay=DECAY)
    for step in range(steps):
        targets: Ints = rng.integers(len(sizes), size=BATCH)
        batch = x[starts[targets] + rng.integers(sizes[targets])].astype(np.float32)
        features, logits = forward(layers, batch)
        error = cross_entropy_gradient(logits, targets) / BATCH
        sgd.step(backward(layers, batch, features, error), RATE * (1 - step / steps) ** POWER)
    return layers
