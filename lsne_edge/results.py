"""What the recogniser hands back. `dataclasses.asdict` of a prediction or class is its JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from lsne_edge.arrays import Image

Box = tuple[int, int, int, int]  # left, top, right, bottom, in the frame's own pixels
LearnedAs = Literal["object", "whole frame", "object and whole frame"]
OnClash = Literal["refuse", "skip", "replace", "merge"]


@dataclass(frozen=True)
class Detection:
    label: str
    score: float
    box: Box


@dataclass(frozen=True)
class Prediction:
    """`label` is None when nothing known is in view; `nearest` is the best class, accepted or not."""

    label: str | None
    score: float
    nearest: str | None
    objects: list[Detection] = field(default_factory=list)


@dataclass(frozen=True)
class ClassInfo:
    label: str
    kind: Literal["base", "taught"]
    frames: int
    parent: str | None = None


@dataclass(frozen=True)
class Report:
    """How a lesson went. `cutouts` show what was taken for the object, and are never stored."""

    label: str
    frames: int
    total_frames: int
    learned_as: LearnedAs
    confusable: str | None
    more_views_would_help: bool
    advice: str
    cutouts: list[Image] = field(default_factory=list, repr=False, compare=False)
