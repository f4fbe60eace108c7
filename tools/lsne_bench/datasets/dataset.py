"""A data set, whatever layout it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lsne_edge.arrays import Image, Ints
from lsne_edge.sources.images import load_image

Photo = Path | Image


def read(photo: Photo) -> Image:
    return load_image(photo, at_least=448)[0] if isinstance(photo, Path) else photo


@dataclass(frozen=True)
class Split:
    photos: list[Photo]
    labels: Ints  # indices into Dataset.classes

    @classmethod
    def of(cls, photos: Mapping[str, Sequence[Photo]], classes: Sequence[str]) -> "Split":
        labels = [label for label, name in enumerate(classes) for _ in photos.get(name, ())]
        return cls([photo for name in classes for photo in photos.get(name, ())], np.array(labels, int))

    def of_class(self, label: int, at_most: int | None = None) -> list[Photo]:
        """In a fixed random order, so that a smaller choice is part of a larger one."""
        members = np.flatnonzero(self.labels == label)
        return [self.photos[i] for i in np.random.default_rng(0).permutation(members)[:at_most]]


@dataclass(frozen=True)
class Dataset:
    name: str
    classes: list[str]
    train: Split
    test: Split
    val: Split | None = None  # only where the publisher gives one
    coarse: dict[str, str] | None = None  # class → superclass

    def subset(self, classes: Sequence[str], train: int | None = None, test: int | None = None) -> "Dataset":
        """These classes, with at most so many training and test photos of each."""

        def cut(split: Split, at_most: int | None) -> Split:
            return Split.of({c: split.of_class(self.classes.index(c), at_most) for c in classes}, classes)

        val = cut(self.val, test) if self.val else None
        return Dataset(
            self.name, list(classes), cut(self.train, train), cut(self.test, test), val, self.coarse
        )

    def __str__(self) -> str:
        counts = f"{len(self.train.photos):,} training and {len(self.test.photos):,} test photos"
        return f"{self.name}: {len(self.classes)} classes, {counts}"
