"""Where new weights start, and the bias that they get on top of their training."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lsne_edge.arrays import Floats, Mask
from lsne_edge.learning.base import HEAD_START, SCALE, Base
from lsne_edge.learning.sgd import softmax, unit

COPIED, AMPLIFIED = 0.25, 2.0  # Appendix D's α and Γ
# An adopted network's logits have their own scale, and a new row is steep beside them: it wins where the
# cosine passes CROSSING, unless the network is unusually sure.
CROSSING, STEEP_SCALE, GAIN_PER_DEVIATION = 0.4, 48.0, 0.5
MOST_PER_DISTANCE = 3.0  # of head start over another row, for each unit of cosine distance from it
SELDOM = 2.0  # standard deviations
LEAST_LEAD = 4.0  # in logits, of a class's mean over the average input; a base of one class has none
FREE_PACE = 5.0  # rows on a hidden layer have further to go than cosine rows


class Rows(NamedTuple):
    """New rows in the terms they are trained in: logit = gain · ((features − origin) @ weight.T + bias)."""

    weight: Floats
    bias: Floats
    origin: Floats
    gain: float = 1.0
    pace: float = 1.0  # multiplies the learning rate


def anchors(centres: Floats, parents: Mask) -> Floats:
    """What each lesson is expected to be like, (L, h): its parent, or else the most similar base classes.

    `centres` (K + L, h) is z at each class's mean, and `parents` (K + L, L) marks each lesson's parent.
    """
    count = len(centres) - parents.shape[1]
    allowed = np.where(parents.any(axis=0), parents, (np.arange(len(centres)) < count)[:, None]).T
    return softmax(np.where(allowed, SCALE * unit(centres[count:]) @ unit(centres).T, -np.inf)) @ centres


def random_rows(base: Base, count: int, rng: np.random.Generator) -> Rows:
    weight = base.weight.std() * rng.standard_normal((count, len(base.offset)), dtype=np.float32)
    return Rows(weight, np.zeros(count, np.float32), np.zeros_like(base.offset))


def imprinted_rows(base: Base, means: Floats, centres: Floats) -> Rows:
    """Rows that point at z = `centres`, on the scale of the logits that the base gives its own `means`."""
    zeros, origin = np.zeros(len(centres), np.float32), np.zeros_like(base.offset)
    if base.kind == "whitened":
        return Rows(SCALE * unit(centres), zeros, origin)
    features = base.features(means)
    logits = base.logits(means, features)
    best = float(logits.max(axis=1).mean())
    if base.kind == "adopted":
        gain = GAIN_PER_DEVIATION * float(logits.std(axis=1).mean()) or 1.0
        crossing = np.maximum(CROSSING, _intrusion(base, base.project(means), unit(centres)))
        return Rows(STEEP_SCALE * unit(centres), best / gain - STEEP_SCALE * crossing, origin, gain)
    origin = features.sum(axis=0) / (len(features) + 1)
    average = float(base.logits(means[:1], origin[None]).mean())
    distance = float(np.linalg.norm(features - origin, axis=1).mean()) + 1e-6
    weight = max(best - average, LEAST_LEAD) / distance * unit(base.activate(centres) - origin)
    return Rows(weight, zeros + average, origin, pace=FREE_PACE)


def head_start(base: Base, weight: Floats, doubts: Floats) -> Floats:
    """The bias that makes up for few photos, held down where it would swallow a near neighbour."""
    wanted = HEAD_START * doubts
    if base.kind != "whitened":
        return wanted
    distances = 1 - unit(weight) @ unit(np.vstack([base.weight, weight])).T
    return (np.r_[base.bias, wanted] + MOST_PER_DISTANCE * distances).min(axis=1)


def inner_features(base: Base, centres: Floats, count: int, rng: np.random.Generator) -> list[Floats]:
    """Appendix D: noisy copies of the hidden units that the new classes excite most, and links to them.

    Gives the matrix (d, E), its offset (E,) and each new row's weights on those features (L, E).
    """
    strongest = np.argsort(-centres.mean(axis=0), kind="stable")[:count]
    noise = base.matrix.std() * rng.standard_normal((base.dim, len(strongest)), dtype=np.float32)
    signs = rng.choice(np.array([-1, 1], np.float32), (len(centres), len(strongest)))
    return [
        COPIED * base.matrix[:, strongest] + (1 - COPIED) * noise,
        COPIED * base.offset[strongest],
        AMPLIFIED * base.weight.std() * signs,
    ]


def _intrusion(base: Base, z: Floats, directions: Floats) -> Floats:
    """The cosine to each of `directions` that samples of base classes centred at z seldom pass."""
    lengths = np.sqrt((z**2).sum(axis=1) + base.spread @ base.spread + 1e-12)
    stray = np.linalg.norm(directions * base.spread, axis=1, keepdims=True)
    return ((directions @ z.T + SELDOM * stray) / lengths).max(axis=1)
