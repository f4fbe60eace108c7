"""Finds an extractor's weights: a file the user gives, or the publisher's pinned download."""

import hashlib
from pathlib import Path

from lsne_edge.errors import ModelError
from lsne_edge.paths import cache_folder
from lsne_edge.vision.cards import Card

WEIGHTS_FILE = "model.safetensors"


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def find_weights(card: Card, given: Path | None = None) -> Path:
    """A file whose SHA-256 is the card's."""
    if given is None and not card.file:
        return _download(card)
    path = Path(given or card.file).expanduser()
    if not path.is_file():
        raise ModelError(f"The weights of {card.name} are not at {path}. Give the file with --weights.")
    if file_digest(path) != card.sha256:
        raise ModelError(f"{path} is not the weights of {card.name}: its SHA-256 should be {card.sha256}.")
    return path


def _download(card: Card) -> Path:
    from huggingface_hub import hf_hub_download, hf_hub_url

    folder = cache_folder() / "weights" / card.sha256[:16]
    path = folder / WEIGHTS_FILE
    if path.is_file() and file_digest(path) == card.sha256:
        return path
    by_hand = (
        f"Try again, or fetch {hf_hub_url(card.repository, WEIGHTS_FILE, revision=card.revision)} "
        "elsewhere and run: lsne-edge prepare --weights FILE"
    )
    path.unlink(missing_ok=True)
    try:
        hf_hub_download(card.repository, WEIGHTS_FILE, revision=card.revision, local_dir=folder, token=False)
    except Exception as error:  # the hub's errors differ by version and transport, and share no base
        raise ModelError(f"Cannot download the weights of {card.name} ({error}). {by_hand}") from error
    if file_digest(path) != card.sha256:
        raise ModelError(f"The downloaded weights of {card.name} are damaged. {by_hand}")
    return path
