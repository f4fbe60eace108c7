"""Frames of an object to what is remembered of it, and a report of how that went."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from lsne_edge.arrays import Floats, Image
from lsne_edge.classifier import Classifier
from lsne_edge.learning.centres import fit_centres
from lsne_edge.learning.gmm import components_within, fit_mixture
from lsne_edge.learning.lesson import LESSON_BYTES, lineage
from lsne_edge.learning.novelty import MOST_AGREEMENT, agreement
from lsne_edge.learning.sgd import unit
from lsne_edge.memory.model import PARTS, PRESENCE, Taught, Views, mistakes_of
from lsne_edge.memory.prior import Probes, shipped_prior
from lsne_edge.results import Report
from lsne_edge.vision.cutout import cut_out, embed_object, from_afar, refine
from lsne_edge.vision.extractor import Extractor
from lsne_edge.vision.foreground import find_foreground, parts_of
from lsne_edge.vision.patches import look
from lsne_edge.vision.resize import TOKENS, shrink

BATCH = 32  # frames studied together; a longer lesson is several of these, merged
SCENE_FRAMES = 8
ENOUGH_FRAMES = 6
CONFUSABLE = 0.5  # the cosine between two classes' means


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
    batches = [_study(extractor, prior.probes, label, frames[i::count], empty, tokens) for i in range(count)]
    return Study(reduce(Taught.merged, (batch.taught for batch in batches)), batches[0].cutouts)


def report(classifier: Classifier, lesson: Study, had_scene: bool) -> Report:
    memory, new = classifier.memory, lesson.taught
    rows = [row for row in classifier.rows if row.label == new.label]
    family = lineage(new.label, memory.parents)
    others = [
        row
        for row in classifier.rows
        if row.label not in family and new.label not in lineage(row.label, memory.parents)
    ]
    confusable = None
    if others:
        ours, theirs = (
            classifier.metric(np.array([row.mixture.mean for row in some])) for some in (rows, others)
        )
        likeness = (theirs @ ours.T).max(axis=1)
        confusable = others[int(likeness.argmax())].label
    frames = (
        sum(row.shots for row in memory.base_rows if row.label == new.label)
        + memory.by_label[new.label].frames
    )
    advice = []
    if frames < ENOUGH_FRAMES:
        advice.append(f"Show more views: {ENOUGH_FRAMES} or more, from different sides, work best.")
    elif agreement(classifier.metric, rows[-1].mixture, rows[-1].shots, MOST_AGREEMENT) > MOST_AGREEMENT:
        advice.append("The views are much alike. Teach it again from other sides, or in other light.")
    if others and likeness.max() > CONFUSABLE:
        advice.append(f"It looks like {confusable!r}. Show the sides on which the two differ.")
    wanted = bool(advice)
    if had_scene and new.whole and memory.card.patch:
        advice.append(
            "Nothing new stood out against the empty scene, so check what was taken for the object."
        )
    return Report(
        new.label,
        new.frames,
        frames,
        "whole frame" if not new.masked else "object and whole frame" if new.whole else "object",
        confusable,
        wanted,
        " ".join(advice) or "The views are varied enough.",
        lesson.cutouts,
    )


def _study(
    extractor: Extractor, probes: Probes, label: str, frames: list[Image], empty: list[Floats], tokens: int
) -> Study:
    looks = [look(extractor, image, tokens) for image in frames]
    found = find_foreground(probes, [one.tokens for one in looks], empty)
    whole = None
    if not found or found.cue != "new":
        embeddings = [one.embedding for one in looks] if tokens == TOKENS else map(extractor.embed, frames)
        whole = _views(list(embeddings), len(frames))
    if not found:
        return Study(Taught(label, len(frames), whole=whole), _thumbnails(frames))
    views, cutouts, grids, mattes = [], [], [], []
    for image, one, outline in zip(frames, looks, found.outlines, strict=True):
        if outline is not None:
            matte = refine(image, outline)
            cutout, keep = cut_out(image, matte, extractor.card.patch)
            views += [
                extractor.describe(cutout, keep),
                embed_object(extractor, *from_afar(image, matte, outline)),
            ]
            cutouts.append(cutout)
            grids.append(one.tokens)
            mattes.append(matte)
    taught = Taught(
        label,
        len(frames if whole else cutouts),
        whole=whole,
        masked=_views(views, len(cutouts)),
        parts=fit_centres(parts_of(grids, mattes, found.background), PARTS),
        presence=PRESENCE.get(found.cue, 0.0),
    )
    return Study(taught, cutouts)


def _study_whole_frames(extractor: Extractor, label: str, frames: list[Image], scene: list[Image]) -> Study:
    """With no patch tokens, an empty scene can only serve as an example of what the class is not."""
    shown = np.stack([extractor.embed(image) for image in frames])
    mistakes = None
    if scene:
        empty = np.stack([extractor.embed(image) for image in scene])
        mean = unit(unit(shown).mean(axis=0))
        if (unit(empty) @ mean).max() < np.median(unit(shown) @ mean) - 0.05:  # else the object was in it
            mistakes = mistakes_of(empty.mean(axis=0, keepdims=True))
    taught = Taught(label, len(frames), whole=_views(list(shown), len(frames)), mistakes=mistakes)
    return Study(taught, _thumbnails(frames))


def _views(embeddings: Sequence[Floats], shots: int) -> Views:
    return Views(
        fit_mixture(np.stack(embeddings), components_within(LESSON_BYTES, len(embeddings[0]))), shots
    )


def _thumbnails(frames: list[Image]) -> list[Image]:
    scaled = ((image, 224 / max(image.shape)) for image in frames[:BATCH])
    return [
        shrink(image, *(max(1, round(side * scale)) for side in image.shape[1::-1]))
        for image, scale in scaled
    ]
