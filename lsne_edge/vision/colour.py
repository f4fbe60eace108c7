"""A histogram of chromaticity. DINOv2 is trained to overlook colour, which tells look-alikes apart."""

import numpy as np

from lsne_edge.arrays import Floats, Image
from lsne_edge.vision.cards import COLOUR_BINS

PAINT = 124  # the grey of masked-out background, which is not counted
DARK = 0.15 * 255  # added to brightness, so that the noise of dark pixels reads as grey
AXES = np.array([[0, -1, 1], [-2 / 1.7, 1 / 1.7, 1 / 1.7]], np.float32)  # red–green and yellow–blue, from BGR
CENTRES = np.linspace([-0.3, -0.4], [0.6, 0.55], COLOUR_BINS, axis=1, dtype=np.float32)[..., None]
SHARPNESS = -0.5 / (0.6 * (CENTRES[:, 1:2] - CENTRES[:, :1])) ** 2
FLOOR = -30.0  # on exponents, since subnormal numbers are slow


def sampled_pixels(side: int) -> list[int]:
    """The 16 pixels of a patch that are counted."""
    lines = [(2 * step + 1) * side // 8 for step in range(4)]
    return [row * side + col for row in lines for col in lines]


def colour_histogram(patches: Image, side: int) -> Floats:
    """Square roots of the shares of 11 × 11 soft bins, from BGR patches (n, side² × 3). Its length is 1."""
    samples = patches.reshape(len(patches), -1, 3).take(sampled_pixels(side), axis=1)
    bgr = samples.reshape(-1, 3).T.astype(np.float32, order="C")
    counted = (bgr != PAINT).any(axis=0)
    chroma = AXES @ bgr / (bgr.sum(axis=0) + DARK)
    shares = chroma[:, None] - CENTRES  # (2, bins, pixels), worked on in place
    shares *= shares
    shares *= SHARPNESS
    np.exp(np.maximum(shares, FLOOR, out=shares), out=shares)
    shares[0] *= counted / shares.sum(axis=1).prod(axis=0)
    return np.sqrt(shares[0] @ shares[1].T / max(int(counted.sum()), 1)).ravel()
