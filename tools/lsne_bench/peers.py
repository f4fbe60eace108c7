"""The published few-shot class-incremental methods that the product is ranked against.

Each is built on the base classes' embeddings, and `teach` then returns a classifier over the base and
the new classes. Classes are lists of (n, d) arrays, and are numbered in that order.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy import linalg
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from lsne_edge.arrays import Floats, Ints
from lsne_edge.learning.sgd import softmax, unit

Classes = Sequence[Floats]
Scores = Callable[[Floats], Floats]  # embeddings (n, d) → a score for each class


def stack(classes: Classes) -> tuple[Floats, Ints]:
    return np.concatenate(classes), np.repeat(np.arange(len(classes)), [len(x) for x in classes])


def means_of(classes: Classes) -> Floats:
    return np.array([x.mean(axis=0) for x in classes])


def covariance(x: Floats) -> Floats:
    centred = x - x.mean(axis=0)
    return centred.T @ centred / max(len(x) - 1, 1)


class Method:
    grid: ClassVar[dict[str, Sequence[Any]]] = {}  # the settings that validation data chooses among
    teach: Callable[..., Scores]  # takes the new classes, and one value for each setting

    def __init__(self, base: Classes) -> None:
        self.base = base

    def bytes_for(self, x: Floats) -> int:
        """What is kept of a new class with the samples x, in single precision; by default its mean."""
        return x[0].nbytes


class Ncm(Method):
    """Nearest class mean by cosine, which is weight imprinting."""

    grid: ClassVar = {"centred": (False, True)}

    def teach(self, new: Classes, centred: bool) -> Scores:
        centre = centred * means_of(self.base).mean(axis=0)
        rows = unit(means_of([unit(x - centre) for x in (*self.base, *new)]))
        return lambda x: (x - centre) @ rows.T


class Knn(Method):
    grid: ClassVar = {"k": (1, 3, 5, 15), "centred": (False, True)}

    def teach(self, new: Classes, k: int, centred: bool) -> Scores:
        known, y = stack([*self.base, *new])
        centre = centred * means_of(self.base).mean(axis=0)
        model = KNeighborsClassifier(k, weights="distance").fit(unit(known - centre), y)
        return lambda x: model.predict_proba(unit(x - centre))

    def bytes_for(self, x: Floats) -> int:
        return x.nbytes


class Logistic(Method):
    """Trained afresh on all data, old and new, with every class weighted equally."""

    grid: ClassVar = {"c": (0.003, 0.01, 0.03, 0.1, 0.3, 1, 5, 30)}

    def teach(self, new: Classes, c: float) -> Scores:
        known, y = stack([*self.base, *new])
        centre = means_of(self.base).mean(axis=0)
        model = LogisticRegression(C=c, class_weight="balanced", max_iter=1000).fit(unit(known - centre), y)
        return lambda x: model.predict_log_proba(unit(x - centre))

    def bytes_for(self, x: Floats) -> int:
        return x.nbytes + x[0].nbytes


class Slda(Method):
    """Deep SLDA (Hayes and Kanan, 2020), with the shared covariance that its stream converges to."""

    grid: ClassVar = {"shrink": (1e-4, 0.03, 0.1, 0.3, 0.6, 0.8, 0.93, 0.99)}

    def teach(self, new: Classes, shrink: float) -> Scores:
        known, y = stack([*self.base, *new])
        means = means_of([*self.base, *new])
        shared = covariance(known - means[y]).astype(np.float64)
        rows = np.linalg.solve((1 - shrink) * shared + shrink * np.eye(len(shared)), means.T)
        return lambda x: x @ rows - 0.5 * (means.T * rows).sum(axis=0)


class Fecam(Method):
    """FeCAM (Goswami et al., 2023), without the Tukey transform, which negative features rule out."""

    grid: ClassVar = {"shrink1": (1, 3, 10, 100), "shrink2": (0, 1)}

    def teach(self, new: Classes, shrink1: float, shrink2: float) -> Scores:
        classes = [*self.base, *new]
        roots = [self._root(covariance(x), shrink1, shrink2) for x in classes]
        pairs = list(zip(unit(means_of(classes)), roots, strict=True))
        return lambda x: -np.array([(((unit(x) - mean) @ root) ** 2).sum(axis=1) for mean, root in pairs]).T

    @staticmethod
    def _root(cov: Floats, shrink1: float, shrink2: float) -> Floats:
        """R such that R Rᵀ inverts the shrunk correlation matrix; that of a single sample is the identity."""
        eye = np.eye(len(cov), dtype=np.float32)
        if not cov.any():
            return eye
        on, off = cov.diagonal().mean(), (cov.sum() - cov.trace()) / (cov.size - len(cov))
        on, off = on * ((1 + shrink1) ** 2 - 1), max(off, 0) * ((1 + shrink2) ** 2 - 1)  # shrunk twice
        shrunk = cov + on * eye + off * (1 - eye)
        deviations = np.sqrt(shrunk.diagonal())
        return linalg.solve_triangular(linalg.cholesky(shrunk / np.outer(deviations, deviations)), eye)

    def bytes_for(self, x: Floats) -> int:
        return x[0].nbytes * (1 + x.shape[1])


class Ranpac(Method):
    """RanPAC (McDonnell et al., 2023) on the frozen extractor: ridge regression on random ReLU features."""

    grid: ClassVar = {"ridge": (1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3)}

    def __init__(self, base: Classes, width: int = 10_000) -> None:
        super().__init__(base)
        self.projection = np.random.default_rng(0).standard_normal((base[0].shape[1], width), np.float32)
        self.lifted = [self.lift(x) for x in base]
        self.gram: Floats | None = None  # of the base classes, once there are more samples than features

    def lift(self, x: Floats) -> Floats:
        """Scaled to about length 1, so that `ridge` means the same at every width."""
        return np.maximum(unit(x) @ self.projection, 0) * (2 / self.projection.shape[1]) ** 0.5

    def teach(self, new: Classes, ridge: float) -> Scores:
        classes = [*self.lifted, *map(self.lift, new)]
        if sum(map(len, classes)) < self.projection.shape[1]:
            h, y = stack(classes)
            rows = h.T @ _solve(h @ h.T, ridge, np.eye(len(classes), dtype=np.float32)[y])
        else:
            if self.gram is None:
                self.gram = _gram(self.lifted)
            gram = self.gram + _gram(classes[len(self.lifted) :]) if new else self.gram.copy()
            rows = _solve(gram, ridge, np.array([h.sum(axis=0) for h in classes]).T)
        return lambda x: self.lift(x) @ rows

    def bytes_for(self, x: Floats) -> int:
        return self.projection[0].nbytes


class CalibratedRanpac(Ranpac):
    """RanPAC on samples from Gaussians that borrow from similar base classes (Goswami et al., 2024)."""

    grid: ClassVar = {"ridge": (0.03, 0.2, 1, 6), "samples": (100, 800)}

    def teach(self, new: Classes, ridge: float, samples: int = 800) -> Scores:
        rng = np.random.default_rng(0)
        means, covariances = means_of(self.base), np.array([covariance(x) for x in self.base])
        drawn = []
        for x in new:
            weights = softmax(16 * unit(means) @ unit(x.mean(axis=0)))
            cov = (covariance(x) + np.tensordot(weights, covariances, 1)).astype(np.float64) / 2
            root = linalg.cholesky(cov + 1e-5 * cov.diagonal().mean() * np.eye(len(cov))).astype(np.float32)
            noise = rng.standard_normal((samples, len(cov)), np.float32) @ root
            drawn.append(0.9 * x.mean(axis=0) + 0.1 * weights @ means + noise)
        return super().teach(drawn, ridge)


def _gram(classes: Classes) -> Floats:
    h = np.concatenate(classes)
    return h.T @ h


def _solve(gram: Floats, ridge: float, targets: Floats) -> Floats:
    gram[np.diag_indices_from(gram)] += ridge
    return linalg.cho_solve(linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False), targets)
