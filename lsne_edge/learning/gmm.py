"""The Deep Feature GMM (Gen-LSNE, section 3.2): a class remembered as a few diagonal Gaussians."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lsne_edge.arrays import Floats, Ints

HALF_MAX = float(np.finfo(np.float16).max)
MAX_ROUNDS = 25
SETTLED = 1e-3  # EM stops when no responsibility moves by more than this
FLOOR = 0.1  # share of the class's mean variance added while assigning, so that no component collapses


@dataclass(frozen=True, eq=False)
class Mixture:
    """Gaussians in the extractor's own space, held at the precision they are stored in."""

    counts: Floats  # (k,) float32: how many samples each component stands for
    means: Floats  # (k, d) float16
    variances: Floats  # (k, d) float16; zero where a component is a single sample

    def __post_init__(self) -> None:
        for name, dtype in (("counts", np.float32), ("means", np.float16), ("variances", np.float16)):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), dtype))
        if self.means.ndim != 2 or self.means.size == 0:
            raise ValueError(f"a mixture's means must be components × features, not {self.means.shape}")
        if self.variances.shape != self.means.shape or self.counts.shape != self.means.shape[:1]:
            raise ValueError("a mixture's counts, means and variances do not match in shape")
        if not all(np.isfinite(part).all() for part in (self.counts, self.means, self.variances)):
            raise ValueError("a mixture holds a value that is not finite")
        if self.counts.min() <= 0 or np.signbit(self.variances).any():
            raise ValueError("a mixture's counts must be positive and its variances not negative")

    @property
    def mean(self) -> Floats:
        """The mean of everything it was fitted to, (d,)."""
        return self.counts @ self.means.astype(np.float32) / self.counts.sum()

    def pick(self, n: int, rng: np.random.Generator) -> Ints:
        """The components of n samples, in random order, each within one of its exact share."""
        edges = np.cumsum(self.counts, dtype=np.float64)
        return np.searchsorted(edges, (rng.permutation(n) + rng.random()) * (edges[-1] / max(n, 1)))

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        """n draws, (n, d)."""
        picks = self.pick(n, rng)
        noise = rng.standard_normal((n, self.means.shape[1]), dtype=np.float32)
        return self.means.astype(np.float32)[picks] + np.sqrt(self.variances, dtype=np.float32)[picks] * noise


def components_within(size: int, dim: int) -> int:
    """How many components of `dim` features fit in `size` bytes; at least one."""
    return max(1, size // (4 * dim + 4))


def fit_mixture(x: Floats, components: int) -> Mixture:
    """Fit at most `components` Gaussians to x (n, d) by EM. Fewer samples than that are kept as they are."""
    x = np.asarray(x, np.float64)
    if x.ndim != 2 or x.size == 0 or not np.isfinite(x).all():
        raise ValueError("a mixture needs at least one sample, and finite features")
    if len(x) <= components:
        return rounded(np.ones(len(x)), x, np.zeros_like(x))
    floor = FLOOR * x.var(axis=0).mean() + 1e-12
    shares = _k_means(x, components)
    for _ in range(MAX_ROUNDS):
        shares = shares[:, shares.sum(axis=0) > 0.5]
        counts, means, variances = maximise(x, shares)
        before, shares = shares, responsibilities(x, counts, means, variances + floor)
        if np.abs(shares - before).max() < SETTLED:
            break
    return rounded(counts, means, variances)


def merge(a: Mixture, b: Mixture, components: int) -> Mixture:
    """One mixture for the samples of both, with their exact count, mean and variance.

    The pair whose union adds least scatter (Ward's rule) is joined first, so a view unlike the rest
    keeps its own component however many near copies of another follow it.
    """
    counts = np.concatenate([a.counts, b.counts]).astype(np.float64)
    means = np.concatenate([a.means, b.means]).astype(np.float64)
    variances = np.concatenate([a.variances, b.variances]).astype(np.float64)
    while len(counts) > components:
        cost = _distances(means, means) * np.outer(counts, counts) / np.add.outer(counts, counts)
        np.fill_diagonal(cost, np.inf)
        i, j = divmod(int(cost.argmin()), len(counts))
        share, gap = counts[j] / (counts[i] + counts[j]), means[j] - means[i]
        variances[i] += share * (variances[j] - variances[i]) + share * (1 - share) * gap**2
        means[i] += share * gap
        counts[i] += counts[j]
        counts, means, variances = (np.delete(part, j, axis=0) for part in (counts, means, variances))
    return rounded(counts, means, variances)


def responsibilities(x: Floats, counts: Floats, means: Floats, variances: Floats) -> Floats:
    """The E step: P(component | sample), (n, k)."""
    precision = 1 / variances
    constant = np.log(counts) - 0.5 * (np.log(variances) + means**2 * precision).sum(axis=1)
    log_joint = constant + x @ (means * precision).T - 0.5 * x**2 @ precision.T
    joint = np.exp(log_joint - log_joint.max(axis=1, keepdims=True))
    return joint / joint.sum(axis=1, keepdims=True)


def maximise(x: Floats, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """The M step: counts, means and variances under the responsibilities `shares` (n, k)."""
    counts = shares.sum(axis=0)
    means = shares.T @ x / counts[:, None]
    return counts, means, np.maximum(shares.T @ x**2 / counts[:, None] - means**2, 0)


def _k_means(x: Floats, components: int) -> Floats:
    """One-hot assignments (n, k) from seeded k-means++; k is smaller if x has fewer distinct rows."""
    rng = np.random.default_rng(0)
    chosen = [int(rng.integers(len(x)))]
    gaps = ((x - x[chosen[0]]) ** 2).sum(axis=1)
    while len(chosen) < components and gaps.any():
        chosen.append(int(rng.choice(len(x), p=gaps / gaps.sum())))
        gaps = np.minimum(gaps, ((x - x[chosen[-1]]) ** 2).sum(axis=1))
    centres = x[chosen]
    for _ in range(8):
        nearest = _distances(x, centres).argmin(axis=1)
        shares = (nearest[:, None] == np.unique(nearest)).astype(np.float64)
        centres = shares.T @ x / shares.sum(axis=0)[:, None]
    return shares


def _distances(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, a)[:, None] - 2 * a @ b.T + np.einsum("ij,ij->i", b, b)


def rounded(counts: Floats, means: Floats, variances: Floats) -> Mixture:
    """The mixture nearest to these values that half precision can hold."""
    return Mixture(counts, np.clip(means, -HALF_MAX, HALF_MAX), np.abs(np.minimum(variances, HALF_MAX)))
