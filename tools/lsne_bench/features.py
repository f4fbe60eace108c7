"""Embeddings from the product's own extractor, each computed once and kept in the cache folder."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path

import numpy as np

from lsne_bench.datasets import Photo, read
from lsne_bench.sweep import progress
from lsne_edge.arrays import Floats, Image
from lsne_edge.paths import cache_folder
from lsne_edge.vision.building import dead_leaves
from lsne_edge.vision.cards import find_card
from lsne_edge.vision.extractor import Extractor

Views = Callable[[Image, np.random.Generator], Sequence[Image]]


class Backbone:
    def __init__(self, model: str | None = None, precision: str = "auto") -> None:
        self.extractor = Extractor(find_card(model), precision=precision)
        self.name = f"{self.extractor.card.name} ({self.extractor.precision})"
        self.dim = self.extractor.card.dim

    @cached_property
    def identity(self) -> str:
        """A hash of one test picture's embedding, which any change of graph or preprocessing alters."""
        return hashlib.sha256(self.run([dead_leaves(0)]).tobytes()).hexdigest()[:16]

    def run(self, images: Sequence[Image]) -> Floats:
        return np.array([self.extractor.embed(image) for image in images], np.float32)

    def embed(self, photos: Sequence[Photo]) -> Floats:
        """(photos, dim)"""
        return self.embed_views(photos, "whole", lambda image, _: [image])[:, 0]

    def embed_views(self, photos: Sequence[Photo], kind: str, views: Views) -> Floats:
        """(photos, views, dim). `kind` names what `views` does; its generator is seeded by the photo."""
        path = cache_folder() / "features" / f"{self.identity}.sqlite"
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as cache:
            cache.execute("PRAGMA synchronous = OFF")
            cache.execute("CREATE TABLE IF NOT EXISTS features (photo, kind, x, PRIMARY KEY (photo, kind))")
            select = "SELECT x FROM features WHERE photo = ? AND kind = ?"
            keys = [(fingerprint(photo), kind) for photo in photos]
            todo = {
                k: p for k, p in zip(keys, photos, strict=True) if not cache.execute(select, k).fetchone()
            }
            for key, photo in progress(todo.items(), f"Embedding {len(todo)} photos", len(todo)):
                rng = np.random.default_rng(list(key[0]))
                x = self.run(views(read(photo), rng))
                cache.execute("INSERT OR IGNORE INTO features VALUES (?, ?, ?)", (*key, x.tobytes()))
            rows = [np.frombuffer(cache.execute(select, key).fetchone()[0], np.float32) for key in keys]
        return np.stack(rows).reshape(len(photos), -1, self.dim)


def fingerprint(photo: Photo) -> bytes:
    content = photo.read_bytes() if isinstance(photo, Path) else str(photo.shape).encode() + photo.tobytes()
    return hashlib.sha256(content).digest()[:16]
