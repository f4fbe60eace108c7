"""The pictures and memories that are timed. Pictures come from the simulated world."""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from lsne_edge import Recognizer
from lsne_edge.arrays import Image, Ints
from lsne_edge.classifier import foundation, trained
from lsne_edge.learning.base import fit_base
from lsne_edge.memory import edits, format
from lsne_edge.memory.model import Taught, Views
from lsne_edge.simulation import OBJECTS, ROOMS, Placed, empty_frames, render, turning_frames

SIZES = {"480p": (640, 480), "1080p": (1920, 1080), "12 MP JPEG": (4000, 3000)}
SAMPLES = 24  # embeddings behind each generated base class


def teach_objects(path: Path, count: int, frames: int) -> Recognizer:
    robot = Recognizer.open(path)
    for name, room in islice(zip(OBJECTS, cycle(ROOMS)), count):
        robot.teach(name, turning_frames(name, room, frames), scene=empty_frames(room, min(frames, 3)))
    return robot


def unrelated(names: list[str], count: int, size: tuple[int, int]) -> list[Image]:
    """One known object a frame, with the room, place, size and angle changing from each to the next."""
    rng = np.random.default_rng(0)
    drawn = size if size[1] <= 1080 else (1600, 1200)  # drawing is slow at full size
    frames = []
    for name, room in islice(zip(cycle(names), cycle(reversed(ROOMS))), count):
        x, height, turn = rng.uniform((0.35, 0.35, 0), (0.65, 0.7, 360))
        frames.append(
            cv2.resize(render(room, [Placed(name, x, size=height, turn=turn)], size=drawn)[0], size)
        )
    return frames


def write_photos(folder: Path, images: Iterable[Image]) -> list[Path]:
    folder.mkdir(parents=True)
    for index, image in enumerate(images):
        cv2.imwrite(str(folder / f"{index:05}.jpg"), image)
    return sorted(folder.iterdir())


def copied(robot: Recognizer, name: str) -> Path:
    return Path(shutil.copyfile(robot.path, robot.path.with_name(f"{name}.npz")))


def resized_memory(robot: Recognizer, base: int, taught: int) -> Recognizer:
    """A memory of this size: the robot's classes, then generated ones that take as much room and work.

    Base classes are drawn about the world prior's. Further taught classes are real ones with their features
    shuffled, so they resemble nothing in view.
    """
    rng, memory = np.random.default_rng(0), robot.memory
    real, mixtures = memory.taught, foundation(memory).mixtures
    memory = replace(memory, taught=real[:taught], expansion=None)
    for index, one in enumerate(islice(cycle(real), max(taught - len(real), 0))):
        memory = edits.add(memory, _shuffled(one, f"taught {index}", rng))
    if base:
        chosen = islice(cycle(mixtures), base)
        samples = (one.sample(SAMPLES, rng) + one.sample(1, rng) - one.mean for one in chosen)
        memory = edits.rebase(memory, fit_base((f"base {i}", x) for i, x in enumerate(samples)), 0)
    path = robot.path.with_name(f"{base}-{taught}.npz")
    path.write_bytes(format.encode(trained(memory)))
    return Recognizer.open(path)


def _shuffled(one: Taught, label: str, rng: np.random.Generator) -> Taught:
    def views(old: Views | None) -> Views | None:
        if old is None:
            return None
        order: Ints = rng.permutation(old.mixture.means.shape[1])
        means, variances = old.mixture.means[:, order], old.mixture.variances[:, order]
        return replace(old, mixture=replace(old.mixture, means=means, variances=variances))

    parts = one.parts and replace(one.parts, codes=rng.permutation(one.parts.codes, axis=1))
    return replace(one, label=label, whole=views(one.whole), masked=views(one.masked), parts=parts)
