"""A frame as a grid of patch tokens, and regions of that grid."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from lsne_edge.arrays import Floats, Image, Mask
from lsne_edge.learning.sgd import unit
from lsne_edge.vision.extractor import Extractor
from lsne_edge.vision.resize import TOKENS

OUTSIDE = -3.0  # the log-odds of a patch that is surely not the object


class Look(NamedTuple):
    embedding: Floats  # of the whole frame
    tokens: Floats  # (rows, cols, d), of unit length


def look(extractor: Extractor, image: Image, tokens: int = TOKENS) -> Look:
    pixels = extractor.fit(image, tokens)
    embedding, patches = extractor.run(pixels)
    return Look(embedding, unit(patches).reshape(len(pixels) // extractor.card.patch, -1, patches.shape[1]))


def flat(tokens: Floats) -> Floats:
    return tokens.reshape(-1, tokens.shape[-1])


def smooth(grid: Floats) -> Floats:
    """Half a patch's own value and half its neighbourhood's, since single tokens are noisy."""
    return (grid + cv2.blur(grid, (3, 3))) / 2


def widen(region: Mask, patches: int = 1) -> Mask:
    return cv2.dilate(region.view(np.uint8), np.ones((2 * patches + 1,) * 2, np.uint8)).view(bool)


def blobs(region: Mask) -> list[Mask]:
    """The connected parts of a region."""
    count, index = cv2.connectedComponents(region.view(np.uint8), connectivity=8)
    return [index == number for number in range(1, count)]


def blob_at(region: Mask, peak: tuple[int, ...]) -> Mask:
    """The connected part of a region that holds `peak`, which counts as inside."""
    marked = region.astype(np.uint8)
    marked[peak] = 1
    index = cv2.connectedComponents(marked, connectivity=8)[1]
    return index == index[peak]


def peak_of(grid: Floats) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(grid.argmax(), grid.shape)))


def side_of(tokens: Floats, inside: Mask, outside: Mask) -> Floats:
    """Each token's place on the line from the mean outside (−½) to the mean inside (+½)."""
    near, far = tokens[inside].mean(axis=0), tokens[outside].mean(axis=0)
    axis = (near - far) / (np.square(near - far).sum() + 1e-6)
    return tokens @ axis - (near + far) @ axis / 2


def outline(tokens: Floats, seed: Mask, elsewhere: Mask) -> Floats:
    """Log-odds that each patch belongs to the thing under `seed`, and not to what surrounds it.

    Within one frame the tokens of an object resemble each other far more than they do across frames, so
    this finds the sides of it that the seed missed. `elsewhere` marks patches that are surely not it.
    """
    ring = widen(seed, 3) & ~widen(seed) & elsewhere
    side = side_of(tokens, seed, ring) if ring.any() else seed - np.float32(0.5)
    odds = 4 * (side + cv2.blur(side, (3, 3))) - 0.8
    core = peak_of(np.where(seed, odds, -np.inf))
    odds[core] = max(odds[core], 1)
    body = blob_at(odds > 0, core)
    odds[~body] = np.minimum(odds[~body], np.where(widen(body), 0, OUTSIDE)[~body])
    return odds
