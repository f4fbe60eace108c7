"""From a coarse outline on the patch grid to the object alone, as the network is shown it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from lsne_edge.arrays import Floats, Image, Mask
from lsne_edge.vision.colour import PAINT
from lsne_edge.vision.extractor import Extractor
from lsne_edge.vision.resize import scaled, shrink

MATTE_SIDE = 80  # the matte is worked out on about this many pixels squared
FAR_PIXELS = 50
OBJECT_PATCHES = 56  # an object is shown at the size where it covers this many, near or far
LEAST_FILL = 0.3  # of its box that a thin object is taken to cover
MOST_ACROSS = 20.0  # patches along its longer side
MARGIN = 0.3  # patches of paint beside that side, at least
LEAST_COVER = 0.04  # of a patch that is kept


@dataclass(frozen=True)
class Matte:
    """An object's shape, within a box of the frame."""

    box: tuple[float, float, float, float]  # left, top, right, bottom, as shares of the frame's sides
    odds: Floats  # log-odds of object, over that box

    def cover(self, rows: int, cols: int) -> Floats:
        """The object's share of each cell of a grid over the whole frame."""
        left, top, right, bottom = np.multiply(self.box, [8 * cols, 8 * rows] * 2).astype(int)
        fine = np.zeros((8 * rows, 8 * cols), np.float32)
        part = fine[top : bottom + 1, left : right + 1]
        part[:] = cv2.resize(self.odds, part.shape[::-1]) > 0
        return cv2.resize(fine, (cols, rows), interpolation=cv2.INTER_AREA)


def refine(image: Image, outline: Floats) -> Matte:
    """Move the outline's edge to where the colours change, at about ten times the grid's resolution."""
    rows, cols = outline.shape
    x, y, width, height = cv2.boundingRect((outline > 0).view(np.uint8))
    left, top, right, bottom = (
        max(x - 1, 0),
        max(y - 1, 0),
        min(x + width + 1, cols),
        min(y + height + 1, rows),
    )
    zoom = max(3, round(MATTE_SIDE / math.sqrt((right - left) * (bottom - top))))
    size = (right - left) * zoom, (bottom - top) * zoom
    pixels = _part(image, (left / cols, top / rows, right / cols, bottom / rows), size)
    coarse = cv2.resize(outline[top:bottom, left:right], size)
    colour = _colour_odds(pixels, 1 / (1 + np.exp(-coarse.clip(-8, 8))))
    odds = 0.6 * coarse + 2.6 * cv2.GaussianBlur(colour, (0, 0), 1.5) - 1.45 * cv2.blur(colour, (13, 13))
    body = _body(odds > 0)
    if body.sum() < 0.25 * (coarse > 0).sum():  # the object is the colour of its surroundings
        odds, body = coarse, coarse >= min(0, coarse.max())
    odds = np.where(body, np.maximum(odds, 0.5), np.minimum(odds, -0.5))
    x, y, width, height = cv2.boundingRect(body.view(np.uint8))
    across, down = left * zoom + x, top * zoom + y
    box = np.array([across, down, across + width, down + height]) / (zoom * np.array([cols, rows] * 2))
    return Matte(tuple(box.tolist()), odds[y : y + height, x : x + width])


def cut_out(image: Image, matte: Matte, patch: int) -> tuple[Image, Mask]:
    """The object centred on grey in a square of whole patches, and the patches that hold some of it."""
    left, top, right, bottom = matte.box
    width, height = (right - left) * image.shape[1], (bottom - top) * image.shape[0]
    area = width * height * max(float((matte.odds > 0).mean()), LEAST_FILL)
    scale = patch * min(math.sqrt(OBJECT_PATCHES / area), MOST_ACROSS / max(width, height))
    across, down = max(1, round(width * scale)), max(1, round(height * scale))
    side = patch * math.ceil(max(across, down) / patch + MARGIN)
    x, y = (side - across) // 2, (side - down) // 2
    alpha = np.zeros((side, side), np.float32)
    shown = alpha[y : y + down, x : x + across]
    shown[:] = (cv2.resize(matte.odds, (across, down)) + 0.5).clip(0, 1)
    canvas = np.full((side, side, 3), PAINT, np.uint8)
    grey = canvas[y : y + down, x : x + across]
    grey[:] = cv2.blendLinear(_part(image, matte.box, (across, down)), grey, shown, 1 - shown)
    cover = cv2.resize(alpha, (side // patch,) * 2, interpolation=cv2.INTER_AREA)
    return canvas, cover >= min(LEAST_COVER, cover.max())


def embed_object(extractor: Extractor, image: Image, matte: Matte) -> Floats:
    """The background's patches never enter the network: they cost nothing, and leave no trace."""
    return extractor.describe(*cut_out(image, matte, extractor.card.patch))


def from_afar(image: Image, matte: Matte, outline: Floats) -> tuple[Image, Matte]:
    """The frame as it might be met later: mirrored, the object small and roughly outlined."""
    left, top, right, bottom = np.multiply(matte.box, image.shape[1::-1] * 2)
    scale = min(1, FAR_PIXELS / max(right - left, bottom - top))
    small = cv2.flip(scaled(image, scale), 1)
    rough = cv2.GaussianBlur(outline, (0, 0), 1) + 1
    return small, refine(small, cv2.flip(rough if rough.max() > 0 else outline, 1))


def _part(image: Image, box: tuple[float, float, float, float], size: tuple[int, int]) -> Image:
    height, width = image.shape[:2]
    left, top = min(round(box[0] * width), width - 1), min(round(box[1] * height), height - 1)
    right, bottom = max(round(box[2] * width), left + 1), max(round(box[3] * height), top + 1)
    return shrink(image[top:bottom, left:right], *size)


def _colour_odds(pixels: Image, inside: Floats) -> Floats:
    """How much commoner each pixel's colour is inside the outline than around it, as a logarithm."""
    lab = cv2.cvtColor(pixels, cv2.COLOR_BGR2Lab).astype(np.intp)
    bins = (lab[..., 0] >> 5 << 10) + (lab[..., 1] >> 3 << 5) + (lab[..., 2] >> 3)
    shares = []
    for weight in (inside**2, (1 - inside) ** 2):
        shares.append(np.bincount(bins.ravel(), weight.ravel()) / (weight.sum() + 0.01 * weight.size) + 1e-3)
    plain = 6 * shares[1]  # the colour of a plain wall is background, even where the outline spills onto it
    return (np.log(shares[0] / shares[1]) - plain).astype(np.float32)[bins]


def _body(region: Mask) -> Mask:
    """The region without its specks, and with its small holes filled."""
    for inverted, least in ((False, 0.15), (True, 0.05)):
        _, index, stats, _ = cv2.connectedComponentsWithStats((region ^ inverted).view(np.uint8))
        areas = stats[:, cv2.CC_STAT_AREA]
        large = areas >= least * region.sum()
        large[0] = False
        region = large[index] ^ inverted
    return region
