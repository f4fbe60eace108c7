"""Accuracy and confusions on labelled photos. A photo of a class that was never taught should get no name."""

from __future__ import annotations

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from lsne_edge.errors import InputError
from lsne_edge.labels import clean_label, label_key
from lsne_edge.learning.lesson import lineage
from lsne_edge.results import ClassInfo, Prediction

log = logging.getLogger(__name__)

WORST_COUNT = 12
Predict = Callable[[Any], Prediction]


@dataclass(frozen=True)
class ClassScore:
    label: str
    known: bool  # whether the memory has this class
    photos: int
    accuracy: float
    unknown: int  # photos that got no name
    mistaken_for: dict[str, int]  # commonest first


@dataclass(frozen=True)
class Mistake:
    source: str
    label: str
    answer: str | None
    score: float


@dataclass(frozen=True)
class Evaluation:
    """`photos` and the accuracies, from 0 to 1, count only known classes. A share of nothing is None."""

    photos: int
    accuracy: float | None
    mean_class_accuracy: float | None
    nearest_accuracy: float | None  # had every photo been given its best class
    strangers_named: float | None
    classes: list[ClassScore]
    worst: list[Mistake]  # the surest wrong names, then the furthest misses


def evaluate(predict: Predict, folder: str | os.PathLike[str], classes: Sequence[ClassInfo]) -> Evaluation:
    """Evaluate on a folder per class."""
    from rich.console import Console
    from rich.progress import track

    from lsne_edge.sources.images import class_folders

    photos = [(label, str(path), path) for label, paths in class_folders(folder).items() for path in paths]
    console = Console(stderr=True)
    shown = track(photos, "Evaluating", console=console, transient=True, disable=not console.is_terminal)
    return evaluate_photos(predict, shown, classes)


def evaluate_photos(
    predict: Predict, photos: Iterable[tuple[str, str, Any]], classes: Sequence[ClassInfo]
) -> Evaluation:
    """Evaluate on (true label, name, frame) triples. A finer class counts as right for its parent."""
    if not classes:
        raise InputError("The memory has no classes to evaluate. Teach some first.")
    labels = {entry.label for entry in classes}
    parents = {entry.label: entry.parent for entry in classes if entry.parent}
    spelling = {label_key(label): label for label in labels}
    answers: dict[str, list[tuple[str, Prediction]]] = defaultdict(list)
    for text, name, frame in photos:
        label = spelling.setdefault(label_key(clean_label(text)), clean_label(text))
        try:
            prediction = predict(frame)
        except InputError as error:
            log.warning("%s Skipped it.", error)
        else:
            answers[label].append((name, prediction))
    if not answers:
        raise InputError("None of the photos can be read.")

    def is_right(label: str, answer: str | None) -> bool:
        if label not in labels:
            return answer is None
        return answer is not None and label in lineage(answer, parents)

    scores, mistakes = [], []
    for label, results in answers.items():
        wrong = [
            Mistake(name, label, p.label, p.score) for name, p in results if not is_right(label, p.label)
        ]
        mistaken_for = dict(Counter(mistake.answer for mistake in wrong if mistake.answer).most_common())
        unknown = sum(prediction.label is None for _, prediction in results)
        accuracy = 1 - len(wrong) / len(results)
        scores.append(ClassScore(label, label in labels, len(results), accuracy, unknown, mistaken_for))
        mistakes += wrong
    mistakes.sort(key=lambda mistake: mistake.score if mistake.answer is None else -1 - mistake.score)

    everything = [(label, prediction) for label, results in answers.items() for _, prediction in results]
    known = [(label, prediction) for label, prediction in everything if label in labels]
    return Evaluation(
        photos=len(known),
        accuracy=_mean([is_right(label, prediction.label) for label, prediction in known]),
        mean_class_accuracy=_mean([score.accuracy for score in scores if score.known]),
        nearest_accuracy=_mean([is_right(label, prediction.nearest) for label, prediction in known]),
        strangers_named=_mean([p.label is not None for label, p in everything if label not in labels]),
        classes=scores,
        worst=mistakes[:WORST_COUNT],
    )


def _mean(values: list[float]) -> float | None:
    return fmean(values) if values else None
