"""The one resize that every picture passes through."""

import math

import cv2

from lsne_edge.arrays import Image
from lsne_edge.vision.cards import Card

TOKENS = 256  # as many patches as a square of 224 px has


def fit(image: Image, card: Card, tokens: int = TOKENS) -> Image:
    """The picture as the card's network takes it."""
    if card.patch:
        rows, cols = patch_grid(image.shape[1], image.shape[0], tokens)
        return shrink(image, cols * card.patch, rows * card.patch)
    if card.crop:
        image = centre_crop(image, card.width, card.height, card.crop)
    return shrink(image, card.width, card.height)


def shrink(image: Image, width: int, height: int) -> Image:
    """Resize with every source pixel counted, so that fine texture does not alias.

    OpenCV averages areas quickly only when it halves. So the picture is halved while it is at least four
    times too large, stretched to twice the size wanted, and halved once more.
    """
    while image.shape[1] >= 4 * width and image.shape[0] >= 4 * height:
        image = _halve(image)
    if image.shape[1] > 4 * width or image.shape[0] > 4 * height:
        return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    if image.shape[1] <= width and image.shape[0] <= height:
        return cv2.resize(image, (width, height), interpolation=cv2.INTER_CUBIC)
    return _halve(cv2.resize(image, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR))


def scaled(image: Image, factor: float) -> Image:
    """The picture at `factor` times its size, and at least a pixel each way."""
    return shrink(image, *(max(1, round(side * factor)) for side in image.shape[1::-1]))


def _halve(image: Image) -> Image:
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def patch_grid(width: int, height: int, tokens: int) -> tuple[int, int]:
    """Rows and columns of at most `tokens` patches, as near as may be to the picture's own shape."""
    short = max(1, round(math.sqrt(tokens * min(width, height) / max(width, height))))
    return (short, tokens // short) if height <= width else (tokens // short, short)


def centre_crop(image: Image, width: int, height: int, share: float) -> Image:
    """The central part shaped like `width` × `height`, at `share` of the largest size that fits."""
    scale = share * min(image.shape[1] / width, image.shape[0] / height)
    across, down = max(1, round(width * scale)), max(1, round(height * scale))
    left, top = (image.shape[1] - across) // 2, (image.shape[0] - down) // 2
    return image[top : top + down, left : left + across]
