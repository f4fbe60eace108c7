"""Rooms: a furnished wall behind a table top. Colours are BGR."""

from __future__ import annotations

from functools import lru_cache

import cv2
import numpy as np

from lsne_edge.arrays import Floats, Image

_WIDTH, _HEIGHT, _HORIZON = 960, 720, 430

# Wall colour, its tiles (width, height) and their joints, table colour, furnishings from left to right.
ROOMS = {
    "kitchen": ((222, 226, 214), (80, 80), (175, 180, 172), (120, 165, 205), ("window", "cupboard")),
    "office": ((205, 190, 170), (960, 720), (205, 190, 170), (60, 85, 125), ("shelf", "picture")),
    "workshop": ((95, 112, 160), (110, 42), (165, 172, 180), (140, 142, 140), ("cupboard", "shelf")),
    "lounge": ((165, 200, 215), (48, 720), (140, 178, 196), (205, 210, 215), ("picture", "window")),
}


@lru_cache(maxsize=8)
def draw_room(name: str, size: tuple[int, int]) -> Image:
    wall, (across, down), joints, table, furnishings = ROOMS[name]
    rng = np.random.default_rng(list(name.encode()))
    room = np.full((_HEIGHT, _WIDTH, 3), wall, np.uint8)
    for row, top in enumerate(range(0, _HORIZON, down)):
        for left in range(-(row % 2) * across // 2, _WIDTH, across):
            _panel(room, left, top, across, down, np.multiply(wall, rng.uniform(0.95, 1.04)), joints, 3)
    for left, furnishing in zip((70, 560), furnishings, strict=True):
        _FURNISHINGS[furnishing](room, left, rng)
    room[_HORIZON:] = _table(table, rng)

    y, x = np.ogrid[:_HEIGHT, :_WIDTH]
    corner = 1 - 0.3 * np.exp(-np.abs(y - _HORIZON) / 14)
    lamp = 1.04 - 0.28 * ((x / _WIDTH - 0.35) ** 2 + (y / _HEIGHT - 0.45) ** 2)
    light = corner * lamp * (0.97 + 0.06 * _mottle(rng, 120, 160, _HEIGHT))
    lit = (room * light[..., None]).clip(0, 255).astype(np.uint8)
    return cv2.resize(cv2.GaussianBlur(lit, (0, 0), 1.1), size, interpolation=cv2.INTER_AREA)


def _mottle(rng: np.random.Generator, rows: int, columns: int, height: int) -> Floats:
    return cv2.resize(
        rng.random((rows, columns), np.float32), (_WIDTH, height), interpolation=cv2.INTER_CUBIC
    )


def _panel(
    room: Image, left: int, top: int, width: int, height: int, fill: object, edge: tuple[int, ...], line: int
) -> None:
    room[top : top + height, max(left, 0) : left + width] = np.clip(np.asarray(fill), 0, 255)
    cv2.rectangle(room, (left, top), (left + width, top + height), edge, line)


def _table(colour: tuple[int, int, int], rng: np.random.Generator) -> Image:
    depth = _HEIGHT - _HORIZON
    grain = 0.82 + 0.1 * np.sin(22 * _mottle(rng, 3, 22, depth)) + 0.22 * _mottle(rng, 6, 400, depth)
    grain[:, np.arange(_WIDTH) % 110 < 2] *= 0.6
    planks = (grain[..., None] * colour).clip(0, 255).astype(np.uint8)
    flat = np.array([(0, 0), (_WIDTH, 0), (_WIDTH, depth), (0, depth)], np.float32)
    receding = flat + np.array([(0, 0), (0, 0), (450, 0), (-450, 0)], np.float32)
    view = cv2.getPerspectiveTransform(flat, receding)
    return cv2.warpPerspective(planks, view, (_WIDTH, depth), borderMode=cv2.BORDER_REFLECT)


def _landscape(width: int, height: int, sky: tuple[int, int, int], rng: np.random.Generator) -> Image:
    y, x = np.ogrid[:height, :width]
    view = np.broadcast_to(sky + (y / height)[..., None] * np.subtract(250, sky), (height, width, 3)).copy()
    for level, green in ((0.55, (150, 160, 125)), (0.7, (90, 150, 95)), (0.85, (55, 115, 65))):
        view[y > height * (level + 0.08 * np.sin(x / rng.uniform(30, 60) + rng.uniform(0, 6)))] = green
    return view


def _window(room: Image, left: int, rng: np.random.Generator) -> None:
    _panel(room, left, 40, 320, 280, _landscape(320, 280, (240, 190, 130), rng), (240, 240, 240), 16)
    cv2.line(room, (left + 160, 40), (left + 160, 320), (235, 235, 235), 10)
    cv2.line(room, (left, 150), (left + 320, 150), (235, 235, 235), 8)
    _panel(room, left - 20, 326, 360, 14, (225, 225, 225), (160, 160, 160), 2)


def _picture(room: Image, left: int, rng: np.random.Generator) -> None:
    _panel(room, left + 30, 80, 270, 200, (235, 240, 242), (35, 50, 70), 12)
    _panel(room, left + 60, 108, 210, 144, _landscape(210, 144, (120, 160, 240), rng), (150, 150, 150), 1)


def _cupboard(room: Image, left: int, rng: np.random.Generator) -> None:
    paint = rng.uniform(110, 190) + rng.uniform(-25, 25, 3)
    for door, handle in ((left, left + 142), (left + 165, left + 181)):
        _panel(room, door, 0, 165, 250, paint, (60, 60, 60), 3)
        _panel(room, door + 32, 25, 101, 195, paint * 0.9, (90, 90, 90), 2)
        _panel(room, handle, 160, 7, 55, (225, 225, 225), (70, 70, 70), 1)


def _shelf(room: Image, left: int, rng: np.random.Generator) -> None:
    for level in (150, 310):
        x = left + 10
        while x < left + 290:
            width, height = int(rng.integers(16, 36)), int(rng.integers(80, 125))
            _panel(room, x, level - height, width, height, rng.uniform(50, 170, 3), (45, 45, 45), 1)
            _panel(room, x + 3, level - height + 14, width - 6, 12, (205, 215, 220), (120, 120, 120), 1)
            x += width
        _panel(room, left - 10, level, 350, 14, (85, 125, 165), (45, 65, 90), 2)


_FURNISHINGS = {"window": _window, "picture": _picture, "cupboard": _cupboard, "shelf": _shelf}
