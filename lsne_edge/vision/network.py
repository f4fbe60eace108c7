"""A prepared model, opened: fitted pixels go in, an embedding and patch tokens come out."""

from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np

from lsne_edge.arrays import Floats, Image, Mask
from lsne_edge.errors import LimitError
from lsne_edge.vision.cards import Card
from lsne_edge.vision.colour import colour_histogram
from lsne_edge.vision.providers import MAX_PATCHES, open_runner

MODEL_FILE = "model.onnx"
POSITIONS_FILE = "positions.npy"


class Network:
    def __init__(self, folder: Path, card: Card, provider: str, precision: str) -> None:
        self.card, self.provider, self.precision = card, provider, precision
        self._runner = open_runner(folder / MODEL_FILE, card, provider, precision)
        if card.patch:
            self._positions = lru_cache(32)(partial(_interpolate, np.load(folder / POSITIONS_FILE)))

    def __call__(self, pixels: Image, keep: Mask | None = None, tokens: bool = True) -> tuple[Floats, Floats]:
        side = self.card.patch
        if not side:
            return self._runner({"pixels": pixels})[0], np.empty((0, self.card.dim), np.float32)
        rows, cols = pixels.shape[0] // side, pixels.shape[1] // side
        patches = pixels.reshape(rows, side, cols, -1).swapaxes(1, 2).reshape(rows * cols, -1)
        positions = self._positions(rows, cols)
        if keep is not None:
            patches, positions = patches[keep.ravel()], positions[keep.ravel()]
        if not 0 < len(patches) <= MAX_PATCHES:
            raise LimitError(f"The network takes 1 to {MAX_PATCHES} patches, not {len(patches)}.")
        inputs = {"patches": patches, "positions": positions}
        if self.provider == "cpu":
            inputs["wanted"] = np.array([1 + len(patches) * tokens])
        embedding, patch_tokens = self._runner(inputs)
        return np.concatenate([embedding, self.card.colour * colour_histogram(patches, side)]), patch_tokens


def _interpolate(table: Floats, rows: int, cols: int) -> Floats:
    """Bicubic resampling of the (side, side, dim) position table, one axis at a time."""
    side = len(table)
    down, across = (
        cv2.resize(np.eye(side, dtype=np.float32), (side, count), interpolation=cv2.INTER_CUBIC)
        for count in (rows, cols)
    )
    return (across @ np.tensordot(down, table, 1)).reshape(rows * cols, -1)
