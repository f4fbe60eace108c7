"""Times embedding and recognising: the rivals, and the product through Python, the CLI and HTTP."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from transformers import Dinov2Model

from lsne_bench.result import Table
from lsne_bench.serving import serving
from lsne_bench.speed import rivals
from lsne_bench.speed.processes import lsne_edge
from lsne_bench.speed.scorecard import Scorecard
from lsne_bench.speed.timing import side_by_side
from lsne_bench.speed.workload import SIZES, unrelated, write_photos
from lsne_edge import Recognizer
from lsne_edge.arrays import Image
from lsne_edge.simulation import OBJECTS, turning_frames

FP32, BF16, FP16, PLAIN = "PyTorch FP32", "PyTorch BF16", "PyTorch FP16 on the GPU", "plain ONNX Runtime FP32"
CLIP_FRAMES_A_TURN = 90


def time_recognising(card: Scorecard, robot: Recognizer, model: Dinov2Model, count: int, rounds: int) -> None:
    names = [one.label for one in robot.classes() if one.label in OBJECTS]
    frames = {size: unrelated(names, count, SIZES[size]) for size in SIZES}
    photos = {size: write_photos(robot.path.parent / size, frames[size]) for size in SIZES}
    embedders = {
        FP32: rivals.in_pytorch(model),
        BF16: rivals.in_pytorch(model, torch.bfloat16),
        PLAIN: rivals.in_plain_onnx(model),
    }
    if robot.extractor.on_gpu and torch.cuda.is_available():
        embedders[FP16] = rivals.in_pytorch(model, torch.float16, "cuda")
    _embedding(card, embedders, robot, frames["480p"], rounds)

    head = LogisticRegression().fit(np.random.default_rng(0).normal(size=(45, 384)), np.arange(45) % 15)
    ways: dict[str, Callable[[Any], object]] = {
        f"{name}, whole frame": partial(_classify, embed, head) for name, embed in embedders.items()
    }
    small = Recognizer.open(robot.path.with_name("small.npz"), model="mobilenetv3")
    small.teach("anything", frames["480p"])
    ways["lsne-edge with mobilenetv3, whole frame"] = small.predict
    ways["lsne-edge, Python"] = robot.predict
    inputs = {size: photos[size] if "JPEG" in size else frames[size] for size in SIZES}
    works: dict[Any, Any] = {(way, size): (ways[way], inputs[size]) for way in ways for size in SIZES}
    clip = turning_frames(names[0], "office", max(4, CLIP_FRAMES_A_TURN * count // 12))[: 4 * count]
    works["bare"] = robot.extractor.embed, frames["480p"]
    works["clip"] = robot.predict, clip
    ms = side_by_side(works, rounds)
    rival, ours = ms[f"{FP32}, whole frame", "480p"], ms["lsne-edge, Python", "480p"]
    card.faster(f"Recognising unrelated frames, with boxes, against {FP32}", ours, rival, 1.6)
    card.faster(f"Recognising a clip of a moving object, against {FP32}", ms["clip"], rival, 2)
    card.within("A frame with one object, against a bare embedding", ours, ms["bare"], 1.8)
    card.within("Recognising 1080p, against 480p", ms["lsne-edge, Python", "1080p"], ours, 1.15)
    card.values["share of frames with a box"] = float(
        np.mean([bool(robot.predict(f).objects) for f in frames["480p"]])
    )

    rows: list[Any] = [[way, *(ms[way, size] for size in SIZES)] for way in ways]
    rows += _from_files(card, robot.path, photos, rounds)
    card.tables.append(Table("Milliseconds to recognise a frame", ["", *SIZES], rows))


def _classify(embed: rivals.Embed, head: LogisticRegression, picture: Image | Path) -> object:
    image = cv2.imread(str(picture)) if isinstance(picture, Path) else picture
    return head.predict_proba(embed(np.asarray(image))[None])


def _embedding(
    card: Scorecard, embedders: dict[str, rivals.Embed], robot: Recognizer, frames: list[Image], rounds: int
) -> None:
    """On squares of 224 px, so that every network sees the same 256 patches."""
    squares = [cv2.resize(frame, (224, 224), interpolation=cv2.INTER_AREA) for frame in frames]
    everyone = {**embedders, "lsne-edge": robot.extractor.embed}
    ms = side_by_side({name: (embed, squares) for name, embed in everyone.items()}, 2 * rounds - 1)
    for name, times in {FP32: 3, PLAIN: 2.3, BF16: 2, FP16: 2}.items():
        if name in ms:
            card.faster(f"Embedding at 224 px, against {name}", ms["lsne-edge"], ms[name], times)


def _from_files(card: Scorecard, memory: Path, photos: dict[str, list[Path]], rounds: int) -> list[Any]:
    usages = [lsne_edge("predict", photos[size][0].parent, "--json", "--memory", memory) for size in SIZES]
    card.add(
        "Peak memory of `predict`",
        "the worst of the three sizes",
        max(u.peak_mb for u in usages),
        "≤",
        350,
        " MB",
    )
    with serving(memory) as daemon:

        def post(content: bytes) -> None:
            daemon.http.post("/v1/predict", content=content).raise_for_status()

        ms = side_by_side(
            {size: (post, [path.read_bytes() for path in photos[size]]) for size in SIZES}, rounds
        )
    return [
        ["lsne-edge, CLI, from JPEG files", *(usage.line_ms for usage in usages)],
        ["lsne-edge, HTTP, from JPEG uploads", *ms.values()],
    ]
