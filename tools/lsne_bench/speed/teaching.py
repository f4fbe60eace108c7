"""Times teaching, and how the product's costs grow with classes, photos and frames."""

import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from lsne_bench.result import Table
from lsne_bench.serving import write_clip
from lsne_bench.speed import rivals
from lsne_bench.speed.processes import environment, lsne_edge
from lsne_bench.speed.scorecard import Scorecard
from lsne_bench.speed.timing import seconds, side_by_side
from lsne_bench.speed.workload import SIZES, copied, resized_memory, unrelated, write_photos
from lsne_edge import Recognizer
from lsne_edge.arrays import Image
from lsne_edge.classifier import foundation
from lsne_edge.learning.expansion import PAPER, Lesson, expand
from lsne_edge.learning.gmm import fit_mixture
from lsne_edge.memory import format
from lsne_edge.memory.model import Pack
from lsne_edge.simulation import OBJECTS, empty_frames, turning_frames
from lsne_edge.vision.augment import augment

NEW, ROOM = list(OBJECTS)[-1], "lounge"
PAPER_COMPONENTS = 20


def time_teaching(
    card: Scorecard, robot: Recognizer, model_folder: Path, count: int, copies: int, rounds: int
) -> None:
    frames, scratch = turning_frames(NEW, ROOM, count), robot.path.parent
    paper = seconds(_teach_as_the_paper, robot, frames, copies)
    for how, scene in {"": [], " and 3 of the empty scene": empty_frames(ROOM)}.items():
        ours = _teaching_seconds(robot, frames, scene, rounds)
        card.faster(f"Teaching from {count} frames{how}, against the paper's recipe", ours, paper, 25, "s")

    photos = write_photos(scratch / "lesson", frames)[0].parent
    earlier = np.random.default_rng(0).normal(size=(15 * count, 384))
    np.savez(scratch / "earlier.npz", x=earlier, y=np.arange(len(earlier)) % 15)
    script = [sys.executable, "-m", rivals.__name__, model_folder, photos, scratch / "earlier.npz"]
    cold = [
        (
            lsne_edge(
                "capture", "--label", "new", "--source", photos, "--memory", copied(robot, "cold")
            ).seconds,
            seconds(
                lambda: subprocess.run(
                    list(map(str, script)), check=True, capture_output=True, env=environment()
                )
            ),
        )
        for _ in range(rounds)
    ]
    ours, rival = np.median(cold, axis=0)
    card.faster(f"A cold `capture` of {count} photos, against the PyTorch script", ours, rival, 4, "s")
    for command in (["--help"], ["classes", "--memory", str(robot.path)]):
        usage = lsne_edge(*command)
        measure = f"ONNX Runtime or OpenCV loaded by `{command[0]}`"
        card.add(measure, f"done in {usage.seconds:.2f} s", len(usage.heavy_modules), "≤", 0, "")


def _teaching_seconds(robot: Recognizer, frames: list[Image], scene: list[Image], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        times.append(seconds(lambda: robot.teach("new", frames, scene=scene)))
        robot.undo()
    return statistics.median(times)


def _teach_as_the_paper(robot: Recognizer, frames: list[Image], copies: int) -> None:
    rng = np.random.default_rng(0)
    x = np.array([robot.extractor.embed(augment(frame, rng)) for frame in frames for _ in range(copies)])
    expand(foundation(robot.memory), [Lesson("new", fit_mixture(x, PAPER_COMPONENTS), len(frames))], PAPER)


def time_classes(
    card: Scorecard, robot: Recognizer, sizes: Sequence[tuple[int, int]], count: int, lesson: int, rounds: int
) -> None:
    """`sizes` are the counts of base and taught classes in four memories: tiny, small, middling and large."""
    robots = {size: resized_memory(robot, *size) for size in sizes}
    frames = unrelated(robot.memory.labels, count, SIZES["480p"])
    embed: dict[Any, Any] = {"embed": (robot.extractor.embed, frames)}
    predict = side_by_side({size: (one.predict, frames) for size, one in robots.items()} | embed, rounds)
    views, scene = turning_frames(NEW, ROOM, lesson), empty_frames(ROOM)
    teach = {size: 1000 * _teaching_seconds(one, views, scene, rounds) for size, one in robots.items()}
    _, small, middling, large = sizes
    crowd = "{:,} base and {} taught classes"
    card.within(
        f"`predict` with {crowd.format(*large)}, against {small[1]}", predict[large], predict[small], 1.4
    )
    card.within("Teaching one more at that size, against an embedding", teach[large], predict["embed"], 100)
    measure = f"Learning from embeddings and saving with {crowd.format(*middling)}, against an embedding"
    card.within(measure, 1000 * _learning_seconds(robots[middling], views, rounds), predict["embed"], 10)
    rows = [[*size, predict[size], teach[size], robots[size].path.stat().st_size / 1e6] for size in sizes]
    columns = ["Base classes", "Taught classes", "Recognising, ms", "Teaching one more, ms", "File, MB"]
    card.tables.append(Table("As the memory grows", columns, rows))


def _learning_seconds(robot: Recognizer, frames: list[Image], rounds: int) -> float:
    """Fitting a mixture to embeddings, then adding the class, training the head and saving."""
    x = np.array([robot.extractor.embed(frame) for frame in frames])
    pack = robot.path.with_name("pack.npz")
    pack.write_bytes(format.encode(Pack(robot.card, (replace(robot.memory.taught[0], label="new"),))))
    times = []
    for _ in range(rounds):
        times.append(seconds(fit_mixture, x, len(x)) + seconds(robot.import_classes, pack))
        robot.undo()
    return statistics.median(times)


def time_volume(card: Scorecard, robot: Recognizer, photos: int, frames: int) -> None:
    scratch, pictures = robot.path.parent, turning_frames(NEW, ROOM, min(frames, 30))
    fits, clips = [], []
    for times in (1, 10):
        folder = scratch / f"base-{times}"
        for index in range(2):
            write_photos(folder / str(index), islice(cycle(pictures[index::2]), times * photos // 2))
        fits.append(lsne_edge("base", "fit", folder, "--memory", folder.with_suffix(".npz")))
        clip = write_clip(folder.with_suffix(".mp4"), list(islice(cycle(pictures), times * frames)), 30)
        clips.append(lsne_edge("predict", clip, "--json", "--memory", robot.path))
    for what, (short, long) in {
        f"`base fit` on {10 * photos:,} photos, against {photos}": fits,
        f"`predict` on a clip of {10 * frames} frames, against {frames}": clips,
    }.items():
        card.within(f"{what}: time", long.seconds, short.seconds, 11, "s")
        card.within(f"{what}: memory", long.peak_mb, short.peak_mb, 1.5, "MB")
