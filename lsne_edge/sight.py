"""One frame to one prediction: find likely places, judge each cut out, and judge the frame as a whole."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lsne_edge.arrays import Floats, Mask
from lsne_edge.boxes import overlap
from lsne_edge.classifier import Classifier
from lsne_edge.learning.novelty import score
from lsne_edge.memory.model import PRESENCE
from lsne_edge.memory.prior import shipped_prior
from lsne_edge.results import Box, Detection, Prediction
from lsne_edge.sources import Frame
from lsne_edge.vision.cutout import embed_object, refine
from lsne_edge.vision.extractor import Extractor
from lsne_edge.vision.locate import Locator
from lsne_edge.vision.patches import look, smooth
from lsne_edge.vision.resize import TOKENS

SAME_OBJECT = 0.6  # share of the smaller box or region that the larger covers
CROPPED = 0.04  # doubt about a region that runs off two sides of the frame, as a pile or a wall does
LOOK_ALIKE = 0.03  # the score that a cut-out must reach as a whole-frame class to be mistaken for it


class Seen(NamedTuple):
    label: str
    score: float
    row: int  # of the head
    embedding: Floats
    box: Box


class Sight:
    def __init__(self, extractor: Extractor, classifier: Classifier, tokens: int, strictness: float) -> None:
        self.extractor, self.classifier = extractor, classifier
        self._tokens, self._strictness = tokens, strictness
        parts = {one.label: one.parts for one in classifier.memory.taught if one.parts}
        prior = shipped_prior(extractor.card)
        self._located = {label: index for index, label in enumerate(parts)}
        self._locator = (
            Locator(prior.probes, list(parts.values())) if parts and prior and prior.probes else None
        )

    def recognise(self, frame: Frame) -> Prediction:
        whole, places = self._survey(frame)
        objects: list[Seen] = []
        for seen in filter(self._accepted, places):
            if all(seen.label != kept.label or overlap(seen.box, kept.box) < SAME_OBJECT for kept in objects):
                objects.append(seen)
        if whole is None:
            best = places[0]
        else:
            objects = self._beside(whole, objects)
            best = self._best(whole, objects, places)
        found = [Detection(seen.label, round(seen.score, 3), seen.box) for seen in objects]
        return Prediction(
            best.label if self._accepted(best) else None, round(best.score, 3), best.label, found
        )

    def mistaken(self, frame: Frame, label: str, box: Box | None) -> Floats:
        """The embeddings in the frame, or under `box`, that pass for `label`; else the likeliest there."""
        whole, places = self._survey(frame)

        def passes(seen: Seen) -> bool:
            return seen.label == label and self._accepted(seen)

        here = [seen for seen in places if box is None or overlap(seen.box, box) > SAME_OBJECT / 2]
        wrong = list(filter(passes, here))
        if whole and whole.label == label and len(wrong) == sum(map(passes, places)):
            wrong.append(whole)
        return np.stack([seen.embedding for seen in wrong or here[:1]] or [self.extractor.embed(frame.image)])

    def _survey(self, frame: Frame) -> tuple[Seen | None, list[Seen]]:
        """The verdict on the whole frame, if any class is one, and on each likely place, the surest first."""
        if not self._locator:
            return self._whole(frame, self.extractor.embed(frame.image)), []
        embedding, tokens = look(self.extractor, frame.image, self._tokens)
        match = self._locator.match(tokens)
        places = self._places(frame, self._locator.places(tokens, match))
        if "whole" not in self.classifier.views:
            return None, places
        if self._tokens != TOKENS:  # whole frames are always learned at one size
            embedding = self.extractor.embed(frame.image)
        whole = self._whole(frame, embedding)
        if whole.label in self._located and not self.classifier.in_base(whole.row):
            # Its whole views hold its background too, and that alone must not pass for it.
            shown = smooth(match[self._located[whole.label]]).max()
            present = score(2 * (shown - PRESENCE[self._cue(whole.label)]))
            whole = whole._replace(score=min(whole.score, present))
        return whole, places

    def _whole(self, frame: Frame, embedding: Floats) -> Seen:
        return Seen(*self.classifier.judge(embedding, "whole"), embedding, (0, 0, *frame.size))

    def _places(self, frame: Frame, outlines: Iterable[Floats]) -> list[Seen]:
        places: list[Seen] = []
        named: list[Mask] = []
        for outline in outlines:
            body = outline > 0
            if any((body & other).sum() > SAME_OBJECT * min(body.sum(), other.sum()) for other in named):
                continue
            matte = refine(frame.image, outline)
            embedding = embed_object(self.extractor, frame.image, matte)
            left, top, right, bottom = (round(a * b) for a, b in zip(matte.box, frame.size * 2, strict=True))
            doubt = CROPPED * (sum(side in (0, 1) for side in matte.box) >= 2)
            places.append(
                Seen(
                    *self.classifier.judge(embedding, "masked", doubt), embedding, (left, top, right, bottom)
                )
            )
            if self._accepted(places[-1]):
                named.append(body)
        return sorted(places, key=lambda seen: -seen.score)

    def _accepted(self, seen: Seen) -> bool:
        return seen.score >= self._strictness

    def _beside(self, whole: Seen, objects: list[Seen]) -> list[Seen]:
        """The objects that stand, given what the frame as a whole is."""
        if self._accepted(whole) and all(seen.label != whole.label for seen in objects):
            # A cut-out is compared with no class that is only a whole frame, so it can be one's look-alike.
            unseen = self.classifier.in_base(whole.row) or whole.label not in self._located
            objects = [
                seen
                for seen in objects
                if self.classifier.score(seen.embedding, {whole.row}) < LOOK_ALIKE
                or (seen.score > whole.score and not (unseen and self._photographed(seen.label)))
            ]
        if self._cue(whole.label) == "still":
            # A room taught from a fixed camera is found by its furniture, which must not outrank its guests.
            top = max((seen.score for seen in objects if seen.label != whole.label), default=1.0)
            objects = [seen._replace(score=min(seen.score, top)) for seen in objects]
            objects.sort(key=lambda seen: (-seen.score, seen.label == whole.label))
        return objects

    def _best(self, whole: Seen, objects: list[Seen], places: list[Seen]) -> Seen:
        """The frame's one answer."""
        if not objects:  # a near miss may still be the nearest class
            misses = [one for one in places[:1] if not (self._photographed(one.label) or self._accepted(one))]
            return max([whole, *misses], key=lambda seen: seen.score)
        first = objects[0]
        if first.label == whole.label or not self._photographed(first.label):
            return first  # an object outranks the frame: a mug in the kitchen is a mug
        if (
            self._cue(first.label) == "salient"
            and self._accepted(whole)
            and self.classifier.in_base(whole.row)
        ):
            return whole  # learned from assorted photos, as base classes are, it has lost to one fairly
        return max(whole, first, key=lambda seen: seen.score)

    def _photographed(self, label: str) -> bool:
        """Whether its object merely stood out, so that it is weighed as a whole frame too."""
        return self._cue(label) in ("still", "salient")

    def _cue(self, label: str) -> str:
        taught = self.classifier.memory.by_label.get(label)
        return taught.cue if taught else ""
