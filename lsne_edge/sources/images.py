"""Photos as people really save them, turned into upright BGR arrays."""

from __future__ import annotations

import io
import logging
import os
import time
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps

from lsne_edge.arrays import Image
from lsne_edge.errors import InputError, LimitError
from lsne_edge.limits import MAX_PIXELS
from lsne_edge.sources.source import Frame, Source

log = logging.getLogger(__name__)

SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .bmp .gif .ppm .pgm .heic .heif .hif .webp .tif .tiff".split()  # noqa: SIM905
)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "HEIF", "WEBP", "TIFF")  # others may start programs
_DECODERS, _PHOTOS_AHEAD = 2, 8
_KINDS = "JPEG, PNG, HEIC, WebP, TIFF, BMP, GIF or PPM"
_JUNK_PREFIXES = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")
_UNREAD_SUFFIXES = frozenset(".avif .jxl .dng .cr2 .cr3 .nef .arw .mp4 .mov .mkv .avi .webm".split())  # noqa: SIM905


def load_image(
    item: str | os.PathLike[str] | Image | bytes, *, rgb: bool = False, at_least: int | None = None
) -> tuple[Image, tuple[int, int]]:
    """An upright BGR image, and the upright (width, height) of the original.

    `rgb` gives the channel order of an array. A large file is halved for as long as its short side stays
    `at_least`; a JPEG is even decoded at that size, which is several times faster.
    """
    if isinstance(item, np.ndarray):
        image = _from_array(item, rgb)
        return image, (image.shape[1], image.shape[0])
    if isinstance(item, bytes | bytearray):
        return _decode(io.BytesIO(item), "the image", at_least)
    if isinstance(item, str | os.PathLike):
        return _decode(Path(item).expanduser(), os.fspath(item), at_least)
    raise InputError(f"A frame is an image path or a uint8 array, not a {type(item).__name__}.")


def list_images(folder: str | os.PathLike[str]) -> list[Path]:
    """The images in a folder and its subfolders, in name order, without what file managers leave behind."""
    images: list[Path] = []
    unread: list[Path] = []
    pending, visited = [Path(folder)], set()
    while pending:
        current = pending.pop()
        if current.resolve() in visited:  # a link back up the tree
            continue
        visited.add(current.resolve())
        for entry in _entries(current):
            if entry.is_dir():
                pending.append(entry)
            elif entry.suffix.lower() in SUFFIXES:
                images.append(entry)
            elif entry.suffix.lower() in _UNREAD_SUFFIXES:
                unread.append(entry)
    for path in sorted(unread):
        log.warning("Skipped %s: in a folder, only %s images are read.", path, _KINDS)
    return sorted(images)


def class_folders(folder: str | os.PathLike[str]) -> dict[str, list[Path]]:
    """The images under each subfolder, by the subfolder's name."""
    classes, loose = {}, []
    for entry in _entries(Path(folder).expanduser()):
        if not entry.is_dir():
            if entry.suffix.lower() in SUFFIXES:
                loose.append(entry)
        elif images := list_images(entry):
            classes[entry.name] = images
        else:
            log.warning("Skipped %s: it holds no images.", entry)
    if not classes:
        raise InputError(f"{folder} needs one subfolder of images per class, such as mug/ and ball/.")
    for path in loose:
        log.warning("Skipped %s: it is in no class folder.", path)
    return classes


def read_photos(paths: list[Path], at_least: int | None = None) -> Iterator[Frame]:
    """A frame for each photo that can be read; the others are named in a warning.

    Decoding starts at once, on other threads, and keeps a few photos ahead of the caller.
    """
    pool = ThreadPoolExecutor(_DECODERS)  # its threads end when it is dropped
    jobs = (pool.submit(_photo, path, at_least) for path in paths)
    coming = deque(islice(jobs, _PHOTOS_AHEAD))

    def collect() -> Iterator[Frame]:
        while coming:
            coming.extend(islice(jobs, 1))
            try:
                yield coming.popleft().result()
            except InputError as error:
                log.warning("%s Skipped it.", error)

    return collect()


class Photos(Source):
    """One photo, or all those of a folder."""

    def __init__(self, path: Path, at_least: int | None) -> None:
        self.name = str(path)
        self.paths = list_images(path) if path.is_dir() else [path]
        self.length = len(self.paths)
        self._at_least = at_least
        if not self.paths:
            raise InputError(f"{path} holds no {_KINDS} images.")

    def __iter__(self) -> Iterator[Frame]:
        if len(self.paths) == 1:
            return iter([_photo(self.paths[0], self._at_least)])
        return self._one_at_least(read_photos(self.paths, self._at_least))

    def _one_at_least(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        if (first := next(frames, None)) is None:
            raise InputError(f"None of the images in {self.name} can be read.")
        yield first
        yield from frames


def check_pixels(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise LimitError(f"Cannot use {name}: {width} × {height} is over {MAX_PIXELS // 10**6} megapixels.")


def _photo(path: Path, at_least: int | None) -> Frame:
    return Frame(*load_image(path, at_least=at_least), str(path), 0, time.time())


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(entry for entry in folder.iterdir() if not entry.name.startswith(_JUNK_PREFIXES))
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error


def _from_array(array: Image, rgb: bool) -> Image:
    if array.dtype != np.uint8:
        raise InputError(f"A frame must be uint8 with values from 0 to 255, not {array.dtype}.")
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels not in (1, 3, 4) or not array.size:
        raise InputError(f"A frame must be height × width, with 1, 3 or 4 channels last, not {array.shape}.")
    check_pixels(array.shape[1], array.shape[0], "the frame")
    if channels == 1:
        return cv2.cvtColor(np.ascontiguousarray(array), cv2.COLOR_GRAY2BGR)
    if channels == 4 and array[..., 3].any():  # all zero is a camera's padding, not transparency
        array = np.array(_plain_rgb(Pillow.fromarray(array)))
    array = np.ascontiguousarray(array[..., :3])
    return cv2.cvtColor(array, cv2.COLOR_RGB2BGR) if rgb else array


@cache
def _set_up_pillow() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()
    warnings.filterwarnings("ignore", category=Pillow.DecompressionBombWarning)  # MAX_PIXELS decides


def _decode(file: Path | io.BytesIO, name: str, at_least: int | None) -> tuple[Image, tuple[int, int]]:
    _set_up_pillow()
    try:
        with Pillow.open(file, formats=_FORMATS) as picture:
            size = picture.size
            check_pixels(*size, name)
            if at_least:
                picture.draft(None, (at_least, at_least))
            stored = picture.size
            ImageOps.exif_transpose(picture, in_place=True)
            if picture.size == stored[::-1]:
                size = size[1], size[0]
            plain = _plain_rgb(picture)
            if at_least and (factor := min(plain.size) // at_least) > 1:
                plain = plain.reduce(2 ** (factor.bit_length() - 1))
            return cv2.cvtColor(np.asarray(plain), cv2.COLOR_RGB2BGR), size
    except InputError:
        raise
    except Pillow.DecompressionBombError as error:
        raise LimitError(f"Cannot use {name}: it is over {MAX_PIXELS // 10**6} megapixels.") from error
    except Pillow.UnidentifiedImageError as error:
        raise InputError(f"Cannot read {name}: it is not a {_KINDS} image.") from error
    except Exception as error:  # decoders report damage with almost any built-in exception
        cause = getattr(error, "strerror", None) or f"it is damaged ({str(error).strip()})"
        raise InputError(f"Cannot read {name}: {cause}.") from error


def _plain_rgb(picture: Pillow.Image) -> Pillow.Image:
    """Eight bits of red, green and blue, as an image viewer would show them on white."""
    if picture.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(picture, np.float32))
        # Machine-vision cameras keep 10 or 12 bits in 16, and floating-point files end at 1.
        white = next((top for top in (1, 255, 1023, 4095, 65535) if values.max() <= top), values.max())
        picture = Pillow.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    elif picture.mode == "CMYK" and picture.info.get("icc_profile"):
        from PIL import ImageCms

        inks, screen = io.BytesIO(picture.info["icc_profile"]), ImageCms.createProfile("sRGB")
        if ImageCms.ImageCmsProfile(inks).profile.xcolor_space == "CMYK":
            inks.seek(0)
            picture = ImageCms.profileToProfile(picture, inks, screen, outputMode="RGB") or picture
    elif picture.has_transparency_data:
        picture = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture if picture.mode == "RGB" else picture.convert("RGB")
