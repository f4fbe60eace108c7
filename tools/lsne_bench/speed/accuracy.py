"""What the default precision costs in accuracy."""

import numpy as np

from lsne_bench.datasets import Dataset
from lsne_bench.experiments.groceries import trial
from lsne_bench.features import Backbone
from lsne_bench.incremental import Embedded
from lsne_bench.speed.scorecard import Scorecard

SHOTS = (1, 5)


def weigh_precision(card: Scorecard, data: Dataset, splits: int) -> None:
    """The `groceries` protocol on the same splits and shots, in the default precision and in FP32."""
    fast, exact = (Embedded.of(Backbone(None, precision), data, data.test) for precision in ("auto", "fp32"))
    ours, full = (
        np.mean([trial(embedded, seed, SHOTS)["lsne-edge"] for seed in range(splits)], axis=0)[:, 0]
        for embedded in (fast, exact)
    )
    for shots, a, b in zip(SHOTS, ours, full, strict=True):
        card.add(
            f"Accuracy lost against FP32, {shots}-shot", f"{a:.1f} against {b:.1f}%", b - a, "≤", 1, " points"
        )
    cosines = (
        (fast.x * exact.x).sum(axis=1) / np.linalg.norm(fast.x, axis=1) / np.linalg.norm(exact.x, axis=1)
    )
    card.values |= {
        "mean cosine to FP32": float(cosines.mean()),
        "worst cosine to FP32": float(cosines.min()),
    }
