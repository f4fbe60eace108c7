"""The product's speed beside what a user would otherwise write, measured in one run."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from lsne_bench.datasets import load
from lsne_bench.export import published_dinov2
from lsne_bench.job import Job
from lsne_bench.result import Result
from lsne_bench.speed.accuracy import weigh_precision
from lsne_bench.speed.recognising import time_recognising
from lsne_bench.speed.scorecard import Scorecard
from lsne_bench.speed.teaching import time_classes, time_teaching, time_volume
from lsne_bench.speed.workload import resized_memory, teach_objects
from lsne_edge.errors import InputError
from lsne_edge.vision.runtime import thread_count


@dataclass(frozen=True)
class Scale:
    rounds: int = 7
    frames: int = 12  # of each size, in each round
    objects: int = 9  # really taught
    lesson: int = 8  # frames to teach from
    copies: int = 100  # of each frame, in the paper's recipe
    base: int = 1000
    taught: int = 200
    photos: int = 60  # for the smaller `base fit`
    clip: int = 30  # frames in the shorter clip
    per_class: int = 15  # training photos, and as many test photos, when there is data to judge accuracy on
    splits: int = 10


QUICK = Scale(
    rounds=1,
    frames=2,
    objects=1,
    lesson=2,
    copies=2,
    base=20,
    taught=20,
    photos=2,
    clip=2,
    per_class=2,
    splits=1,
)


def run(job: Job) -> Result:
    if job.model:
        raise InputError("speed compares ways to run the default extractor, so it takes no --model.")
    scale, card = job.scale(Scale(), QUICK), Scorecard()
    torch.set_num_threads(thread_count())
    with TemporaryDirectory() as scratch:
        taught = teach_objects(Path(scratch) / "memory.npz", scale.objects, scale.lesson)
        robot, model = resized_memory(taught, 0, 15), published_dinov2(taught.card)
        model.save_pretrained(Path(scratch) / "model")
        time_recognising(card, robot, model, scale.frames, scale.rounds)
        time_teaching(card, robot, Path(scratch) / "model", scale.lesson, scale.copies, scale.rounds)
        tenth = max(scale.base // 10, 2), max(scale.taught // 10, 1)
        sizes = [(0, 1), (0, 10), tenth, (scale.base, scale.taught)]
        time_classes(card, taught, sizes, scale.frames, scale.lesson, scale.rounds)
        time_volume(card, robot, scale.photos, scale.clip)
    extractor, data = robot.extractor, "Simulated rooms with one known object a frame, and 15 taught classes"
    if job.data:
        whole = load(job.data)
        part = whole.subset(whole.classes, scale.per_class, scale.per_class)
        weigh_precision(card, part, scale.splits)
        data += f". For accuracy, {part}"
    return Result(
        data=data,
        backbone=f"{robot.card.name} ({extractor.provider}, {extractor.precision})",
        scale=f"{scale.rounds} rounds of {scale.frames} frames, on {thread_count()} threads",
        tables=card.all_tables(),
        values=card.values,
    )
