"""Base classes from folders of photos, and from a classifier that the user has trained."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import Progress

from lsne_edge.arrays import Floats
from lsne_edge.errors import InputError, LimitError
from lsne_edge.labels import clean_label, label_key, numbered_apart
from lsne_edge.learning.base import Base, adopt_base, fit_base
from lsne_edge.limits import MAX_BASE_CLASSES, MAX_BASE_PHOTOS
from lsne_edge.sources.images import class_folders, list_images, read_photos
from lsne_edge.vision.extractor import Extractor

log = logging.getLogger(__name__)


def labelled_photos(folder: Path) -> dict[str, list[Path]]:
    """The photos of each class. Folders such as `Mug` and `mug` are one class."""
    spelling: dict[str, str] = {}
    classes: dict[str, list[Path]] = {}
    for name, paths in class_folders(folder).items():
        label = spelling.setdefault(label_key(clean_label(name)), clean_label(name))
        if label in classes:
            log.warning("The folder %r is taken as more photos of %r.", name, label)
        classes.setdefault(label, []).extend(paths)
    if len(classes) > MAX_BASE_CLASSES:
        raise LimitError(f"A base has at most {MAX_BASE_CLASSES:,} classes; {folder} has {len(classes):,}.")
    return classes


def fit(extractor: Extractor, classes: dict[str, list[Path]], hidden: int) -> Base:
    spread = {label: _spread(paths, MAX_BASE_PHOTOS) for label, paths in classes.items()}
    return fit_base(_embedded(extractor, spread), hidden=hidden)


def adopt(extractor: Extractor, labels: Sequence[str], weight: Floats, bias: Floats, folder: Path) -> Base:
    """Photos in a folder named after a class are of that class. The network itself labels the others."""
    labels = numbered_apart([clean_label(label) for label in labels])
    index = {label_key(label): i for i, label in enumerate(labels)}
    by_folder: dict[str, list[Path]] = {}
    for path in _spread(list_images(folder), 25 * MAX_BASE_PHOTOS):
        by_folder.setdefault(" ".join(path.relative_to(folder).parts[0].split()), []).append(path)
    named = {name: paths for name, paths in by_folder.items() if label_key(name) in index}
    others = [path for name, paths in by_folder.items() if name not in named for path in paths]
    xs, ys = [], []
    for name, x in _embedded(extractor, named | ({"": others} if others else {})):
        xs.append(x)
        ys.append(np.full(len(x), index[label_key(name)]) if name else (x @ weight.T + bias).argmax(axis=1))
    return adopt_base(labels, weight, bias, np.concatenate(xs), np.concatenate(ys))


def _spread(paths: list[Path], most: int) -> list[Path]:
    return paths if len(paths) <= most else [paths[i * len(paths) // most] for i in range(most)]


def _embedded(extractor: Extractor, classes: dict[str, list[Path]]) -> Iterator[tuple[str, Floats]]:
    """One class at a time, so that memory does not grow with the number of photos."""
    console, found = Console(stderr=True), False
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Reading photos", total=sum(map(len, classes.values())))
        for label, paths in classes.items():
            rows = []
            for frame in read_photos(paths, 2 * extractor.card.width):
                rows.append(extractor.embed(frame.image))
                progress.advance(task)
            if rows:
                found = True
                yield label, np.stack(rows)
            elif label:
                log.warning("Skipped the class %r: none of its photos can be read.", label)
    if not found:
        raise InputError("The folder holds no photos that can be read.")
