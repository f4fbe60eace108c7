"""What moves or turns between the frames of a lesson, judged by their patch tokens."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lsne_edge.arrays import Floats
from lsne_edge.vision.patches import flat, smooth, widen

ONE_PLACE = 0.82  # frames whose typical patch has so close a twin in the others show one place
COMPARED = 5  # other frames that each frame is compared with
MOVED = 0.1  # how much more than the place the object must change between them
BODILY = 0.22  # so much more, and it has moved as a whole
EVEN_CHANGE = 0.22  # what a swaying thing changes nearly everywhere, as a share of the most
AGREED = 0.6


def change_in(frames: Sequence[Floats]) -> list[Floats] | None:
    """Above 0 on what moves or turns against a place that stays. None if the place does not."""
    if len(frames) < 2 or len({tokens.shape for tokens in frames}) > 1:
        return None
    steps = np.unique(np.linspace(1, len(frames) - 1, COMPARED).round().astype(int))
    rows, cols, _ = frames[0].shape
    at = np.indices((rows, cols)).reshape(2, -1).T
    change, twins, closeness = [], [], []
    for index, tokens in enumerate(frames):
        others = (index + steps) % len(frames)
        in_place = []
        for other in others:
            cosines = flat(tokens) @ flat(frames[other]).T
            twin = cosines.argmax(axis=1)
            shifted = (at + np.median(at[twin] - at, axis=0).round().astype(int)).clip(
                0, (rows - 1, cols - 1)
            )
            near = (shifted[:, None] + np.indices((3, 3)).reshape(2, -1).T - 1).clip(0, (rows - 1, cols - 1))
            in_place.append(np.take_along_axis(cosines, near @ (cols, 1), axis=1).max(axis=1))
            twins.append(other * len(at) + twin)
            closeness.append(cosines.max(axis=1))
        change.append(1 - np.median(in_place, axis=0))
    if np.median(closeness) < ONE_PLACE:
        return None
    # Background that the object often hides changes too, but its twins elsewhere do not.
    shared = np.concatenate(change)[np.array(twins)].reshape(len(frames), len(steps), -1).mean(axis=1)
    grids = [smooth(grid.reshape(rows, cols)) for grid in (np.array(change) + 2 * shared) / np.float32(3)]
    usual, most = np.quantile(grids, 0.3), np.median([grid.max() for grid in grids])
    return [grid - (usual + max(MOVED, 0.6 * (most - usual))) for grid in grids]


def agreed(frames: Sequence[Floats], outlines: Sequence[Floats | None]) -> list[Floats]:
    """Above 0 where a patch's twins were taken for the object in most frames, as its backdrop's are not."""
    voters = [(index, odds.ravel() > 0) for index, odds in enumerate(outlines) if odds is not None]
    voters = voters[:: 1 + len(voters) // 9]
    votes = [
        [body[(tokens @ flat(frames[voter]).T).argmax(axis=-1)] for voter, body in voters]
        for tokens in frames
    ]
    return [smooth(np.array(some, np.float32).mean(axis=0)) - AGREED for some in votes]


def sways(main: Sequence[Floats | None], moved: Sequence[Floats | None], change: Sequence[Floats]) -> bool:
    """Whether what `moved` is only a part of the `main` thing.

    An apple that sways changes most at its stalk, but somewhat all over, as a thing behind it does not.
    """
    rest, even, holds = np.quantile(change, 0.3), [], []
    for body, part, grid in zip(main, moved, change, strict=True):
        if body is not None and part is not None:
            least, most = np.quantile(grid[body > 0] - rest, (0.15, 0.9))
            even.append(least > EVEN_CHANGE * abs(most))
            holds.append(widen(body > 0)[part > 0].mean() > 0.5)
    return bool(-rest < BODILY) and 2 * min(sum(even), sum(holds)) > len(even)
