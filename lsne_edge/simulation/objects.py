"""Everyday objects, built from turned profiles, balls and blocks. Colours are BGR."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

import cv2
import numpy as np

from lsne_edge.arrays import Floats, Image
from lsne_edge.simulation.raster import TEXTURE_SIDE, Surface

Colour = tuple[int, int, int]
Point = tuple[float, float, float]
_WHITE, _BLACK, _STEEL = (240, 242, 244), (25, 25, 28), (200, 198, 195)


def _paint(colour: Colour, *bands: tuple[float, float, Colour]) -> Image:
    """A texture of one colour, with level bands between shares of its height."""
    texture = np.full((TEXTURE_SIDE, TEXTURE_SIDE, 3), colour, np.uint8)
    for top, bottom, band in bands:
        texture[int(top * TEXTURE_SIDE) : int(bottom * TEXTURE_SIDE)] = band
    return texture


def _print(texture: Image, text: str, top: float, bottom: float, colour: Colour) -> Image:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_DUPLEX, 2, 4)
    ink = np.zeros((height + 12, width + 60, 3), np.uint8)
    cv2.putText(ink, text, (30, height + 6), cv2.FONT_HERSHEY_DUPLEX, 2, (255, 255, 255), 4, cv2.LINE_AA)
    band = texture[int(top * TEXTURE_SIDE) : int(bottom * TEXTURE_SIDE)]
    band[:] = band + cv2.resize(ink, band.shape[1::-1], interpolation=cv2.INTER_AREA) / 255 * (
        colour - band.astype(int)
    )
    return texture


def _turned(profile: Sequence[tuple[float, float]] | Floats, texture: Image, steps: int = 28) -> Surface:
    """(radius, height) points from the top down, turned about the upright axis; each gets an equal band."""
    radius, height = np.array(profile).T[..., None]
    angle = np.linspace(-np.pi, np.pi, steps + 1)
    return Surface(np.dstack([radius * np.sin(angle), height + 0 * angle, radius * np.cos(angle)]), texture)


def _blob(centre: Point, radii: Point, texture: Image, steps: int = 12) -> Surface:
    angle = np.linspace(0.01, np.pi - 0.01, steps)
    ball = _turned(np.column_stack([np.sin(angle), np.cos(angle)]), texture, 2 * steps - 4)
    return Surface(ball.points * radii + centre, texture)


def _block(half: Point, faces: Sequence[Image]) -> list[Surface]:
    """Four upright faces, then the top."""
    across, up = np.meshgrid(np.linspace(-1, 1, 5), np.linspace(1, -1, 5))
    out = np.ones_like(up)
    sides = (across, up, out), (out, up, -across), (-across, up, -out), (-out, up, across), (across, out, -up)
    return [Surface(np.dstack(side) * half, face) for side, face in zip(sides, faces, strict=True)]


def _mug() -> list[Surface]:
    red = (45, 45, 205)
    outside = _paint(red)
    for spot in range(24):
        centre = (16 + 32 * (spot % 8) + 8 * (-1) ** (spot // 8), 70 + 55 * (spot // 8))
        cv2.ellipse(outside, centre, (6, 15), 0, 0, 360, _WHITE, -1, cv2.LINE_AA)
    along, around = np.meshgrid(np.linspace(1.6, -1.6, 12), np.linspace(0, 2 * np.pi, 9))
    reach = 0.5 + 0.11 * np.cos(around)
    handle = np.dstack([0.78 + reach * np.cos(along), reach * np.sin(along), 0.13 * np.sin(around)])
    wall = [(0.8, 0.85), *((0.8, height) for height in np.linspace(0.7, -0.7, 6)), (0.72, -0.85)]
    return [
        _turned(wall, outside),
        _turned([(0.72, 0.5), (0.72, 0.75), (0.73, 0.85), (0.77, 0.88), (0.8, 0.85)], _paint(_WHITE)),
        _turned([(0, 0.5), (0.4, 0.5), (0.72, 0.5)], _paint((20, 40, 70))),
        Surface(handle, _paint(red)),
    ]


def _ball() -> list[Surface]:
    """A football: the cells around the corners (black) and faces (white) of an icosahedron."""
    golden = (1 + 5**0.5) / 2

    def spread(a: float, b: float) -> list[Floats]:
        return [np.roll([0, s * a, t * b], k) for s in (1, -1) for t in (1, -1) for k in range(3)]

    cube = [np.array([x, y, z]) for x in (1, -1) for y in (1, -1) for z in (1, -1)]
    centres = np.array([*spread(1, golden), *spread(golden, 1 / golden), *cube])
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    centres[:12] *= 0.975
    down, around = np.mgrid[0 : np.pi : TEXTURE_SIDE * 1j, -np.pi : np.pi : TEXTURE_SIDE * 1j]
    nearness = (
        np.dstack([np.sin(down) * np.sin(around), np.cos(down), np.sin(down) * np.cos(around)]) @ centres.T
    )
    second, best = np.sort(nearness, axis=2)[..., -2:].transpose(2, 0, 1)
    panels = np.where(nearness.argmax(axis=2)[..., None] < 12, _BLACK, _WHITE)
    seams = np.minimum(0.45 + 45 * (best - second), 1)[..., None]
    return [_blob((0, 0, 0), (1, 1, 1), (panels * seams).astype(np.uint8), 20)]


def _bottle() -> list[Surface]:
    glass = _paint((45, 105, 25), (0, 0.24, (40, 160, 205)))
    neck = [
        (0, 1.5),
        (0.15, 1.5),
        (0.15, 1.15),
        (0.16, 0.85),
        (0.22, 0.65),
        (0.36, 0.48),
        (0.44, 0.25),
        (0.45, 0),
    ]
    label = _paint((205, 232, 242), (0.05, 0.12, (40, 40, 150)), (0.88, 0.95, (40, 40, 150)))
    _print(
        _print(label, "OLIVE  OLIVE  OLIVE", 0.25, 0.5, (30, 70, 20)),
        "OIL    OIL    OIL ",
        0.56,
        0.76,
        _BLACK,
    )
    return [
        _turned(neck, glass),
        _turned([(0.45, height) for height in np.linspace(0, -1, 4)], label),
        _turned([(0.45, -1), (0.45, -1.3), (0.4, -1.42)], _paint((45, 105, 25))),
    ]


def _box() -> list[Surface]:
    card, tape = (105, 155, 200), (70, 115, 160)
    front, side, top = _paint(card), _paint(card), _paint(card, (0.4, 0.6, tape), (0.495, 0.505, _BLACK))
    _print(front, "FRAGILE", 0.2, 0.4, (40, 40, 170))
    front[140:225, 130:235] = _WHITE
    front[155:210, 140:225][:, np.random.default_rng(0).random(85) < 0.5] = _BLACK
    side[:80, 102:154] = tape
    for x in (50, 90):
        cv2.arrowedLine(side, (x, 225), (x, 150), _BLACK, 6, cv2.LINE_AA, tipLength=0.25)
    return _block((1, 0.7, 0.75), [front, side, front, side, top])


def _can() -> list[Surface]:
    label = _print(_paint((190, 85, 20), (0.62, 0.7, (40, 215, 250))), "SODA SODA SODA", 0.25, 0.55, _WHITE)
    lid = [(0, 0.95), (0.15, 0.95), (0.42, 0.95), (0.47, 1.02), (0.49, 0.96), (0.56, 0.82)]
    return [
        _turned(lid, _paint(_STEEL, (0, 0.16, (70, 70, 70)))),
        _turned([(0.56, height) for height in np.linspace(0.82, -0.88, 6)], label),
        _turned([(0.56, -0.88), (0.53, -0.96), (0.44, -1.02)], _paint(_STEEL)),
    ]


def _apple() -> list[Surface]:
    angle = np.linspace(0.01, np.pi - 0.01, 18)
    dimples = 0.3 * np.exp(-((angle / 0.4) ** 2)) - 0.15 * np.exp(-(((np.pi - angle) / 0.4) ** 2))
    profile = np.column_stack([np.sin(angle) * (1 + 0.13 * np.cos(angle)), np.cos(angle) - dimples])
    streaks = cv2.resize(np.random.default_rng(0).random((4, 40)), (TEXTURE_SIDE, TEXTURE_SIDE))
    skin = (np.array((50, 185, 120)) + streaks[..., None] * (15, 20, 45)).astype(np.uint8)
    stalk = _turned([(0.06, 1.25), (0.04, 1.0), (0.04, 0.7)], _paint((30, 55, 90)), 8)
    return [
        _turned(profile, skin),
        stalk,
        _blob((0.36, 1.12, 0), (0.34, 0.1, 0.17), _paint((35, 110, 40)), 8),
    ]


def _cone() -> list[Surface]:
    orange = (20, 105, 250)
    profile = [(0.12 + 0.5 * down, 1.1 - 2.1 * down) for down in np.linspace(0, 1, 8)]
    hole = _turned([(0, 1.1), (0.12, 1.1)], _paint((10, 50, 130)))
    foot = [
        Surface(s.points - (0, 1.08, 0), s.texture) for s in _block((0.78, 0.06, 0.78), [_paint(orange)] * 5)
    ]
    return [_turned(profile, _paint(orange, (0.2, 0.38, _WHITE), (0.54, 0.68, _WHITE))), hole, *foot]


def _cactus() -> list[Surface]:
    skin = _paint((70, 150, 65))
    skin[:, np.arange(TEXTURE_SIDE) % 20 < 5] = (40, 95, 35)
    for spine in range(13 * 14):
        cv2.circle(skin, (12 + 20 * (spine % 13), 10 + 18 * (spine // 13)), 2, (190, 235, 235), -1)
    pot = [(0, -0.3), (0.52, -0.3), (0.62, -0.24), (0.62, -0.45), (0.55, -0.47), (0.49, -0.8), (0.42, -1.15)]
    return [
        _blob((0, 0.4, 0), (0.36, 0.85, 0.36), skin),
        _blob((0.48, 0.55, 0), (0.2, 0.36, 0.2), skin, 8),
        _blob((-0.44, 0.25, 0.1), (0.18, 0.3, 0.18), skin, 8),
        _turned(pot, _paint((65, 105, 195), (0, 0.17, (30, 40, 55)))),
    ]


def _duck() -> list[Surface]:
    yellow = _paint((25, 210, 252))
    return [
        _blob((0, -0.35, 0), (0.95, 0.58, 0.72), yellow, 14),
        _blob((0.38, 0.5, 0), (0.48, 0.48, 0.46), yellow),
        _blob((-0.82, -0.05, 0), (0.22, 0.36, 0.26), yellow, 8),
        _blob((0.9, 0.4, 0), (0.27, 0.1, 0.25), _paint((20, 95, 245)), 8),
        *(_blob((0.63, 0.66, z), (0.08, 0.1, 0.08), _paint(_BLACK), 6) for z in (-0.33, 0.33)),
        *(_blob((-0.1, -0.28, z), (0.5, 0.27, 0.16), _paint((20, 190, 245)), 8) for z in (-0.66, 0.66)),
    ]


def _dice() -> list[Surface]:
    faces = []
    for pips in ((4,), (0, 8), (0, 2, 3, 5, 6, 8), (0, 2, 4, 6, 8), (2, 4, 6)):
        faces.append(_paint((165, 50, 120)))
        for pip in pips:
            cv2.circle(faces[-1], (62 + 66 * (pip % 3), 62 + 66 * (pip // 3)), 24, _WHITE, -1, cv2.LINE_AA)
    return _block((0.8, 0.8, 0.8), faces)


OBJECTS: dict[str, Callable[[], list[Surface]]] = {
    build.__name__[1:]: cache(build)
    for build in (_mug, _ball, _bottle, _box, _can, _apple, _cone, _cactus, _duck, _dice)
}
