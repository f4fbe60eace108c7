"""What the learner's benchmarks share: embedded data, splits into base and new classes, and accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lsne_bench.datasets import Dataset, Split
from lsne_bench.features import Backbone
from lsne_bench.peers import Classes, Method, Scores
from lsne_edge.arrays import Floats, Ints
from lsne_edge.errors import InputError
from lsne_edge.learning.base import fit_base
from lsne_edge.learning.expansion import DEFAULT, expand
from lsne_edge.learning.head import Head
from lsne_edge.learning.lesson import Lesson
from lsne_edge.memory.model import Views


@dataclass(frozen=True)
class Embedded:
    train: list[Floats]  # one array for each class, in the order of the data set's photos
    x: Floats  # the photos to score on
    y: Ints

    @classmethod
    def of(cls, backbone: Backbone, data: Dataset, scored: Split) -> "Embedded":
        x = backbone.embed(data.train.photos)
        train = [x[data.train.labels == k] for k in range(len(data.classes))]
        if empty := [name for name, rows in zip(data.classes, train, strict=True) if not len(rows)]:
            raise InputError(f"The class {empty[0]!r} has no training photos.")
        return cls(train, backbone.embed(scored.photos), scored.labels)


def split_classes(count: int, seed: int) -> tuple[Ints, Ints]:
    """Base and new classes. A random quarter are new: 20 of the 81 groceries."""
    order, new = np.random.default_rng(seed).permutation(count), max(1, round(count / 4))
    return order[new:], order[:new]


def draw_shots(data: Embedded, classes: Ints, shots: int, seed: int) -> list[Ints]:
    """Which of each class's training photos are taught."""
    rng = np.random.default_rng([seed, shots])
    return [rng.permutation(len(data.train[k]))[:shots] for k in classes]


def few_shots(data: Embedded, classes: Ints, shots: int, seed: int) -> list[Floats]:
    return [data.train[k][i] for k, i in zip(classes, draw_shots(data, classes, shots, seed), strict=True)]


def accuracy(right: Sequence[bool] | Floats, y: Ints, classes: Ints | None = None) -> float:
    """The mean over `classes`, or all, of each one's percentage right. Those with no photo are left out."""
    scored = np.unique(y) if classes is None else np.intersect1d(y, classes)
    return float(100 * np.mean([np.asarray(right)[y == k].mean() for k in scored])) if len(scored) else 0.0


class Product(Method):
    """The shipped defaults. They have no settings to tune."""

    def __init__(self, base: Classes) -> None:
        self.network = fit_base((str(k), x) for k, x in enumerate(base))

    def teach(self, new: Classes) -> Scores:
        lessons = [Lesson(f"new {k}", Views.of(x, len(x)).mixture, len(x)) for k, x in enumerate(new)]
        return Head(self.network, expand(self.network, lessons, DEFAULT)).logits

    def bytes_for(self, x: Floats) -> int:
        mixture = Views.of(x, len(x)).mixture
        return mixture.counts.nbytes + 2 * mixture.means.nbytes + self.network.weight[0].nbytes
