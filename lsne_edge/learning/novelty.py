"""Is an embedding close enough to a class to be one of it?

No one cosine suits all classes: every view of an apple is alike, and a horse seen from above is hardly a
horse. So each class's bar follows from how far its own views lie apart.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lsne_edge.arrays import Floats
from lsne_edge.learning.base import Base, standardise
from lsne_edge.learning.gmm import Mixture
from lsne_edge.learning.sgd import unit

SLOPE = 0.85  # of a bar against the cosine expected of a new view
BAR = -0.06  # added to it
TAUGHT_BAR = 0.038  # more for a taught class: one particular thing, whose nearest strangers come close
TAUGHT_AGREEMENT = 0.3  # and whose views, until more are seen, are taken as that much more alike
NEAREST = 0.6  # how much the nearest remembered view counts beside the class's mean
SEEN_BAR = 0.75  # this close to one remembered view is enough, however rare that view
MOST_AGREEMENT = 0.8  # views more alike than this are near copies, which understate the true spread
LEAST_AGREEMENT = 0.35  # a lesson of unrelated views must not get a bar that anything passes
GAIN = 16.0  # of the score's log-odds against the cosine


@dataclass(frozen=True, eq=False)
class Metric:
    """Embeddings are compared by the cosine of (standardise(x) − centre) @ matrix."""

    centre: Floats  # (d,)
    matrix: Floats | None  # (d, d): turns down what light, size and a rough outline change
    agreement: float  # the cosine between two views of a typical base class

    def __call__(self, x: Floats) -> Floats:
        centred = standardise(x) - self.centre
        return unit(centred if self.matrix is None else centred @ self.matrix)


class Gate(NamedTuple):
    """With u = metric(x) and c = directions @ u: margin = min(max(c − bars), max(c) − max(mistakes @ u))."""

    directions: Floats  # (2k, d): each component blended with the class's mean, then each alone
    bars: Floats  # (2k,)
    mistakes: Floats  # (m, d), perhaps none

    def margin(self, u: Floats) -> float:
        """Above 0 where the class is accepted."""
        cosines = self.directions @ u
        return float(min((cosines - self.bars).max(), cosines.max() - (self.mistakes @ u).max(initial=-1)))


def score(margin: float) -> float:
    """From 0 to 1, and ½ at the bar of whichever class."""
    return float(1 / (1 + np.exp(-GAIN * margin)))


def fit_metric(base: Base, matrix: Floats | None = None) -> Metric:
    """Centred on a base's classes. The fewer they are, the less their mean says of the world's."""
    means = standardise(np.array([mixture.mean for mixture in base.mixtures]))
    centre = means.sum(axis=0) / (len(means) + 1)
    plain = Metric(centre, matrix, 0.0)
    known = [one for one in base.mixtures if one.counts.sum() > 2][:100]
    pairs = [agreement(plain, one, float(one.counts.sum()), 0.0) for one in known]
    return Metric(centre, matrix, float(np.median(pairs or [0.5])))


def agreement(metric: Metric, mixture: Mixture, shots: float, guess: float) -> float:
    """The mean cosine between two of the `shots` views. The fewer they are, the more the `guess` counts."""
    mean = _mean_direction(metric, mixture)
    return float(shots * (mean @ mean) - 1 + guess) / shots


def calibrate(metric: Metric, mixture: Mixture, shots: float, taught: bool, mistakes: Mixture | None) -> Gate:
    alike = agreement(metric, mixture, shots, metric.agreement + taught * TAUGHT_AGREEMENT)
    alike = min(max(alike, LEAST_AGREEMENT if taught else 0.05), MOST_AGREEMENT)
    expected = alike / np.sqrt(alike + (1 - alike) / shots)  # of a new view, with the mean of those seen
    bar = SLOPE * expected + BAR + taught * TAUGHT_BAR
    views = metric(mixture.means)
    directions = np.vstack([NEAREST * views + (1 - NEAREST) * unit(_mean_direction(metric, mixture)), views])
    bars = np.repeat(np.array([bar, SEEN_BAR], np.float32), len(views))
    return Gate(directions, bars, metric(mistakes.means) if mistakes else directions[:0])


def _mean_direction(metric: Metric, mixture: Mixture) -> Floats:
    """The mean of metric(x) over the mixture, which is the shorter the more the views differ."""
    means = mixture.means.astype(np.float32)
    signal = np.square(standardise(means) - metric.centre).sum(axis=1)
    noise = mixture.variances.sum(axis=1, dtype=np.float32) / (np.square(means).mean(axis=1) + 1e-12)
    weights = mixture.counts / mixture.counts.sum() * np.sqrt(signal / (signal + noise + 1e-12))
    return weights @ metric(means)
