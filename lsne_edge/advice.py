"""The report on a lesson: what the class is most like, and whether more views would help."""

import numpy as np

from lsne_edge.classifier import Classifier
from lsne_edge.learning.lesson import lineage
from lsne_edge.learning.novelty import MOST_AGREEMENT, agreement
from lsne_edge.results import Report
from lsne_edge.teaching import Study

ENOUGH_FRAMES = 6
CONFUSABLE = 0.5  # the cosine between two classes' means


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
