"""One frame to one prediction: find likely places, judge each cut out, and judge the frame as a whole."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lsne_edge.arrays import Floats, Mask
from lsne_edge.boxes import area, overlap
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
CLOSE_UP = 0.1  # share of the frame under the box of an object that the frame is a picture of
LOOK_ALIKE = 0.1  # the score that a cut-out must reach as a whole-frame class to be mistaken for it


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
        """An object in view outranks the frame as a whole: a mug in the kitchen is a mug."""
        whole, places = self._survey(frame)
        objects: list[Seen] = []
        for seen in filter(self._accepted, places):
            if all(seen.label != kept.label or overlap(seen.box, kept.box) < SAME_OBJECT for kept in objects):
                objects.append(seen)
        if whole and len(objects) == 1 and self._overrules(whole, objects[0]):
            objects = []
        if whole and self._presence(whole.label) == PRESENCE["still"]:
            objects = _before_the_setting(objects, whole.label)
        if objects or whole is None:
            best = (objects or places)[0]
        else:
            rivals = [seen for seen in places[:1] if self._only_by_cutout(seen.label)]
            best = max([whole, *rivals], key=lambda seen: seen.score)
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
        whole, memory = self._whole(frame, embedding), self.classifier.memory
        if whole.label in self._located and whole.row >= len(memory.base_labels):
            # Its whole views hold its background too, and that alone must not pass for it.
            shown = smooth(match[self._located[whole.label]]).max()
            present = score(2 * (shown - self._presence(whole.label)))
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
            places.append(
                Seen(*self.classifier.judge(embedding, "masked"), embedding, (left, top, right, bottom))
            )
            if self._accepted(places[-1]):
                named.append(body)
        return sorted(places, key=lambda seen: -seen.score)

    def _accepted(self, seen: Seen) -> bool:
        return seen.score >= self._strictness

    def _only_by_cutout(self, label: str) -> bool:
        taught = self.classifier.memory.by_label.get(label)
        return bool(taught and (taught.whole is None or taught.presence == PRESENCE["moving"]))

    def _presence(self, label: str) -> float:
        taught = self.classifier.memory.by_label.get(label)
        return taught.presence if taught else 0.0

    def _overrules(self, whole: Seen, only: Seen) -> bool:
        """Of a close-up, the whole view is the better witness: it weighs base classes too."""
        return (
            self._accepted(whole)
            and whole.label != only.label
            and area(only.box) > CLOSE_UP * area(whole.box)
            and not self._only_by_cutout(only.label)
            and (whole.label not in self._located or whole.score > only.score)
            and self.classifier.score(only.embedding, {whole.row}) > LOOK_ALIKE
        )


def _before_the_setting(objects: list[Seen], setting: str) -> list[Seen]:
    """A room taught from a fixed camera is found by its furniture, which must not outrank what is in it."""
    top = max((seen.score for seen in objects if seen.label != setting), default=1.0)
    capped = [seen._replace(score=min(seen.score, top)) for seen in objects]
    return sorted(capped, key=lambda seen: (-seen.score, seen.label == setting))
