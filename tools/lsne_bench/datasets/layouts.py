"""Reads a data set from the folder that the user names."""

import csv
import logging
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from lsne_bench.datasets import cifar
from lsne_bench.datasets.dataset import Dataset, Split, read
from lsne_bench.datasets.generated import generate
from lsne_bench.job import Job
from lsne_edge.errors import InputError
from lsne_edge.sources.images import class_folders

log = logging.getLogger(__name__)

ZAPPOS, IMAGENET, GROCERIES = "UT-Zappos50K", "ImageNet synsets", "Grocery Store"
HOW_TO_GET = {
    ZAPPOS: "unzip https://vision.cs.utexas.edu/projects/finegrained/utzap50k/ut-zap50k-images.zip "
    "(academic use only)",
    IMAGENET: "register at https://image-net.org and unpack synsets outside ILSVRC2012, each into a folder "
    "named by its wnid",
    GROCERIES: "git clone https://github.com/marcusklasson/GroceryStoreDataset",
}
TEST_SHARE = 0.2  # Gen-LSNE's 250 test images to 1,000 for training


def dataset_for(job: Job, wanted: str) -> Dataset:
    """The user's data; failing that, generated data for a quick run, or else how to get `wanted`."""
    if job.data:
        return load(job.data)
    if job.quick:
        return generate()
    raise InputError(
        f"{job.name} needs --data DIR. For {wanted}, {HOW_TO_GET[wanted]}. "
        "Any folder with one folder of photos per class also works, and --quick needs no data."
    )


def load(folder: Path) -> Dataset:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    folder = folder.resolve()
    for root in (folder, *sorted(child for child in folder.iterdir() if child.is_dir())):
        if (root / "classes.csv").is_file() and (root / "train.txt").is_file():
            return _groceries(root)
        if root.name == "ut-zap50k-images":
            return _zappos(root)
        if root.name in cifar.OFFICIAL:
            return cifar.official(root)
    if (folder / "train").is_dir() and (folder / "test").is_dir():
        return _split_folders(folder)
    photos = class_folders(folder)
    synsets = all(re.fullmatch(r"n\d{8}", name) for name in photos)
    return _divide(IMAGENET if synsets else folder.name, photos, group=lambda path: path.name)


def _groceries(root: Path) -> Dataset:
    with (root / "classes.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = sorted(list(csv.reader(file))[1:], key=lambda row: int(row[1]))

    def split(name: str) -> Split:
        lines = list(filter(None, csv.reader((root / f"{name}.txt").read_text("utf-8").splitlines())))
        return Split([root / line[0] for line in lines], np.array([int(line[1]) for line in lines]))

    coarse = {row[0]: row[2] for row in rows}
    return Dataset(GROCERIES, list(coarse), split("train"), split("test"), split("val"), coarse)


def _zappos(root: Path) -> Dataset:
    """Sub-categories are the classes. All colours of a product stay on one side of the split."""
    photos = defaultdict(list)
    for brand in sorted(root.glob("*/*/*")):
        for path in sorted(brand.glob("*.jpg")):
            try:
                read(path)
                photos[f"{brand.parent.parent.name}/{brand.parent.name}"].append(path)
            except InputError as error:
                log.warning("Skipped: %s", error)
    return _divide(ZAPPOS, photos, group=lambda path: path.name.split(".")[0])


def _split_folders(folder: Path) -> Dataset:
    train, test = class_folders(folder / "train"), class_folders(folder / "test")
    if unmatched := sorted(set(train) ^ set(test)):
        raise InputError(f"{folder}: only one of train/ and test/ has the class {unmatched[0]!r}.")
    classes = sorted(train)
    vals = [class_folders(folder / name) for name in ("val", "validation") if (folder / name).is_dir()]
    val = Split.of(vals[0], classes) if vals else None
    name, coarse = cifar.recognise(classes) or (folder.name, None)
    return Dataset(name, classes, Split.of(train, classes), Split.of(test, classes), val, coarse)


def _divide(name: str, photos: dict[str, list[Path]], group: Callable[[Path], str]) -> Dataset:
    """A fixed random fifth of each class's groups of photos is for testing."""
    train, test = {}, {}
    for label, paths in photos.items():
        groups = sorted({group(path) for path in paths})
        if len(groups) < 2:
            log.warning("Skipped the class %r: it has too few photos to both train and test.", label)
            continue
        held = set(np.random.default_rng(0).permutation(groups)[: max(1, round(TEST_SHARE * len(groups)))])
        train[label] = [path for path in paths if group(path) not in held]
        test[label] = [path for path in paths if group(path) in held]
    if len(train) < 2:
        raise InputError(f"{name} needs at least two classes, each a folder with two or more photos.")
    classes = sorted(train)
    return Dataset(name, classes, Split.of(train, classes), Split.of(test, classes))
