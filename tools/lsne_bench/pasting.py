"""Cut-outs pasted on backgrounds, with the angle, size, position, light and blur of a real camera."""

from dataclasses import dataclass

import cv2
import numpy as np

from lsne_edge.arrays import Floats, Image
from lsne_edge.results import Box

SQUARE = (448, 448)
WIDE = (640, 360)


@dataclass(frozen=True)
class Shot:
    image: Image
    alpha: Floats  # how much of each pixel is the object

    @property
    def box(self) -> Box:
        left, top, width, height = cv2.boundingRect((self.alpha > 0.5).astype(np.uint8))
        return left, top, left + width, top + height


def shoot(
    background: Image,
    cutout: Image | None,
    share: tuple[float, float],
    rng: np.random.Generator,
    size: tuple[int, int] = SQUARE,
) -> Shot:
    """One frame of `background`, holding the BGRA `cutout` at a `share` of the frame's shorter side.

    The camera moves between frames, so no two show the background at the same pixels.
    """
    frame: Floats = _pan(background, size, rng).astype(np.float32)
    alpha: Floats = np.zeros(frame.shape[:2], np.float32)
    if cutout is not None:
        placed = _place(cutout, size, rng.uniform(*share) * min(size), rng)
        alpha = placed[..., 3] / np.float32(255)
        lit = placed[..., :3] * np.float32(rng.uniform(0.85, 1.15))
        frame += (lit - frame) * alpha[..., None]
    frame *= (rng.uniform(0.7, 1.2) * rng.uniform(0.94, 1.06, 3)).astype(np.float32)
    frame = cv2.GaussianBlur(frame, (0, 0), rng.uniform(0.2, 1.5))
    noise = 2 * rng.standard_normal(frame.size, np.float32).reshape(frame.shape)
    return Shot((frame + noise).clip(0, 255).astype(np.uint8), alpha)


def _pan(background: Image, size: tuple[int, int], rng: np.random.Generator) -> Image:
    height, width = background.shape[:2]
    zoom = min(width / size[0], height / size[1])
    full = np.array(size) * zoom
    window = full * rng.uniform(0.85, 1.0)
    left, top = ((width, height) - full) / 2 + (full - window) * rng.random(2)
    part = background[int(top) : int(top + window[1]), int(left) : int(left + window[0])]
    return cv2.resize(part, size, interpolation=cv2.INTER_AREA if zoom > 1.2 else cv2.INTER_LINEAR)


def _place(cutout: Image, size: tuple[int, int], side: float, rng: np.random.Generator) -> Image:
    scale = side / max(cutout.shape[:2])
    small = cv2.resize(cutout, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    extent = np.array(small.shape[1::-1])
    matrix = cv2.getRotationMatrix2D((extent / 2).tolist(), rng.uniform(-15, 15), 1.0)
    matrix[:, 2] += (size - extent) * rng.random(2)
    return cv2.warpAffine(small, matrix, size)
