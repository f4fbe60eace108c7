"""The paper's augmentation (Gen-LSNE, section 3.3): random crop, horizontal flip and colour noise."""

from __future__ import annotations

import cv2
import numpy as np

from lsne_edge.arrays import Image

SMALLEST_SIDE = 0.6  # of the image's own
COLOUR_NOISE = 0.06  # standard deviation of each channel's gain; brightness varies twice as much


def augment(image: Image, rng: np.random.Generator) -> Image:
    """One random variant of an image, of the same aspect and at most its size."""
    height, width = image.shape[:2]
    side = rng.uniform(SMALLEST_SIDE, 1)
    rows, columns = max(1, round(height * side)), max(1, round(width * side))
    top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
    crop = image[top : top + rows, left : left + columns]
    if rng.random() < 0.5:
        crop = cv2.flip(crop, 1)
    gains = np.exp(COLOUR_NOISE * (rng.standard_normal(3) + 2 * rng.standard_normal()))
    return cv2.transform(crop, np.diag(gains))
