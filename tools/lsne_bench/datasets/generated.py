"""Coloured polygons on noise, for quick runs without data."""

import cv2
import numpy as np

from lsne_bench.datasets.dataset import Dataset, Split
from lsne_edge.arrays import Image

SHAPES = {"triangle": 3, "square": 4, "pentagon": 5, "disc": 24}
COLOURS = {"red": (50, 50, 210), "orange": (40, 130, 230), "blue": (210, 90, 40)}
SIDE = 64


def generate(train: int = 6, test: int = 3) -> Dataset:
    """Twelve classes with so many photos each; the shapes are the superclasses."""
    kinds = {f"{colour} {shape}": (colour, shape) for shape in SHAPES for colour in COLOURS}

    def split(count: int, seed: int) -> Split:
        rng = np.random.default_rng(seed)
        photos = {name: [_draw(*kind, rng) for _ in range(count)] for name, kind in kinds.items()}
        return Split.of(photos, list(kinds))

    coarse = {name: shape for name, (_, shape) in kinds.items()}
    return Dataset("generated shapes", list(kinds), split(train, 0), split(test, 1), coarse=coarse)


def _draw(colour: str, shape: str, rng: np.random.Generator) -> Image:
    image: Image = cv2.resize(rng.integers(60, 200, (6, 6, 3), np.uint8), (SIDE, SIDE))
    angles = np.linspace(0, 2 * np.pi, SHAPES[shape], endpoint=False) + rng.uniform(0, 2 * np.pi)
    corners = rng.uniform(0.4, 0.6, 2) + rng.uniform(0.25, 0.4) * np.c_[np.cos(angles), np.sin(angles)]
    paint = (COLOURS[colour] + rng.normal(0, 20, 3)).tolist()
    return cv2.fillPoly(image, [(corners * SIDE).astype(np.int32)], paint, cv2.LINE_AA)
