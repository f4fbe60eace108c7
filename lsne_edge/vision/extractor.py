"""The frozen network that turns pictures into embeddings and patch tokens."""

import os
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from lsne_edge.arrays import Floats, Image, Mask
from lsne_edge.paths import cache_folder
from lsne_edge.vision.cards import SHIPPED, Card
from lsne_edge.vision.providers import open_session
from lsne_edge.vision.resize import patch_grid, shrink
from lsne_edge.vision.weights import file_digest, find_weights


class Extractor:
    def __init__(
        self, card: Card, *, weights: Path | None = None, provider: str = "auto", precision: str = "auto"
    ) -> None:
        self.card, self.provider, self.on_gpu = card, "cpu", False
        self.precision = "int8" if precision == "auto" else precision
        self.problems: list[str] = []
        graph = SHIPPED / f"{card.name}.onnx"
        path = cache_folder() / f"{file_digest(graph)[:12]}-{self.precision}.onnx"
        if not path.exists():
            import onnx
            from safetensors.numpy import load_file

            from lsne_edge.vision.graphs import bind, to_int8

            values = load_file(find_weights(card, weights))
            model = bind(onnx.load(graph), values)
            np.save(cache_folder() / "positions.npy", values["embeddings.position_embeddings"][0, 1:])
            onnx.save(to_int8(model) if self.precision == "int8" else model, f"{path}.{os.getpid()}")
            Path(f"{path}.{os.getpid()}").replace(path)
        self._session = open_session(path)
        self._table = np.load(cache_folder() / "positions.npy").reshape(37, 37, -1)
        self._positions = lru_cache(64)(self._interpolate)

    def embed(self, image: Image) -> Floats:
        return self.run(self.fit(image))[0]

    def fit(self, image: Image, tokens: int = 256) -> Image:
        rows, cols = patch_grid(image.shape[1], image.shape[0], tokens)
        return shrink(image, cols * self.card.patch, rows * self.card.patch)

    def run(self, pixels: Image, keep: Mask | None = None) -> tuple[Floats, Floats]:
        side = self.card.patch
        rows, cols = pixels.shape[0] // side, pixels.shape[1] // side
        patches = pixels.reshape(rows, side, cols, -1).swapaxes(1, 2).reshape(rows * cols, -1)
        positions = self._positions(rows, cols)
        if keep is not None:
            patches, positions = patches[keep.ravel()], positions[keep.ravel()]
        embedding, tokens = self._session.run(None, {"patches": patches, "positions": positions})
        return embedding, tokens

    def _interpolate(self, rows: int, cols: int) -> Floats:
        side = len(self._table)
        down, across = (
            cv2.resize(np.eye(side, dtype=np.float32), (side, count), interpolation=cv2.INTER_CUBIC)
            for count in (rows, cols)
        )
        return (across @ np.tensordot(down, self._table, 1)).reshape(rows * cols, -1)
