"""The product on look-alike groceries: three quarters of the classes are the base, the rest are taught."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lsne_bench.datasets import Dataset, dataset_for, layouts
from lsne_bench.features import Backbone
from lsne_bench.incremental import Embedded, Product, accuracy, draw_shots, few_shots, split_classes
from lsne_bench.job import Job
from lsne_bench.peers import Ncm
from lsne_bench.result import Estimate, Result, Table, estimate
from lsne_bench.sweep import progress, sweep
from lsne_edge import Recognizer
from lsne_edge.memory import format
from lsne_edge.memory.model import Memory
from lsne_edge.vision.cards import Card


@dataclass(frozen=True)
class Scale:
    shots: tuple[int, ...] = (1, 5)
    splits: int = 10
    robots: int = 5  # the first so many splits also go through a Recognizer, photo by photo
    photos: int = 2  # test photos of each class that a Recognizer is shown, at most


QUICK = Scale(shots=(1,), splits=2, robots=1, photos=1)


def run(job: Job) -> Result:
    scale, data, backbone = (
        job.scale(Scale(), QUICK),
        dataset_for(job, layouts.GROCERIES),
        Backbone(job.model),
    )
    embedded = Embedded.of(backbone, data, data.test)
    answers = sweep(job, trial, embedded, [{"seed": i, "shots": scale.shots} for i in range(scale.splits)])
    rows = [
        [name, shots, *map(estimate, zip(*(answer[name][i] for answer in answers), strict=True))]
        for name in answers[0]
        for i, shots in enumerate(scale.shots)
    ]
    card = backbone.extractor.card
    checked: list[list[int | Estimate]] = []
    for shots in scale.shots:
        seeds = progress(range(scale.robots), f"Teaching robots from {shots} shots", scale.robots)
        found = [_robot(card, data, embedded, seed, shots, scale.photos) for seed in seeds]
        checked.append([shots, *map(estimate, zip(*found, strict=True))])
    old, new = split_classes(len(data.classes), 0)
    return Result(
        str(data),
        backbone.name,
        f"{len(old)} base and {len(new)} taught classes; {scale.splits} random splits, "
        f"{scale.robots} of them also through a Recognizer on up to {scale.photos} test photos of each class",
        [
            Table(
                "Accuracy per class, % (whole-frame embeddings)", ["", "Shots", "All", "Base", "Taught"], rows
            ),
            Table(
                "Accuracy per class, % (Recognizer.teach and .predict)",
                ["Shots", "By nearest", "Base", "Taught", "Whole-frame embeddings, same photos"],
                checked,
            ),
        ],
    )


def trial(data: Embedded, seed: int, shots: tuple[int, ...]) -> dict[str, list[list[float]]]:
    old, new = split_classes(len(data.train), seed)
    base, found = [data.train[k] for k in old], {}
    for name, method, settings in (
        ("lsne-edge", Product(base), ()),
        ("Nearest class mean", Ncm(base), (False,)),
    ):
        best = [method.teach(few_shots(data, new, n, seed), *settings)(data.x).argmax(axis=1) for n in shots]
        right = [np.r_[old, new][rows] == data.y for rows in best]
        found[name] = [[accuracy(one, data.y, part) for part in (None, old, new)] for one in right]
    return found


def _robot(card: Card, data: Dataset, embedded: Embedded, seed: int, shots: int, photos: int) -> list[float]:
    """The same trial as a user runs it, but for the base, which is fitted on the cached embeddings."""
    old, new = split_classes(len(data.classes), seed)
    product, y = Product([embedded.train[k] for k in old]), embedded.y
    shown = np.concatenate(
        [np.random.default_rng(seed).permutation(np.flatnonzero(y == k))[:photos] for k in set(y)]
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "memory.npz"
        path.write_bytes(format.encode(Memory(card, base=product.network)))
        robot, labels = Recognizer(path, model=card), [*product.network.labels, *(f"new {k}" for k in new)]
        for k, chosen in zip(new, draw_shots(embedded, new, shots, seed), strict=True):
            robot.teach(
                f"new {k}", [data.train.photos[i] for i in np.flatnonzero(data.train.labels == k)[chosen]]
            )
        said = [labels.index(str(robot.predict(data.test.photos[i]).nearest)) for i in shown]
    bare = product.teach(few_shots(embedded, new, shots, seed))(embedded.x[shown]).argmax(axis=1)
    classes, y = np.r_[old, new], y[shown]
    return [
        *(accuracy(classes[said] == y, y, part) for part in (None, old, new)),
        accuracy(classes[bare] == y, y),
    ]
