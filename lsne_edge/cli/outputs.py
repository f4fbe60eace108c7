"""Pictures and videos that the user asked for. None ever takes the place of an input or the memory."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from lsne_edge.errors import InputError
from lsne_edge.paths import memory_path

if TYPE_CHECKING:
    from lsne_edge.arrays import Image

PICTURES = (".jpg", ".jpeg", ".png")


def check_output(
    path: Path, suffixes: Collection[str], memory: Path | None, inputs: Iterable[str | Path | None] = ()
) -> None:
    """Refuse before any work is done. A picture inside a source folder would be read as input next time."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"The name {path} should end in {' or '.join(suffixes)}.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    check_apart(path, [memory_path(memory), *inputs])


def check_apart(path: Path, inputs: Iterable[str | Path | None]) -> None:
    for taken in (Path(item).expanduser() for item in inputs if item):
        if path.resolve().is_relative_to(taken.resolve()) or (
            path.exists() and taken.exists() and path.samefile(taken)
        ):
            raise InputError(
                f"Writing {path} would change {taken}, which this command reads. Choose another place."
            )


def write_picture(path: Path, image: Image) -> None:
    import cv2

    path.write_bytes(cv2.imencode(path.suffix.lower(), image)[1].tobytes())
