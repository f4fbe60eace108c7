"""Arithmetic on boxes of left, top, right and bottom."""

from lsne_edge.results import Box


def area(box: Box) -> int:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def overlap(a: Box, b: Box) -> float:
    """The share of the smaller box that the larger covers."""
    return _shared(a, b) / max(min(area(a), area(b)), 1)


def iou(a: Box, b: Box) -> float:
    """Intersection over union."""
    return _shared(a, b) / max(area(a) + area(b) - _shared(a, b), 1)


def _shared(a: Box, b: Box) -> int:
    return area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))
