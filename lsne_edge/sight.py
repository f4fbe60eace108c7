"""One frame to one prediction: find likely places, judge each cut out, and judge the frame as a whole."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lsne_edge.arrays import Floats
from lsne_edge.boxes import area, overlap
from lsne_edge.classifier import Classifier, Verdict
from lsne_edge.learning.novelty import score
from lsne_edge.memory.prior import shipped_prior
from lsne_edge.results import Box, Detection, Prediction
from lsne_edge.sources import Frame
from lsne_edge.vision.cutout import embed_object, refine
from lsne_edge.vision.extractor import Extractor
from lsne_edge.vision.locate import Locator
from lsne_edge.vision.patches import look, smooth
from lsne_edge.vision.resize import TOKENS

SAME_OBJECT = 0.6  # share of the smaller box that the larger covers
CLOSE_UP = 0.1  # share of the frame under the box of an object that the frame is a picture of
LOOK_ALIKE = 0.1  # the score that a cut-out must reach as a whole-frame class to be mistaken for it


class Seen(NamedTuple):
    verdict: Verdict
    embedding: Floats
    box: Box


class Sight:
    def __init__(self, extractor: Extractor, classifier: Classifier, tokens: int, strictness: float) -> None:
        self.extractor, self.classifier = extractor, classifier
        self._tokens, self._strictness = tokens, strictness
        memory, prior = classifier.memory, shipped_prior(extractor.card)
        parts = {one.label: one.parts for one in memory.taught if one.parts}
        self._located = {label: index for index, label in enumerate(parts)}
        self._locator = (
            Locator(prior.probes, list(parts.values())) if parts and prior and prior.probes else None
        )

    def recognise(self, frame: Frame) -> Prediction:
        """An object in view outranks the frame as a whole: a mug in the kitchen is a mug."""
        whole, places = self._survey(frame)
        objects: list[Seen] = []
        for seen in places:
            if self._accepted(seen) and all(overlap(seen.box, kept.box) < SAME_OBJECT for kept in objects):
                objects.append(seen)
        if whole and len(objects) == 1 and self._overrules(whole, objects[0]):
            objects = []
        if whole and self._accepted(whole):
            objects = _before_the_setting(objects, whole.verdict.label)
        if objects or whole is None:
            best = (objects or places)[0]
        else:
            rival = places and not self._accepted(whole) and self._only_by_cutout(places[0].verdict.label)
            best = places[0] if rival and places[0].verdict.score > whole.verdict.score else whole
        label, sureness, _ = best.verdict
        found = [Detection(seen.verdict.label, round(seen.verdict.score, 3), seen.box) for seen in objects]
        return Prediction(label if self._accepted(best) else None, round(sureness, 3), label, found)

    def mistaken(self, frame: Frame, label: str, box: Box | None) -> Floats:
        """The embeddings in the frame, or under `box`, that pass for `label`; else the likeliest there."""
        whole, places = self._survey(frame)
        here = [seen for seen in places if box is None or overlap(seen.box, box) > SAME_OBJECT / 2]
        named = [seen for seen in places if seen.verdict.label == label and self._accepted(seen)]
        wrong = [seen for seen in named if any(seen is other for other in here)]
        if whole and whole.verdict.label == label and len(wrong) == len(named):
            wrong.append(whole)
        return np.stack([seen.embedding for seen in wrong or here[:1]] or [self.extractor.embed(frame.image)])

    def _survey(self, frame: Frame) -> tuple[Seen | None, list[Seen]]:
        """The verdict on the whole frame, and on each likely place, the surest first."""
        places, image = [], frame.image
        if self._locator:
            embedding, tokens = look(self.extractor, image, self._tokens)
            match = self._locator.match(tokens)
            for outline in self._locator.places(tokens, match):
                matte = refine(image, outline)
                cutout = embed_object(self.extractor, image, matte)
                left, top, right, bottom = (
                    round(a * b) for a, b in zip(matte.box, frame.size * 2, strict=True)
                )
                places.append(
                    Seen(self.classifier.judge(cutout, "masked"), cutout, (left, top, right, bottom))
                )
            places.sort(key=lambda seen: -seen.verdict.score)
        if "whole" not in self.classifier.views:
            return None, places
        if not self._locator or self._tokens != TOKENS:  # whole frames are always learned at one size
            embedding = self.extractor.embed(image)
        verdict = self.classifier.judge(embedding, "whole")
        if (
            self._locator
            and verdict.label in self._located
            and verdict.row >= len(self.classifier.memory.base_labels)
        ):
            # Its whole views hold its background too, so that alone must not pass for it.
            shown = smooth(match[self._located[verdict.label]]).max()
            present = score(2 * (shown - self.classifier.memory.by_label[verdict.label].presence))
            verdict = verdict._replace(score=min(verdict.score, present))
        return Seen(verdict, embedding, (0, 0, *frame.size)), places

    def _accepted(self, seen: Seen) -> bool:
        return seen.verdict.score >= self._strictness

    def _only_by_cutout(self, label: str) -> bool:
        taught = self.classifier.memory.by_label.get(label)
        return bool(taught and (taught.whole is None or taught.presence >= 1))

    def _overrules(self, whole: Seen, only: Seen) -> bool:
        """Of a close-up, the whole view is the better witness: it weighs base classes too."""
        return (
            self._accepted(whole)
            and whole.verdict.label != only.verdict.label
            and area(only.box) > CLOSE_UP * area(whole.box)
            and not self._only_by_cutout(only.verdict.label)
            and (whole.verdict.label not in self._located or whole.verdict.score > only.verdict.score)
            and self.classifier.score(only.embedding, {whole.verdict.row}) > LOOK_ALIKE
        )


def _before_the_setting(objects: list[Seen], setting: str) -> list[Seen]:
    """A room taught from a fixed camera is found by its furniture, which must not outrank what is in it."""
    top = max((seen.verdict.score for seen in objects if seen.verdict.label != setting), default=1.0)
    capped = [
        seen._replace(verdict=seen.verdict._replace(score=min(seen.verdict.score, top))) for seen in objects
    ]
    return sorted(capped, key=lambda seen: (-seen.verdict.score, seen.verdict.label == setting))
