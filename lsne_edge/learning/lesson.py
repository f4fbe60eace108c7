"""What is remembered of a taught class, and how classes are related when one is split into finer ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lsne_edge.arrays import Floats, Ints
from lsne_edge.learning.gmm import Mixture

SIBLING_LEAD = 0.02  # a fine label needs a logit this far above its siblings', and above its parent's
COVERAGE = 0.1  # times log(children), taken off the parent's: it stands for the kinds not yet taught


@dataclass(frozen=True, eq=False)
class Lesson:
    """Several lessons may share a label, with each other or with a base class."""

    label: str
    mixture: Mixture
    shots: int  # distinct photos behind the mixture, not counting augmented copies
    parent: str | None = None

    def __post_init__(self) -> None:
        if self.shots < 1:
            raise ValueError("a lesson needs at least one shot")


def lineage(label: str, parents: Mapping[str, str]) -> list[str]:
    """The label, its parent, that one's parent, and so on."""
    line = [label]
    while parent := parents.get(line[-1]):
        if parent in line:
            raise ValueError(f"{parent!r} would be a kind of itself")
        line.append(parent)
    return line


def refine(logits: Floats, labels: Sequence[str], parents: Mapping[str, str]) -> int:
    """The row to answer with: a fine class's where the logits (rows,) are sure of it, else its parent's.

    `labels` names each row. The family is always that of the largest logit.
    """
    best = int(logits.argmax())
    label = lineage(labels[best], parents)[-1]
    if label not in parents.values():
        return best
    lines = [lineage(name, parents) for name in labels]
    while True:
        own = max((row for row, name in enumerate(labels) if name == label), key=lambda row: logits[row])
        children: dict[str, float] = {}  # the best logit under each
        for row, line in enumerate(lines):
            if label in line[1:]:
                child = line[line.index(label) - 1]
                children[child] = max(children.get(child, -np.inf), logits[row])
        *_, second, first = [-np.inf, -np.inf, *sorted(children.values())]
        if not children or first < max(second + SIBLING_LEAD, logits[own] - COVERAGE * np.log(len(children))):
            return own
        label = max(children, key=children.__getitem__)


def kin(base_labels: Sequence[str], lessons: Sequence[Lesson]) -> tuple[Ints, Ints]:
    """Pairs (class, lesson) where one is, or is a kind of, the other. Base classes are numbered first."""
    parents = {lesson.label: lesson.parent for lesson in lessons if lesson.parent}
    rows: dict[str, list[int]] = {}
    for row, label in enumerate([*base_labels, *(lesson.label for lesson in lessons)]):
        rows.setdefault(label, []).append(row)
    pairs, count = [], len(base_labels)
    for i, lesson in enumerate(lessons):
        for row in (row for label in lineage(lesson.label, parents) for row in rows.get(label, ())):
            pairs += [(row, i), (count + i, row - count)] if row >= count else [(row, i)]
    classes, related = np.array(pairs).T
    return classes, related
