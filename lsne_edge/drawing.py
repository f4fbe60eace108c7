"""Pictures for people: boxes with labels, and contact sheets."""

from __future__ import annotations

import logging
import math
import shutil
import subprocess
import zlib
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from lsne_edge.arrays import Image
from lsne_edge.results import Prediction
from lsne_edge.vision.resize import scaled

log = logging.getLogger(__name__)

Colour = tuple[int, int, int]  # BGR
WHITE, DARK = (255, 255, 255), (48, 42, 38)
_COLOURS = (
    (190, 110, 10),
    (20, 110, 225),
    (70, 145, 20),
    (150, 40, 190),
    (140, 135, 0),
    (190, 70, 110),
    (50, 45, 210),
)
_TILE, _GAP = 224, 6


def annotate(image: Image, prediction: Prediction) -> Image:
    """A copy of `image` with the prediction on it."""
    canvas = image.copy()
    height, width = canvas.shape[:2]
    letters = max(12, round(math.sqrt(width * height) / 30))
    line = max(2, letters // 6)
    for found in reversed(prediction.objects):
        left, top, right, bottom = found.box
        colour = _COLOURS[zlib.crc32(found.label.encode()) % len(_COLOURS)]
        cv2.rectangle(canvas, (left, top), (right - 1, bottom - 1), colour, line)
        tag = lettering(f"{found.label}  {found.score:.0%}", letters, WHITE, colour)
        paste(canvas, tag, left - (line + 1) // 2, top - len(tag))
    if prediction.label not in [found.label for found in prediction.objects]:
        text = "nothing known" if prediction.label is None else f"{prediction.label}  {prediction.score:.0%}"
        paste(canvas, lettering(text, letters, WHITE, DARK), 0, 0)
    return canvas


def contact_sheet(
    images: Sequence[Image], *, columns: int | None = None, tile: tuple[int, int] = (_TILE, _TILE)
) -> Image:
    """The images in a grid, each fitted whole into a tile of (width, height)."""
    columns = columns or max(1, min(len(images), math.ceil(math.sqrt(2 * len(images)))))
    across, down = tile[0] + _GAP, tile[1] + _GAP
    sheet = np.full(
        (math.ceil(len(images) / columns) * down + _GAP, columns * across + _GAP, 3), DARK, np.uint8
    )
    for index, image in enumerate(images):
        fitted = scaled(image, min(tile[0] / image.shape[1], tile[1] / image.shape[0]))
        height, width = fitted.shape[:2]
        left = _GAP + index % columns * across + (tile[0] - width) // 2
        top = _GAP + index // columns * down + (tile[1] - height) // 2
        paste(sheet, fitted, left, top)
    return sheet


def paste(canvas: Image, piece: Image, left: int, top: int) -> None:
    """Put `piece` on `canvas`, moved as far as needed to lie inside it."""
    piece = piece[: canvas.shape[0], : canvas.shape[1]]
    left = max(0, min(left, canvas.shape[1] - piece.shape[1]))
    top = max(0, min(top, canvas.shape[0] - piece.shape[0]))
    canvas[top : top + piece.shape[0], left : left + piece.shape[1]] = piece


@lru_cache(maxsize=512)
def lettering(text: str, size: int, ink: Colour, paper: Colour) -> Image:
    """One line of text with a margin. Characters that no installed font has are drawn as their codes."""
    font_file = (
        None if text.isascii() else _font_for("".join(sorted(c for c in set(text) if not c.isascii())))
    )
    try:
        font = ImageFont.truetype(font_file, size) if font_file else None
    except OSError:  # a bitmap font that lacks this size
        font = None
    if font is None:
        text = text.encode("ascii", "backslashreplace").decode()
    face = font or ImageFont.load_default(size)
    margin = size // 3
    strip = Pillow.new("RGB", (math.ceil(face.getlength(text)) + 2 * margin, round(1.5 * size)), paper)
    ImageDraw.Draw(strip).text((margin, strip.height / 2), text, ink, face, anchor="lm")
    return np.asarray(strip)


@lru_cache(maxsize=512)
def _font_for(characters: str) -> str | None:
    """An installed font with these characters and ASCII, by fontconfig."""
    if shutil.which("fc-list"):
        wanted = ":charset=20-7e " + " ".join(f"{ord(character):x}" for character in characters)
        found = subprocess.run(
            ["fc-list", "-f", "%{file}\n", wanted], capture_output=True, text=True, check=False
        )
        if files := found.stdout.splitlines():
            return min(files, key=lambda file: ("Sans" not in file, "Bold" in file, len(file)))
    log.warning("No installed font can draw %s in a picture. Debian and Ubuntu have fonts-noto.", characters)
    return None
