"""Finds an extractor's weights: a file the user gives, or the publisher's pinned download."""

import hashlib
import os
import shutil
from pathlib import Path

from lsne_edge.errors import ModelError
from lsne_edge.paths import cache_folder
from lsne_edge.vision.cards import Card

WEIGHTS_FILE = "model.safetensors"


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def keep_weights(card: Card, given: Path) -> None:
    """Copy the user's file into the cache, so that it is needed only once."""
    if not given.is_file():
        raise ModelError(f"There is no weights file {given}.")
    if not is_intact(given, card):
        raise ModelError(f"{given} is not the weights of {card.name}: its SHA-256 should be {card.sha256}.")
    if not is_intact(cached := _cached(card), card):
        cached.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(given, cached)


def find_weights(card: Card) -> Path:
    """A file whose SHA-256 is the card's, downloaded if need be."""
    for path in (Path(card.file), _cached(card)):
        if is_intact(path, card):
            return path
    if card.file:
        raise ModelError(
            f"The network of this memory, {card.file}, is missing or changed. "
            "Put it back, or give a copy of it with --weights FILE."
        )
    return _download(card)


def _cached(card: Card) -> Path:
    return cache_folder() / "weights" / card.sha256[:16] / WEIGHTS_FILE


def is_intact(path: Path, card: Card) -> bool:
    try:
        return path.is_file() and _digest(path) == card.sha256
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from error


def _download(card: Card) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, hf_hub_url

    path = _cached(card)
    by_hand = (
        f"Try again, or fetch {hf_hub_url(card.repository, WEIGHTS_FILE, revision=card.revision)} "
        "elsewhere and give it with --weights FILE."
    )
    path.unlink(missing_ok=True)
    try:
        hf_hub_download(
            card.repository, WEIGHTS_FILE, revision=card.revision, local_dir=path.parent, token=False
        )
    except Exception as error:  # the hub's errors differ by version and transport, and share no base
        raise ModelError(f"Cannot download the weights of {card.name}: {error}\n{by_hand}") from error
    if not is_intact(path, card):
        raise ModelError(f"The downloaded weights of {card.name} are damaged. {by_hand}")
    return path
