"""CIFAR-10 and CIFAR-100 (Krizhevsky, 2009): the official archives, and copies as folders of PNGs."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from lsne_bench.datasets.dataset import Dataset, Split
from lsne_edge.errors import InputError
from lsne_edge.paths import cache_folder

SITE = "https://www.cs.toronto.edu/~kriz"
OFFICIAL = {"cifar-10-batches-py": "CIFAR-10", "cifar-100-python": "CIFAR-100"}
ARCHIVES = {
    "CIFAR-10": ("cifar-10-python.tar.gz", "c58f30108f718f92721af3b95e74349a"),
    "CIFAR-100": ("cifar-100-python.tar.gz", "eb9058c3a382ffc7106e4002c42a8d85"),
}
TEN = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
SUPERCLASSES = {
    "aquatic_mammals": "beaver dolphin otter seal whale",
    "fish": "aquarium_fish flatfish ray shark trout",
    "flowers": "orchid poppy rose sunflower tulip",
    "food_containers": "bottle bowl can cup plate",
    "fruit_and_vegetables": "apple mushroom orange pear sweet_pepper",
    "household_electrical_devices": "clock keyboard lamp telephone television",
    "household_furniture": "bed chair couch table wardrobe",
    "insects": "bee beetle butterfly caterpillar cockroach",
    "large_carnivores": "bear leopard lion tiger wolf",
    "large_man-made_outdoor_things": "bridge castle house road skyscraper",
    "large_natural_outdoor_scenes": "cloud forest mountain plain sea",
    "large_omnivores_and_herbivores": "camel cattle chimpanzee elephant kangaroo",
    "medium_mammals": "fox porcupine possum raccoon skunk",
    "non-insect_invertebrates": "crab lobster snail spider worm",
    "people": "baby boy girl man woman",
    "reptiles": "crocodile dinosaur lizard snake turtle",
    "small_mammals": "hamster mouse rabbit shrew squirrel",
    "trees": "maple_tree oak_tree palm_tree pine_tree willow_tree",
    "vehicles_1": "bicycle bus motorcycle pickup_truck train",
    "vehicles_2": "lawn_mower rocket streetcar tank tractor",
}
COARSE = {fine: coarse for coarse, members in SUPERCLASSES.items() for fine in members.split()}


def recognise(classes: list[str]) -> tuple[str, dict[str, str] | None] | None:
    """The name and superclasses of the CIFAR set that has exactly these classes."""
    if set(classes) == set(COARSE):
        return "CIFAR-100", COARSE
    return ("CIFAR-10", None) if classes == TEN else None


def download(name: str) -> Dataset:
    """Fetches the official archive into the cache folder once, and checks its MD5."""
    from torchvision.datasets.utils import download_and_extract_archive

    archive, md5 = ARCHIVES[name]
    folder = cache_folder() / "data"
    try:
        download_and_extract_archive(f"{SITE}/{archive}", folder, md5=md5)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"{name} could not be downloaded ({error}). Unpack {SITE}/{archive} and name it with --data."
        ) from error
    return official(folder / next(root for root, held in OFFICIAL.items() if held == name))


def official(root: Path) -> Dataset:
    name = OFFICIAL[root.name]
    if name == "CIFAR-10":
        classes = _unpickle(root / "batches.meta")["label_names"]
        train = [root / f"data_batch_{number}" for number in range(1, 6)]
        return Dataset(name, classes, _split(train, "labels"), _split([root / "test_batch"], "labels"))
    classes = _unpickle(root / "meta")["fine_label_names"]
    splits = _split([root / "train"], "fine_labels"), _split([root / "test"], "fine_labels")
    return Dataset(name, classes, *splits, coarse=COARSE)


def _split(files: list[Path], key: str) -> Split:
    batches = [_unpickle(file) for file in files]
    planes = np.concatenate([batch["data"] for batch in batches]).reshape(-1, 3, 32, 32)
    images = np.ascontiguousarray(planes[:, ::-1].transpose(0, 2, 3, 1))
    return Split(list(images), np.concatenate([batch[key] for batch in batches]))


class _ArraysOnly(pickle.Unpickler):
    """The official files are pickles, and a pickle may name any code to run."""

    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] != "numpy" or name not in ("_reconstruct", "ndarray", "dtype"):
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        return super().find_class(module, name)


def _unpickle(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            return _ArraysOnly(file, encoding="latin1").load()
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is not a whole CIFAR file ({error}). Unpack the archive again.") from error
