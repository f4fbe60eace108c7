"""The low-shot methods that Gen-LSNE compares (section 4.2), and one partition's trials of them."""

from dataclasses import dataclass, replace

import numpy as np

from lsne_bench.papers.benchmark import Embedded, logits
from lsne_bench.papers.layers import MIXTURES, SOFT_RATE, TEMPERATURE, soft_distil, train_base
from lsne_edge.arrays import Floats, Ints
from lsne_edge.learning.base import Base
from lsne_edge.learning.expansion import PAPER, Recipe, expand
from lsne_edge.learning.gmm import fit_mixture
from lsne_edge.learning.head import Head
from lsne_edge.learning.lesson import Lesson

HARD, SOFT, NCM, KNN = "Gen-LSNE", "Soft-Dis", "NCM", "Prototype-kNN"
NO_DROPOUT, INNER = ", no dropout", "+5Inner"
VARIANTS: dict[str, dict[str, float]] = {"": {}, NO_DROPOUT: {"keep": 1.0}, INNER: {"inner": 5}}
ASSUMPTIONS = [
    f"Gen-LSNE is the product's `expand` with its `PAPER` recipe: {PAPER.steps} steps of {PAPER.batch} "
    f"samples a class, momentum 0.9, keep probability {PAPER.keep}, and a rate of {PAPER.rate} over the "
    "features' mean squared length that falls linearly to zero. The mask applies to the update.",
    f"Soft-Dis has the same start, steps, batches and mask, a rate of {SOFT_RATE}, and adds a distillation "
    f"loss on the base logits at temperature {TEMPERATURE}, weighted by its square.",
    f"Both replay base classes from GMMs of {MIXTURES} mixtures, fitted before the hidden layer.",
    "NCM and Prototype-kNN use Euclidean distance after the hidden layer. NCM's means include the augmented "
    "copies; Prototype-kNN's prototypes are the shots alone.",
    "Rates, steps, the keep probability and NCM's use of copies were chosen on ten Tiny ImageNet classes.",
]


@dataclass(frozen=True)
class Draw:
    """One trial's novel classes, and for each its shots: (shots, 1 + copies, d), the photo itself first."""

    novel: list[int]
    views: list[Floats]


def prototype_knn(prototypes: list[Floats], x: Floats) -> Ints:
    """A vote among as many neighbours as the smallest class has prototypes; the nearest settles a tie."""
    points = np.concatenate(prototypes).astype(np.float32)
    owners = np.repeat(np.arange(len(prototypes)), [len(one) for one in prototypes])
    nearest = owners[((points**2).sum(axis=1) - 2 * x @ points.T).argsort(axis=1)]
    votes = (nearest[:, : min(map(len, prototypes)), None] == np.arange(len(prototypes))).sum(axis=1)
    tied = (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1
    return np.where(tied, nearest[:, 0], votes.argmax(axis=1))


def distil(base: Base, views: list[Floats], recipe: Recipe, x: Floats) -> dict[str, Ints]:
    """The answers to x after hard and after soft distillation."""
    samples = [one.reshape(-1, base.dim) for one in views]
    lessons = [
        Lesson(f"novel {k}", fit_mixture(one, len(one)), len(views[k])) for k, one in enumerate(samples)
    ]
    rng = np.random.default_rng(recipe.seed)
    replayed = [mixture.sample(recipe.pool, rng) for mixture in base.mixtures]
    start = expand(base, lessons, replace(recipe, steps=0))
    return {
        HARD: Head(base, expand(base, lessons, recipe)).logits(x).argmax(axis=1),
        SOFT: logits(soft_distil(base, start, replayed + samples, recipe), x).argmax(axis=1),
    }


def run_partition(
    shared: tuple[Embedded, list[list[Draw]]],
    partition: int,
    classes: list[int],
    shots: list[int],
    variant: str,
    steps: int,
    updates: int,
) -> dict[str, object]:
    """Trains a base on `classes`, then expands it by every method, for each draw and number of shots.

    Gives the base's own error and, per method, errors in percent as (draws, shots, classes).
    """
    data, draws = shared[0], shared[1][partition]
    base = train_base([data.train[k] for k in classes], data.first, steps, seed=partition)
    known = [base.features(data.train[k]) for k in classes]
    centroids = [fit_mixture(features, MIXTURES).means for features in known]
    errors: dict[str, list[Floats]] = {}
    for number, draw in enumerate(draws):
        tests = [data.test[k] for k in classes + draw.novel]
        x, truth = np.concatenate(tests), np.repeat(np.arange(len(tests)), [len(one) for one in tests])
        features = base.features(x)
        recipe = replace(PAPER, steps=updates, pool=min(PAPER.pool, updates * PAPER.batch), seed=number)
        for count in shots:
            views = [one[:count] for one in draw.views]
            new = [base.features(one.reshape(-1, base.dim)) for one in views]
            answers: dict[str, Ints] = {}
            for suffix in ("", variant):
                both = distil(base, views, replace(recipe, **VARIANTS[suffix]), x)  # type: ignore[arg-type]
                answers |= {method + suffix: answer for method, answer in both.items()}
            answers[NCM] = prototype_knn([one.mean(axis=0)[None] for one in known + new], features)
            answers[KNN] = prototype_knn(centroids + [base.features(one[:, 0]) for one in views], features)
            for method, answer in answers.items():
                errors.setdefault(method, []).append(np.bincount(truth, answer != truth) / np.bincount(truth))
    alone = [np.mean(base.logits(data.test[k]).argmax(axis=1) != row) for row, k in enumerate(classes)]
    shape = (len(draws), len(shots), -1)
    return {
        "alone": 100 * np.mean(alone),
        "errors": {m: 100 * np.reshape(e, shape) for m, e in errors.items()},
    }
