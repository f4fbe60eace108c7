"""Frames of an object to what is remembered of it."""

from __future__ import annotations

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from lsne_edge.arrays import Floats, Image
from lsne_edge.errors import InputError
from lsne_edge.learning.centres import fit_centres
from lsne_edge.learning.sgd import unit
from lsne_edge.memory.model import PARTS, Taught, Views, mistakes_of
from lsne_edge.memory.prior import Prior, shipped_prior
from lsne_edge.vision.cutout import cut_out, embed_object, from_afar, refine
from lsne_edge.vision.extractor import Extractor
from lsne_edge.vision.foreground import find_foreground, left_the_view, parts_of
from lsne_edge.vision.locate import Locator
from lsne_edge.vision.patches import OUTSIDE, Look, look, smooth, widen
from lsne_edge.vision.resize import TOKENS, scaled

BATCH = 32  # frames studied together; a longer lesson is several of these, merged
SCENE_FRAMES = 8
DECOY_MATCH = 0.6
TWIN = 0.7  # a decoy at this cosine to a view is a second copy of the object


class Study(NamedTuple):
    taught: Taught
    cutouts: list[Image]


def study(extractor: Extractor, label: str, frames: list[Image], scene: list[Image], tokens: int) -> Study:
    scene = scene[:: math.ceil(len(scene) / SCENE_FRAMES) or 1]
    prior = shipped_prior(extractor.card)
    if not (prior and prior.probes):
        return _study_whole_frames(extractor, label, frames, scene)
    empty = [look(extractor, image, tokens).tokens for image in scene]
    count = math.ceil(len(frames) / BATCH)
    batches = [_study(extractor, prior, label, frames[i::count], empty, tokens) for i in range(count)]
    return Study(reduce(Taught.merged, (batch.taught for batch in batches)), batches[0].cutouts)


def _study(
    extractor: Extractor, prior: Prior, label: str, frames: list[Image], empty: list[Floats], tokens: int
) -> Study:
    probes = prior.probes
    assert probes
    looks = [look(extractor, image, tokens) for image in frames]
    grids = [one.tokens for one in looks]
    found = find_foreground(probes, grids, empty)
    if not (found and found.cue in ("new", "moving")) and left_the_view(probes, grids, empty):
        raise InputError(
            "The empty view held something that then left, and nothing came in its place. "
            "Show the empty view first, and then the object."
        )
    whole = None
    if not found or found.cue != "new":
        embeddings = [one.embedding for one in looks] if tokens == TOKENS else map(extractor.embed, frames)
        whole = Views.of(np.stack(list(embeddings)), len(frames))
    if not found:
        return Study(Taught(label, len(frames), whole=whole), _thumbnails(frames))
    shown = [
        (image, one, odds)
        for image, one, odds in zip(frames, looks, found.outlines, strict=True)
        if odds is not None
    ]
    views, cutouts, mattes = [], [], []
    for image, _, outline in shown:
        mattes.append(refine(image, outline))
        cutout, keep = cut_out(image, mattes[-1], extractor.card.patch)
        views += [
            extractor.describe(cutout, keep),
            embed_object(extractor, *from_afar(image, mattes[-1], outline)),
        ]
        cutouts.append(cutout)
    parts = fit_centres(parts_of([one.tokens for _, one, _ in shown], mattes, found.background), PARTS)
    decoy = _decoy(extractor, Locator(probes, [parts]), *shown[0])
    twin = decoy is not None and (prior.metric(np.stack(views)) @ prior.metric(decoy)).max() > TWIN
    taught = Taught(
        label,
        len(frames if whole else shown),
        whole=whole,
        masked=Views.of(np.stack(views), len(shown)),
        parts=parts,
        cue=found.cue if whole else "",
        mistakes=None if decoy is None or twin else mistakes_of(decoy[None]),
    )
    return Study(taught, cutouts)


def _decoy(
    extractor: Extractor, locator: Locator, image: Image, seen: Look, outline: Floats
) -> Floats | None:
    """The embedding of what else in the frame might pass for the object, if anything."""
    taken = widen(outline > 0)
    match = np.where(taken, np.float32(-1), locator.match(seen.tokens))
    if smooth(match[0]).max() < DECOY_MATCH:
        return None
    odds = np.where(taken, np.float32(OUTSIDE), next(locator.places(seen.tokens, match)))
    return embed_object(extractor, image, refine(image, odds)) if odds.max() > 0 else None


def _study_whole_frames(extractor: Extractor, label: str, frames: list[Image], scene: list[Image]) -> Study:
    """With no patch tokens, an empty scene can only serve as an example of what the class is not."""
    shown = np.stack([extractor.embed(image) for image in frames])
    mistakes = None
    if scene:
        empty = np.stack([extractor.embed(image) for image in scene])
        mean = unit(unit(shown).mean(axis=0))
        if (unit(empty) @ mean).max() < np.median(unit(shown) @ mean) - 0.05:  # else the object was in it
            mistakes = mistakes_of(empty.mean(axis=0, keepdims=True))
    taught = Taught(label, len(frames), whole=Views.of(shown, len(frames)), mistakes=mistakes)
    return Study(taught, _thumbnails(frames))


def _thumbnails(frames: list[Image]) -> list[Image]:
    return [scaled(image, 224 / max(image.shape)) for image in frames[:BATCH]]
