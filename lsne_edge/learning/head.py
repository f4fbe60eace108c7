"""The expanded classifier: the frozen base's logits, followed by one for each lesson."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lsne_edge.arrays import Floats
from lsne_edge.learning.base import Base
from lsne_edge.learning.expansion import Expansion


@dataclass(frozen=True, eq=False)
class Head:
    base: Base
    expansion: Expansion

    def __post_init__(self) -> None:
        dim, inner = self.expansion.inner_matrix.shape
        if (dim, self.expansion.weight.shape[1] - inner) != self.base.matrix.shape:
            raise ValueError("the expansion was not trained on this base")

    def logits(self, x: Floats) -> Floats:
        """(n, K + L) for embeddings x (n, d).

        The first K come from the base's own code and weights, so no teaching can move them by a bit.
        """
        features = self.base.features(x)
        taught = self.expansion.extend(x, features) @ self.expansion.weight.T + self.expansion.bias
        return np.hstack([self.base.logits(x, features), taught])
