"""Cameras, streams, clips and photos, all as iterators of frames."""

from __future__ import annotations

import re
from pathlib import Path

from lsne_edge.errors import SourceError
from lsne_edge.sources.source import Frame, Source, public_name

__all__ = ["Frame", "Source", "open_source", "public_name"]


def open_source(spec: str | None = None, *, at_least: int | None = None) -> Source:
    """Open a camera index or device, `csi://N`, a stream URL, a clip, a photo or a folder of photos.

    With no `spec`, the first camera. Large photos are halved, down to a short side of `at_least`.
    """
    from lsne_edge.sources import cameras, images, video

    if spec is None:
        spec = cameras.first_camera()
    if re.match(r"\w+://", spec):
        return cameras.open_url(spec)
    if not spec:
        raise SourceError("The source is empty. Give a camera, a stream, a clip, an image or a folder.")
    path = Path(spec).expanduser()
    try:
        if path.is_dir():
            return images.Photos(path, at_least)
        if path.is_file():
            is_photo = path.suffix.lower() in {"", *images.SUFFIXES}
            return images.Photos(path, at_least) if is_photo else video.open_clip(path)
    except OSError as error:
        raise SourceError(f"Cannot read {spec}: {error.strerror}.") from error
    if spec.isascii() and spec.isdigit():
        return cameras.open_device(Path(f"/dev/video{int(spec)}"))
    if path.is_char_device() or spec.startswith("/dev/v"):
        return cameras.open_device(path)
    raise SourceError(f"There is no file or folder {public_name(spec)}.")
