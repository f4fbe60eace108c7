"""The data, scale and reporting that Dutt's experiments share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lsne_bench.datasets import Dataset, Split, cifar, load, read
from lsne_bench.datasets.generated import generate
from lsne_bench.job import Job
from lsne_bench.papers.convnet import ASSUMPTIONS, SIDE, Task
from lsne_bench.result import Estimate, Result, estimate, proportion
from lsne_bench.sweep import progress
from lsne_edge.arrays import Image
from lsne_edge.vision.resize import shrink

WIDTHS = (32, 48, 64, 96, 128, 192, 256, 384)
EPOCHS, CPU_EPOCHS, CPU_WIDTHS = 100, 6, WIDTHS[:4]


def find_sets(job: Job, names: Sequence[str]) -> list[Dataset]:
    """The named CIFAR sets that lie in the user's folder; else that folder itself; without one, downloads."""
    if not job.data:
        return [generate(20, 5)] if job.quick else [cifar.download(name) for name in names]
    inside = [load(path) for path in sorted(job.data.glob("[cC][iI][fF][aA][rR]*")) if path.is_dir()]
    sets = list({one.name: one for one in inside if one.name in names}.values()) or [load(job.data)]
    return [one.subset(one.classes[:20], 12, 5) for one in sets] if job.quick else sets


def make_tasks(sets: Sequence[Dataset]) -> dict[str, Task]:
    """A task for each set, or a fine and a coarse one where it has superclasses."""
    tasks = {}
    for data in sets:
        train, test = _pixels(data.train), _pixels(data.test)
        tasks[f"{data.name} fine" if data.coarse else data.name] = Task(
            train, data.train.labels, test, data.test.labels
        )
        if data.coarse:
            parents = np.unique([data.coarse[name] for name in data.classes], return_inverse=True)[1]
            tasks[f"{data.name} coarse"] = Task(
                train, parents[data.train.labels], test, parents[data.test.labels]
            )
    return tasks


def _pixels(split: Split) -> Image:
    images = map(read, progress(split.photos, "Reading photos", len(split.photos)))
    return np.stack([one if one.shape[:2] == (SIDE, SIDE) else shrink(one, SIDE, SIDE) for one in images])


def accuracy(runs: Sequence[dict[str, float]], task: Task) -> Estimate:
    """Over seeds if there are several; for one, the interval is that of the test set's size."""
    values = [run["accuracy"] for run in runs]
    return estimate(values) if len(values) > 1 else proportion(values[0], len(task.test))


def report(
    sets: Sequence[Dataset], scale: Any, paper: Any, runs: Sequence[dict[str, float]], **findings: Any
) -> Result:
    """A result that says how `scale` and the data fall short of the `paper`'s."""
    differences = [
        f"Reduced: {key} {value}, where the full sweep has {getattr(paper, key)}."
        for key, value in vars(scale).items()
        if value != getattr(paper, key) and key != "seeds"
    ]
    differences += [
        f"{data.name} at {SIDE} × {SIDE} pixels stands in for the whole of CIFAR."
        for data in sets
        if data.name not in cifar.ARCHIVES or len(data.train.photos) != 50_000
    ]
    intervals = "seeds" if scale.seeds > 1 else "test images, and leave out the spread between seeds"
    return Result(
        data="; ".join(map(str, sets)),
        backbone="the all-convolutional network of Table 1, from random weights",
        scale=", ".join(f"{key} {value}" for key, value in vars(scale).items())
        + f". Intervals are over {intervals}.",
        differences=differences,
        assumptions=ASSUMPTIONS,
        values={"networks": len(runs), "dead classes": sum(run["dead"] for run in runs)},
        **findings,
    )
