import numpy as np
import pytest

from lsne_edge.learning.base import adopt_base, fit_base
from lsne_edge.learning.gmm import fit_mixture
from lsne_edge.learning.lesson import Lesson


class World:
    """Sixteen Gaussian classes of 48 features. The first eight are the base."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.centres = 1 + self.rng.normal(size=(16, 48))

    def draw(self, k, n):
        return (self.centres[k] + 0.7 * self.rng.normal(size=(n, 48))).astype(np.float32)

    def sample(self, classes, n=30):
        return np.concatenate([self.draw(k, n) for k in classes]), np.repeat(classes, n)

    def lesson(self, k, shots=3, label=None, parent=None):
        return Lesson(label or f"class {k}", fit_mixture(self.draw(k, shots), 6), shots, parent)

    def base(self, kind="whitened"):
        labels = [f"class {k}" for k in range(8)]
        if kind == "adopted":
            rows = self.centres[:8]
            return adopt_base(labels, rows, -0.5 * (rows**2).sum(axis=1), self.sample(range(8))[0])
        classes = ((label, self.draw(k, 40)) for k, label in enumerate(labels))
        return fit_base(classes, hidden=64 if kind == "hidden" else 0, steps=1500)


@pytest.fixture
def world():
    return World()


@pytest.fixture(params=["whitened", "hidden", "adopted"])
def base(world, request):
    return world.base(request.param)
