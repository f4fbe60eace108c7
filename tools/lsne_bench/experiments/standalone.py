"""How often the exported network, in bare ONNX Runtime, says what `predict` says."""

import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from lsne_bench.datasets import Photo, dataset_for, layouts, read
from lsne_bench.features import Backbone
from lsne_bench.job import Job
from lsne_bench.result import Estimate, Result, Table, proportion
from lsne_bench.sweep import progress
from lsne_edge import Recognizer
from lsne_edge.learning.base import fit_base
from lsne_edge.memory import format
from lsne_edge.memory.model import Memory
from lsne_edge.vision.runtime import Session, open_session


@dataclass(frozen=True)
class Scale:
    shots: int = 5
    photos: int = 100  # test photos of each class, at most
    taught: int = 25  # percent of the classes; the rest are the base


def run(job: Job) -> Result:
    scale, data = job.scale(Scale(), Scale(shots=1, photos=1)), dataset_for(job, layouts.GROCERIES)
    backbone, order = Backbone(job.model), np.random.default_rng(0).permutation(len(data.classes)).tolist()
    count = max(1, len(order) * scale.taught // 100)
    kinds, card = {"Taught": order[:count], "Base": order[count:]}, backbone.extractor.card
    old = [(f"class {k}", backbone.embed(data.train.of_class(k))) for k in kinds["Base"]]
    with TemporaryDirectory() as folder:
        memory, exported = Path(folder, "memory.npz"), Path(folder, "network.onnx")
        memory.write_bytes(format.encode(Memory(card, base=fit_base(old) if old else None)))
        robot = Recognizer.open(memory, model=card)
        for k in progress(kinds["Taught"], "Teaching", count):
            robot.teach(f"class {k}", [read(photo) for photo in data.train.of_class(k, scale.shots)])
        robot.export_onnx(exported)
        session = open_session(exported)
        shown = {
            kind: [p for k in ks for p in data.test.of_class(k, scale.photos)] for kind, ks in kinds.items()
        }
        robots = [robot, Recognizer.open(memory, model=card, precision="fp32")]
        rows: list[Any] = [
            [kind, len(photos), *_agreement(robots, session, photos)]
            for kind, photos in shown.items()
            if photos
        ]
    columns = ["Classes", "Photos", "Same `nearest`, %", "Same `label`, %", "In FP32: `nearest`", "`label`"]
    summary = f"{len(old)} base classes, and {count} taught from up to {scale.shots} photos"
    return Result(str(data), backbone.name, summary, [Table("Agreement with `predict`", columns, rows)])


def _agreement(robots: list[Recognizer], session: Session, photos: list[Photo]) -> list[Estimate]:
    labels, same = json.loads(session.get_modelmeta().custom_metadata_map["labels"]), []
    for image in map(read, progress(photos, "Comparing", len(photos))):
        logits, known = session.run(["logits", "known"], {"image": image[..., ::-1].copy()})
        best, answers = labels[logits.argmax()], [robot.predict(image) for robot in robots]
        same.append([[best == said.nearest, (best if known else None) == said.label] for said in answers])
    return [proportion(100 * share, len(same)) for share in np.mean(same, axis=0).ravel()]
