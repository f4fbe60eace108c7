"""Real photos: half the classes are taught from a few photos each, and the other half are strangers."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lsne_bench.datasets import Photo, read
from lsne_bench.job import Job
from lsne_bench.result import Result, Table, estimate
from lsne_bench.sweep import grid, sweep
from lsne_edge import Recognizer, simulation
from lsne_edge.errors import InputError
from lsne_edge.sources.images import list_images

COLUMNS = ["Other photos named rightly", "Right by nearest", "Strangers' photos named"]


@dataclass(frozen=True)
class Scale:
    draws: int = 8
    shots: int = 2
    photos: int = 6  # test photos of each class, at most


def run(job: Job) -> Result:
    scale = job.scale(Scale(), Scale(draws=1, photos=1))
    classes: dict[Path, list[Photo]] = {}
    if job.data:
        for path in list_images(job.data):
            classes.setdefault(path.parent, []).append(path)
    elif job.quick:
        for name in list(simulation.OBJECTS)[:4]:
            classes[Path(name)] = [simulation.turning_frames(name, room, 1)[0] for room in simulation.ROOMS]
    usable = [photos for photos in classes.values() if len(photos) > scale.shots][: 4 if job.quick else None]
    if len(usable) < 2:
        raise InputError(
            f"Give --data DIR with two or more folders of over {scale.shots} photos of one thing."
        )
    answers = sweep(job, trial, (usable, scale, job.model), grid(seed=range(scale.draws)))
    return Result(
        f"{job.data.name if job.data else 'drawn objects'}: {len(usable)} classes",
        job.model or "dinov2-small",
        f"{scale.draws} draws; {len(usable) // 2} classes taught from {scale.shots} photos each",
        [Table("Photos, %", COLUMNS, [[estimate(values) for values in zip(*answers, strict=True)]])],
    )


def trial(shared: tuple[list[list[Photo]], Scale, str | None], seed: int) -> list[float]:
    classes, scale, model = shared
    rng = np.random.default_rng(seed)
    drawn = [[classes[k][i] for i in rng.permutation(len(classes[k]))] for k in rng.permutation(len(classes))]
    taught, strangers = drawn[: len(drawn) // 2], drawn[len(drawn) // 2 :]
    with tempfile.TemporaryDirectory() as folder:
        robot = Recognizer(Path(folder) / "memory.npz", model=model)
        for label, photos in enumerate(taught):
            robot.teach(str(label), [read(photo) for photo in photos[: scale.shots]])
        said = [
            (str(label), robot.predict(read(photo)))
            for label, photos in enumerate(taught)
            for photo in photos[scale.shots :][: scale.photos]
        ]
        named = [
            robot.predict(read(photo)).label is not None
            for some in strangers
            for photo in some[: scale.photos]
        ]
    hits = [one.label == label for label, one in said], [one.nearest == label for label, one in said], named
    return [100 * float(np.mean(some)) for some in hits]
