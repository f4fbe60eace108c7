"""The product's learner against its peers, on identical embeddings and splits."""

import itertools
import time
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from lsne_bench import peers
from lsne_bench.datasets import Dataset, dataset_for, layouts
from lsne_bench.features import Backbone
from lsne_bench.incremental import Embedded, Product, accuracy, few_shots, split_classes
from lsne_bench.job import Job
from lsne_bench.result import Result, Table, estimate
from lsne_bench.sweep import sweep
from lsne_edge.arrays import Floats, Ints
from lsne_edge.learning.base import fit_base
from lsne_edge.learning.expansion import PAPER, expand
from lsne_edge.learning.gmm import fit_mixture
from lsne_edge.learning.head import Head
from lsne_edge.learning.hidden import STEPS
from lsne_edge.learning.lesson import Lesson

TUNING_SEED, VALIDATION_PHOTOS = 1000, 30
CIFAR_BASE = 60


@dataclass(frozen=True)
class Scale:
    shots: tuple[int, ...] = (1, 5)
    splits: int = 5  # into base and new classes; CIFAR-100 has its one usual split
    draws: int = 2  # of the shots, in each split
    tuning_splits: int = 2
    train: int = 10_000  # photos of each class, at most
    test: int = 10_000
    settings: int = 8  # tried for each peer, at most
    ranpac_width: int = 10_000
    ranpac_tuning_width: int = 2_000
    hidden: int = 1024
    hidden_steps: int = STEPS


QUICK = Scale((1,), 1, 1, 1, settings=1, ranpac_width=64, ranpac_tuning_width=64, hidden=16, hidden_steps=100)


class PaperRecipe(peers.Method):
    """Gen-LSNE as published: two trained layers, 20 mixtures for each base class, random new rows."""

    grid: ClassVar = {"rate": (0.1, 0.3, 1, 3), "steps": (30, 100)}

    def __init__(self, base: peers.Classes, width: int, steps: int) -> None:
        classes = ((str(k), x) for k, x in enumerate(base))
        self.network = fit_base(classes, hidden=width, components=20, steps=steps)

    def teach(self, new: peers.Classes, rate: float, steps: int) -> peers.Scores:
        lessons = [Lesson(f"new {k}", fit_mixture(x, len(x)), len(x)) for k, x in enumerate(new)]
        return Head(
            self.network, expand(self.network, lessons, replace(PAPER, rate=rate, steps=steps))
        ).logits

    def bytes_for(self, x: Floats) -> int:
        return x.nbytes + self.network.weight[0].nbytes


METHODS: dict[str, Any] = {
    "lsne-edge": Product,
    "Gen-LSNE as published": PaperRecipe,
    "NCM": peers.Ncm,
    "kNN": peers.Knn,
    "Logistic regression": peers.Logistic,
    "Deep SLDA": peers.Slda,
    "FeCAM": peers.Fecam,
    "RanPAC": peers.Ranpac,
    "Calibrated RanPAC": peers.CalibratedRanpac,
}


def run(job: Job) -> Result:
    scale, data, backbone = (
        job.scale(Scale(), QUICK),
        dataset_for(job, layouts.GROCERIES),
        Backbone(job.model),
    )
    if max(np.bincount(data.train.labels)) > scale.train or max(np.bincount(data.test.labels)) > scale.test:
        data = data.subset(data.classes, scale.train, scale.test)
    test, fixed = Embedded.of(backbone, data, data.test), data.name.startswith("CIFAR-100")
    tuned = _tune(job, scale, _validation(backbone, data, test), fixed)
    rows: dict[int, list[list[Any]]] = {shots: [] for shots in scale.shots}
    for name in METHODS:
        cases = [(shots, tuned[name][shots]) for shots in scale.shots]
        found = _measure(job, test, name, cases, scale, fixed, tuning=False)
        for (shots, settings), trials in zip(cases, found, strict=True):
            means = {key: estimate(trial[key] for trial in trials) for key in trials[0]}
            figures = [means[key] for key in ("all", "old", "new", "harmonic", "forgetting")]
            chosen = ", ".join(f"{key} {value}" for key, value in settings.items())
            rows[shots].append([name, *figures, means["ms"].mean, round(means["bytes"].mean), chosen])
    columns = ["Method", "Accuracy %", "Old %", "New %", "Harmonic mean", "Forgetting", "Teaching, CPU ms"]
    old, new = _classes(len(data.classes), 0, fixed)
    return Result(
        str(data),
        backbone.name,
        f"{len(old)} base and {len(new)} new classes; {scale.draws} draws of the shots in "
        + ("the usual split" if fixed else f"each of {scale.splits} random splits"),
        [Table(f"{n}-shot", [*columns, "Bytes per new class", "Tuned to"], rows[n]) for n in scale.shots],
        assumptions=[
            "Every method gets one embedding of each photo, with no augmentation.",
            "No method here depends on the order of its classes, so each is scored after the last round.",
            "Accuracy is the mean over classes. Forgetting is the points that the base classes lose.",
            "Teaching is the update that takes in all new classes at once.",
            f"Each peer has the best of up to {scale.settings} settings on validation photos, for this data "
            f"set and number of shots. RanPAC is tuned {scale.ranpac_tuning_width:,} wide and scored "
            f"{scale.ranpac_width:,} wide. lsne-edge runs with its defaults.",
        ],
    )


def trial(
    data: Embedded, name: str, sizes: list[int], cases: list[Any], split: int, draws: int, fixed: bool
) -> list[list[dict[str, float]]]:
    """The figures of each (shots, settings) case, for each draw of the shots."""
    old, new = _classes(len(data.train), split, fixed)
    method, classes = METHODS[name]([data.train[k] for k in old], *sizes), np.r_[old, new]
    found: list[list[dict[str, float]]] = []
    for shots, settings in cases:
        before = 0.0
        if split < TUNING_SEED:
            before = accuracy(old[method.teach([], **settings)(data.x).argmax(axis=1)] == data.y, data.y, old)
        found.append([])
        for draw in range(draws):
            taught, start = few_shots(data, new, shots, split + draw * 2 * TUNING_SEED), time.process_time()
            scores = method.teach(taught, **settings)
            ms = 1000 * (time.process_time() - start)
            right = classes[scores(data.x).argmax(axis=1)] == data.y
            a, b = accuracy(right, data.y, old), accuracy(right, data.y, new)
            figures = {"all": accuracy(right, data.y), "old": a, "new": b, "forgetting": before - a, "ms": ms}
            found[-1].append(
                figures | {"harmonic": 2 * a * b / (a + b or 1), "bytes": method.bytes_for(taught[0])}
            )
    return found


def _tune(job: Job, scale: Scale, validation: Embedded, fixed: bool) -> dict[str, dict[int, dict[str, Any]]]:
    tuned: dict[str, dict[int, dict[str, Any]]] = {}
    for name, method in METHODS.items():
        grid = [dict(zip(method.grid, row, strict=True)) for row in itertools.product(*method.grid.values())]
        cases = list(itertools.product(scale.shots, grid[: scale.settings]))
        found = _measure(job, validation, name, cases, scale, fixed, tuning=True)
        worst_first = np.argsort([np.mean([one["all"] for one in trials]) for trials in found])
        tuned[name] = dict(cases[i] for i in worst_first)
    return tuned


def _measure(
    job: Job, data: Embedded, name: str, cases: list[Any], scale: Scale, fixed: bool, *, tuning: bool
) -> list[list[dict[str, float]]]:
    """Independent figures for each case: one for each split, or for each draw where the split is fixed."""
    first, count = (TUNING_SEED, scale.tuning_splits) if tuning else (0, scale.splits)
    draws = max(1, scale.draws // 2) if tuning else scale.draws
    common = {
        "name": name,
        "sizes": _sizes(name, scale, tuning),
        "cases": cases,
        "draws": draws,
        "fixed": fixed,
    }
    answers = sweep(job, trial, data, [common | {"split": first + i} for i in range(1 if fixed else count)])
    if fixed:
        return answers[0]
    return [
        [{key: np.mean([one[key] for one in split]) for key in split[0]} for split in splits]
        for splits in zip(*answers, strict=True)
    ]


def _validation(backbone: Backbone, data: Dataset, test: Embedded) -> Embedded:
    """The publisher's validation photos, or else some of each class's training photos."""
    if data.val:
        return Embedded.of(backbone, data, data.val)
    shuffled = [np.random.default_rng(0).permutation(x) for x in test.train]
    held, rest = zip(*(np.split(x, [min(len(x) // 4, VALIDATION_PHOTOS)]) for x in shuffled), strict=True)
    return Embedded(list(rest), *peers.stack(held))


def _classes(count: int, seed: int, fixed: bool) -> tuple[Ints, Ints]:
    return (np.arange(CIFAR_BASE), np.arange(CIFAR_BASE, count)) if fixed else split_classes(count, seed)


def _sizes(name: str, scale: Scale, tuning: bool) -> list[int]:
    if issubclass(METHODS[name], peers.Ranpac):
        return [scale.ranpac_tuning_width if tuning else scale.ranpac_width]
    return [scale.hidden, scale.hidden_steps] if METHODS[name] is PaperRecipe else []
