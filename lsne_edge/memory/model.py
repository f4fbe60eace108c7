"""What a memory holds: statistics of embeddings and of patch tokens, and never a pixel."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from lsne_edge.arrays import Floats
from lsne_edge.errors import LimitError
from lsne_edge.labels import clean_label, label_key
from lsne_edge.learning.base import Base
from lsne_edge.learning.centres import Centres
from lsne_edge.learning.expansion import Expansion
from lsne_edge.learning.gmm import Mixture, components_within, fit_mixture, merge
from lsne_edge.learning.lesson import Lesson, lineage
from lsne_edge.limits import MAX_BASE_CLASSES, MAX_INNER, MAX_TAUGHT_CLASSES
from lsne_edge.vision.cards import Card

PARTS = 32
LESSON_BYTES, MISTAKE_BYTES = 20_000, 25_000

# How a class's object was found, where no empty scene showed it, and how well its parts must match before a
# whole frame counts as it. What moved is surely an object, what stood still in one place may be the place,
# and what stood out in several owes little to any.
PRESENCE = {"": 0.0, "salient": 0.7, "still": 0.8, "moving": 1.0}

View = Literal["whole", "masked"]


@dataclass(frozen=True, eq=False)
class Views:
    """One way of seeing a class: as whole frames, or cut out of them."""

    mixture: Mixture
    shots: int  # distinct frames, not counting augmented copies

    def __post_init__(self) -> None:
        if not 0 < self.shots < 2**40:
            raise ValueError("views need at least one shot")

    @classmethod
    def of(cls, embeddings: Floats, shots: int) -> Views:
        return cls(fit_mixture(embeddings, components_within(LESSON_BYTES, embeddings.shape[1])), shots)

    def merged(self, other: Views) -> Views:
        size = components_within(LESSON_BYTES, self.mixture.means.shape[1])
        return Views(merge(self.mixture, other.mixture, size), self.shots + other.shots)


@dataclass(frozen=True, eq=False)
class Taught:
    """A taught class, or what has been added to the base class of the same label."""

    label: str
    frames: int
    parent: str | None = None
    whole: Views | None = None
    masked: Views | None = None
    parts: Centres | None = None  # patch tokens of the object, by which it is found
    cue: str = ""  # a key of PRESENCE
    mistakes: Mixture | None = None  # views that the user said were not this class

    def __post_init__(self) -> None:
        if not (self.whole or self.masked or self.mistakes) or (self.masked is None) != (self.parts is None):
            raise ValueError(f"the class {self.label!r} is incomplete")
        if self.cue not in PRESENCE:
            raise ValueError(f"the class {self.label!r} has an unknown cue")

    def merged(self, other: Taught) -> Taught:
        """Both sets of views as one class, no larger than either may be."""
        mistakes = self.mistakes or other.mistakes
        if self.mistakes and other.mistakes:
            size = components_within(MISTAKE_BYTES, self.mistakes.means.shape[1])
            mistakes = merge(self.mistakes, other.mistakes, size)
        return replace(
            self,
            frames=self.frames + other.frames,
            parent=self.parent or other.parent,
            whole=_views(self.whole, other.whole),
            masked=_views(self.masked, other.masked),
            parts=self.parts.merged(other.parts, PARTS)
            if self.parts and other.parts
            else self.parts or other.parts,
            cue=max(self.cue, other.cue, key=PRESENCE.__getitem__),
            mistakes=mistakes,
        )


class Row(NamedTuple):
    """One output of the expanded head."""

    label: str
    view: View
    mixture: Mixture
    shots: int


@dataclass(frozen=True, eq=False)
class Pack:
    """Taught classes on their way to another robot."""

    card: Card
    taught: tuple[Taught, ...] = ()

    def __post_init__(self) -> None:
        _check_labels([one.label for one in self.taught], MAX_TAUGHT_CLASSES, "taught")
        for one in self.taught:
            mixtures = [views.mixture for views in (one.whole, one.masked) if views] + [one.mistakes]
            unfit = one.parts and one.parts.codes.shape[1] != self.card.token_dim
            if unfit or any(mixture and mixture.means.shape[1] != self.card.dim for mixture in mixtures):
                raise ValueError(f"the class {one.label!r} does not fit the extractor")


@dataclass(frozen=True, eq=False)
class Memory(Pack):
    """`taught` is sorted by label, so that the order of teaching leaves no trace."""

    base: Base | None = None  # None: the extractor's world prior stands in
    inner: int = 0  # new shared features (deeper expansion)
    expansion: Expansion | None = None
    footing: str = ""  # the world prior that `expansion` was trained against
    change: str = ""  # the last change, as `undo` names it
    revision: str = ""
    previous: str = ""  # the revision before that change

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_labels(list(self.base_labels), MAX_BASE_CLASSES, "base")
        if self.base and self.base.dim != self.card.dim:
            raise ValueError("the base does not fit the extractor")
        if self.expansion and len(self.expansion.bias) != len(self.taught_rows):
            raise ValueError("the head does not have a row for each class")
        if not 0 <= self.inner <= (MAX_INNER if self.base and self.base.kind == "hidden" else 0):
            raise ValueError("the base has no hidden layer for so many inner features")
        if any(one.frames < 1 and one.label not in self.base_labels for one in self.taught):
            raise ValueError("a taught class has no frames")
        if not set(self.parents.values()) <= set(self.labels):
            raise ValueError("a class has a parent that is not there")
        for label in self.parents:
            lineage(label, self.parents)

    @property
    def base_labels(self) -> tuple[str, ...]:
        return self.base.labels if self.base else ()

    @cached_property
    def labels(self) -> list[str]:
        return list(dict.fromkeys([*self.base_labels, *self.by_label]))

    @cached_property
    def by_label(self) -> dict[str, Taught]:
        return {one.label: one for one in self.taught}

    @cached_property
    def parents(self) -> dict[str, str]:
        return {one.label: one.parent for one in self.taught if one.parent}

    @cached_property
    def base_rows(self) -> list[Row]:
        classes = zip(self.base_labels, self.base.mixtures if self.base else (), strict=True)
        return [
            Row(label, "whole", mixture, max(1, round(mixture.counts.sum()))) for label, mixture in classes
        ]

    @cached_property
    def taught_rows(self) -> list[Row]:
        rows = []
        for one in self.taught:
            if one.whole:
                rows.append(Row(one.label, "whole", one.whole.mixture, one.whole.shots))
            if one.masked:
                rows.append(Row(one.label, "masked", one.masked.mixture, one.masked.shots))
        return rows

    def lessons(self) -> list[Lesson]:
        return [
            Lesson(row.label, row.mixture, row.shots, self.parents.get(row.label)) for row in self.taught_rows
        ]


def mistakes_of(embeddings: Floats) -> Mixture:
    return fit_mixture(embeddings, components_within(MISTAKE_BYTES, embeddings.shape[1]))


def _views(a: Views | None, b: Views | None) -> Views | None:
    return a.merged(b) if a and b else a or b


def _check_labels(labels: list[str], limit: int, kind: str) -> None:
    if len(labels) > limit:
        raise LimitError(f"A memory holds at most {limit:,} {kind} classes, and this makes {len(labels):,}.")
    if labels != [clean_label(label) for label in labels] or len(set(map(label_key, labels))) < len(labels):
        raise ValueError(f"the {kind} labels are repeated or untidy")
