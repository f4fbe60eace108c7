"""A seeded, drawn world of rooms and objects with true boxes: a camera for the demo and the tests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from lsne_edge.arrays import Floats, Image
from lsne_edge.results import Box
from lsne_edge.simulation.objects import OBJECTS
from lsne_edge.simulation.raster import draw_solid
from lsne_edge.simulation.rooms import ROOMS, draw_room

__all__ = ["OBJECTS", "ROOMS", "Placed", "empty_frames", "render", "turning_frames"]

Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Placed:
    name: str  # one of OBJECTS
    x: float = 0.5  # of the centre, as a share of the frame's width
    y: float = 0.58
    size: float = 0.55  # longer side, as a share of the frame's shorter side
    turn: float = 0.0  # degrees about the upright axis
    tilt: float = 20.0  # degrees seen from above


def render(
    room: str, placed: Sequence[Placed] = (), *, size: Size = (640, 480), seed: int = 0
) -> tuple[Image, list[Box]]:
    """One frame, and the true box of each object. `seed` draws the exposure and the sensor's noise."""
    image = draw_room(room, size).copy()
    boxes = []
    for thing in placed:
        colour, alpha = draw_solid(
            OBJECTS[thing.name](), round(thing.size * min(size)), thing.turn, thing.tilt
        )
        boxes.append(_paste(image, colour, alpha, thing.x * size[0], thing.y * size[1]))
    rng = np.random.default_rng(seed)
    noise = np.frombuffer(rng.bytes(image.size), np.uint8).reshape(image.shape)
    return cv2.addWeighted(image, rng.uniform(0.98, 1.02), noise, 6 / 255, -3), boxes


def empty_frames(room: str, count: int = 3, *, size: Size = (640, 480), seed: int = 0) -> list[Image]:
    return [render(room, size=size, seed=seed + index)[0] for index in range(count)]


def turning_frames(
    name: str, room: str, count: int = 8, *, size: Size = (640, 480), seed: int = 0
) -> list[Image]:
    """One full turn of an object that sways as if held up. With many frames it is a smooth clip."""
    start = np.random.default_rng(seed).uniform(0, 2 * np.pi)
    frames = []
    for index in range(count):
        angle = start + 2 * np.pi * index / count
        thing = Placed(
            name,
            x=0.5 + 0.08 * np.sin(angle),
            y=0.57 + 0.03 * np.cos(2 * angle),
            size=0.56 + 0.06 * np.sin(3 * angle),
            turn=np.degrees(angle),
            tilt=20 + 8 * np.sin(2 * angle),
        )
        frames.append(render(room, [thing], size=size, seed=seed + index)[0])
    return frames


def _paste(image: Image, colour: Floats, alpha: Floats, x: float, y: float) -> Box:
    height, width = alpha.shape
    left, top = round(x - width / 2), round(y - height / 2)
    _cast_shadow(image, left + 0.56 * width, top + 0.94 * height, 0.45 * width, 0.09 * max(width, height))
    box = max(left, 0), max(top, 0), min(left + width, image.shape[1]), min(top + height, image.shape[0])
    visible = np.s_[box[1] - top : box[3] - top, box[0] - left : box[2] - left]
    behind = image[box[1] : box[3], box[0] : box[2]]
    behind[:] = behind + alpha[visible][..., None] * (colour[visible] - behind)
    return box


def _cast_shadow(image: Image, x: float, y: float, across: float, down: float) -> None:
    top = max(0, int(y - 2 * down))
    band = image[top : int(y + 2 * down)]
    rows = np.exp(-(((np.arange(len(band), dtype=np.float32) + top - y) / down) ** 2))
    columns = np.exp(-(((np.arange(image.shape[1], dtype=np.float32) - x) / across) ** 4))
    band[:] = band * (1 - 0.45 * np.outer(rows, columns))[..., None]
