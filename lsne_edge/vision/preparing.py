"""The cache of prepared models: a folder for each model, runtime, hardware, provider and precision.

A folder's record is written last and holds a checksum of each file, so a folder that is unfinished or
damaged is noticed and built again.
"""

import hashlib
import json
import logging
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lsne_edge.errors import ModelError
from lsne_edge.paths import cache_folder
from lsne_edge.vision.cards import Card
from lsne_edge.vision.network import Network
from lsne_edge.vision.providers import probe
from lsne_edge.vision.runtime import hardware
from lsne_edge.vision.weights import find_weights, keep_weights

RECIPE = 2  # goes up whenever the same graph and weights would be built into a different model
LEAST_COSINE = 0.98
RECORD_FILE, FAILURE_FILE = "record.json", "failure.txt"

log = logging.getLogger(__name__)


class PrecisionError(ModelError):
    """A model's outputs stray too far from FP32 on this device."""


@contextmanager
def cache_lock() -> Iterator[None]:
    """Lets one process at a time write to the cache."""
    from filelock import FileLock

    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with FileLock(cache_folder() / "prepare.lock"):
            yield
    except OSError as error:
        raise ModelError(
            f"Cannot write to the cache {cache_folder()}: {error.strerror or error}. "
            "Set LSNE_CACHE to a writable folder with 400 MB free."
        ) from error


def checked_weights(card: Card, given: Path | None = None) -> Path:
    """The card's weights, downloaded unless they are `given` or at hand."""
    with cache_lock():
        if given:
            keep_weights(card, Path(given).expanduser())
        return find_weights(card)


def prepared(card: Card, provider: str, precision: str) -> tuple[Network, float]:
    """The opened network and its worst cosine to FP32. It is built first if the cache lacks it."""
    graph = b"" if card.file else card.graph.read_bytes()
    key = hashlib.sha256(f"{RECIPE} {card.identity} {hardware(provider)}".encode() + graph).hexdigest()
    folder = cache_folder() / "prepared" / f"{key[:16]}-{provider}-{precision}"
    if found := _reopen(folder, card, provider, precision):
        return found
    if (failure := folder / FAILURE_FILE).exists():
        raise ModelError(f"{failure.read_text()} To try again, delete {folder}.")
    probe(provider)  # a GPU that is away for now must not cost the engine built for it
    with cache_lock():
        return _reopen(folder, card, provider, precision) or _build(folder, card, provider, precision)


def _reopen(folder: Path, card: Card, provider: str, precision: str) -> tuple[Network, float] | None:
    try:
        record = json.loads((folder / RECORD_FILE).read_bytes())
        cosine = float(record["cosine"])
        if record["files"] != _checksums(folder):
            return None
    except (OSError, ValueError, KeyError, TypeError):
        return None
    _judge(cosine, provider, precision)
    with suppress(ModelError, OSError):  # it is built again, or its provider is found missing
        return Network(folder, card, provider, precision), cosine
    return None


def _build(folder: Path, card: Card, provider: str, precision: str) -> tuple[Network, float]:
    from lsne_edge.vision.building import build

    weights = find_weights(card)
    wait = "several minutes" if provider == "tensorrt" else "a few seconds"
    log.info(
        "Preparing %s for this device (%s, %s). This takes %s, once.", card.name, provider, precision, wait
    )
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        network, cosine = build(folder, card, weights, provider, precision)
    except ModelError as error:
        if provider == "tensorrt":  # or every start would spend minutes on failing again
            (folder / FAILURE_FILE).write_text(str(error))
        raise
    (folder / RECORD_FILE).write_text(json.dumps({"cosine": cosine, "files": _checksums(folder)}))
    _judge(cosine, provider, precision)
    return network, cosine


def _judge(cosine: float, provider: str, precision: str) -> None:
    if cosine < LEAST_COSINE:
        raise PrecisionError(
            f"On {provider}, {precision} failed its check: its cosine to FP32 is {cosine:.3f}, "
            f"and {LEAST_COSINE} is needed."
        )


def _checksums(folder: Path) -> dict[str, int]:
    sums = {}
    for path in folder.iterdir():
        if path.name != RECORD_FILE:
            sums[path.name] = 0
            with path.open("rb") as file:
                while block := file.read(2**20):
                    sums[path.name] = zlib.crc32(block, sums[path.name])
    return sums
