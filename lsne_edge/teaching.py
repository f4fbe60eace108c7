"""Frames of an object to what is remembered of it."""

import numpy as np

from lsne_edge.arrays import Image
from lsne_edge.learning.expansion import LESSON_BYTES
from lsne_edge.learning.gmm import components_within, fit_mixture
from lsne_edge.memory.model import Taught, Views
from lsne_edge.vision.extractor import Extractor


def study(
    extractor: Extractor, label: str, frames: list[Image], scene: list[Image]
) -> tuple[Taught, list[Image]]:
    x = np.stack([extractor.embed(frame) for frame in frames])
    views = Views(fit_mixture(x, components_within(LESSON_BYTES, x.shape[1])), len(x))
    return Taught(label, len(frames), whole=views), frames
